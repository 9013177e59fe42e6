/* Stackless coroutines, so that a sequence of calls reads from top to bottom.
 *
 * A coroutine is a function, its body, and a struct, its frame. The body returns to the loop at
 * each CO_AWAIT and is entered again just after it, with the outcome of the call in `error`:
 *
 *     static actstore_error *put_twice(struct coroutine *co, actstore_error *error)
 *     {
 *         struct frame *self = (struct frame *)co;
 *         CO_BEGIN(co);
 *         for (self->turn = 0; self->turn < 2; self->turn++) {
 *             self->put = (struct store_put){.call = co_call(co), .record = self->record};
 *             CO_TRY(co, store->ops->put(store, &self->put));
 *         }
 *         CO_END();
 *     }
 *
 * Three rules follow from how it is done, with a switch on the line number. A local variable does
 * not survive a wait, so state lives in the frame. The code above CO_BEGIN runs at every entry. A
 * body cannot wait inside a switch of its own. */
#pragma once

#include "io/call.h"

struct coroutine;

/* Owns `error`, which is NULL at the first entry. Returns the outcome of the whole sequence. */
typedef actstore_error *coroutine_body(struct coroutine *co, actstore_error *error);

/* The first member of a frame. */
struct coroutine {
    struct job *job; /* of the calls that it makes */

    /* Private to coroutine.c and the macros below. */
    struct call *caller;
    coroutine_body *body;
    void (*clean_up)(struct coroutine *co);
    struct call sleep;
    int line;
    bool waiting;
};

/* Makes a zeroed frame of `size` bytes, for the caller to fill and pass to co_run. When the body
 * has returned, `clean_up` runs unless it is NULL, the frame is freed, and `caller` is finished.
 * Without memory this fails `caller` and returns NULL. */
void *co_new(size_t size, struct call *caller, coroutine_body *body,
             void (*clean_up)(struct coroutine *co));
void co_run(struct coroutine *co);

/* The call for a step that the body is about to wait for, in the coroutine's job or another. */
struct call co_call_in(struct coroutine *co, struct job *job);

static inline struct call co_call(struct coroutine *co)
{
    return co_call_in(co, co->job);
}

/* A step that only waits. */
void co_sleep(struct coroutine *co, int64_t delay_ms);

#define CO_BEGIN(co)                                                                               \
    switch ((co)->line) {                                                                          \
    default:

#define CO_END()                                                                                   \
    }                                                                                              \
    return NULL

/* `start` begins one step, whose call comes from co_call. Afterwards the body owns `error`. */
#define CO_AWAIT(co, start)                                                                        \
    do {                                                                                           \
        (co)->line = __LINE__;                                                                     \
        (co)->waiting = true;                                                                      \
        start;                                                                                     \
        return NULL;                                                                               \
    case __LINE__:;                                                                                \
    } while (0)

/* The same, but a failure of the step ends the coroutine. */
#define CO_TRY(co, start)                                                                          \
    do {                                                                                           \
        CO_AWAIT(co, start);                                                                       \
        if (error) {                                                                               \
            return error;                                                                          \
        }                                                                                          \
    } while (0)
