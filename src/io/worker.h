/* Runs one blocking function on a thread of its own, so that the loop never waits for it.
 *
 * A broker or a disk may never answer, and a thread cannot be interrupted. So there are two ways to
 * use a worker. run_blocking makes it a call: when the job ends first, the call fails at once and
 * the thread is left behind, to clean up whenever the function returns. worker_start is for a
 * function that must never be left behind, such as a callback of the host, whose data may be freed
 * once the store is closed: its owner polls it, and in the end waits for it.
 *
 * Either way the function owns `state` while it runs, and touches nothing else of the loop's. It
 * does not hold forks back (base/fork.h), since it may wait for ever, so it must not take a lock
 * that a child will need. */
#pragma once

#include "io/call.h"

struct worker;

struct blocking_call {
    struct call call; /* ends with what `run` returns, or with the error of job_check */
    actstore_error *(*run)(void *state);
    void *(*discard)(void *state); /* frees it, on a thread that was left behind; may block */
    void *state;                   /* in; and out, where NULL means that it was left behind */

    struct worker *worker; /* private */
};

/* Unless `threaded`, the function runs inside this call. A simulation needs that: its loop watches
 * no descriptors, and a thread's timing would not follow from the seed. */
void run_blocking(struct blocking_call *blocking, bool threaded);
/* Runs `discard` on a thread that nobody waits for, or here if no thread can be had. */
void discard_in_background(void *(*discard)(void *state), void *state);

/* Needs no loop. `name` words the error, as in thread_start. */
actstore_error *worker_start(const char *name, actstore_error *(*run)(void *state), void *state,
                             struct worker **out);
/* Whether the function has returned, so that worker_wait will not block. */
bool worker_is_done(const struct worker *worker);
/* Waits for the function, frees the worker, and returns what the function returned. */
actstore_error *worker_wait(struct worker *worker);
