/* What a store tells the queue of actstore_config_set_queue: its log, its need for a token, and its
 * end. The first two are ordinary callbacks, which post an event. */
#pragma once

#include "api/queue.h"

#include <pthread.h>
#include <stdbool.h>

struct notices {
    actstore_queue *queue;   /* or NULL */
    struct envelope *closed; /* keeps the queue alive for as long as the store */

    /* Guarded by the store's lock. */
    pthread_cond_t answered;
    struct token_request *request; /* on the stack of the thread that waits for it, or NULL */
    bool closing;
};

/* Makes the store's copy of `config`, with the callbacks that its queue stands in for. */
actstore_error *notices_open(actstore_store *store, const actstore_config *config);
/* Ends the wait for a token, for good. */
void notices_begin_close(actstore_store *store);
/* Once nothing can log any more. */
void notices_close(actstore_store *store, bool was_open);
