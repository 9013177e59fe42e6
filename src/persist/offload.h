/* Runs one blocking function on a thread of its own. It cannot be cancelled. */
#pragma once

#include "io/call.h"

#include <pthread.h>

struct offload {
    struct call call;
    actstore_error *(*run)(void *user); /* gets the call's `user` */

    /* Private to offload.c. */
    pthread_t thread;
    struct watch watch;
    actstore_error *error;
};

/* Unless `threaded`, the function runs inside this call. */
void offload_start(struct offload *offload, bool threaded);
