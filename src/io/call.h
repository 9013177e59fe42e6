/* How asynchronous work is passed around on the I/O thread.
 *
 * A job is the budget of one piece of work: its deadline and what it has cost. A call is one step
 * of a job. The caller embeds the call in a request struct and leaves both alone until `done`,
 * which runs exactly once, by the job's deadline, and never inside the function that started the
 * step. So a step is never abandoned, and nobody needs reference counts to outlive one. */
#pragma once

#include "io/runtime.h"

struct cost {
    double charge; /* request units */
    uint64_t queries[TIER_COUNT];
};

struct job {
    struct runtime *runtime;
    struct job *parent;    /* cancels this job too, and pays for it */
    int64_t deadline_tick; /* on the loop's clock */
    const char *owner;     /* NULL, or the namespace whose turn it takes; see fair_queue.h */
    /* 0, or the longest that it waits for any one thing, such as a request with its retries. Time
     * spent in line does not count, so a busy handle does not take a healthy service for a dead
     * one. */
    int64_t patience_ms;
    bool no_throttle_retry; /* report throttling at once instead of waiting it out */
    bool fails_fast;        /* do not wait for a service that is known to be down */
    bool cancelled;
    struct cost cost;
};

struct call {
    struct job *job;
    void (*done)(struct call *call, actstore_error *error); /* owns `error` */
    void *user;

    /* Private to call.c. */
    struct timer timer;
    actstore_error *error;
    void (*interrupt)(struct call *call, actstore_error *why);
    TAILQ_ENTRY(call) link;
};

struct job job_new(struct runtime *runtime, int64_t timeout_ms);
/* Ends no later than `parent`, which must outlive it. */
struct job job_child(struct job *parent, int64_t timeout_ms);
int64_t job_remaining_ms(const struct job *job);
/* Why the job must stop (cancelled, closing, out of time), or NULL. */
actstore_error *job_check(const struct job *job);
/* Adds to the cost of the job and its ancestors. */
void job_pay(struct job *job, enum tier_id tier, double charge, bool is_query);
/* Interrupts the waiting calls of this job and its descendants, and fails their next job_check. */
void job_cancel(struct job *job);
/* The same for many jobs at once, after setting `cancelled` in each. */
void job_interrupt_cancelled(struct runtime *runtime);
/* The same for every job, present and future, with ACTSTORE_CLOSED. */
void job_stop_all(struct runtime *runtime);

static inline struct call call_new(struct job *job, void (*done)(struct call *, actstore_error *),
                                   void *user)
{
    return (struct call){.job = job, .done = done, .user = user};
}

/* Ends the call, and any wait, taking over `error`. `done` runs from the loop. */
void call_finish(struct call *call, actstore_error *error);

/* For a call that now waits on something other than another call of its job: a socket, a queue, a
 * lock. If the job is cancelled or runs out of time first, `interrupt` is called from the loop. It
 * owns `why`, lets go of whatever it waited for, and passes an error to call_finish. Waiting again
 * before call_finish only replaces `interrupt`. */
void call_wait(struct call *call, void (*interrupt)(struct call *call, actstore_error *why));

/* The same, but whatever the job's patience. */
void call_wait_in_line(struct call *call,
                       void (*interrupt)(struct call *call, actstore_error *why));

/* Finishes after `delay_ms`, or earlier with the error of job_check. */
void call_sleep(struct call *call, int64_t delay_ms);
/* The same, once the loop has served its descriptors; see timer_yield. */
void call_yield(struct call *call);
