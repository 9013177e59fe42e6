#include "persist/offload.h"

#include "base/thread.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* What the loop and the thread share. Each sets `parted` when it is done with the other, and the
 * one that comes second frees it. */
struct errand {
    atomic_bool parted;
    actstore_error *(*run)(void *state);
    void *(*discard)(void *state);
    void *state;
    actstore_error *error;
    pthread_t thread;
    struct watch watch;
    struct offload *offload; /* for the loop only */
};

static void free_errand(struct errand *errand)
{
    if (errand->watch.fd >= 0) {
        close(errand->watch.fd);
    }
    free(errand);
}

static void *run_thread(void *argument)
{
    struct errand *errand = argument;
    errand->error = errand->run(errand->state);
    if (!atomic_exchange(&errand->parted, true)) {
        eventfd_write(errand->watch.fd, 1);
        return NULL;
    }
    actstore_error_free(errand->error);
    errand->discard(errand->state);
    free_errand(errand);
    return NULL;
}

static void finish(struct errand *errand, actstore_error *error)
{
    struct call *call = &errand->offload->call;
    loop_watch(call->job->runtime->loop, &errand->watch, 0);
    free_errand(errand);
    call_finish(call, error);
}

static void on_signalled(struct watch *watch, int events)
{
    (void)events;
    struct errand *errand = CONTAINER_OF(watch, struct errand, watch);
    pthread_join(errand->thread, NULL);
    finish(errand, errand->error);
}

static void on_interrupted(struct call *call, actstore_error *why)
{
    struct offload *offload = CONTAINER_OF(call, struct offload, call);
    struct errand *errand = offload->errand;
    pthread_t thread = errand->thread;
    loop_watch(call->job->runtime->loop, &errand->watch, 0);
    if (atomic_exchange(&errand->parted, true)) {
        actstore_error_free(why); /* the function has just returned */
        on_signalled(&errand->watch, WATCH_READ);
        return;
    }
    pthread_detach(thread);
    offload->state = NULL;
    call_finish(call, why);
}

static actstore_error *start_thread(struct loop *loop, struct errand *errand)
{
    errand->watch = (struct watch){.ready = on_signalled, .fd = eventfd(0, EFD_CLOEXEC)};
    if (errand->watch.fd < 0 || !loop_watch(loop, &errand->watch, WATCH_READ)) {
        return error_new(ACTSTORE_UNAVAILABLE, "cannot await a thread: %s", strerror(errno));
    }
    return thread_start(&errand->thread, "a thread", run_thread, errand);
}

void offload_start(struct offload *offload, bool threaded)
{
    actstore_error *error = job_check(offload->call.job);
    if (error || !threaded) {
        call_finish(&offload->call, error ? error : offload->run(offload->state));
        return;
    }
    struct errand *errand = offload->errand = malloc(sizeof *errand);
    if (!errand) {
        call_finish(&offload->call, error_no_memory());
        return;
    }
    *errand = (struct errand){.run = offload->run,
                              .discard = offload->discard,
                              .state = offload->state,
                              .offload = offload};
    error = start_thread(offload->call.job->runtime->loop, errand);
    if (error) {
        finish(errand, error);
    } else {
        call_wait(&offload->call, on_interrupted);
    }
}

void offload_discard(void *(*discard)(void *state), void *state)
{
    pthread_t thread;
    actstore_error *error = thread_start(&thread, "a thread", discard, state);
    if (error) {
        actstore_error_free(error);
        discard(state);
    } else {
        pthread_detach(thread);
    }
}
