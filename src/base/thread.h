/* The library's own threads. */
#pragma once

#include "base/error.h"

#include <pthread.h>

/* Starts a thread with all signals blocked, so that the application's handlers never run on it or
 * on any thread that it starts. `name` words the error, as in "the I/O thread". */
actstore_error *thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *user);

/* Makes a condition whose timed waits go by CLOCK_MONOTONIC. */
void thread_cond_init(pthread_cond_t *condition);
