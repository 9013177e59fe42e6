/* A tier's records, one at a time, for work that takes longer than any one deadline. */
#pragma once

#include "backend/tier.h"

/* Zero it and set the inputs, which are as in tier_walk. */
struct scan {
    struct tier *tier;
    enum walk_kind kind;
    struct query query;
    int64_t generation;
    const struct row *row; /* out, lent until the next step; NULL at the end */
    int64_t read_tick;     /* out: when its batch was asked for, on the loop's clock */

    /* Private to scan.c. */
    struct call call;
    struct job batch_job;
    struct tier_walk walk;
    struct buffer position;
    size_t next;
};

void scan_next(struct scan *scan, struct call call);
/* Leaves it zeroed. */
void scan_free(struct scan *scan);
