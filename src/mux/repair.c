/* Compares what the two tiers hold under one key, and optionally makes the view agree.
 *
 * Writers and deleters go on meanwhile. A missing copy is simply made, and an extra one deleted:
 * both are as safe as they are for a put or a delete. A copy that differs has to be overwritten,
 * and that could undo a delete that runs at the same time. So the key is compared again afterwards,
 * once no replica of the primary can hide such a delete any more. */
#include "mux/repair.h"

#include "backend/excerpt.h"
#include "io/coroutine.h"
#include "mux/copy.h"

/* More than two comparisons take a second race. */
enum {
    MOST_COMPARISONS = 8
};

struct repairing {
    struct coroutine co;
    struct mux *mux;
    struct mux_repair *request;
    struct ns_cache *cache;
    int comparisons;
    int64_t read_tick; /* when `original` was asked for */
    struct store_get original;
    size_t partitions_left;
    enum mismatch mismatch;
    bool has_copy;
    bool met_tombstone;
    bool outwaited_delete;
    union {
        struct cached_doc_wait wait;
        struct store_get get;
        struct store_put put;
        struct mux_copy copy;
        struct mux_view_delete view_delete;
    } step;
    char partitions[ROUTE_MAX_DEPTH + 1][PARTITION_SIZE];
};

static void read_original(struct repairing *self)
{
    struct store *primary = &self->mux->primary->store;
    store_get_free(&self->original);
    self->read_tick = runtime_tick(self->mux->runtime);
    self->original = (struct store_get){
        .call = co_call(&self->co), .ns = self->request->ns, .id = self->request->id};
    primary->ops->get(primary, &self->original);
}

static void list_partitions(struct repairing *self)
{
    if (self->request->in_local_view) {
        route_partition(self->request->ns, 0, NULL, 0, 0, self->partitions[0]);
        self->partitions_left = 1;
    } else {
        self->partitions_left = ns_partitions(self->cache, self->request->id, self->partitions);
    }
}

static void read_next_copy(struct repairing *self)
{
    struct store *view =
        &(self->request->in_local_view ? self->mux->local->tier : self->mux->view)->store;
    self->step.get = (struct store_get){.call = co_call(&self->co),
                                        .ns = self->request->ns,
                                        .id = self->request->id,
                                        .partition = self->partitions[--self->partitions_left]};
    view->ops->get(view, &self->step.get);
}

/* Consumes the outcome of read_next_copy, and sets `mismatch` if there is one. */
static actstore_error *compare_copy(struct repairing *self, actstore_error *error)
{
    const struct row *original = &self->original.row;
    const struct row *copy = &self->step.get.row;
    self->met_tombstone = self->step.get.deleted;
    bool agrees = original->record ? !self->met_tombstone : !copy->record;
    error = error_unless(error, ACTSTORE_NOT_FOUND);
    if (!error && original->record && copy->record) {
        self->has_copy = true;
        error = copy_agrees(original->record, copy->record, &agrees);
        /* One that landed late outlives its record, and does not show when that is put again. */
        agrees &= copy->written_ms >= original->written_ms - self->mux->timing.clock_error_ms;
    }
    store_get_free(&self->step.get);
    if (!agrees) {
        self->mismatch = original->record ? MISMATCH_DIFFERENT : MISMATCH_EXTRA;
    }
    return error;
}

static void repair_mismatch(struct repairing *self)
{
    struct mux *mux = self->mux;
    const struct row *original = &self->original.row;
    int64_t now_ms = mux_now_ms(mux);
    if (self->mismatch == MISMATCH_EXTRA) {
        self->step.view_delete =
            (struct mux_view_delete){.call = co_call(&self->co),
                                     .ns = self->request->ns,
                                     .id = self->request->id,
                                     .deleted_ms = self->original.deleted ? now_ms : 0};
        mux_view_delete(mux, &self->step.view_delete);
    } else if (self->mismatch == MISMATCH_MISSING) {
        self->step.copy = (struct mux_copy){.call = co_call(&self->co),
                                            .record = original->record,
                                            .written_ms = original->written_ms,
                                            .seen_tick = self->read_tick,
                                            .from_now = true};
        mux_copy(mux, &self->step.copy);
    } else {
        int64_t ttl_ms = copy_ttl_ms(&mux->policy, &mux->timing, original->key.start_ms,
                                     original->written_ms, now_ms, now_ms);
        self->step.put = (struct store_put){.call = co_call(&self->co),
                                            .record = original->record,
                                            .partition = self->partitions[self->partitions_left],
                                            .ttl_ms = max_i64(ttl_ms, 1),
                                            .replace = true,
                                            .needs_original = true,
                                            .stamped = true,
                                            .written_ms = original->written_ms};
        mux->view->store.ops->put(&mux->view->store, &self->step.put);
    }
}

static actstore_error *repair(struct coroutine *co, actstore_error *error)
{
    struct repairing *self = (struct repairing *)co;
    struct mux *mux = self->mux;
    struct mux_repair *request = self->request;

    CO_BEGIN(co);
    if (!self->cache) {
        return error_no_memory();
    }
    if (!request->in_local_view) {
        self->step.wait.call = co_call(co);
        CO_TRY(co, cached_doc_wait(&self->cache->doc,
                                   runtime_tick(mux->runtime) - mux->timing.reader_cache_ms,
                                   &self->step.wait));
    }

    while (self->comparisons < MOST_COMPARISONS) {
        CO_AWAIT(co, read_original(self));
        if ((error = error_unless(error, ACTSTORE_NOT_FOUND))) {
            return error;
        }
        self->mismatch = MISMATCH_NONE;
        self->has_copy = false;
        list_partitions(self);
        while (self->partitions_left > 0 && self->mismatch == MISMATCH_NONE) {
            CO_AWAIT(co, read_next_copy(self));
            if ((error = compare_copy(self, error))) {
                return error;
            }
        }

        if (self->mismatch == MISMATCH_DIFFERENT && self->met_tombstone &&
            !self->outwaited_delete) {
            /* Most likely the record was deleted after the primary was read. */
            self->outwaited_delete = true;
            CO_TRY(co, co_sleep(co, mux->timing.lag_ms));
            continue;
        }
        if (self->mismatch == MISMATCH_NONE && self->original.row.record && !self->has_copy) {
            self->mismatch = MISMATCH_MISSING;
        }
        if (self->comparisons++ == 0) {
            request->mismatch = self->mismatch;
        }
        if (self->mismatch == MISMATCH_NONE || !request->repair) {
            return NULL;
        }
        CO_AWAIT(co, repair_mismatch(self));
        if ((error = error_unless(error, ACTSTORE_CONFLICT))) { /* it has just been purged */
            return error;
        }
        if (self->mismatch != MISMATCH_DIFFERENT) {
            return NULL;
        }
        CO_TRY(co, co_sleep(co, mux->timing.lag_ms));
    }
    return error_new(ACTSTORE_BUSY, "the record keeps changing while its copy is repaired");
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    struct repairing *self = (struct repairing *)co;
    store_get_free(&self->original);
    ns_release(self->cache);
}

void mux_repair(struct mux *mux, struct mux_repair *request)
{
    struct repairing *self = co_new(sizeof *self, &request->call, repair, clean_up);
    if (self) {
        self->mux = mux;
        self->request = request;
        self->cache = ns_hold(mux, request->ns);
        co_run(&self->co);
    }
}
