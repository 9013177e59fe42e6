/* Adds up records by action or by namespace. No I/O, and records may come in any order.
 *
 * All groups share one time line, which spans the records. Its extent is not known beforehand, so
 * it begins with steps of a second, and merges them into longer ones whenever they would be too
 * many. */
#pragma once

#include "base/table.h"
#include "record/record.h"

#define TIMELINE_STEPS 32

/* Zero it and set the first two members. */
struct stats {
    bool by_namespace;
    size_t max_bytes; /* as in a query */

    /* Private to stats.c. */
    struct table groups;
    size_t bytes;
    int64_t step_ms;
    int64_t earliest_ms;
    int64_t latest_ms;
};

actstore_error *stats_add(struct stats *stats, const struct record *record);
/* Passes each group as a JSON object: those with the most failures first, then the most runs. */
actstore_error *stats_render(const struct stats *stats, void (*take)(void *user, struct span json),
                             void *user);
/* Leaves it empty, and fit for more records. */
void stats_clear(struct stats *stats);
