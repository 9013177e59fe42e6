/* The life of a public operation: submitted on a caller's thread, run and completed on the I/O
 * thread, exactly once. */
#pragma once

#include "api/handle.h"
#include "api/result.h"

#include <semaphore.h>

struct operation_kind {
    /* I/O thread. Must lead to operation_complete. */
    void (*start)(struct operation *operation);
    /* Optional; I/O thread, after `start`, at most once: finish soon, and in good order. The
     * store's lock is held, so it only sets flags and starts timers; it must not log. */
    void (*stop)(struct operation *operation);
    /* Optional; any thread. Frees what the operation holds, whether or not it ever started. */
    void (*clean_up)(struct operation *operation);
    bool untimed;   /* has no deadline of its own */
    bool unmetered; /* is admitted even when the queue is full, and left out of the metrics */
};

/* The first member of each operation's own struct. */
struct operation {
    const struct operation_kind *kind;
    actstore_store *store;
    actstore_result *result; /* made in advance, so that success cannot fail for want of memory */
    struct job job;

    /* Private to operation.c. The flags and the link are guarded by the store's lock. */
    actstore_callback callback;
    void *user;
    struct envelope *envelope; /* for ACTSTORE_TO_QUEUE, in place of the callback */
    actstore_ticket ticket;
    bool cancel_ordered;
    bool stop_ordered;
    bool stop_given;
    TAILQ_ENTRY(operation) link;
};

/* Where a submitted operation reports to: the last four arguments of every _async function. */
struct reply_to {
    actstore_callback callback;
    void *user;
    actstore_ticket *ticket;
    actstore_error **error;
};

/* A zeroed struct of `size` bytes that begins with an operation, or NULL. */
void *operation_new(actstore_store *store, const struct operation_kind *kind, size_t size);

/* Takes over the operation, which may be NULL for want of memory, and `refusal`, which is NULL
 * unless its arguments were bad. */
actstore_status operation_submit(struct operation *operation, actstore_error *refusal,
                                 struct reply_to reply_to);

/* I/O thread. Frees the operation and calls back. */
void operation_complete(struct operation *operation, actstore_error *error);

/* For a list, count, get or follower's batch. `ns` must outlive the operation. */
static inline void operation_reads(struct operation *operation, const char *ns)
{
    operation->job.owner = ns;
    operation->job.fails_fast = operation->job.runtime->settings->outage == OUTAGE_FAIL;
}

static inline struct call operation_call(struct operation *operation,
                                         void (*done)(struct call *, actstore_error *))
{
    return call_new(&operation->job, done, operation);
}

/* A blocking twin ends the arguments of the _async form with this, for a zeroed waiter, and passes
 * that form's status to waiter_wait. */
#define REPLY_TO_WAITER(waiter) waiter_wake, &(waiter), NULL, &(waiter).error

struct waiter {
    sem_t woken;
    struct loop *loop_to_turn; /* in a simulation */
    actstore_result *result;
    actstore_error *error;
};

void waiter_wake(actstore_status status, actstore_result *result, actstore_error *error,
                 void *user);
actstore_status waiter_wait(struct waiter *waiter, actstore_status submitted, actstore_result **out,
                            actstore_error **error);

/* I/O thread: starts what was submitted, and carries out orders to cancel or stop. */
void operations_dispatch(actstore_store *store);
/* Orders every operation in flight that can stop to do so. */
void operations_stop(actstore_store *store);
/* Marks this thread as one that makes callbacks. */
void operations_forbid_blocking(void);
bool operations_blocking_forbidden(void);
