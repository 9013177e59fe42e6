/* How fast one lane may send. Pure: time is handed in.
 *
 * A range's budget comes back each second. A backlog sent flat out would spend it in the first
 * instants, and leave the range's other namespaces and readers waiting for the rest of the second.
 * So after throttling, a backlog is spread out at a little under the rate that was admitted.
 *
 * That still runs into the limit every few seconds, and a poll that is throttled goes to the
 * primary. Background writes can wait, so they keep further off. The service does not say how much
 * of the budget is left, so they find out as TCP does. Their rate starts low and doubles each
 * second. At a 429 it falls well below what was admitted, and then grows so slowly that the next
 * one is minutes away. Readers and other processes need not be known: the more they spend, the
 * lower the rate at which the 429 comes. Each search costs them a part of one second. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zero it, and set both windows. */
struct throttle {
    size_t widest_window;
    size_t window; /* how many writes may be in flight */
    size_t in_flight;

    int64_t refused_tick;
    int64_t sleeps_until_tick;
    bool admitted_since_sleep;

    double per_s; /* when it was throttled; 0 if a backlog is not spread out */
    double next_send_tick;
    int64_t second_tick; /* when admitted[0] began to count */
    unsigned admitted[2];

    double background_per_s; /* 0 before the first */
    double next_background_tick;
};

/* How long a write must wait: 0 for not at all, or FOREVER_MS until another has ended. A write
 * that has no backlog before it may go a little ahead of the rate. */
int64_t throttle_wait_ms(const struct throttle *throttle, bool backlogged, int64_t tick);
void throttle_sent(struct throttle *throttle, int64_t tick);
void throttle_answered(struct throttle *throttle, int64_t tick);
void throttle_refused(struct throttle *throttle, int64_t retry_after_ms, int64_t tick);
/* For a background write. The second comes on top of throttle_sent. */
int64_t throttle_background_wait_ms(const struct throttle *throttle, int64_t tick);
void throttle_background_sent(struct throttle *throttle, int64_t tick);
bool throttle_lately_refused(const struct throttle *throttle, int64_t tick);
