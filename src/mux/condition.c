/* How the store is, for those who watch it. Unlike a question, nothing here writes, adapts the view
 * or reads the feed, and nothing here counts as a reader's interest in a namespace. */
#include "io/coroutine.h"
#include "mux/internal.h"

/* No document has this id, so reading it costs the least. */
#define PROBE_ID "|probe"

struct watching {
    struct coroutine co;
    struct mux *mux;
    void *request;
    struct tier_definition primary;
    union {
        struct cached_doc_wait wait;
        struct tier_describe describe;
    } step;
};

static void start(struct mux *mux, void *request, struct call *call, coroutine_body *body)
{
    struct watching *self = co_new(sizeof *self, call, body, NULL);
    if (self) {
        self->mux = mux;
        self->request = request;
        co_run(&self->co);
    }
}

static void read_anew(struct watching *self, struct cached_doc *doc)
{
    self->step.wait = (struct cached_doc_wait){.call = co_call(&self->co)};
    cached_doc_wait(doc, runtime_tick(self->mux->runtime), &self->step.wait);
}

static void describe(struct watching *self, struct tier *tier)
{
    self->step.describe = (struct tier_describe){.call = co_call(&self->co)};
    tier->ops->describe(tier, &self->step.describe);
}

static enum reason judge_local(struct mux *mux, const struct tier_definition *primary)
{
    const struct local_state *state = &mux->local->state;
    if (mux->primary->late_writes) {
        return REASON_MULTI_REGION;
    }
    if (!local_state_fits(mux->local, state, primary, mux_now_ms(mux)) ||
        state->fill_pass == FILL_RECENT_WRITES) {
        return REASON_NO_WATERMARK;
    }
    return REASON_VIEW_COMPLETE;
}

static enum reason judge(struct mux *mux, const struct tier_definition *primary)
{
    if (!mux_fits(mux, primary)) {
        return REASON_PRIMARY_CHANGED;
    }
    if (mux->policy.writers == WRITERS_ANY && mux->primary->late_writes) {
        return REASON_MULTI_REGION;
    }
    struct coverage coverage =
        coverage_of(&mux->policy, &mux->timing, &(struct ns_state){0}, &mux->watermark, "|",
                    mux_now_ms(mux), mux_latest_ms(mux), mux->runtime->settings->max_lag_ms);
    return coverage.trusted ? REASON_VIEW_COMPLETE : coverage.reason;
}

static actstore_error *read_condition(struct coroutine *co, actstore_error *error)
{
    struct watching *self = (struct watching *)co;
    struct mux *mux = self->mux;
    struct mux_condition *condition = self->request;

    CO_BEGIN(co);
    CO_TRY(co, describe(self, mux->primary));
    self->primary = self->step.describe.definition;
    if (mux->local) {
        CO_TRY(co, read_anew(self, &mux->local->doc));
        condition->reason = judge_local(mux, &self->primary);
        return NULL;
    }
    CO_TRY(co, read_anew(self, &mux->policy_doc));
    if (!policy_is_usable(&mux->policy)) {
        condition->reason = REASON_NOT_INITIALISED;
        return policy_check_format(&mux->policy);
    }
    CO_TRY(co, describe(self, mux->view));
    CO_TRY(co, read_anew(self, &mux->watermark_doc));
    condition->reason = judge(mux, &self->primary);
    CO_END();
}

void mux_read_condition(struct mux *mux, struct mux_condition *request)
{
    request->reason = REASON_VIEW_FAILED;
    start(mux, request, &request->call, read_condition);
}

struct span mux_lagging_namespaces(const struct mux *mux)
{
    return mux->watermark.behind;
}

static void read_nothing(struct watching *self, struct tier *tier)
{
    struct tier_doc *doc = &((struct mux_probe *)self->request)->doc;
    *doc = (struct tier_doc){.call = co_call(&self->co), .id = PROBE_ID};
    tier->ops->doc_read(tier, doc);
}

static actstore_error *probe(struct coroutine *co, actstore_error *error)
{
    struct watching *self = (struct watching *)co;
    struct mux *mux = self->mux;
    struct mux_probe *request = self->request;

    CO_BEGIN(co);
    /* Keeps the watermark's age true while nobody lists. A persister's own writes do that. */
    if (!mux->local && !request->with_view) {
        cached_doc_refresh(&mux->policy_doc, mux->timing.policy_cache_ms);
        if (mux->policy.writers == WRITERS_ANY) {
            cached_doc_refresh(&mux->watermark_doc, SECOND_MS);
        }
    }
    CO_AWAIT(co, read_nothing(self, mux->primary));
    buffer_free(&request->doc.found);
    if ((error = error_unless(error, ACTSTORE_NOT_FOUND))) {
        return error;
    }
    if (request->with_view) {
        CO_AWAIT(co, read_nothing(self, mux_read_view(mux)));
        buffer_free(&request->doc.found);
    }
    error = error_unless(error, ACTSTORE_NOT_FOUND);
    return error ? error : policy_check_format(&mux->policy);
    CO_END();
}

void mux_probe(struct mux *mux, struct mux_probe *request)
{
    start(mux, request, &request->call, probe);
}

int64_t mux_watermark_age_ms(struct mux *mux)
{
    const struct runtime *runtime = mux->runtime;
    if (mux->local) {
        return local_age_ms(mux->local);
    }
    if (!policy_is_usable(&mux->policy) || mux->policy.writers != WRITERS_ANY ||
        !mux->watermark_doc.asked_tick) {
        return 0;
    }
    if (mux->watermark.at_ms == 0 || mux->watermark.generation != mux->policy.generation) {
        return runtime_tick(runtime) - runtime->metrics.opened_tick;
    }
    return max_i64(mux_latest_ms(mux) - mux->watermark.at_ms, 0);
}
