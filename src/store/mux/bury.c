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
#include "store/mux/copy.h"

struct burying {
    struct coroutine co;
    struct mux *mux;
    const struct mux_bury *request;
    struct tenant *tenant;
    int64_t began_ms;
    size_t homes_left;
    bool met_full;
    int64_t written_by_ms;
    union {
        struct lease_wait wait;
        struct mux_admit admit;
        struct store_erase erase;
        struct lease_change change;
    } step;
    char homes[ROUTE_MAX_DEPTH + 1][PARTITION_SIZE];
};

static void write_tombstone(struct burying *self)
{
    struct mux *mux = self->mux;
    const struct mux_bury *request = self->request;
    self->step.erase =
        (struct store_erase){.call = co_call(&self->co),
                             .ns = request->ns,
                             .id = request->id,
                             .partition = self->homes[self->homes_left],
                             .ttl_ms = tombstone_ttl_ms(&mux->policy, &mux->timing,
                                                        request->deleted_ms, mux_now_ms(mux))};
    mux->view->store.ops->erase(&mux->view->store, &self->step.erase);
}

static actstore_error *raise_exact_from(struct lease_change *change, struct buffer *body)
{
    struct burying *self = change->call.user;
    struct tenancy next = self->tenant->tenancy;
    /* A copy may be dated a little later than its record. */
    int64_t slack_ms = self->mux->timing.clock_error_ms;
    if (next.exact_from_ms <= self->written_by_ms + slack_ms) {
        /* Up to the present, so that deleting older records needs no further change. */
        next.exact_from_ms = mux_latest_ms(self->mux) + slack_ms + 1;
        next.epoch++;
        tenancy_encode(&next, body);
    }
    return NULL;
}

static int64_t time_to_settle_ms(struct tenant *tenant)
{
    return tenant_settled_epoch(tenant) == tenant->tenancy.epoch
               ? 0
               : tenant->settles_ms - runtime_now_ms(tenant->mux->runtime);
}

static actstore_error *bury(struct coroutine *co, actstore_error *error)
{
    struct burying *self = (struct burying *)co;
    struct mux *mux = self->mux;
    const struct mux_bury *request = self->request;

    CO_BEGIN(co);
    if (!self->tenant) {
        return error_no_memory();
    }
    /* Any generation or route that a copy took is in control documents read after the delete. */
    self->began_ms = runtime_now_ms(mux->runtime);
    lease_renew(&self->tenant->lease, 0);
    self->step.wait = (struct lease_wait){.call = co_call(co)};
    CO_TRY(co, lease_wait(&mux->policy_lease, self->began_ms, &self->step.wait));
    self->step.admit = (struct mux_admit){.call = co_call(co), .began_ms = self->began_ms};
    CO_TRY(co, mux_admit(mux, &self->step.admit));
    self->step.wait = (struct lease_wait){.call = co_call(co)};
    CO_TRY(co, lease_wait(&self->tenant->lease, self->began_ms, &self->step.wait));

    self->written_by_ms = request->written_ms ? request->written_ms : mux_latest_ms(mux);
    self->homes_left = tenant_homes(self->tenant, request->id, self->homes);
    while (self->homes_left > 0) {
        self->homes_left--;
        CO_AWAIT(co, write_tombstone(self));
        if (error_is(error, ACTSTORE_FULL) && mux->view->remote) {
            actstore_error_free(error);
            self->met_full = true;
        } else if (error) {
            return error;
        }
    }

    if (self->met_full) {
        self->step.change = (struct lease_change){.call = co_call(co), .edit = raise_exact_from};
        CO_TRY(co, lease_change(&self->tenant->lease, &self->step.change));
        CO_TRY(co, co_sleep(co, time_to_settle_ms(self->tenant)));
    }
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    tenant_release(((struct burying *)co)->tenant);
}

void mux_bury(struct mux *mux, struct mux_bury *request)
{
    struct burying *self = co_new(sizeof *self, &request->call, bury, clean_up);
    if (self) {
        self->mux = mux;
        self->request = request;
        self->tenant = tenant_hold(mux, request->ns);
        co_run(&self->co);
    }
}
