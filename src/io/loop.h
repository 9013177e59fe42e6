/* The event loop: timers, file descriptors and a wake-up. Everything here belongs to the thread
 * that turns the loop, except loop_wake. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

struct loop;

/* Embedded by its owner, so starting one cannot fail. Zero-initialised is stopped. */
struct timer {
    void (*fire)(struct timer *timer);
    int64_t due_tick;
    uint64_t sequence; /* 0 while stopped; orders timers that are due together */
    bool yields;
    struct timer *child;
    struct timer *next;
    struct timer *previous; /* the sibling before, or the parent of a first child */
};

enum {
    WATCH_READ = 1,
    WATCH_WRITE = 2
};

/* Embedded by its owner, who may free it as soon as it is no longer watched. */
struct watch {
    void (*ready)(struct watch *watch, int events);
    int fd;
    int events;
};

actstore_error *loop_new(struct loop **out);
/* A loop that never sleeps: its clock jumps to the next timer. It watches no descriptors. */
actstore_error *loop_new_virtual(struct loop **out);
void loop_free(struct loop *loop);

/* The loop's clock, which counts milliseconds and only moves forward, also while the machine is
 * suspended. Its readings mean nothing to another process. So a name that holds one ends in
 * `_tick`, and `_ms` is kept for durations and for epoch times, such as those of the store. */
int64_t loop_tick(const struct loop *loop);
/* Waits for a timer, a descriptor or loop_wake, but not past `until_tick`, and runs what is due. */
void loop_turn(struct loop *loop, int64_t until_tick);
/* Ends the current or next wait. Safe from any thread. */
void loop_wake(struct loop *loop);

/* The parts of a turn, for a simulation that interleaves several virtual loops. */

/* When the first timer is due, which may be long ago; FOREVER_MS if there is none. */
int64_t loop_next_due_tick(const struct loop *loop);
/* Moves a virtual loop's clock forward to `tick`, and fires nothing. */
void loop_advance(struct loop *loop, int64_t tick);
/* Fires the first timer, which must exist. */
void loop_fire_next(struct loop *loop);

/* Restarts the timer if it is running. It never fires inside this call. */
void timer_start(struct loop *loop, struct timer *timer, int64_t delay_ms,
                 void (*fire)(struct timer *timer));
/* Likewise, but fires as soon as the loop has polled its descriptors and done the work that they
 * brought. A timer without delay would not wait for that, and the shortest delay idles for a
 * millisecond. A virtual loop has no descriptors, so there this is such a delay. */
void timer_yield(struct loop *loop, struct timer *timer, void (*fire)(struct timer *timer));
void timer_stop(struct loop *loop, struct timer *timer);

static inline bool timer_running(const struct timer *timer)
{
    return timer->sequence != 0;
}

/* Sets the WATCH_* events that `watch->ready` is called for; 0 stops watching. */
bool loop_watch(struct loop *loop, struct watch *watch, int events);
