/* A writer with a local view makes no copies while it knows of no view in Cosmos DB. This keeps
 * that safe while an init makes one.
 *
 * A new view is trusted only once every writer's cached policy has run out, so the writer may
 * usually go by its cache. There are two exceptions. A record that starts in the future would be
 * within the view's reach even so. And an init that creates the primary has its view trusted at
 * once, so it must learn of a first put that slips in before the policy:
 *
 * - Init creates the view's container before the primary. So if that container is not there after a
 *   put, no init created this primary, and none will have its view trusted at once.
 * - Otherwise both try to create the policy, and only one can. The writer's has format 0, which
 *   leaves the store uninitialised, and tells init that the primary is in use. */
#include "io/coroutine.h"
#include "mux/internal.h"

struct looking {
    struct coroutine co;
    struct mux *mux;
    int64_t start_ms;
    uint64_t primary; /* as in mux->looked_after_put */
    union {
        struct mux_load_policy load_policy;
        struct tier_describe describe;
        struct cached_doc_change change;
    } step;
};

static bool is_first_put(const struct looking *self)
{
    return self->mux->looked_after_put != self->primary;
}

/* The `began_tick` to load the policy with. One that lies a cache's life ahead forces a read. */
static int64_t look_tick(const struct looking *self)
{
    struct mux *mux = self->mux;
    bool may_use_cache =
        !is_first_put(self) && self->start_ms <= mux_now_ms(mux) + mux->timing.lag_ms;
    return runtime_tick(mux->runtime) + (may_use_cache ? 0 : mux->timing.policy_cache_ms);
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
    if (!mux_has_policy(mux, look_tick(self))) {
        self->step.load_policy =
            (struct mux_load_policy){.call = co_call(co), .began_tick = look_tick(self)};
        CO_TRY(co, mux_load_policy(mux, &self->step.load_policy));
    }
    if (is_first_put(self) && could_be_created(&mux->policy_doc)) {
        /* This fails for another program's container, which only has the view's name. */
        self->step.describe = (struct tier_describe){.call = co_call(co)};
        CO_AWAIT(co, mux->view->ops->describe(mux->view, &self->step.describe));
        if (!error) {
            self->step.change =
                (struct cached_doc_change){.call = co_call(co), .edit = announce_writer};
            CO_AWAIT(co, cached_doc_change(&mux->policy_doc, &self->step.change));
        }
        /* After either of these, the container is one that this writer could never fill. */
        if ((error = error_unless(error_unless(error, ACTSTORE_SETUP), ACTSTORE_DENIED))) {
            return error;
        }
    }
    mux->looked_after_put = self->primary;
    return policy_check_format(&mux->policy);
    CO_END();
}

void mux_look_for_view(struct mux *mux, int64_t start_ms, struct call *call)
{
    struct looking *self = co_new(sizeof *self, call, look, NULL);
    if (self) {
        self->mux = mux;
        self->start_ms = start_ms;
        self->primary = mux->primary->ops->recreations(mux->primary) + 1;
        co_run(&self->co);
    }
}
