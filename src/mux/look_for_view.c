/* A writer with a local view makes no copies while it knows of no view in Cosmos DB. This keeps
 * that safe while an init makes one.
 *
 * A new view is trusted only once every writer's cached policy has run out, so the writer may
 * usually go by its cache. There are two exceptions. A record that starts in the future would be
 * within the view's reach even so. And the view of an empty primary is trusted at once, so init and
 * the writer must agree on who came first:
 *
 * - If the view's container is not there after the put, init will find the record, since it creates
 *   the container before it looks into the primary.
 * - Otherwise both try to create the policy, and only one can. The writer's has format 0, which
 *   leaves the store uninitialised, and tells init that the primary is in use. */
#include "io/coroutine.h"
#include "mux/internal.h"

struct looking {
    struct coroutine co;
    struct mux *mux;
    int64_t start_ms;
    union {
        struct mux_load_policy load_policy;
        struct cached_doc_change change;
    } step;
};

/* The cache must be from a time since which the primary has not been empty. Puts that follow each
 * other closely show that. */
static int64_t second_look_tick(struct mux *mux, int64_t start_ms)
{
    int64_t tick = runtime_tick(mux->runtime);
    uint64_t recreations = mux->primary->ops->recreations(mux->primary);
    if (!mux->puts.last_tick || tick - mux->puts.last_tick > mux->timing.policy_cache_ms ||
        mux->puts.recreations != recreations) {
        mux->puts.first_tick = tick;
        mux->puts.recreations = recreations;
    }
    mux->puts.last_tick = tick;
    bool starts_later = start_ms > mux_now_ms(mux) + mux->timing.lag_ms;
    return max_i64(tick,
                   (starts_later ? tick : mux->puts.first_tick) + mux->timing.policy_cache_ms);
}

static bool could_be_created(const struct cached_doc *doc)
{
    return doc->body.length == 0 && !doc->out_of_reach;
}

static actstore_error *announce_writer(struct cached_doc_change *change, struct buffer *body)
{
    struct looking *self = change->call.user;
    if (could_be_created(change->doc)) {
        policy_encode(&(struct policy){.announced_ms = mux_now_ms(self->mux)}, body);
    }
    return NULL;
}

static actstore_error *look(struct coroutine *co, actstore_error *error)
{
    struct looking *self = (struct looking *)co;
    struct mux *mux = self->mux;

    CO_BEGIN(co);
    self->step.load_policy = (struct mux_load_policy){
        .call = co_call(co), .began_tick = second_look_tick(mux, self->start_ms)};
    CO_TRY(co, mux_load_policy(mux, &self->step.load_policy));
    if (!could_be_created(&mux->policy_doc)) {
        return NULL;
    }
    self->step.change = (struct cached_doc_change){.call = co_call(co), .edit = announce_writer};
    CO_AWAIT(co, cached_doc_change(&mux->policy_doc, &self->step.change));
    /* The container has just gone, or is one that this writer could never fill. */
    if (error_is(error, ACTSTORE_SETUP) || error_is(error, ACTSTORE_DENIED)) {
        actstore_error_free(error);
        return NULL;
    }
    return error ? error : policy_check_format(&mux->policy);
    CO_END();
}

void mux_look_for_view(struct mux *mux, int64_t start_ms, struct call *call)
{
    struct looking *self = co_new(sizeof *self, call, look, NULL);
    if (self) {
        self->mux = mux;
        self->start_ms = start_ms;
        co_run(&self->co);
    }
}
