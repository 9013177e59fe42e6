#include "api/operation.h"

#include "base/fork.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

static _Thread_local bool blocking_forbidden;

void operations_forbid_blocking(void)
{
    blocking_forbidden = true;
}

bool operations_blocking_forbidden(void)
{
    return blocking_forbidden;
}

void *operation_new(actstore_store *store, const struct operation_kind *kind, size_t size)
{
    struct operation *operation = calloc(1, size);
    actstore_result *result = operation ? calloc(1, sizeof *result) : NULL;
    if (!result) {
        free(operation);
        return NULL;
    }
    operation->kind = kind;
    operation->store = store;
    operation->result = result;
    return operation;
}

static void operation_free(struct operation *operation)
{
    if (operation->kind->clean_up) {
        operation->kind->clean_up(operation);
    }
    actstore_result_free(operation->result);
    envelope_free(operation->envelope);
    free(operation);
}

static void on_inbox_timer(struct timer *timer)
{
    operations_dispatch(CONTAINER_OF(timer, actstore_store, inbox_timer));
}

/* With the lock held, since the store may be freed as soon as it is released. */
static void wake(actstore_store *store)
{
    if (store->woken) {
        return;
    }
    store->woken = true;
    if (!store->threaded) {
        timer_start(store->runtime.loop, &store->inbox_timer, 0, on_inbox_timer);
    } else if (!blocking_forbidden || !pthread_equal(pthread_self(), store->thread)) {
        loop_wake(store->runtime.loop); /* the I/O thread itself looks again before it sleeps */
    }
}

static bool is_full(const actstore_store *store)
{
    return (int64_t)store->in_flight >= store->config->settings.queue_max;
}

static struct timespec time_after(int64_t delay_ms)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t ms = now.tv_nsec / 1000000 + delay_ms;
    return (struct timespec){now.tv_sec + ms / SECOND_MS, ms % SECOND_MS * 1000000};
}

/* With the lock held. */
static actstore_error *wait_for_room(actstore_store *store, const struct operation *operation,
                                     bool may_block)
{
    uint64_t cancel_all_count = store->cancel_all_count;
    struct timespec deadline = {0};
    while (!store->closing && is_full(store) && !operation->kind->unmetered) {
        if (!may_block) {
            store->refused++;
            return error_new(ACTSTORE_BUSY, "%" PRId64 " operations are in flight (queue.max)",
                             store->config->settings.queue_max);
        }
        deadline = deadline.tv_sec ? deadline : time_after(store->config->settings.timeout_ms);
        store->blocked_callers++;
        may_block = !pthread_cond_timedwait(&store->room, &store->lock, &deadline);
        store->blocked_callers--;
        if (store->closing) {
            pthread_cond_broadcast(&store->room);
        } else if (store->cancel_all_count != cancel_all_count) {
            return error_new(ACTSTORE_CANCELLED, "the operation was cancelled");
        }
    }
    return store->closing ? error_new(ACTSTORE_CLOSED, "the store is closing") : NULL;
}

static actstore_error *enqueue(struct operation *operation, struct reply_to reply_to)
{
    actstore_store *store = operation->store;
    struct waiter *waiter = reply_to.callback == waiter_wake ? reply_to.user : NULL;
    if (!store || !reply_to.callback) {
        return error_null_argument();
    }
    actstore_error *error = fork_check_owner(store->generation);
    if (error) {
        return error;
    }
    if (waiter && blocking_forbidden) {
        return error_new(ACTSTORE_MISUSE, "a callback must not block; use the _async form");
    }
    if (reply_to.callback == ACTSTORE_TO_QUEUE) {
        error = envelope_new(reply_to.user, NULL, &operation->envelope);
        if (error) {
            return error;
        }
    }
    operation->callback = reply_to.callback;
    operation->user = reply_to.user;
    pthread_mutex_lock(&store->lock);
    error = wait_for_room(store, operation, waiter && store->threaded);
    if (!error) {
        if (waiter) {
            sem_init(&waiter->woken, 0, 0);
            waiter->loop_to_turn = store->threaded ? NULL : store->runtime.loop;
        }
        /* The callback may free what these point to, so they are written before it can run. */
        operation->ticket = ++store->last_ticket;
        if (reply_to.ticket) {
            *reply_to.ticket = operation->ticket;
        }
        error_deliver(NULL, reply_to.error);
        store->in_flight++;
        store->hurried = false;
        TAILQ_INSERT_TAIL(&store->inbox, operation, link);
        wake(store);
    }
    pthread_mutex_unlock(&store->lock);
    return error;
}

actstore_status operation_submit(struct operation *operation, actstore_error *refusal,
                                 struct reply_to reply_to)
{
    if (!refusal) {
        refusal = operation ? enqueue(operation, reply_to) : error_no_memory();
    }
    if (!refusal) {
        return ACTSTORE_OK;
    }
    if (operation) {
        operation_free(operation);
    }
    if (reply_to.ticket) {
        *reply_to.ticket = 0;
    }
    return error_deliver(refusal, reply_to.error);
}

