/* Erases a namespace. docs/internals/purge.md says why each step is there. */
#pragma once

#include "mux/mux.h"

/* What was erased or, in a dry run, found. */
struct purge_tally {
    uint64_t records;
    uint64_t tombstones; /* and whatever else the primary held that was no live record */
    uint64_t parts;
    uint64_t copies; /* all documents of the view */
    uint64_t archived;
    uint64_t archive_files;
};

/* Zero it, and set the inputs. Everything is borrowed until the call is done. */
struct purge {
    struct call call;
    const char *ns;
    const char *archive; /* NULL, or its location */
    bool dry_run;
    struct tier **tiers;
    struct mux *mux;
    struct store *packing;
    bool threaded;

    struct purge_tally tally; /* out, also after a failure */

    /* Private to this folder. */
    struct mux_purge guard;
    int64_t reported_tick;
};

void purge_start(struct purge *purge);
