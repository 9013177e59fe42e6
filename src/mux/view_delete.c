/* Deletes a record from the view.
 *
 * A copy may still be on its way, from a writer that stalled or is being throttled. Copies are only
 * ever created, so a tombstone under each key that the copy could take keeps it out for good.
 *
 * A full partition takes no tombstone, yet may have room again when the copy comes. Then the
 * namespace's stored state is changed instead: readers ask the primary whenever the view shows a
 * copy of something that was written as early as this record. That holds however late the copy is.
 */
#include "io/coroutine.h"
#include "mux/copy.h"

struct deleting {
    struct coroutine co;
    struct mux *mux;
    const struct mux_view_delete *request;
    struct ns_cache *cache;
    int64_t began_tick;
    size_t partitions_left;
    bool met_full;
    int64_t written_by_ms;
    union {
        struct cached_doc_wait wait;
        struct mux_load_policy load_policy;
        struct store_delete del;
        struct cached_doc_change change;
    } step;
    char partitions[ROUTE_MAX_DEPTH + 1][PARTITION_SIZE];
};

/* Whether the key can be free again, and take a new record, while a tombstone is on its way. */
static bool key_may_be_reused_soon(const struct policy *policy)
{
    return policy->primary_ttl_ms && policy->primary_ttl_ms < LONGEST_COPY_DELAY_MS;
}

static void write_tombstone(struct deleting *self)
{
    struct mux *mux = self->mux;
    const struct mux_view_delete *request = self->request;
    self->step.del =
        (struct store_delete){.call = co_call(&self->co),
                              .ns = request->ns,
                              .id = request->id,
                              .partition = self->partitions[self->partitions_left],
                              .guarded = key_may_be_reused_soon(&mux->policy),
                              .ttl_ms = tombstone_ttl_ms(&mux->policy, &mux->timing,
                                                         request->deleted_ms, mux_now_ms(mux))};
    mux->view->store.ops->del(&mux->view->store, &self->step.del);
}

static actstore_error *raise_exact_from(struct cached_doc_change *change, struct buffer *body)
{
    struct deleting *self = change->call.user;
    struct ns_state next = self->cache->state;
    /* A copy may be dated a little later than its record. */
    int64_t slack_ms = self->mux->timing.clock_error_ms;
    if (next.exact_from_ms <= self->written_by_ms + slack_ms) {
        /* Up to the present, so that deleting older records needs no further change. */
        next.exact_from_ms = mux_latest_ms(self->mux) + slack_ms + 1;
        next.epoch++;
        ns_state_encode(&next, body);
    }
    return NULL;
}

static int64_t time_to_settle_ms(struct ns_cache *cache)
{
    return ns_settled_epoch(cache) == cache->state.epoch
               ? 0
               : cache->settles_tick - runtime_tick(cache->mux->runtime);
}

static actstore_error *view_delete(struct coroutine *co, actstore_error *error)
{
    struct deleting *self = (struct deleting *)co;
    struct mux *mux = self->mux;
    const struct mux_view_delete *request = self->request;

    CO_BEGIN(co);
    if (!self->cache) {
        return error_no_memory();
    }
    /* Any generation or route that a copy took is in control documents read after the delete. */
    self->began_tick = runtime_tick(mux->runtime);
    cached_doc_refresh(&self->cache->doc, 0);
    self->step.wait = (struct cached_doc_wait){.call = co_call(co)};
    CO_TRY(co, cached_doc_wait(&mux->policy_doc, self->began_tick, &self->step.wait));
    self->step.load_policy =
        (struct mux_load_policy){.call = co_call(co), .began_tick = self->began_tick};
    CO_TRY(co, mux_load_policy(mux, &self->step.load_policy));
    self->step.wait = (struct cached_doc_wait){.call = co_call(co)};
    CO_TRY(co, cached_doc_wait(&self->cache->doc, self->began_tick, &self->step.wait));

    self->written_by_ms = request->written_ms ? request->written_ms : mux_latest_ms(mux);
    self->partitions_left = ns_partitions(self->cache, request->id, self->partitions);
    while (self->partitions_left > 0) {
        self->partitions_left--;
        CO_AWAIT(co, write_tombstone(self));
        if (error_is(error, ACTSTORE_FULL) && mux->view->has.partitioned) {
            actstore_error_free(error);
            self->met_full = true;
        } else if (error) {
            return error;
        }
    }

    if (self->met_full) {
        self->step.change =
            (struct cached_doc_change){.call = co_call(co), .edit = raise_exact_from};
        CO_TRY(co, cached_doc_change(&self->cache->doc, &self->step.change));
        CO_TRY(co, co_sleep(co, time_to_settle_ms(self->cache)));
    }
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    ns_release(((struct deleting *)co)->cache);
}

void mux_view_delete(struct mux *mux, struct mux_view_delete *request)
{
    struct deleting *self = co_new(sizeof *self, &request->call, view_delete, clean_up);
    if (self) {
        self->mux = mux;
        self->request = request;
        self->cache = ns_hold(mux, request->ns);
        co_run(&self->co);
    }
}
