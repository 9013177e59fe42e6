/* What earlier answers proved, per namespace and filter. A mark says that an answer asked at one
 * time saw no record that starts at or after another. While the view holds all that such an answer
 * can have missed, it is complete from that start on, however long ago that is. */
#pragma once

#include "backend/store.h"
#include "base/table.h"

#define QUIET_FILTERS_MAX 16384

/* The lowest start from which a mark asked at or after `usable_from_ms` proves the view complete,
 * or FOREVER_MS. */
int64_t quiet_lookup(struct table *quiet, const struct query *query, int64_t usable_from_ms);

/* Remembers what `rows` prove, if they are the newest matches of the query. Marks asked before
 * `usable_from_ms` make way. */
void quiet_learn(struct table *quiet, const struct query *query, const struct rows *rows,
                 int64_t asked_ms, int64_t usable_from_ms);

/* The lowest start from which `rows`, the newest matches of the query, show that there is none. */
static inline int64_t quiet_from_ms(const struct query *query, const struct rows *rows)
{
    return rows->count ? rows->items[0].key.start_ms + 1 : query->since_ms;
}

/* What tells a poll from another list; see lateness.h. */
struct filter_history {
    int64_t answered_ms; /* when the filter was last answered, on the loop's clock; 0 for never */
    bool empty;          /* the latest mark says that nothing matches it */
};

struct filter_history quiet_history(struct table *quiet, const struct query *query);
void quiet_note_answer(struct table *quiet, const struct query *query, int64_t answered_ms);

void quiet_clear(struct table *quiet);
