#include "io/coroutine.h"

#include <stdlib.h>

static void enter(struct coroutine *co, actstore_error *error)
{
    co->waiting = false;
    error = co->body(co, error);
    if (co->waiting) {
        return;
    }
    if (co->clean_up) {
        co->clean_up(co);
    }
    call_finish(co->caller, error);
    free(co);
}

static void on_step_done(struct call *call, actstore_error *error)
{
    enter(call->user, error);
}

void *co_new(size_t size, struct call *caller, coroutine_body *body,
             void (*clean_up)(struct coroutine *co))
{
    struct coroutine *co = calloc(1, size);
    if (!co) {
        call_finish(caller, error_no_memory());
        return NULL;
    }
    co->job = caller->job;
    co->caller = caller;
    co->body = body;
    co->clean_up = clean_up;
    return co;
}

void co_run(struct coroutine *co)
{
    enter(co, NULL);
}

struct call co_call_in(struct coroutine *co, struct job *job)
{
    return call_new(job, on_step_done, co);
}

void co_sleep(struct coroutine *co, int64_t delay_ms)
{
    co->sleep = co_call(co);
    call_sleep(&co->sleep, delay_ms);
}
