/* Whether the store can answer, for GET /ready.
 *
 * A thread probes the store every 2 s, whether or not anybody asks. So the answer is at hand at
 * once, and callers, who need no credentials, cannot run up the bill. */
#pragma once

#include "serve/endpoint.h"

#include <pthread.h>
#include <semaphore.h>

/* Zero it, and set the first three members. It must outlive the store, whose callback writes it. */
struct readiness {
    actstore_store *store;
    uint32_t probe_flags;
    actstore_log_fn log;

    /* Private. */
    _Atomic actstore_status status; /* of the last probe */
    _Atomic int64_t probed_tick;    /* when that ended; 0 before the first */
    _Atomic bool is_probing;
    _Atomic bool is_stopped;
    bool has_thread;
    pthread_t thread;
    sem_t stop;
};

actstore_error *readiness_start(struct readiness *readiness);
/* It is never ready again. Call it before the store is closed. It may be repeated, and needs no
 * readiness_start. */
void readiness_stop(struct readiness *readiness);

/* From any thread: NULL if it is ready, or else one word for why not. */
const char *readiness_obstacle(const struct readiness *readiness);
/* Answers with 200 or 503. */
void readiness_reply(const struct readiness *readiness, struct endpoint *endpoint,
                     struct evhttp_request *request);
