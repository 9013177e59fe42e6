/* Waits for several calls that run at once, and keeps the first error.
 *
 * A call is never abandoned (see call.h), so a join waits for all of its calls even after one has
 * failed. To hurry the others, run them in a child job and cancel it. In a coroutine:
 *
 *     self->all = co_call(co);
 *     join_begin(&self->join, &self->all);
 *     for (size_t i = 0; i < count; i++) {
 *         self->gets[i] = (struct store_get){.call = join_call(&self->join), .key = keys[i]};
 *         store->ops->get(store, &self->gets[i]);
 *     }
 *     CO_TRY(co, join_end(&self->join));
 */
#pragma once

#include "io/call.h"

/* Embedded by its owner, so a join allocates nothing. */
struct join {
    actstore_error *error; /* the first so far; lent */

    /* Private to join.c. */
    struct call *caller;
    size_t pending;
};

/* `caller` is finished after join_end, once every step is done. */
void join_begin(struct join *join, struct call *caller);
/* The call for one more step, in the caller's job. The step must be started. */
struct call join_call(struct join *join);
/* No more steps will be added. Returns what join_done does. */
bool join_end(struct join *join);

/* For a step with a `done` of its own: join_add counts it, and its `done` ends with join_done. */
void join_add(struct join *join);
/* Consumes `error`. True if the caller is now finished, and so the join may be freed. */
bool join_done(struct join *join, actstore_error *error);
