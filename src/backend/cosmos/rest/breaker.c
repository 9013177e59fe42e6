#include "backend/cosmos/rest/breaker.h"

enum {
    FAILURES_TO_OPEN = 2,
    FAILING_TO_OPEN_MS = 1000,
    /* A busy container refuses part of every second. One that refuses all for this long is news. */
    THROTTLED_TO_LOG_MS = 3000
};

static int64_t tick_of(const struct container *container)
{
    return runtime_tick(container->client->runtime);
}

actstore_error *breaker_refuse(const struct container *container, const struct job *job)
{
    const actstore_error *cause = container->breaker.cause;
    return cause && (job->fails_fast || job->patience_ms)
               ? error_new(ACTSTORE_UNAVAILABLE, "%s", cause->message)
               : NULL;
}

/* Those who wait for metadata send nothing themselves, and would not notice. */
static void refuse_metadata_waiters(struct container *container)
{
    struct container_wait *next = NULL;
    for (struct container_wait *wait = TAILQ_FIRST(&container->waiting); wait; wait = next) {
        next = TAILQ_NEXT(wait, link);
        actstore_error *error = breaker_refuse(container, wait->call.job);
        if (error) {
            TAILQ_REMOVE(&container->waiting, wait, link);
            call_finish(&wait->call, error);
        }
    }
}

void breaker_saw_failure(struct container *container, int64_t sent_tick,
                         const actstore_error *cause)
{
    struct breaker *breaker = &container->breaker;
    if (breaker->failures++ == 0) {
        breaker->failing_since_tick = max_i64(sent_tick, breaker->answered_tick);
    }
    if (breaker->cause || breaker->failures < FAILURES_TO_OPEN ||
        tick_of(container) - breaker->failing_since_tick < FAILING_TO_OPEN_MS) {
        return;
    }
    breaker->probing = breaker->probing || container->client->loader.probe(container);
    if (breaker->probing) {
        breaker->cause = error_copy(cause);
        runtime_log(container->client->runtime, ACTSTORE_LOG_WARNING,
                    "container %s is down, so requests are held back until it answers: %s",
                    container->plan.name, cause->message);
        refuse_metadata_waiters(container);
    }
}

static void close_breaker(struct container *container)
{
    struct breaker *breaker = &container->breaker;
    actstore_error_free(breaker->cause);
    breaker->cause = NULL;
    breaker->failures = 0;
    for (struct container_wait *wait; (wait = TAILQ_FIRST(&breaker->waiting));) {
        TAILQ_REMOVE(&breaker->waiting, wait, link);
        call_finish(&wait->call, NULL);
    }
}

static void watch_throttling(struct container *container, bool throttled)
{
    struct breaker *breaker = &container->breaker;
    if (!throttled) {
        breaker->throttled_since_tick = 0;
    } else if (breaker->throttled_since_tick == 0) {
        breaker->throttled_since_tick = tick_of(container);
    } else if (tick_of(container) - breaker->throttled_since_tick >= THROTTLED_TO_LOG_MS) {
        breaker->throttled_since_tick = FOREVER_MS; /* once is enough */
        runtime_log(container->client->runtime, ACTSTORE_LOG_WARNING,
                    "container %s answers every request with 429: it is out of request units",
                    container->plan.name);
    }
}

void breaker_saw_answer(struct container *container, bool throttled)
{
    if (container->breaker.cause) {
        runtime_log(container->client->runtime, ACTSTORE_LOG_INFO, "container %s answers again",
                    container->plan.name);
    }
    container->breaker.answered_tick = tick_of(container);
    close_breaker(container);
    watch_throttling(container, throttled);
}

void breaker_probe_ended(struct container *container)
{
    container->breaker.probing = false;
    close_breaker(container);
}

static void on_interrupted(struct call *call, actstore_error *why)
{
    struct container_wait *wait = CONTAINER_OF(call, struct container_wait, call);
    TAILQ_REMOVE(&wait->container->breaker.waiting, wait, link);
    call_finish(call, why);
}

void breaker_await(struct container *container, struct container_wait *wait)
{
    wait->container = container;
    TAILQ_INSERT_TAIL(&container->breaker.waiting, wait, link);
    call_wait(&wait->call, on_interrupted);
}
