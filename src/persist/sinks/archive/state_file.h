/* What a persister keeps with its archive: one JSON value for each source, in the file
 * ".actstore.json". Being among the archive's own files, it needs no view and moves with them.
 *
 *   {"format":1, "changes 4711":{...}, "kafka activations":{...}}
 *
 * The number tells one primary from another, and from an earlier container of the same name. */
#pragma once

#include "persist/persister.h"
#include "persist/sinks/archive/storage.h"

struct state_file {
    /* Set by bookmark_init. */
    struct persister *persister;
    struct storage *storage;

    char name[TOPIC_MAX_LENGTH + 32]; /* empty until the source is identified */

    /* Private to bookmark.c. */
    struct state_change *change;
    bool seen;      /* the file has had this value, so there is none to inherit */
    bool inherited; /* the value is from the view's note, which is yet to be deleted */
    struct buffer next;
    struct storage_file file;
    struct job store_job;
    struct buffer identity;
    char doc_id[64];
    union {
        struct mux_check_format check_format;
        struct tier_describe describe;
        struct mux_edit_doc update;
        struct tier_doc doc;
        struct call sleep;
    } step;
};

void state_file_init(struct state_file *bookmark, struct persister *persister,
                     struct storage *storage);
/* One at a time, and only on storage that is open. */
void state_file_change(struct state_file *bookmark, struct state_change *change);
void state_file_free(struct state_file *bookmark);
