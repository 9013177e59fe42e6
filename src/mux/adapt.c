/* Follows changes that were made to the primary behind the store's back.
 *
 * The view's copies were made for one incarnation of the primary, and expire by its TTL. Once
 * either has changed, some copies are wrong and some are missing, and nothing tells which. So the
 * policy gets a new generation, which is part of every key: the view starts over, and the old
 * copies expire unseen. Any handle that may write the view does this when it notices. */
#include "io/coroutine.h"
#include "mux/coverage/policy_change.h"
#include "mux/internal.h"

#include <stdlib.h>

enum {
    /* Between two reads of the definition, for a reader that has seen a change and for a writer
     * that has not. */
    URGENT_GAP_MS = 2000,
    ROUTINE_GAP_MS = 30000,
    GAP_AFTER_DENIAL_MS = 600000
};

/* The work that no operation waits for, around the coroutine. */
struct background {
    struct mux *mux;
    struct job job;
    struct call call;
};

struct adapting {
    struct coroutine co;
    struct mux *mux;
    struct tier_definition primary;
    bool changed;
    struct job step_job;
    union {
        struct tier_setup setup;
        struct tier_describe describe;
        struct cached_doc_change change;
        struct call call;
    } step;
};

static struct call step_call(struct adapting *self)
{
    self->step_job = job_child(self->co.job, self->mux->runtime->settings->timeout_ms);
    return co_call_in(&self->co, &self->step_job);
}

static void describe(struct adapting *self)
{
    self->step.describe = (struct tier_describe){.call = step_call(self)};
    self->mux->primary->ops->describe(self->mux->primary, &self->step.describe);
}

static bool policy_is_current(struct adapting *self)
{
    struct mux *mux = self->mux;
    return !policy_is_usable(&mux->policy) || !self->primary.incarnation ||
           mux_fits(mux, &self->primary);
}

static actstore_error *edit_policy(struct cached_doc_change *change, struct buffer *body)
{
    struct adapting *self = change->call.user;
    struct mux *mux = self->mux;
    if (policy_is_current(self)) {
        return NULL;
    }
    self->changed = true;
    struct policy_change facts = {
        .old = &mux->policy, .view = mux->view, .primary_existed = true, .primary = self->primary};
    struct policy next;
    actstore_error *error = policy_next(&facts, mux_latest_ms(mux), &next);
    if (!error) {
        policy_encode(&next, body);
    }
    return error;
}

static actstore_error *adapt(struct coroutine *co, actstore_error *error)
{
    struct adapting *self = (struct adapting *)co;
    struct mux *mux = self->mux;

    CO_BEGIN(co);
    CO_TRY(co, describe(self));
    self->primary = self->step.describe.definition;
    if (!policy_is_current(self)) {
        /* It may be the definition that is out of date. A setup reads it anew. */
        self->step.setup = (struct tier_setup){.call = step_call(self)};
        CO_TRY(co, mux->primary->ops->setup(mux->primary, &self->step.setup));
        CO_TRY(co, describe(self));
        self->primary = self->step.describe.definition;

        self->step.change =
            (struct cached_doc_change){.call = step_call(self), .edit = edit_policy};
        CO_AWAIT(co, cached_doc_change(&mux->policy_doc, &self->step.change));
        if (self->changed && (error || self->step.change.written)) {
            runtime_log(mux->runtime, ACTSTORE_LOG_WARNING,
                        "the primary was created anew or altered; the view %s%s",
                        error ? "cannot start over: " : "starts over", error ? error->message : "");
        }
        if (error) {
            return error;
        }
    }
    self->step.call = co_call(co);
    CO_TRY(co, mux_catch_up(mux, &self->step.call));
    CO_END();
}

static void on_adapted(struct call *call, actstore_error *error)
{
    struct background *background = call->user;
    struct mux *mux = background->mux;
    mux->adapting = false;
    mux->adapted_tick =
        runtime_tick(mux->runtime) + (error_is(error, ACTSTORE_DENIED) ? GAP_AFTER_DENIAL_MS : 0);
    mux->runtime->background--;
    actstore_error_free(error);
    free(background);
}

static void start_after(struct mux *mux, int64_t gap_ms)
{
    bool due = !mux->adapting && runtime_tick(mux->runtime) - mux->adapted_tick >= gap_ms;
    struct background *background = due ? malloc(sizeof *background) : NULL;
    if (!background) {
        return;
    }
    background->mux = mux;
    background->job = job_new(mux->runtime, FOREVER_MS);
    background->call = call_new(&background->job, on_adapted, background);
    mux->adapting = true;
    mux->runtime->background++;

    struct adapting *self = co_new(sizeof *self, &background->call, adapt, NULL);
    if (self) {
        self->mux = mux;
        co_run(&self->co);
    }
}

void mux_adapt(struct mux *mux)
{
    start_after(mux, URGENT_GAP_MS);
}

void mux_adapt_now_and_then(struct mux *mux)
{
    start_after(mux, ROUTINE_GAP_MS);
}
