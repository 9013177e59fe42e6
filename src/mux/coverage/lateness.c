#include "mux/coverage/lateness.h"

#include "mux/coverage/quiet_since.h"

bool query_seeks_news(const struct query *query, bool known_empty)
{
    /* Until a namespace has a record, `wsk activation poll` has no `since` to give. */
    bool awaits_first = known_empty && query->asks_for_most && query->detail == DETAIL_FULL;
    return query_is_open_ended(query) && query->skip == 0 && (query->since_ms > 0 || awaits_first);
}

void shown_add(struct shown *shown, int64_t before_ms)
{
    shown->before_ms = max_i64(shown->before_ms, before_ms);
    shown->answers++;
    shown->has_last = false;
}

void shown_keep(struct shown *shown, uint64_t answers_then, const struct query *query,
                const struct rows *rows, int64_t asked_ms)
{
    /* An answer that ended meanwhile may have shown a record that this one came too early for. */
    if (shown->answers == answers_then + 1 && query_is_open_ended(query)) {
        shown->has_last = true;
        shown->filter = filter_hash(query->filter, query->ns);
        shown->asked_ms = asked_ms;
        shown->quiet_from_ms = quiet_from_ms(query, rows);
    }
}

bool shown_has_no_news(const struct shown *shown, const struct query *query, int64_t usable_from_ms)
{
    return shown->has_last && shown->filter == filter_hash(query->filter, query->ns) &&
           shown->asked_ms >= usable_from_ms && query->since_ms >= shown->quiet_from_ms;
}
