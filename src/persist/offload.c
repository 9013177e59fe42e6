#include "persist/offload.h"

#include "base/thread.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void *run_thread(void *argument)
{
    struct offload *offload = argument;
    offload->error = offload->run(offload->call.user);
    eventfd_write(offload->watch.fd, 1);
    return NULL;
}

static void finish(struct offload *offload, actstore_error *error)
{
    if (offload->watch.fd >= 0) {
        loop_watch(offload->call.job->runtime->loop, &offload->watch, 0);
        close(offload->watch.fd);
    }
    call_finish(&offload->call, error);
}

static void on_signalled(struct watch *watch, int events)
{
    (void)events;
    struct offload *offload = CONTAINER_OF(watch, struct offload, watch);
    pthread_join(offload->thread, NULL);
    finish(offload, offload->error);
}

void offload_start(struct offload *offload, bool threaded)
{
    if (!threaded) {
        call_finish(&offload->call, offload->run(offload->call.user));
        return;
    }
    offload->watch = (struct watch){.ready = on_signalled, .fd = eventfd(0, EFD_CLOEXEC)};
    int failure = offload->watch.fd < 0 ? errno : 0;
    if (!failure && !loop_watch(offload->call.job->runtime->loop, &offload->watch, WATCH_READ)) {
        failure = ENOMEM;
    }
    actstore_error *error =
        failure ? error_new(ACTSTORE_UNAVAILABLE, "cannot await a thread: %s", strerror(failure))
                : thread_start(&offload->thread, "a thread", run_thread, offload);
    if (error) {
        finish(offload, error);
    }
}
