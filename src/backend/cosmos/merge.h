/* Finds the first rows of several sources that each come by start, descending. No I/O.
 *
 * Every row that is loaded is paid for. Asking each of 20 ranges for a list's 30 rows would load
 * 600. But ids scatter the rows evenly, so each range is first asked for about twice its share. A
 * source needs to be asked again only if its next row could still be among the first `limit`, that
 * is, if fewer than `limit` of the rows loaded so far start later than its last one. That number is
 * its rank.
 *
 * Rows with the same start are listed by id, and a range returns them in no known order. So a rank
 * counts only rows that start strictly later, and a source is read on until it is past a tie at the
 * edge. The sizes of the pages are guesses that affect the cost, and never the answer.
 *
 * An emulator may ignore the size of a page, and would send a whole namespace at once. So the
 * statement also has a TOP, with room for a tie beyond the limit. In the rare case that a tie runs
 * past that too, the list is made again with a higher one. */
#pragma once

#include "backend/cosmos/rest/ranges.h"
#include "backend/store.h"

#define MERGE_ROOM_FOR_TIES 100

/* One range, or one partition. */
struct source {
    char range_id[RANGE_ID_SIZE];
    struct buffer continuation;
    size_t wanted; /* set by merge_plan: the size of its next page, or 0 to leave it alone */
    bool exhausted;
    size_t given;       /* rows of any kind */
    size_t loaded;      /* those that are records */
    int64_t reached_ms; /* the start of the last row that it gave */
    size_t tied;        /* how many of its rows had that start */
};

struct merge {
    size_t limit; /* 0 for every row, in any order */
    size_t top;   /* the most rows that a sorted range gives */
    enum detail detail;
    size_t max_bytes; /* as in a query */
    bool counting;    /* pages hold partial counts */
    bool untied;      /* there is one source, and it comes in list order */
    struct source *sources;
    size_t source_count;
    struct rows rows;
    uint64_t count;
};

/* Forgets every page, and starts over with fresh sources. */
actstore_error *merge_reset(struct merge *merge, size_t source_count);
/* Sets what each source is asked for next. False if nothing is needed: `rows` or `count` is then
 * the answer. */
bool merge_plan(struct merge *merge);
actstore_error *merge_add_page(struct merge *merge, size_t source_index, const struct reply *page);
/* Once nothing is needed: true if `top` has cut off rows that may matter. It is then higher. */
bool merge_raise_top(struct merge *merge);
void merge_free(struct merge *merge);
