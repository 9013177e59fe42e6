#include "store/mux/copy.h"

/* A tombstone outlasts any copy still on its way, but not the primary's tombstone, after which
 * the key is free again. */
static int64_t tombstone_ttl_ms(struct mux_bury *bury)
{
    struct mux *mux = bury->mux;
    int64_t ttl_ms = bury->deleted_ms ? HOUR_MS : 0;
    if (mux->policy.primary_ttl_ms) {
        ttl_ms =
            min_i64(ttl_ms, (bury->deleted_ms + mux->policy.primary_ttl_ms - mux_now_ms(mux)) / 2);
    }
    return max_i64(ttl_ms, 1);
}

static void finish(struct mux_bury *bury, actstore_error *error)
{
    tenant_release(bury->tenant);
    call_finish(&bury->call, error);
}

static void erase_next(struct call *call, actstore_error *error);

static void on_full_home_read(struct call *call, actstore_error *error)
{
    struct mux_bury *bury = call->user;
    store_get_free(&bury->step.get);
    if (error_is(error, ACTSTORE_NOT_FOUND)) {
        actstore_error_free(error);
        error = NULL;
    } else if (!error) {
        error = error_new(ACTSTORE_FULL, "its partition is too full for a tombstone; repeat the "
                                         "delete once some copies have expired");
    }
    erase_next(call, error);
}

/* A partition that is full can do without a tombstone, as long as it has no copy and gets none.
 * A copy that waits for room looks at the primary before each try, so it stops within a lag. */
static void on_erased(struct call *call, actstore_error *error)
{
    struct mux_bury *bury = call->user;
    struct store *view = &bury->mux->view->store;
    if (!error_is(error, ACTSTORE_FULL) || !bury->mux->view->remote) {
        erase_next(call, error);
        return;
    }
    actstore_error_free(error);
    if (!bury->outwaited_copies) {
        bury->outwaited_copies = true;
        bury->homes_left++;
        bury->step.rest = call_new(bury->call.job, erase_next, bury);
        call_sleep(&bury->step.rest, bury->mux->timing.lag_ms + SECOND_MS);
        return;
    }
    bury->step.get = (struct store_get){.call = call_new(bury->call.job, on_full_home_read, bury),
                                        .ns = bury->ns,
                                        .id = bury->id,
                                        .partition = bury->homes[bury->homes_left]};
    view->ops->get(view, &bury->step.get);
}

static void erase_next(struct call *call, actstore_error *error)
{
    struct mux_bury *bury = call->user;
    if (error || bury->homes_left == 0) {
        finish(bury, error);
        return;
    }
    struct store *view = &bury->mux->view->store;
    bury->step.erase = (struct store_erase){.call = call_new(bury->call.job, on_erased, bury),
                                            .ns = bury->ns,
                                            .id = bury->id,
                                            .partition = bury->homes[--bury->homes_left],
                                            .ttl_ms = tombstone_ttl_ms(bury)};
    view->ops->erase(view, &bury->step.erase);
}

static void on_state(struct call *call, actstore_error *error)
{
    struct mux_bury *bury = call->user;
    bury->homes_left = tenant_homes(bury->tenant, bury->id, bury->homes);
    erase_next(call, error);
}

/* Any route that a writer took while the record was live is in a note read after the delete. */
static void on_admitted(struct call *call, actstore_error *error)
{
    struct mux_bury *bury = call->user;
    if (error) {
        finish(bury, error);
        return;
    }
    int64_t began_ms = bury->step.admit.began_ms;
    bury->step.wait = (struct lease_wait){.call = call_new(bury->call.job, on_state, bury)};
    lease_wait(&bury->tenant->lease, began_ms, &bury->step.wait);
}

void mux_bury(struct mux *mux, struct mux_bury *bury)
{
    bury->mux = mux;
    bury->outwaited_copies = false;
    bury->tenant = tenant_hold(mux, bury->ns);
    if (!bury->tenant) {
        call_finish(&bury->call, error_no_memory());
        return;
    }
    bury->step.admit = (struct mux_admit){.call = call_new(bury->call.job, on_admitted, bury),
                                          .began_ms = runtime_now_ms(mux->runtime)};
    mux_admit(mux, &bury->step.admit);
}
