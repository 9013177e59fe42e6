#include "mux/coverage/coverage.h"

#include "mux/control/cached_doc.h"

struct timing timing_of(const struct policy *policy, const struct tier *view)
{
    /* Replicas trail and clocks disagree also for a handle that cannot read the policy. */
    policy = policy->format ? policy : &default_policy;
    if (!view->has.networked) {
        /* A local document is so cheap that each operation reads it, so nobody has to wait. */
        return (struct timing){.margin_ms = max_i64(policy->margin_ms, 100)};
    }
    /* Whatever the margin, it must cover a replica's lag and the whole seconds of a TTL. */
    int64_t least_margin_ms = policy->replica_lag_ms + 2 * view->clock_error_ms + SECOND_MS;
    return (struct timing){.reader_cache_ms = 5 * SECOND_MS,
                           .pause_cache_ms = 8 * SECOND_MS,
                           .policy_cache_ms = MINUTE_MS,
                           .lag_ms = policy->replica_lag_ms,
                           .margin_ms = max_i64(policy->margin_ms, least_margin_ms),
                           .clock_error_ms = view->clock_error_ms};
}

/* No copy written at or after this time has expired. */
static int64_t horizon_ms(const struct policy *policy, int64_t now_ms)
{
    return max_i64(now_ms - policy->view_ttl_ms,
                   min_i64(now_ms - policy->earlier_ttl_ms, policy->ttl_changed_ms));
}

struct coverage coverage_of(const struct policy *policy, const struct timing *timing,
                            const struct ns_state *state, const struct watermark *watermark,
                            const char *ns, int64_t now_ms, int64_t latest_ms, int64_t max_lag_ms)
{
    struct coverage coverage = {
        .now_ms = now_ms,
        .starts_from_ms = policy->starts_from_ms,
        .writes_from_ms = policy->writes_from_ms,
        .retired_ms = routes_retired_ms(policy, timing, now_ms),
        .exact_from_ms = state->exact_from_ms,
        .expired_ms = policy->primary_ttl_ms ? max_i64(now_ms - policy->primary_ttl_ms, 0) : 0,
        .generation = policy->generation};
    if (policy->format == 0) {
        coverage.reason = REASON_NOT_INITIALISED;
        return coverage;
    }
    if (policy_awaits_catch_up(policy)) {
        coverage.reason = REASON_BEFORE_VIEW;
        return coverage;
    }
    if (policy->writers == WRITERS_ANY) {
        int64_t at_ms = watermark_of(watermark, ns);
        bool applies =
            watermark->generation == policy->generation && at_ms >= policy->stamped_from_ms;
        coverage.watermark_ms = applies ? at_ms : 0;
        coverage.vouched_ms = watermark->from_kafka ? 0 : coverage.watermark_ms;
        coverage.starts_from_ms = watermark->starts_from_ms;
        coverage.writes_from_ms = watermark->writes_from_ms;
        int64_t age_ms = latest_ms - coverage.watermark_ms;
        /* A watermark from the future means that the clock was set back, and proves nothing. */
        if (coverage.watermark_ms == 0 || age_ms > max_lag_ms || age_ms < 0) {
            coverage.reason = coverage.watermark_ms ? REASON_STALE_WATERMARK : REASON_NO_WATERMARK;
            return coverage;
        }
    }
    coverage.trusted = !state->paused;
    if (state->paused) {
        coverage.reason = REASON_PAUSED;
    }
    int64_t unexpired_ms = horizon_ms(policy, now_ms) + timing->margin_ms;
    /* A writer skips no record that starts more than the margin ahead of its time. */
    int64_t unskipped_ms = state->writes_from_ms ? state->writes_from_ms + timing->margin_ms : 0;
    coverage.starts_from_ms = max_i64(max_i64(coverage.starts_from_ms, unskipped_ms), unexpired_ms);
    coverage.writes_from_ms = max_i64(
        max_i64(coverage.writes_from_ms, state->writes_from_ms) + timing->lag_ms, unexpired_ms);
    return coverage;
}

bool coverage_doubts(const struct coverage *coverage, const struct rows *copies)
{
    for (size_t i = 0; i < copies->count; i++) {
        if (copies->items[i].written_ms < coverage->exact_from_ms) {
            return true;
        }
    }
    return false;
}

bool generation_is_known(const struct policy *policy, const struct timing *timing, int64_t now_ms)
{
    return timing->policy_cache_ms == 0 ||
           now_ms >= policy->generation + policy->generation_delay_ms;
}

int64_t routes_retired_ms(const struct policy *policy, const struct timing *timing, int64_t now_ms)
{
    return horizon_ms(policy, now_ms) - timing->margin_ms - PUT_WINDOW_MS;
}

bool route_matters(const struct route *route, const struct timing *timing, int64_t retired_ms,
                   int64_t since_ms)
{
    /* Records that start more than the margin ahead stay under the namespace's own key. */
    return route->until_ms > 0 && route->until_ms >= retired_ms &&
           route->until_ms + timing->margin_ms >= since_ms;
}

int64_t copy_ttl_ms(const struct policy *policy, const struct timing *timing, int64_t start_ms,
                    int64_t written_ms, int64_t from_ms, int64_t now_ms)
{
    int64_t ttl_ms = policy->view_ttl_ms;
    if (now_ms < policy->ttl_changed_ms) {
        /* Until they read the policy again, readers may count on a longer TTL than the new one. */
        ttl_ms = max_i64(ttl_ms, 2 * timing->reader_cache_ms + timing->lag_ms);
    }
    int64_t expires_ms = max_i64(start_ms, from_ms) + ttl_ms;
    if (start_ms > from_ms + timing->margin_ms) {
        expires_ms = FOREVER_MS; /* by the time it starts, view.ttl may have been raised */
    }
    if (policy->primary_ttl_ms) {
        expires_ms = min_i64(expires_ms, written_ms + policy->primary_ttl_ms);
    }
    return expires_ms - now_ms;
}

/* It outlasts any copy still on its way, or else the record, after which no copy shows. It does not
 * outlast the primary's tombstone, after which the key is free again. */
int64_t tombstone_ttl_ms(const struct policy *policy, const struct timing *timing,
                         int64_t deleted_ms, int64_t now_ms)
{
    int64_t ttl_ms = deleted_ms ? LONGEST_COPY_DELAY_MS : 0;
    if (policy->primary_ttl_ms) {
        ttl_ms =
            min_i64(ttl_ms, deleted_ms + policy->primary_ttl_ms - now_ms - timing->clock_error_ms);
    }
    return max_i64(ttl_ms, 1);
}

bool view_may_outlast_primary(const struct policy *policy)
{
    return policy->primary_ttl_ms &&
           policy->primary_ttl_ms <= policy->view_ttl_ms + 2 * LONGEST_COPY_DELAY_MS;
}

int64_t change_known_ms(const struct timing *timing, int64_t cache_ms, int64_t now_ms)
{
    return now_ms + timing->clock_error_ms + CHANGE_TIMEOUT_MS + timing->lag_ms + cache_ms;
}
