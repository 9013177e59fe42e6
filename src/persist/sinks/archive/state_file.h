/* What a persister keeps with its archive: one JSON value for each source, in the file
 * ".actstore.json". Being among the archive's own files, it needs no view and moves with them.
 *
 *   {"format":1, "changes 4711":{...}, "kafka activations":{...}}
 *
 * The number tells one primary from another, and from an earlier container of the same name. */
#pragma once

#include "persist/identity.h"
#include "persist/sinks/archive/storage.h"
#include "persist/sources/kafka/broker.h"

struct persister;

struct state_file {
    /* Set by bookmark_init. */
    struct persister *persister;
    struct storage *storage;

    char name[KAFKA_NAME_SIZE];     /* empty until the source is identified */
    struct buffer value;            /* as last seen, and empty if it never was */
    struct tier_definition primary; /* for changes: what `name` stands for */
    /* 0, or it has no value, but the archive has followed another primary up to this time. */
    int64_t displaced_ms;

    /* Private to bookmark.c. */
    struct bookmark_change *change;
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

struct bookmark_change {
    struct call call;
    /* Appends the next value, judging by the bookmark's, or nothing to leave it. Runs again
     * whenever another process came first. Gets the call's `user`. */
    void (*edit)(void *user, struct buffer *value);
    bool identify; /* first find out again which primary this is */
};

void bookmark_init(struct state_file *bookmark, struct persister *persister,
                   struct storage *storage);
/* One at a time, and only on storage that is open. */
void bookmark_change(struct state_file *bookmark, struct bookmark_change *change);
void bookmark_free(struct state_file *bookmark);
