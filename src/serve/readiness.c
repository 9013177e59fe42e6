#include "serve/readiness.h"

#include "base/clock.h"
#include "base/thread.h"

#include <stdatomic.h>
#include <stdio.h>

enum {
    PROBE_EVERY_S = 2,
    /* A probe ends within 3 s, unless the store's thread is stuck, as on a dead disk. */
    STUCK_MS = 10000
};

/* On the store's thread. Only changes are logged. */
static void on_probed(actstore_status status, actstore_result *result, actstore_error *error,
                      void *user)
{
    struct readiness *readiness = user;
    bool was_ready = atomic_exchange(&readiness->status, status) == ACTSTORE_OK;
    readiness->probed_tick = clock_tick();
    if (error && was_ready && !readiness->is_stopped) {
        char message[ERROR_MESSAGE_SIZE + 32];
        snprintf(message, sizeof message, "not ready: %s", actstore_error_message(error));
        readiness->log(ACTSTORE_LOG_WARNING, message, NULL);
    } else if (!error && !was_ready) {
        readiness->log(ACTSTORE_LOG_INFO, "ready again", NULL);
    }
    actstore_result_free(result);
    actstore_error_free(error);
    readiness->is_probing = false;
}

/* True if it was told to stop. */
static bool await_next_probe(struct readiness *readiness)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += PROBE_EVERY_S;
    return sem_clockwait(&readiness->stop, CLOCK_MONOTONIC, &until) == 0;
}

static void *run(void *user)
{
    struct readiness *readiness = user;
    actstore_ticket ticket = 0;
    do {
        if (!atomic_exchange(&readiness->is_probing, true) &&
            actstore_probe_async(readiness->store, readiness->probe_flags, on_probed, readiness,
                                 &ticket, NULL) != ACTSTORE_OK) {
            readiness->is_probing = false;
        }
    } while (!await_next_probe(readiness));
    if (ticket) {
        actstore_cancel(readiness->store, ticket);
    }
    return NULL;
}

actstore_error *readiness_start(struct readiness *readiness)
{
    sem_init(&readiness->stop, 0, 0);
    actstore_error *error =
        thread_start(&readiness->thread, "the thread that probes the store", run, readiness);
    readiness->has_thread = !error;
    return error;
}

void readiness_stop(struct readiness *readiness)
{
    readiness->is_stopped = true;
    if (readiness->has_thread) {
        readiness->has_thread = false;
        sem_post(&readiness->stop);
        pthread_join(readiness->thread, NULL);
        sem_destroy(&readiness->stop);
    }
}

const char *readiness_obstacle(const struct readiness *readiness)
{
    int64_t probed_tick = readiness->probed_tick;
    actstore_status status = readiness->status;
    if (readiness->is_stopped) {
        return "stopping";
    }
    if (probed_tick == 0) {
        return "starting";
    }
    if (status != ACTSTORE_OK) {
        return actstore_status_name(status);
    }
    return clock_tick() - probed_tick > STUCK_MS ? "stuck" : NULL;
}

void readiness_reply(const struct readiness *readiness, struct endpoint *endpoint,
                     struct evhttp_request *request)
{
    const char *obstacle = readiness_obstacle(readiness);
    evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s\n",
                        obstacle ? obstacle : "ready");
    endpoint_reply(endpoint, request, obstacle ? HTTP_SERVUNAVAIL : HTTP_OK, "text/plain");
}
