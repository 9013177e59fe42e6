#include "base/thread.h"

#include <signal.h>
#include <string.h>

actstore_error *thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *user)
{
    sigset_t all;
    sigset_t callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    int failure = pthread_create(thread, NULL, run, user);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    return failure ? error_new(ACTSTORE_UNAVAILABLE, "cannot start %s: %s", name, strerror(failure))
                   : NULL;
}
