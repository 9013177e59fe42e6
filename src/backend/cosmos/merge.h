/* Finds the first rows of several sources that each come by start, descending, while loading few
 * others. It decides whom to ask for how much, and does no I/O. */
#pragma once

#include "backend/cosmos/rest/ranges.h"
#include "backend/store.h"

/* One range, or one partition. */
struct source {
    char range_id[RANGE_ID_SIZE];
    struct buffer continuation;
    size_t wanted; /* set by merge_plan: the size of its next page, or 0 to leave it alone */
    bool exhausted;
    size_t loaded;
    int64_t reached_ms; /* the start of the last row that it gave */
    size_t tied;        /* how many of its rows had that start */
};

struct merge {
    size_t limit; /* 0 for every row, in any order */
    enum detail detail;
    bool counting; /* pages hold partial counts */
    bool untied;   /* there is one source, and it comes in list order */
    struct source *sources;
    size_t source_count;
    struct rows rows;
    uint64_t count;
};

/* Forgets every page, and starts over with fresh sources. */
actstore_error *merge_reset(struct merge *merge, size_t source_count);
/* Plans the next round. False if none is needed: `rows` or `count` is then the answer. */
bool merge_plan(struct merge *merge);
actstore_error *merge_add_page(struct merge *merge, size_t source_index, const struct reply *page);
void merge_free(struct merge *merge);
