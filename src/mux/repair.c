#include "mux/repair.h"

#include "backend/excerpt.h"
#include "mux/copy.h"

#include <stdlib.h>

/* Overwriting a key can undo a delete that runs at the same time, so it is followed by another
 * look. More than one such look takes a second race. */
enum {
    MOST_LOOKS = 8
};

struct repairing {
    struct mux *mux;
    struct mux_repair *request;
    struct ns_cache *cache;
    int looks;
    int64_t looked_ms;
    struct store_get original;
    size_t partitions_left;
    bool has_copy;
    bool outwaited_delete;
    union {
        struct cached_doc_wait wait;
        struct store_get get;
        struct store_put put;
        struct mux_copy copy;
        struct mux_view_delete view_delete;
        struct call rest;
    } step;
    char partitions[ROUTE_MAX_DEPTH + 1][PARTITION_SIZE];
};

static void look(struct call *call, actstore_error *error);
static void read_next_home(struct repairing *repairing);

static struct call step_call(struct repairing *repairing,
                             void (*done)(struct call *, actstore_error *))
{
    return call_new(repairing->request->call.job, done, repairing);
}

static void finish(struct repairing *repairing, actstore_error *error)
{
    store_get_free(&repairing->original);
    ns_release(repairing->cache);
    call_finish(&repairing->request->call, error);
    free(repairing);
}

/* By then no replica of the primary can hide a delete that has already happened. */
static void look_later(struct call *call, actstore_error *error)
{
    struct repairing *repairing = call->user;
    if (error) {
        finish(repairing, error);
        return;
    }
    repairing->step.rest = step_call(repairing, look);
    call_sleep(&repairing->step.rest, repairing->mux->timing.lag_ms);
}

static void on_repaired(struct call *call, actstore_error *error)
{
    finish(call->user, error);
}

static void repair(struct repairing *repairing, enum mismatch mismatch)
{
    struct mux *mux = repairing->mux;
    const struct row *original = &repairing->original.row;
    int64_t now_ms = mux_now_ms(mux);
    if (mismatch == MISMATCH_EXTRA) {
        repairing->step.view_delete =
            (struct mux_view_delete){.call = step_call(repairing, on_repaired),
                                     .ns = repairing->request->ns,
                                     .id = repairing->request->id,
                                     .deleted_ms = repairing->original.deleted ? now_ms : 0};
        mux_view_delete(mux, &repairing->step.view_delete);
    } else if (mismatch == MISMATCH_MISSING) {
        repairing->step.copy = (struct mux_copy){.call = step_call(repairing, on_repaired),
                                                 .record = original->record,
                                                 .written_ms = original->written_ms,
                                                 .seen_tick = repairing->looked_ms,
                                                 .from_now = true};
        mux_copy(mux, &repairing->step.copy);
    } else {
        int64_t ttl_ms = copy_ttl_ms(&mux->policy, &mux->timing, original->key.start_ms,
                                     original->written_ms, now_ms, now_ms);
        repairing->step.put =
            (struct store_put){.call = step_call(repairing, look_later),
                               .record = original->record,
                               .partition = repairing->partitions[repairing->partitions_left],
                               .ttl_ms = max_i64(ttl_ms, 1),
                               .replace = true,
                               .stamped = true,
                               .written_ms = original->written_ms};
        mux->view->store.ops->put(&mux->view->store, &repairing->step.put);
    }
}

static void conclude(struct repairing *repairing, enum mismatch mismatch)
{
    if (repairing->looks == 1) {
        repairing->request->mismatch = mismatch;
    }
    if (mismatch != MISMATCH_NONE && repairing->request->repair) {
        repair(repairing, mismatch);
    } else {
        finish(repairing, NULL);
    }
}

static void on_home_read(struct call *call, actstore_error *error)
{
    struct repairing *repairing = call->user;
    const struct record *original = repairing->original.row.record;
    const struct record *copy = repairing->step.get.row.record;
    bool buried = repairing->step.get.deleted;
    bool agrees = original ? !buried : !copy;
    error = error_unless(error, ACTSTORE_NOT_FOUND);
    if (!error && original && copy) {
        repairing->has_copy = true;
        error = copy_agrees(original, copy, &agrees);
        /* One that landed late outlives its record, and does not show when that is put again. */
        agrees &= repairing->step.get.row.written_ms >=
                  repairing->original.row.written_ms - repairing->mux->timing.clock_error_ms;
    }
    store_get_free(&repairing->step.get);
    if (error) {
        finish(repairing, error);
    } else if (!agrees && buried && !repairing->outwaited_delete) {
        /* Most likely the record was deleted after the primary was read, so that look is void. */
        repairing->outwaited_delete = true;
        repairing->looks--;
        look_later(call, NULL);
    } else if (!agrees) {
        conclude(repairing, original ? MISMATCH_DIFFERENT : MISMATCH_EXTRA);
    } else {
        read_next_home(repairing);
    }
}

static void read_next_home(struct repairing *repairing)
{
    if (repairing->partitions_left == 0) {
        bool missing = repairing->original.row.record && !repairing->has_copy;
        conclude(repairing, missing ? MISMATCH_MISSING : MISMATCH_NONE);
        return;
    }
    struct store *view = &repairing->mux->view->store;
    repairing->step.get =
        (struct store_get){.call = step_call(repairing, on_home_read),
                           .ns = repairing->request->ns,
                           .id = repairing->request->id,
                           .partition = repairing->partitions[--repairing->partitions_left]};
    view->ops->get(view, &repairing->step.get);
}

static void on_original_read(struct call *call, actstore_error *error)
{
    struct repairing *repairing = call->user;
    error = error_unless(error, ACTSTORE_NOT_FOUND);
    if (error) {
        finish(repairing, error);
        return;
    }
    repairing->has_copy = false;
    repairing->partitions_left =
        ns_partitions(repairing->cache, repairing->request->id, repairing->partitions);
    read_next_home(repairing);
}

static void look(struct call *call, actstore_error *error)
{
    struct repairing *repairing = call->user;
    if (!error && ++repairing->looks > MOST_LOOKS) {
        error = error_new(ACTSTORE_BUSY, "the record keeps changing while its copy is mended");
    }
    if (error) {
        finish(repairing, error);
        return;
    }
    struct store *primary = &repairing->mux->primary->store;
    store_get_free(&repairing->original);
    repairing->looked_ms = runtime_tick(repairing->mux->runtime);
    repairing->original = (struct store_get){.call = step_call(repairing, on_original_read),
                                             .ns = repairing->request->ns,
                                             .id = repairing->request->id};
    primary->ops->get(primary, &repairing->original);
}

void mux_repair(struct mux *mux, struct mux_repair *request)
{
    struct repairing *repairing = calloc(1, sizeof *repairing);
    struct ns_cache *cache = repairing ? ns_hold(mux, request->ns) : NULL;
    if (!cache) {
        free(repairing);
        call_finish(&request->call, error_no_memory());
        return;
    }
    repairing->mux = mux;
    repairing->request = request;
    repairing->cache = cache;
    repairing->step.wait.call = step_call(repairing, look);
    cached_doc_wait(&cache->doc, runtime_tick(mux->runtime) - mux->timing.reader_cache_ms,
                    &repairing->step.wait);
}
