/* Which lists may be late, and how late. Pure reasoning: no I/O, and time is handed in.
 *
 * A view that a persister fills trails the primary by several seconds. That suits a poller, who
 * will ask again, and nobody else: `wsk activation logs --last` would print the previous run. So
 * only a poll may be answered from such a view. Every other list and count is fresh.
 *
 * Mixing fresh and late answers could show a record and then hide it again. So a handle remembers,
 * for each namespace, the latest instant that any of its answers has shown, and never answers as
 * of an earlier one. Until the watermark has reached that instant, a poll asks the primary as of
 * that instant. Such an answer does not move the instant, so the view always catches up.
 *
 * Most pollers have already seen all that the handle's last answer showed. They are told at once
 * that there is no news, and so a poller's start costs one fan-out and not five. */
#pragma once

#include "backend/store.h"

/* A list counts as a poll only if its filter was asked for this recently. */
#define POLL_MEMORY_MS MINUTE_MS

/* What a handle's answers have shown of one namespace. Times are on the store's clock. */
struct shown {
    int64_t before_ms; /* no answer has shown what the primary stored at or after this */
    uint64_t answers;  /* counts them */

    /* With a local view: a poll needs this round of the handle's to have finished. Earlier ones
     * began before the handle last wrote to the namespace or was answered by the primary, and may
     * have read a replica that lacked what the handle now knows. */
    uint64_t rounds;

    /* The last answer, if it came from the primary alone and no other ended while it was made. */
    bool has_last;
    uint64_t filter; /* its filter_hash */
    int64_t asked_ms;
    int64_t quiet_from_ms; /* it found no match that starts at or after this */
};

/* Whether the query looks for news. `known_empty`: the last answer found no match at all. */
bool query_seeks_news(const struct query *query, bool known_empty);

/* Records an answer that shows nothing stored at or after `before_ms`. */
void shown_add(struct shown *shown, int64_t before_ms);
/* Follows shown_add for a list that the primary alone answered. `answers_then` is what
 * shown->answers was when the list was sent. */
void shown_keep(struct shown *shown, uint64_t answers_then, const struct query *query,
                const struct rows *rows, int64_t asked_ms);
/* Whether the last answer, asked at or after `usable_from_ms`, proves that a poll has no match. */
bool shown_has_no_news(const struct shown *shown, const struct query *query,
                       int64_t usable_from_ms);
