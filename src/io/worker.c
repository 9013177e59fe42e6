#include "io/worker.h"

#include "base/thread.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* What the owner and the thread share. The thread sets `released` when the function has returned,
 * and the owner sets it to leave the thread behind. Whichever finds it already set frees this. */
struct worker {
    atomic_bool released;
    actstore_error *(*run)(void *state);
    void *(*discard)(void *state);
    void *state;
    actstore_error *error;
    pthread_t thread;
    struct watch watch;             /* its `fd` is -1 unless a loop awaits the worker */
    struct blocking_call *blocking; /* for the loop only */
};

static struct worker *worker_new(actstore_error *(*run)(void *state), void *state)
{
    struct worker *worker = malloc(sizeof *worker);
    if (worker) {
        *worker = (struct worker){.run = run, .state = state, .watch.fd = -1};
    }
    return worker;
}

static void worker_free(struct worker *worker)
{
    if (worker->watch.fd >= 0) {
        close(worker->watch.fd);
    }
    free(worker);
}

static void *run_thread(void *argument)
{
    struct worker *worker = argument;
    worker->error = worker->run(worker->state);
    if (atomic_exchange(&worker->released, true)) {
        actstore_error_free(worker->error);
        worker->discard(worker->state);
        worker_free(worker);
    } else if (worker->watch.fd >= 0) {
        eventfd_write(worker->watch.fd, 1);
    }
    return NULL;
}

actstore_error *worker_start(const char *name, actstore_error *(*run)(void *state), void *state,
                             struct worker **out)
{
    struct worker *worker = worker_new(run, state);
    if (!worker) {
        return error_no_memory();
    }
    actstore_error *error = thread_start(&worker->thread, name, run_thread, worker);
    if (error) {
        worker_free(worker);
    } else {
        *out = worker;
    }
    return error;
}

bool worker_is_done(const struct worker *worker)
{
    return worker->released;
}

actstore_error *worker_wait(struct worker *worker)
{
    pthread_join(worker->thread, NULL);
    actstore_error *error = worker->error;
    worker_free(worker);
    return error;
}

static void on_returned(struct watch *watch, int events)
{
    (void)events;
    struct worker *worker = CONTAINER_OF(watch, struct worker, watch);
    struct call *call = &worker->blocking->call;
    loop_watch(call->job->runtime->loop, watch, 0);
    call_finish(call, worker_wait(worker));
}

static void on_interrupted(struct call *call, actstore_error *why)
{
    struct blocking_call *blocking = CONTAINER_OF(call, struct blocking_call, call);
    struct worker *worker = blocking->worker;
    pthread_t thread = worker->thread;
    loop_watch(call->job->runtime->loop, &worker->watch, 0);
    if (atomic_exchange(&worker->released, true)) {
        actstore_error_free(why); /* the function has just returned */
        call_finish(call, worker_wait(worker));
        return;
    }
    pthread_detach(thread);
    blocking->state = NULL;
    call_finish(call, why);
}

static actstore_error *start_watched(struct blocking_call *blocking)
{
    struct loop *loop = blocking->call.job->runtime->loop;
    struct worker *worker = blocking->worker = worker_new(blocking->run, blocking->state);
    if (!worker) {
        return error_no_memory();
    }
    worker->discard = blocking->discard;
    worker->blocking = blocking;
    worker->watch = (struct watch){.ready = on_returned, .fd = eventfd(0, EFD_CLOEXEC)};
    actstore_error *error =
        worker->watch.fd >= 0 && loop_watch(loop, &worker->watch, WATCH_READ)
            ? thread_start(&worker->thread, "a thread", run_thread, worker)
            : error_new(ACTSTORE_UNAVAILABLE, "cannot await a thread: %s", strerror(errno));
    if (error) {
        loop_watch(loop, &worker->watch, 0);
        worker_free(worker);
    }
    return error;
}

void run_blocking(struct blocking_call *blocking, bool threaded)
{
    actstore_error *error = job_check(blocking->call.job);
    if (!error) {
        error = threaded ? start_watched(blocking) : blocking->run(blocking->state);
    }
    if (error || !threaded) {
        call_finish(&blocking->call, error);
    } else {
        call_wait(&blocking->call, on_interrupted);
    }
}

void discard_in_background(void *(*discard)(void *state), void *state)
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
