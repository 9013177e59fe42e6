/* How far the view can be trusted. Pure reasoning: no I/O, and time is handed in. */
#pragma once

#include "store/mux/state.h"

/* The longest that a put is taken to spend between its two writes. */
#define PUT_WINDOW_MS MINUTE_MS

/* The allowances that every process derives alike from the policy and the kind of store. */
struct timing {
    int64_t reader_lease_ms; /* how old a reader's control notes may be */
    int64_t pause_lease_ms;  /* how old the note may be on which a writer skips a copy */
    int64_t policy_lease_ms; /* how old a writer's policy may be */
    int64_t lag_ms;          /* how far a replica may trail */
    int64_t margin_ms;
    int64_t clock_error_ms;
};

/* What the view holds of one namespace. */
struct coverage {
    enum reason distrust; /* REASON_DIRECT if the view is trusted; only then does the rest hold */
    int64_t now_ms;
    int64_t watermark_ms;   /* 0, or rows stored by the primary from this time on must be hidden */
    int64_t starts_from_ms; /* it has every record that starts at or after this */
    int64_t writes_from_ms; /* and all that an answer asked at or after this can have missed */
    int64_t retired_ms;     /* a route that closed before this holds nothing that counts */
};

struct timing timing_of(const struct policy *policy, const struct tier *view);

/* `watermark` matters only with writers=any. */
struct coverage coverage_of(const struct policy *policy, const struct timing *timing,
                            const struct tenancy *tenancy, const struct watermark *watermark,
                            const char *ns, int64_t now_ms, int64_t max_lag_ms);

/* See coverage.retired_ms. */
int64_t routes_retired_ms(const struct policy *policy, const struct timing *timing, int64_t now_ms);

/* Whether a route may hold a copy that counts and starts at or after `since_ms`. */
bool route_matters(const struct route *route, const struct timing *timing, int64_t retired_ms,
                   int64_t since_ms);

/* How long a copy made now must live, if its TTL counts from `from_ms`. 0 or less: make none. */
int64_t copy_ttl_ms(const struct policy *policy, const struct timing *timing, int64_t start_ms,
                    int64_t written_ms, int64_t from_ms, int64_t now_ms);

/* The time by which a change sent now is stored, and every lease of `lease_ms` has seen it. */
int64_t change_known_ms(const struct timing *timing, int64_t lease_ms, int64_t now_ms);
