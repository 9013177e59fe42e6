/* Goes through a tier's records, for work that takes longer than any one deadline. It holds one
 * page in memory, and its position. After a failure it can be asked again, and has skipped nothing.
 */
#pragma once

#include "backend/tier.h"

/* Zero it and set the inputs, which are as in tier_walk. */
struct scan {
    struct tier *tier;
    enum walk_kind kind;
    struct query query;
    int64_t generation;
    /* NULL, or read one namespace by this store's lists, newest first, and leave `tier` alone. A
     * walk keeps no order. The query's cursor says where to begin, and its limit, unless that is 0,
     * how many rows the first page should have. */
    struct store *lists;
    size_t most_rows; /* 0, or a bound on the next list's limit */

    /* Outputs, until the next page is read. */
    struct rows page;  /* may be empty, also before the end */
    size_t next;       /* the first of its rows that has not been used; the user may advance it */
    bool finished;     /* no page follows this one */
    int64_t read_tick; /* when the page was asked for */
    const struct row *row; /* from scan_next; NULL at the end */
    /* Of the lists so far. The verdict is the last that needed the primary, or else the first. */
    struct sort_key last;
    struct verdict verdict;
    int32_t sources; /* ACTSTORE_VIEW and ACTSTORE_PRIMARY */

    /* Private to scan.c. */
    struct call row_call;
    struct call page_call;
    struct job page_job;
    union {
        struct tier_walk walk;
        struct store_list list;
    } step;
    struct buffer position; /* of a walk */
    size_t list_rows;       /* the next list's limit */
};

/* Replaces the page by the next, within the call's job. */
void scan_read_page(struct scan *scan, struct call call);
/* Moves `row` on, and gives each page that it has to read a timeout of its own. */
void scan_next(struct scan *scan, struct call call);
/* Leaves it zeroed. */
void scan_free(struct scan *scan);

static inline bool scan_needs_page(const struct scan *scan)
{
    return scan->next == scan->page.count && !scan->finished;
}
