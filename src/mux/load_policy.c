/* What writers and readers of the primary need of the policy before they may go on. */
#include "io/coroutine.h"
#include "mux/health.h"

enum {
    /* A replica may not yet have the policy that init has just written. */
    MOST_READS = 4,
    READ_GAP_MS = 100
};

struct loading {
    struct coroutine co;
    struct mux *mux;
    int64_t since_tick; /* the policy must have been current at or after this */
    int reads;
    struct job view_job;
    struct cached_doc_wait wait;
};

static void start(struct mux *mux, struct call *call, coroutine_body *body, int64_t since_tick)
{
    struct loading *self = co_new(sizeof *self, call, body, NULL);
    if (self) {
        self->mux = mux;
        self->since_tick = since_tick;
        co_run(&self->co);
    }
}

static void read_policy(struct loading *self, struct job *job)
{
    self->wait = (struct cached_doc_wait){.call = co_call_in(&self->co, job)};
    cached_doc_wait(&self->mux->policy_doc, self->since_tick, &self->wait);
}

/* A local view needs no init. */
static bool may_go_without(const struct mux *mux)
{
    return mux->local && mux->policy.format == 0;
}

bool mux_has_policy(struct mux *mux, int64_t began_tick)
{
    if (!(policy_is_usable(&mux->policy) || may_go_without(mux)) ||
        !cached_doc_fresh(&mux->policy_doc, began_tick - mux->timing.policy_cache_ms)) {
        return false;
    }
    if (mux->view->has.networked) {
        cached_doc_refresh(&mux->policy_doc, mux->timing.policy_cache_ms / 2);
        if (mux_writes_view(mux)) {
            mux_adapt_now_and_then(mux);
        }
    }
    return true;
}

static actstore_error *load_policy(struct coroutine *co, actstore_error *error)
{
    struct loading *self = (struct loading *)co;
    const struct policy *policy = &self->mux->policy;

    CO_BEGIN(co);
    for (;;) {
        CO_TRY(co, read_policy(self, co->job));
        if (policy->format != 0 || may_go_without(self->mux)) {
            return policy_check_format(policy);
        }
        if (++self->reads == MOST_READS) {
            return error_new(ACTSTORE_SETUP,
                             "the store has not been initialised; run `actstore init`, or "
                             "check the settings database and view.container");
        }
        CO_TRY(co, co_sleep(co, READ_GAP_MS));
        self->since_tick = runtime_tick(self->mux->runtime);
    }
    CO_END();
}

void mux_load_policy(struct mux *mux, struct mux_load_policy *request)
{
    int64_t cache_ms = mux->policy.format || mux->local ? mux->timing.policy_cache_ms : 0;
    start(mux, &request->call, load_policy, request->began_tick - cache_ms);
}

/* The format is read once. A view that has failed is not waited for, since the primary can be read
 * without it. */
bool mux_has_checked_format(struct mux *mux)
{
    return mux->local || mux->policy_doc.asked_tick || !health_allows(mux, NULL);
}

static actstore_error *check_format(struct coroutine *co, actstore_error *error)
{
    struct loading *self = (struct loading *)co;
    struct mux *mux = self->mux;

    CO_BEGIN(co);
    if (!mux_has_checked_format(mux)) {
        self->view_job = health_view_job(co->job);
        CO_AWAIT(co, read_policy(self, &self->view_job));
        if (error) {
            health_report(mux, NULL, error);
        }
    }
    return policy_check_format(&mux->policy);
    CO_END();
}

void mux_check_format(struct mux *mux, struct mux_check_format *request)
{
    start(mux, &request->call, check_format, 0);
}