void operation_complete(struct operation *operation, actstore_error *error)
{
    actstore_store *store = operation->store;
    pthread_mutex_lock(&store->lock);
    TAILQ_REMOVE(&store->started, operation, link);
    store->in_flight--;
    if (store->blocked_callers > 0) {
        pthread_cond_signal(&store->room);
    }
    pthread_mutex_unlock(&store->lock);

    actstore_result *result = NULL;
    error = error ? error : result_check(operation->result);
    if (!error) {
        result = operation->result;
        result->cost = operation->job.cost;
        operation->result = NULL;
    }
    if (!operation->kind->unmetered) {
        store->runtime.metrics.operations++;
        store->runtime.metrics.operation_failures[actstore_error_status(error)] += error != NULL;
    }
    actstore_callback callback = operation->callback;
    void *user = operation->user;
    struct envelope *envelope = operation->envelope;
    actstore_ticket ticket = operation->ticket;
    operation->envelope = NULL;
    operation_free(operation);
    if (envelope) {
        envelope_post(envelope, (actstore_event){.kind = ACTSTORE_EVENT_DONE,
                                                 .store = store,
                                                 .ticket = ticket,
                                                 .result = result,
                                                 .error = error});
        return;
    }

    bool was_forbidden =
        blocking_forbidden; /* a simulation has no thread that is marked for good */
    blocking_forbidden = true;
    bool held = forks_hold(false);
    callback(actstore_error_status(error), result, error, user);
    forks_hold(held);
    blocking_forbidden = was_forbidden;
}

/* With the lock held. Neither order runs a callback, or ends an operation, before it returns. */
static void carry_out_orders(actstore_store *store)
{
    bool cancelled = false;
    for (struct operation *operation = TAILQ_FIRST(&store->started); operation;
         operation = TAILQ_NEXT(operation, link)) {
        cancelled |= operation->cancel_ordered && !operation->job.cancelled;
        operation->job.cancelled |= operation->cancel_ordered;
        if (operation->stop_ordered && !operation->stop_given) {
            operation->stop_given = true;
            operation->kind->stop(operation);
        }
    }
    if (cancelled) {
        job_interrupt_cancelled(&store->runtime);
    }
    store->has_orders = false;
}

void operations_dispatch(actstore_store *store)
{
    int64_t timeout_ms = store->config->settings.timeout_ms;
    pthread_mutex_lock(&store->lock);
    /* Starting may log, and a log callback may submit. */
    for (struct operation *operation; (operation = TAILQ_FIRST(&store->inbox));) {
        TAILQ_REMOVE(&store->inbox, operation, link);
        TAILQ_INSERT_TAIL(&store->started, operation, link);
        operation->job =
            job_new(&store->runtime, operation->kind->untimed ? FOREVER_MS : timeout_ms);
        operation->job.cancelled = operation->cancel_ordered;
        pthread_mutex_unlock(&store->lock);
        operation->kind->start(operation);
        pthread_mutex_lock(&store->lock);
    }
    if (store->has_orders) {
        carry_out_orders(store);
    }
    store->woken = false;
    pthread_mutex_unlock(&store->lock);
}

/* Ticket 0 means all. */
static void give_orders(actstore_store *store, actstore_ticket ticket, bool cancel)
{
    if (store->generation != fork_generation()) {
        return;
    }
    pthread_mutex_lock(&store->lock);
    struct operations *const lists[] = {&store->inbox, &store->started};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (struct operation *operation = TAILQ_FIRST(lists[i]); operation;
             operation = TAILQ_NEXT(operation, link)) {
            bool meant = ticket == 0 || ticket == operation->ticket;
            operation->cancel_ordered |= meant && cancel;
            operation->stop_ordered |= meant && !cancel && operation->kind->stop;
        }
    }
    if (cancel && ticket == 0) {
        store->cancel_all_count++;
        store->hurried = true;
        pthread_cond_broadcast(&store->room);
    }
    store->has_orders = true;
    wake(store);
    pthread_mutex_unlock(&store->lock);
}

void actstore_cancel(actstore_store *store, actstore_ticket ticket)
{
    if (store) {
        give_orders(store, ticket, true);
    }
}

void operations_stop(actstore_store *store)
{
    give_orders(store, 0, false);
}

void waiter_wake(actstore_status status, actstore_result *result, actstore_error *error, void *user)
{
    (void)status;
    struct waiter *waiter = user;
    waiter->result = result;
    waiter->error = error;
    sem_post(&waiter->woken);
}

actstore_status waiter_wait(struct waiter *waiter, actstore_status submitted, actstore_result **out,
                            actstore_error **error)
{
    if (submitted == ACTSTORE_OK) {
        while (waiter->loop_to_turn && !waiter->result && !waiter->error) {
            loop_turn(waiter->loop_to_turn, FOREVER_MS);
        }
        while (sem_wait(&waiter->woken) != 0 && errno == EINTR) {
        }
        sem_destroy(&waiter->woken);
    }
    if (out) {
        *out = waiter->result;
    } else {
        actstore_result_free(waiter->result);
    }
    return error_deliver(waiter->error, error);
}
