/* A delete: a tombstone in the primary, then in the view. A repeat writes both again. */
#include "io/coroutine.h"
#include "mux/copy.h"

enum {
    RETRY_DELAY_MS = 20
};

struct deleting {
    struct coroutine co;
    struct mux *mux;
    struct store_delete *request;
    int64_t written_ms; /* of the record; 0 if it was deleted already */
    bool was_deleted;
    struct view_write tombstone; /* for a primary that commits the view with it */
    union {
        struct mux_load_policy load_policy;
        struct store_get get;
        struct store_delete del;
        struct mux_view_delete view_delete;
    } step;
};

/* Consumes the outcome of reading the key, and keeps what the tombstone must carry on. */
static actstore_error *take_stored(struct deleting *self, actstore_error *error)
{
    struct store_get *get = &self->step.get;
    const struct record *record = get->row.record;
    struct buffer *kept = &self->request->kept;
    self->was_deleted = get->deleted;
    if (get->deleted) {
        actstore_error_free(error);
        error = NULL;
    }
    self->written_ms = record ? get->row.written_ms : 0;
    buffer_append_span(kept, record ? record->packed : buffer_span(&get->remains));
    store_get_free(get);
    return !error && kept->failed ? error_no_memory() : error;
}

static void delete_in_primary(struct deleting *self)
{
    struct mux *mux = self->mux;
    const struct store_delete *request = self->request;
    self->step.del = (struct store_delete){.call = co_call(&self->co),
                                           .ns = request->ns,
                                           .id = request->id,
                                           .remains = {request->kept.data, request->kept.length}};
    if (mux->primary->has.commits_view) {
        int64_t now_ms = mux_now_ms(mux);
        mux_prepare_view_write(mux, request->ns,
                               tombstone_ttl_ms(&mux->policy, &mux->timing, now_ms, now_ms),
                               &self->tombstone);
        self->step.del.with_view = &self->tombstone;
    }
    mux->primary->store.ops->del(&mux->primary->store, &self->step.del);
}

static actstore_error *del(struct coroutine *co, actstore_error *error)
{
    struct deleting *self = (struct deleting *)co;
    struct mux *mux = self->mux;
    struct store *primary = &mux->primary->store;
    const struct store_delete *request = self->request;

    CO_BEGIN(co);
    for (;;) {
        self->step.load_policy =
            (struct mux_load_policy){.call = co_call(co), .began_tick = runtime_tick(mux->runtime)};
        CO_TRY(co, mux_load_policy(mux, &self->step.load_policy));

        buffer_clear(&self->request->kept);
        self->step.get =
            (struct store_get){.call = co_call(co), .ns = request->ns, .id = request->id};
        CO_AWAIT(co, primary->ops->get(primary, &self->step.get));
        if ((error = take_stored(self, error))) {
            return error;
        }

        CO_AWAIT(co, delete_in_primary(self));
        if (!error_is(error, ACTSTORE_CONFLICT)) {
            break;
        }
        actstore_error_free(error); /* the policy changed under us */
        CO_TRY(co, co_sleep(co, RETRY_DELAY_MS));
    }

    if (!error) {
        ns_record_write(mux, request->ns);
    }
    if (!error && !mux_writes_view(mux)) {
        /* A view may have been made since the policy was cached, and have a copy already. */
        self->step.load_policy = (struct mux_load_policy){
            .call = co_call(co),
            .began_tick = runtime_tick(mux->runtime) + mux->timing.policy_cache_ms};
        CO_TRY(co, mux_load_policy(mux, &self->step.load_policy));
    }
    if (!error && !mux->primary->has.commits_view && mux_writes_view(mux)) {
        self->step.view_delete = (struct mux_view_delete){.call = co_call(co),
                                                          .ns = request->ns,
                                                          .id = request->id,
                                                          .deleted_ms = mux_now_ms(mux),
                                                          .written_ms = self->written_ms};
        CO_AWAIT(co, mux_view_delete(mux, &self->step.view_delete));
        if (!error && mux_time_to_settle_ms(mux) > 0) {
            CO_AWAIT(co, co_sleep(co, mux_time_to_settle_ms(mux)));
        }
        error = error_context(error, "deleted from the primary, but not yet from the view");
    }
    return !error && self->was_deleted ? error_new(ACTSTORE_NOT_FOUND, "it was deleted already")
                                       : error;
    CO_END();
}

void mux_delete(struct store *store, struct store_delete *request)
{
    struct deleting *self = co_new(sizeof *self, &request->call, del, NULL);
    if (self) {
        self->mux = mux_of(store);
        self->request = request;
        co_run(&self->co);
    }
}
