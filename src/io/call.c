#include "io/call.h"

struct job job_new(struct runtime *runtime, int64_t timeout_ms)
{
    return (struct job){.runtime = runtime, .deadline_tick = runtime_tick(runtime) + timeout_ms};
}

struct job job_child(struct job *parent, int64_t timeout_ms)
{
    struct job child = job_new(parent->runtime, timeout_ms);
    child.parent = parent;
    child.deadline_tick = min_i64(child.deadline_tick, parent->deadline_tick);
    child.owner = parent->owner;
    child.patience_ms = parent->patience_ms;
    child.no_throttle_retry = parent->no_throttle_retry;
    child.fails_fast = parent->fails_fast;
    return child;
}

int64_t job_remaining_ms(const struct job *job)
{
    return job->deadline_tick - runtime_tick(job->runtime);
}

static bool is_stopped(const struct job *job)
{
    return job->cancelled || (job->parent ? is_stopped(job->parent) : job->runtime->stopping);
}

static actstore_error *why_ended(const struct job *job)
{
    if (job->runtime->stopping) {
        return error_new(ACTSTORE_CLOSED, "the store is closing");
    }
    if (is_stopped(job)) {
        return error_new(ACTSTORE_CANCELLED, "the operation was cancelled");
    }
    return error_new(ACTSTORE_TIMEOUT, "timed out");
}

actstore_error *job_check(const struct job *job)
{
    return is_stopped(job) || job_remaining_ms(job) <= 0 ? why_ended(job) : NULL;
}

void job_pay(struct job *job, enum tier_id tier, double charge, bool is_query)
{
    if (job->owner && charge > 0) {
        spenders_add(&job->runtime->metrics.spenders, job->owner, charge,
                     runtime_tick(job->runtime));
    }
    for (; job; job = job->parent) {
        job->cost.charge += charge;
        job->cost.queries[tier] += is_query;
    }
}

static void stop_waiting(struct call *call)
{
    if (call->interrupt) {
        TAILQ_REMOVE(&call->job->runtime->waiting, call, link);
        call->interrupt = NULL;
    }
}

static void on_interrupted(struct timer *timer)
{
    struct call *call = CONTAINER_OF(timer, struct call, timer);
    void (*interrupt)(struct call *, actstore_error *) = call->interrupt;
    stop_waiting(call);
    interrupt(call, why_ended(call->job));
}

void job_interrupt_cancelled(struct runtime *runtime)
{
    for (struct call *call = TAILQ_FIRST(&runtime->waiting); call; call = TAILQ_NEXT(call, link)) {
        if (is_stopped(call->job)) {
            timer_start(runtime->loop, &call->timer, 0, on_interrupted);
        }
    }
}

void job_cancel(struct job *job)
{
    job->cancelled = true;
    job_interrupt_cancelled(job->runtime);
}

void job_stop_all(struct runtime *runtime)
{
    runtime->stopping = true;
    job_interrupt_cancelled(runtime);
}

static void on_finished(struct timer *timer)
{
    struct call *call = CONTAINER_OF(timer, struct call, timer);
    stop_waiting(call);
    actstore_error *error = call->error;
    call->error = NULL;
    call->done(call, error);
}

void call_finish(struct call *call, actstore_error *error)
{
    stop_waiting(call);
    call->error = error;
    timer_start(call->job->runtime->loop, &call->timer, 0, on_finished);
}

static void wait_at_most(struct call *call, int64_t longest_ms,
                         void (*interrupt)(struct call *call, actstore_error *why))
{
    struct job *job = call->job;
    if (!call->interrupt) {
        TAILQ_INSERT_TAIL(&job->runtime->waiting, call, link);
        timer_start(job->runtime->loop, &call->timer,
                    is_stopped(job) ? 0 : min_i64(job_remaining_ms(job), longest_ms),
                    on_interrupted);
    }
    call->interrupt = interrupt;
}

void call_wait(struct call *call, void (*interrupt)(struct call *call, actstore_error *why))
{
    wait_at_most(call, call->job->patience_ms ? call->job->patience_ms : FOREVER_MS, interrupt);
}

void call_wait_in_line(struct call *call, void (*interrupt)(struct call *call, actstore_error *why))
{
    wait_at_most(call, FOREVER_MS, interrupt);
}

void call_sleep(struct call *call, int64_t delay_ms)
{
    call_wait(call, call_finish);
    if (!is_stopped(call->job) && delay_ms < job_remaining_ms(call->job)) {
        timer_start(call->job->runtime->loop, &call->timer, delay_ms, on_finished);
    }
}

void call_yield(struct call *call)
{
    call_wait(call, call_finish);
    if (!is_stopped(call->job) && job_remaining_ms(call->job) > 1) {
        timer_yield(call->job->runtime->loop, &call->timer, on_finished);
    }
}
