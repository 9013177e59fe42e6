/* What earlier answers proved, for each namespace and filter. Pure reasoning.
 *
 * An idle poller's `since` is days old, far before anything that the view holds, so each poll would
 * ask the primary. But one such answer proves something. If it was asked at 12:00 and its newest
 * row started on Monday, then at 12:00 the namespace had been *quiet since* Monday. Any record that
 * starts later must have been written after 12:00, and the view holds all of those until 13:00.
 * Until then, the view is complete from Monday on.
 *
 * An answer from the view proves the same for its own time, so a poller renews the proof with every
 * poll and never needs the primary again. */
#pragma once

#include "backend/store.h"
#include "base/table.h"

/* The lowest start from which an answer asked at or after `usable_from_ms` proves the view
 * complete, or FOREVER_MS. */
int64_t quiet_lookup(struct table *quiet, const struct query *query, int64_t usable_from_ms);

/* After quiet_record_ask: remembers what `rows` prove, if they are the newest matches of the query.
 * Proofs from before `usable_from_ms` make way. */
void quiet_learn(struct table *quiet, const struct query *query, const struct rows *rows,
                 int64_t asked_ms, int64_t usable_from_ms);

/* The lowest start from which `rows`, the newest matches of the query, show that there is none. */
static inline int64_t quiet_from_ms(const struct query *query, const struct rows *rows)
{
    return rows->count ? rows->items[0].key.start_ms + 1 : query->since_ms;
}

/* What tells a poll from another list; see lateness.h. */
struct filter_history {
    int64_t asked_tick; /* the latest answer or poll; long ago if there was none */
    bool empty;         /* the latest proof says that nothing matches it */
};

struct filter_history quiet_history(struct table *quiet, const struct query *query);
void quiet_record_ask(struct table *quiet, const struct query *query, int64_t asked_tick);

void quiet_clear(struct table *quiet);
