/* How fast one lane may send. Pure: time is handed in.
 *
 * A range's budget comes back each second. A backlog sent flat out would spend it in the first
 * instants, and leave the range's other namespaces and readers waiting for the rest of the second.
 * So after throttling, a backlog is spread out at a little under the rate that was admitted. */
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
};

/* How long a write must wait: 0 for not at all, or FOREVER_MS until another has ended. A write
 * that has no backlog before it may go a little ahead of the rate. */
int64_t throttle_wait_ms(const struct throttle *throttle, bool backlogged, int64_t tick);
void throttle_sent(struct throttle *throttle, int64_t tick);
void throttle_answered(struct throttle *throttle, int64_t tick);
void throttle_refused(struct throttle *throttle, int64_t retry_after_ms, int64_t tick);
bool throttle_lately_refused(const struct throttle *throttle, int64_t tick);
