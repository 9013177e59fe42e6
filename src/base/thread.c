#include "base/thread.h"

#include <signal.h>
#include <string.h>
#include <time.h>

/* As with glibc. musl's default of 128 KiB is too little for SQLite, OpenSSL and users' callbacks.
 */
#define STACK_BYTES ((size_t)8 << 20)

actstore_error *thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *user)
{
    sigset_t all;
    sigset_t callers;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    int failure = pthread_create(thread, &attributes, run, user);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    pthread_attr_destroy(&attributes);
    return failure ? error_new(ACTSTORE_UNAVAILABLE, "cannot start %s: %s", name, strerror(failure))
                   : NULL;
}

void thread_cond_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}
