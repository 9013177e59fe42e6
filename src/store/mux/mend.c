#include "store/mux/mend.h"

#include "store/excerpt.h"
#include "store/mux/copy.h"

#include <stdlib.h>

/* Overwriting a key can undo a delete that runs at the same time, so it is followed by another
 * look. More than one such look takes a second race. */
enum {
    MOST_LOOKS = 8
};

struct mending {
    struct mux *mux;
    struct mux_mend *request;
    struct tenant *tenant;
    int looks;
    int64_t looked_ms;
    struct store_get original;
    size_t homes_left;
    bool has_copy;
    bool outwaited_delete;
    union {
        struct lease_wait wait;
        struct store_get get;
        struct store_put put;
        struct mux_copy copy;
        struct mux_bury bury;
        struct call rest;
    } step;
    char homes[ROUTE_MAX_DEPTH + 1][PARTITION_SIZE];
};

static void look(struct call *call, actstore_error *error);
static void read_next_home(struct mending *mending);

static struct call step_call(struct mending *mending, void (*done)(struct call *, actstore_error *))
{
    return call_new(mending->request->call.job, done, mending);
}

static void finish(struct mending *mending, actstore_error *error)
{
    store_get_free(&mending->original);
    tenant_release(mending->tenant);
    call_finish(&mending->request->call, error);
    free(mending);
}

/* By then no replica of the primary can hide a delete that has already happened. */
static void look_later(struct call *call, actstore_error *error)
{
    struct mending *mending = call->user;
    if (error) {
        finish(mending, error);
        return;
    }
    mending->step.rest = step_call(mending, look);
    call_sleep(&mending->step.rest, mending->mux->timing.lag_ms);
}

static void on_repaired(struct call *call, actstore_error *error)
{
    finish(call->user, error);
}

static void repair(struct mending *mending, enum flaw flaw)
{
    struct mux *mux = mending->mux;
    const struct row *original = &mending->original.row;
    int64_t now_ms = mux_now_ms(mux);
    if (flaw == FLAW_EXTRA) {
        mending->step.bury =
            (struct mux_bury){.call = step_call(mending, on_repaired),
                              .ns = mending->request->ns,
                              .id = mending->request->id,
                              .deleted_ms = mending->original.deleted ? now_ms : 0};
        mux_bury(mux, &mending->step.bury);
    } else if (flaw == FLAW_MISSING) {
        mending->step.copy = (struct mux_copy){.call = step_call(mending, on_repaired),
                                               .record = original->record,
                                               .written_ms = original->written_ms,
                                               .seen_ms = mending->looked_ms,
                                               .from_now = true};
        mux_copy(mux, &mending->step.copy);
    } else {
        int64_t ttl_ms = copy_ttl_ms(&mux->policy, &mux->timing, original->key.start_ms,
                                     original->written_ms, now_ms, now_ms);
        mending->step.put = (struct store_put){.call = step_call(mending, look_later),
                                               .record = original->record,
                                               .partition = mending->homes[mending->homes_left],
                                               .ttl_ms = max_i64(ttl_ms, 1),
                                               .replace = true,
                                               .stamped = true,
                                               .written_ms = original->written_ms};
        mux->view->store.ops->put(&mux->view->store, &mending->step.put);
    }
}

static void conclude(struct mending *mending, enum flaw flaw)
{
    if (mending->looks == 1) {
        mending->request->flaw = flaw;
    }
    if (flaw != FLAW_NONE && mending->request->repair) {
        repair(mending, flaw);
    } else {
        finish(mending, NULL);
    }
}

static void on_home_read(struct call *call, actstore_error *error)
{
    struct mending *mending = call->user;
    const struct record *original = mending->original.row.record;
    const struct record *copy = mending->step.get.row.record;
    bool buried = mending->step.get.deleted;
    bool agrees = original ? !buried : !copy;
    error = error_unless(error, ACTSTORE_NOT_FOUND);
    if (!error && original && copy) {
        mending->has_copy = true;
        error = copy_agrees(original, copy, &agrees);
        /* One that landed late outlives its record, and does not show when that is put again. */
        agrees &= mending->step.get.row.written_ms >=
                  mending->original.row.written_ms - mending->mux->timing.clock_error_ms;
    }
    store_get_free(&mending->step.get);
    if (error) {
        finish(mending, error);
    } else if (!agrees && buried && !mending->outwaited_delete) {
        /* Most likely the record was deleted after the primary was read, so that look is void. */
        mending->outwaited_delete = true;
        mending->looks--;
        look_later(call, NULL);
    } else if (!agrees) {
        conclude(mending, original ? FLAW_DIFFERENT : FLAW_EXTRA);
    } else {
        read_next_home(mending);
    }
}

static void read_next_home(struct mending *mending)
{
    if (mending->homes_left == 0) {
        bool missing = mending->original.row.record && !mending->has_copy;
        conclude(mending, missing ? FLAW_MISSING : FLAW_NONE);
        return;
    }
    struct store *view = &mending->mux->view->store;
    mending->step.get = (struct store_get){.call = step_call(mending, on_home_read),
                                           .ns = mending->request->ns,
                                           .id = mending->request->id,
                                           .partition = mending->homes[--mending->homes_left]};
    view->ops->get(view, &mending->step.get);
}

static void on_original_read(struct call *call, actstore_error *error)
{
    struct mending *mending = call->user;
    error = error_unless(error, ACTSTORE_NOT_FOUND);
    if (error) {
        finish(mending, error);
        return;
    }
    mending->has_copy = false;
    mending->homes_left = tenant_homes(mending->tenant, mending->request->id, mending->homes);
    read_next_home(mending);
}

static void look(struct call *call, actstore_error *error)
{
    struct mending *mending = call->user;
    if (!error && ++mending->looks > MOST_LOOKS) {
        error = error_new(ACTSTORE_BUSY, "the record keeps changing while its copy is mended");
    }
    if (error) {
        finish(mending, error);
        return;
    }
    struct store *primary = &mending->mux->primary->store;
    store_get_free(&mending->original);
    mending->looked_ms = runtime_now_ms(mending->mux->runtime);
    mending->original = (struct store_get){.call = step_call(mending, on_original_read),
                                           .ns = mending->request->ns,
                                           .id = mending->request->id};
    primary->ops->get(primary, &mending->original);
}

void mux_mend(struct mux *mux, struct mux_mend *mend)
{
    struct mending *mending = calloc(1, sizeof *mending);
    struct tenant *tenant = mending ? tenant_hold(mux, mend->ns) : NULL;
    if (!tenant) {
        free(mending);
        call_finish(&mend->call, error_no_memory());
        return;
    }
    mending->mux = mux;
    mending->request = mend;
    mending->tenant = tenant;
    mending->step.wait.call = step_call(mending, look);
    lease_wait(&tenant->lease, runtime_now_ms(mux->runtime) - mux->timing.reader_lease_ms,
               &mending->step.wait);
}
