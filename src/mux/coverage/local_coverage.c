#include "mux/coverage/local_coverage.h"

/* OpenWhisk suggests 10 hours for its tombstones. After that the feed no longer has the delete. */
#define LONGEST_UNREAD_MS (9 * HOUR_MS)
#define SHORTEST_UNREAD_MS (5 * MINUTE_MS)
/* The list that starts the view is answered by the primary. This far before it, and what a replica
 * can hide, is copied first, so that its poller need not ask the primary again. */
#define RECENT_MS (30 * SECOND_MS)
#define RATE_MEMORY_MS (10 * MINUTE_MS)

static bool is_full_copy(const struct local_state *state)
{
    return state->primary_ttl_ms && state->view_ttl_ms >= state->primary_ttl_ms;
}

bool local_fits(const struct local_state *state, const struct tier_definition *primary,
                int64_t view_ttl_ms, int64_t now_ms)
{
    /* After view.ttl, most of what the feed would bring has expired already. */
    int64_t unread_ms = min_i64(max_i64(state->view_ttl_ms, SHORTEST_UNREAD_MS), LONGEST_UNREAD_MS);
    return state->generation && state->incarnation == primary->incarnation &&
           state->defined_ms >= primary->modified_ms && state->primary_ttl_ms == primary->ttl_ms &&
           (view_ttl_ms == SETTING_UNSET || view_ttl_ms == state->view_ttl_ms) &&
           now_ms - state->round_ms <= unread_ms;
}

struct local_state local_state_new(const struct tier_definition *primary,
                                   const struct timing *timing, int64_t view_ttl_ms, int64_t now_ms)
{
    int64_t filled_from_ms = max_i64(now_ms - RECENT_MS - timing->lag_ms, 1);
    return (struct local_state){.incarnation = primary->incarnation,
                                .defined_ms = primary->modified_ms,
                                .primary_ttl_ms = primary->ttl_ms,
                                .view_ttl_ms = view_ttl_ms,
                                .began_ms = now_ms,
                                .filled_from_ms = filled_from_ms,
                                .round_ms = now_ms,
                                .changes_from_ms = filled_from_ms};
}

static int64_t filled_starts_from_ms(const struct local_state *state)
{
    return is_full_copy(state) ? 0 : max_i64(state->began_ms - state->view_ttl_ms, 0);
}

struct query local_fill_query(const struct local_state *state)
{
    struct query query = query_all(NULL);
    if (state->fill_pass == FILL_RECENT_WRITES) {
        query.arrived_from_ms = state->filled_from_ms;
    } else {
        query.since_ms = filled_starts_from_ms(state);
    }
    return query;
}

/* Records are dated in whole seconds, so only whole seconds can be known to be complete. */
static int64_t watermark_of_round(const struct local_state *state)
{
    return state->round_ms / SECOND_MS * SECOND_MS;
}

bool local_is_recent(const struct local_state *state, const struct timing *timing,
                     int64_t latest_ms, int64_t max_lag_ms)
{
    int64_t watermark_ms = watermark_of_round(state);
    /* A watermark from the future means that the clock was set back, and proves nothing. */
    return watermark_ms <= latest_ms &&
           min_i64(watermark_ms, state->round_ms - timing->lag_ms) >= latest_ms - max_lag_ms;
}

struct coverage local_coverage_of(const struct local_state *state, const struct timing *timing,
                                  int64_t now_ms)
{
    int64_t watermark_ms = watermark_of_round(state);
    int64_t unexpired_ms =
        is_full_copy(state) ? 0 : now_ms - state->view_ttl_ms + timing->margin_ms;
    int64_t filled_ms = state->fill_pass == FILL_DONE ? filled_starts_from_ms(state) : FOREVER_MS;
    return (struct coverage){
        .trusted = state->fill_pass > FILL_RECENT_WRITES,
        .reason = REASON_NO_WATERMARK,
        .is_local = true,
        .now_ms = now_ms,
        .watermark_ms = watermark_ms,
        .vouched_ms = watermark_ms - timing->lag_ms - timing->clock_error_ms,
        .starts_from_ms = max_i64(max_i64(filled_ms, state->evicted_starts_ms), unexpired_ms),
        .writes_from_ms = max_i64(max_i64(state->filled_from_ms, state->evicted_ms) +
                                      timing->lag_ms + timing->clock_error_ms,
                                  unexpired_ms),
        .retired_ms = FOREVER_MS,
        .expired_ms = state->primary_ttl_ms ? max_i64(now_ms - state->primary_ttl_ms, 0) : 0};
}

int64_t local_expires_ms(const struct local_state *state, const struct row *row)
{
    if (!row->record) {
        /* It keeps out the record's copy, which a slower process may still bring. */
        return row->written_ms + max_i64(state->view_ttl_ms, LONGEST_COPY_DELAY_MS);
    }
    if (row->written_ms < state->evicted_ms && row->key.start_ms < state->evicted_starts_ms) {
        return 0;
    }
    int64_t expires_ms = max_i64(row->key.start_ms, row->written_ms) + state->view_ttl_ms;
    return state->primary_ttl_ms ? min_i64(expires_ms, row->written_ms + state->primary_ttl_ms)
                                 : min_i64(expires_ms, FOREVER_MS);
}

double local_changes_in(const struct local_state *state, int64_t for_ms)
{
    int64_t counted_ms = max_i64(state->round_ms - state->changes_from_ms, SECOND_MS);
    return (double)state->changes * (double)for_ms / (double)counted_ms;
}

void local_count_changes(struct local_state *state, size_t count)
{
    state->changes += (int64_t)count;
    if (state->round_ms - state->changes_from_ms > RATE_MEMORY_MS) {
        state->changes /= 2;
        state->changes_from_ms += (state->round_ms - state->changes_from_ms) / 2;
    }
}
