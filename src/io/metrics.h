/* One handle's counters. Only the I/O thread touches them. */
#pragma once

#include "io/spenders.h"

#include <actstore/actstore.h>
#include <stddef.h>
#include <stdint.h>

enum tier_id {
    TIER_PRIMARY,
    TIER_VIEW,
    TIER_COUNT
};

/* Why a list or count was answered as it was. */
enum reason {
    REASON_DIRECT, /* an operation that has no choice */
    REASON_VIEW_FILLED,
    REASON_VIEW_COMPLETE,
    REASON_REMAINDER,
    REASON_FALLBACK_ALWAYS,
    REASON_BEFORE_VIEW,
    REASON_NOT_INITIALISED,
    REASON_NO_WATERMARK,
    REASON_STALE_WATERMARK,
    REASON_PAUSED,
    REASON_REROUTED,
    REASON_PRIMARY_CHANGED,
    REASON_VIEW_FAILED,
    REASON_FRESH,
    REASON_VIEW_BEHIND,
    REASON_NO_NEWS,
    REASON_SWEEP,
    REASON_MULTI_REGION,
    REASON_DOUBTFUL_COPY,
    REASON_COUNT
};

#define HISTOGRAM_BOUNDS 12
#define FAILURE_KINDS (ACTSTORE_MISUSE + 1)

/* buckets[i] counts values in (bounds[i - 1], bounds[i]]; the last counts those above all. */
struct histogram {
    uint64_t buckets[HISTOGRAM_BOUNDS + 1];
    double sum_ms;
};

extern const int64_t latency_bounds_ms[HISTOGRAM_BOUNDS];
extern const int64_t age_bounds_ms[HISTOGRAM_BOUNDS];

struct tier_metrics {
    uint64_t requests; /* attempts, retries included */
    uint64_t queries;
    uint64_t throttled;
    uint64_t failures;
    double charge;
    struct histogram latency;
};

struct metrics {
    int64_t opened_tick;
    struct tier_metrics tiers[TIER_COUNT];

    uint64_t operations;
    uint64_t operation_failures[FAILURE_KINDS]; /* by status */
    struct spenders spenders;

    uint64_t answers[REASON_COUNT];
    struct histogram since_age;  /* of lists that give `since` */
    struct histogram oldest_age; /* of the oldest record that a list returned */
    struct histogram reach;      /* the shortest view.ttl at which the view alone would answer */

    uint64_t records_written; /* accepted by the primary, or read from its feed */
    uint64_t record_bytes;    /* their size */
    uint64_t answers_shared;
    uint64_t copies_written;
    uint64_t copies_skipped;
    uint64_t reroutes;
    uint64_t pauses;
    uint64_t resumes;

    uint64_t persist_stored;
    uint64_t persist_skipped;
    uint64_t persist_set_aside;
    uint64_t persist_lost;
    uint64_t persist_active;
    int64_t persist_lag_ms;
    int64_t persist_lag_tick; /* when that was so; 0 if no persister has known its lag */
    int64_t persist_backfill_ms;
};

void histogram_add(struct histogram *histogram, const int64_t bounds_ms[HISTOGRAM_BOUNDS],
                   int64_t value_ms);
const char *reason_name(enum reason reason);
/* The ACTSTORE_VIEW and ACTSTORE_PRIMARY bits that a reason implies. */
int32_t reason_source(enum reason reason);
