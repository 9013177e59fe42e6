/* What a persister keeps with its archive: one JSON value for each source, in the file
 * ".actstore.json". Being among the archive's own files, it needs no view and moves with them.
 *
 *   {"format":1, "changes 4711":{...}, "kafka activations":{...}}
 *
 * The number tells one primary from another, and from an earlier container of the same name, since
 * a position in one's change feed means nothing in another's. Several persisters may share the
 * file, so a change reads it, replaces one member, and writes it only if it is still as it was
 * read.
 *
 * Version 0.1.0 kept these values in the view, under a hash of the folder's real path. A source
 * that has no value in the file inherits the one from there. */
#pragma once

#include "persist/persister.h"
#include "persist/sinks/archive/storage.h"

/* Zero it and set the first two members. The value itself is in persister->kept. */
struct state_file {
    struct persister *persister;
    struct storage *storage;

    /* Private to state_file.c. */
    char member[TOPIC_MAX_LENGTH + 32]; /* empty until the source is identified */
    bool seen;      /* the file has had this member, so there is nothing to inherit */
    bool inherited; /* the value is from a document of the view, which is yet to be deleted */
};

/* One at a time, and only on storage that is open. */
void state_file_change(struct state_file *state, struct state_change *change);
