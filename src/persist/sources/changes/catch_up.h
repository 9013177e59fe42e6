/* Whether the records that the change feed brings are overdue. Pure reasoning.
 *
 * A persister that was away for half an hour reads half an hour of records in a moment. Taken for
 * load, they would get namespaces rerouted or paused that are neither busy nor unread. So once the
 * reading trails by more than readers accept, its records are overdue (see mux_apply). That lasts
 * until the reading is current and the overdue items are stored.
 *
 * But the persister may be behind because a namespace writes more than its range of the view can
 * take. Then only rerouting or pausing helps, and the sign is that the persister loses ground. So
 * while it trails by much more than it has at best in this catch-up, records are load again. */
#pragma once

#include "base/util.h"

#include <stdbool.h>

#define LOST_GROUND_MS (30 * SECOND_MS)

/* Zero-initialised is not catching up. */
struct catch_up {
    bool overdue;
    int64_t least_lag_ms; /* since the reading was last current, or 0 */
};

/* Before each read. `has_overdue` tells whether earlier overdue items still wait. */
static inline void catch_up_observe(struct catch_up *catch_up, int64_t lag_ms, int64_t max_lag_ms,
                                    bool has_overdue)
{
    if (lag_ms <= max_lag_ms) {
        *catch_up = (struct catch_up){.overdue = catch_up->overdue && has_overdue};
        return;
    }
    int64_t least_ms = catch_up->least_lag_ms ? min_i64(catch_up->least_lag_ms, lag_ms) : lag_ms;
    *catch_up = (struct catch_up){lag_ms <= least_ms + LOST_GROUND_MS, least_ms};
}
