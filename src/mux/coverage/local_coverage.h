/* What a local view holds. Pure reasoning: no I/O, and time is handed in.
 *
 * The argument is that of coverage.h, with fewer cases: nothing is paused or rerouted, and any
 * change to the primary or to view.ttl makes the view start over. Two cases are new. Copies that
 * were evicted for room move the view's reach forward. And a view whose TTL is the primary's own is
 * a full copy, which is complete for every start. */
#pragma once

#include "mux/control/local_state.h"
#include "mux/coverage/coverage.h"

/* For a view that starts over at `now_ms`. It still needs a generation and a position in the feed.
 */
struct local_state local_state_new(const struct tier_definition *primary,
                                   const struct timing *timing, int64_t view_ttl_ms,
                                   int64_t now_ms);

/* Whether the view can go on from where it is. `view_ttl_ms` is SETTING_UNSET if any will do. */
bool local_fits(const struct local_state *state, const struct tier_definition *primary,
                int64_t view_ttl_ms, int64_t now_ms);

/* For a state that fits. Its watermark may be of any age. */
struct coverage local_coverage_of(const struct local_state *state, const struct timing *timing,
                                  int64_t now_ms);

/* Whether the last round shows all that was stored over `max_lag_ms` ago. It may have read a
 * replica that trailed, which counts towards its age. */
bool local_is_recent(const struct local_state *state, const struct timing *timing,
                     int64_t latest_ms, int64_t max_lag_ms);

/* What the present pass of the fill must copy. */
struct query local_fill_query(const struct local_state *state);

/* When the row's copy, or its tombstone, is no longer needed. */
int64_t local_expires_ms(const struct local_state *state, const struct row *row);

/* How many changes the primary has probably had in `for_ms`. */
double local_changes_in(const struct local_state *state, int64_t for_ms);
/* Adds to that estimate, and lets the distant past fade from it. */
void local_count_changes(struct local_state *state, size_t count);
