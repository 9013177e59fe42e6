/* Writes to one tier, queued per physical range. A lane serves its namespaces in turn, and only
 * that lane slows down when its range throttles. Background writes share one more queue, which is
 * served last and at a rate of its own; see throttle.h. */
#pragma once

#include "backend/tier.h"
#include "base/table.h"

struct lanes {
    struct runtime *runtime;
    struct tier *tier;
    struct table by_range;
};

struct lane_write {
    struct call call;
    struct store_put put; /* its call is the lane's business */
    /* Optional. Asked of the write at the head of its queue, a few times a second and before it is
     * sent. False ends the call without error, and sets `recalled`. */
    bool (*still_wanted)(struct lane_write *write, int64_t waited_ms, bool throttled);
    bool background;
    bool recalled;

    /* Private to lanes.c. */
    struct lane *lane;
    struct lane_queue *queue;
    struct job attempt;
    int64_t queued_tick;
    TAILQ_ENTRY(lane_write) link;
};

/* `key` places the write, as in tier_ops.range_of. Throttling is waited out. */
void lanes_write(struct lanes *lanes, const char *key, struct lane_write *write);
/* Whether the range of `key` has lately been throttling. */
bool lanes_throttled(struct lanes *lanes, const char *key);
/* Only when no write is in flight. */
void lanes_free(struct lanes *lanes);
