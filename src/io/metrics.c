#include "io/metrics.h"

#include "base/util.h"

#include <actstore/actstore.h>

const int64_t latency_bounds_ms[HISTOGRAM_BOUNDS] = {1,   2,   5,   10,   25,   50,
                                                     100, 250, 500, 1000, 5000, 30000};

const int64_t age_bounds_ms[HISTOGRAM_BOUNDS] = {
    MINUTE_MS,   5 * MINUTE_MS, 15 * MINUTE_MS, 30 * MINUTE_MS, HOUR_MS,    2 * HOUR_MS,
    4 * HOUR_MS, 8 * HOUR_MS,   12 * HOUR_MS,   DAY_MS,         3 * DAY_MS, 7 * DAY_MS};

static const struct {
    const char *name;
    int32_t source;
} reasons[REASON_COUNT] = {
    [REASON_DIRECT] = {"direct", ACTSTORE_PRIMARY},
    [REASON_VIEW_FILLED] = {"view_filled", ACTSTORE_VIEW},
    [REASON_VIEW_COMPLETE] = {"view_complete", ACTSTORE_VIEW},
    [REASON_REMAINDER] = {"remainder", ACTSTORE_VIEW | ACTSTORE_PRIMARY},
    [REASON_FALLBACK_ALWAYS] = {"fallback_always", ACTSTORE_VIEW | ACTSTORE_PRIMARY},
    [REASON_BEFORE_VIEW] = {"before_view", ACTSTORE_PRIMARY},
    [REASON_NOT_INITIALISED] = {"not_initialised", ACTSTORE_PRIMARY},
    [REASON_NO_WATERMARK] = {"no_watermark", ACTSTORE_PRIMARY},
    [REASON_STALE_WATERMARK] = {"stale_watermark", ACTSTORE_PRIMARY},
    [REASON_PAUSED] = {"paused", ACTSTORE_PRIMARY},
    [REASON_REROUTED] = {"rerouted", ACTSTORE_PRIMARY},
    [REASON_PRIMARY_CHANGED] = {"primary_changed", ACTSTORE_PRIMARY},
    [REASON_VIEW_FAILED] = {"view_failed", ACTSTORE_PRIMARY},
    [REASON_FRESH] = {"fresh", ACTSTORE_PRIMARY},
    [REASON_VIEW_BEHIND] = {"view_behind", ACTSTORE_PRIMARY},
    [REASON_NO_NEWS] = {"no_news", ACTSTORE_PRIMARY},
    [REASON_SWEEP] = {"sweep", ACTSTORE_PRIMARY},
    [REASON_MULTI_REGION] = {"multi_region", ACTSTORE_PRIMARY},
    [REASON_DOUBTFUL_COPY] = {"doubtful_copy", ACTSTORE_PRIMARY},
};

void histogram_add(struct histogram *histogram, const int64_t bounds_ms[HISTOGRAM_BOUNDS],
                   int64_t value_ms)
{
    size_t bucket = 0;
    while (bucket < HISTOGRAM_BOUNDS && value_ms > bounds_ms[bucket]) {
        bucket++;
    }
    histogram->buckets[bucket]++;
    histogram->sum_ms += (double)max_i64(value_ms, 0);
}

const char *reason_name(enum reason reason)
{
    return reasons[reason].name;
}

int32_t reason_source(enum reason reason)
{
    return reasons[reason].source;
}
