/* What the view holds of a namespace. Pure reasoning: no I/O, and time is handed in.
 *
 * Copies expire by when they were written, but lists go by `start`. A record is written after it
 * starts, so a view that has everything written since 12:00 also has everything that started since
 * 12:00. Clocks disagree, so a margin is added. With view.ttl=1h and clock.margin=1m, at 13:00 the
 * view is complete for starts from 12:01.
 *
 * Three things can make that time later: copying began later, the namespace was paused, or view.ttl
 * was shorter until recently. And with writers=any, only a persister's watermark shows that records
 * are being copied at all, so without a recent one the view is not trusted.
 *
 * A record that starts in the future breaks the first step of the argument. Writers make up for
 * that: they give its copy a longer life (copy_ttl_ms), and never skip or reroute it. */
#pragma once

#include "mux/control/ns_state.h"
#include "mux/control/policy.h"
#include "mux/control/watermark.h"

/* The longest that a put is taken to spend between its two writes. */
#define PUT_WINDOW_MS MINUTE_MS

/* A copy lands within this time of its writer's last read of the primary, however it stalls: its
 * job has a deadline, and the service refuses a request that is dated 15 minutes ago. */
#define LONGEST_COPY_DELAY_MS HOUR_MS

/* The allowances that every process derives alike from the policy and the kind of store. */
struct timing {
    int64_t reader_cache_ms; /* how old a reader's control documents may be */
    int64_t pause_cache_ms;  /* how old the state may be on which a writer skips a copy */
    int64_t policy_cache_ms; /* how old a writer's policy may be */
    int64_t lag_ms;          /* how far a replica may trail */
    int64_t margin_ms;
    int64_t clock_error_ms;
};

/* What the view holds of one namespace. */
struct coverage {
    bool trusted;       /* only then do the members after `now_ms` hold */
    enum reason reason; /* why it is not */
    bool is_local;
    int64_t now_ms;
    int64_t watermark_ms;   /* 0, or rows stored by the primary from this time on must be hidden */
    int64_t vouched_ms;     /* the same, or 0 if it does not cover puts that stopped half-way */
    int64_t starts_from_ms; /* it has every record that starts at or after this */
    int64_t writes_from_ms; /* and all that an answer asked at or after this can have missed */
    int64_t retired_ms;     /* a route that closed before this holds nothing that counts */
    int64_t exact_from_ms;  /* a copy of what was written before this may be of a deleted record */
    int64_t expired_ms;     /* 0, or what the primary stored up to this time has expired */
    int64_t generation;
    uint64_t recreations; /* of the view; the multiplexer fills it in */
};

struct timing timing_of(const struct policy *policy, const struct tier *view);

/* `watermark` matters only with writers=any. The store's time is from `now_ms` to `latest_ms`. */
struct coverage coverage_of(const struct policy *policy, const struct timing *timing,
                            const struct ns_state *state, const struct watermark *watermark,
                            const char *ns, int64_t now_ms, int64_t latest_ms, int64_t max_lag_ms);

/* Whether a reader could gain by having the namespace copied. */
static inline bool coverage_invites_reader(const struct coverage *coverage)
{
    return !coverage->is_local && (coverage->trusted || coverage->reason == REASON_PAUSED);
}

/* Whether a delete may have failed to remove one of these copies; see view_delete.c. */
bool coverage_doubts(const struct coverage *coverage, const struct rows *copies);

/* Whether every writer uses the policy's generation by now. */
bool generation_is_known(const struct policy *policy, const struct timing *timing, int64_t now_ms);

/* See coverage.retired_ms. */
int64_t routes_retired_ms(const struct policy *policy, const struct timing *timing, int64_t now_ms);

/* Whether a route may hold a copy that counts and starts at or after `since_ms`. */
bool route_matters(const struct route *route, const struct timing *timing, int64_t retired_ms,
                   int64_t since_ms);

/* How long a copy made now must live, if its TTL counts from `from_ms`. 0 or less: make none. */
int64_t copy_ttl_ms(const struct policy *policy, const struct timing *timing, int64_t start_ms,
                    int64_t written_ms, int64_t from_ms, int64_t now_ms);

/* How long a tombstone in the view must live. `deleted_ms` is 0 if the primary has none. */
int64_t tombstone_ttl_ms(const struct policy *policy, const struct timing *timing,
                         int64_t deleted_ms, int64_t now_ms);

/* Whether what the view holds under a key can outlast the primary's, by landing late. */
bool view_may_outlast_primary(const struct policy *policy);

/* The time by which a change sent now is stored, and everyone who caches it for `cache_ms` knows.
 */
int64_t change_known_ms(const struct timing *timing, int64_t cache_ms, int64_t now_ms);
