/* A direct put: the primary, then the view. A repeat finishes whichever part was left undone. */
#include "io/coroutine.h"
#include "mux/copy.h"
#include "mux/repair.h"

#include <stdio.h>

enum {
    /* Between tries at a key that refused the record and then turned out to be free. */
    RETRY_DELAY_MS = 100
};

struct putting {
    struct coroutine co;
    struct mux *mux;
    struct store_put *request;
    int64_t began_tick;
    int64_t seen_tick; /* as in mux_copy */
    int64_t tries;
    struct view_write copy;  /* for a primary that commits the view with it */
    struct store_get stored; /* holds a record if the primary had it already */
    union {
        struct mux_load_policy load_policy;
        struct lane_write write;
        struct call call;
        struct mux_copy copy;
        struct mux_repair repairing;
    } step;
};

static bool copies_in_same_commit(const struct putting *self)
{
    return self->mux->primary->has.commits_view && !self->request->primary_only;
}

static void write_primary(struct putting *self)
{
    struct mux *mux = self->mux;
    struct record *record = self->request->record;
    bool fed = mux->policy.writers == WRITERS_ANY && !self->request->primary_only;
    self->step.write =
        (struct lane_write){.call = co_call(&self->co), .put = {.record = record, .stamped = fed}};

    if (copies_in_same_commit(self)) {
        int64_t now_ms = mux_now_ms(mux);
        int64_t ttl_ms =
            copy_ttl_ms(&mux->policy, &mux->timing, record->start_ms, now_ms, now_ms, now_ms);
        mux_prepare_view_write(mux, record->ns, ttl_ms, &self->copy);
        self->step.write.put.with_view = &self->copy;
    }
    char key[NAME_SIZE + ACTIVATION_ID_SIZE];
    snprintf(key, sizeof key, "%s|%s", record->ns, record->id);
    lanes_write(&mux->lanes[TIER_PRIMARY], key, &self->step.write);
}

static void read_stored(struct putting *self)
{
    struct store *primary = &self->mux->primary->store;
    const struct record *record = self->request->record;
    store_get_free(&self->stored);
    self->stored =
        (struct store_get){.call = co_call(&self->co), .ns = record->ns, .id = record->id};
    primary->ops->get(primary, &self->stored);
}

/* Consumes the outcome of read_stored. Succeeds if the key holds the same record, or nothing. */
static actstore_error *compare_with_stored(const struct putting *self, actstore_error *error)
{
    const struct record *record = self->request->record;
    if (error_is(error, ACTSTORE_NOT_FOUND)) {
        actstore_error_free(error);
        if (self->stored.deleted) {
            return error_new(ACTSTORE_CONFLICT, "activation %s/%s was deleted, and stays deleted",
                             record->ns, record->id);
        }
        return self->stored.foreign
                   ? error_new(ACTSTORE_CONFLICT,
                               "the key %s/%s holds something other than an activation", record->ns,
                               record->id)
                   : NULL;
    }
    return error ? error : record_check_repeat(record, self->stored.row.record);
}

static actstore_error *put(struct coroutine *co, actstore_error *error)
{
    struct putting *self = (struct putting *)co;
    struct mux *mux = self->mux;
    struct store_put *request = self->request;
    struct metrics *metrics = &mux->runtime->metrics;

    CO_BEGIN(co);
    for (;;) {
        self->began_tick = runtime_tick(mux->runtime);
        if (!mux_has_policy(mux, self->began_tick)) {
            self->step.load_policy =
                (struct mux_load_policy){.call = co_call(co), .began_tick = self->began_tick};
            CO_TRY(co, mux_load_policy(mux, &self->step.load_policy));
        }
        self->seen_tick = runtime_tick(mux->runtime);
        CO_AWAIT(co, write_primary(self));
        if (!error_is(error, ACTSTORE_CONFLICT)) {
            break;
        }
        actstore_error_free(error);
        CO_AWAIT(co, read_stored(self));
        if ((error = compare_with_stored(self, error)) || self->stored.row.record) {
            break;
        }
        /* The record has just expired, this replica trails, or the policy changed under us. */
        CO_TRY(co, co_sleep(co, min_i64(RETRY_DELAY_MS * ++self->tries, SECOND_MS)));
    }
    if (error) {
        return error;
    }

    if (self->stored.row.record) {
        request->written_ms = self->stored.row.written_ms;
    } else {
        request->written_ms = self->step.write.put.written_ms;
        metrics->records_written++;
        metrics->record_bytes += request->record->size;
        if (copies_in_same_commit(self)) {
            metrics->copies_written++;
            return NULL;
        }
    }
    ns_record_write(mux, request->record->ns);
    if (!mux_writes_view(mux)) {
        self->step.call = co_call(co);
        CO_TRY(co, mux_look_for_view(mux, request->record->start_ms, &self->step.call));
    }
    if (request->primary_only || !mux_writes_view(mux)) {
        return NULL;
    }

    self->step.copy = (struct mux_copy){.call = co_call(co),
                                        .record = self->stored.row.record ? self->stored.row.record
                                                                          : request->record,
                                        .written_ms = request->written_ms,
                                        .seen_tick = self->seen_tick,
                                        .from_now = true};
    CO_AWAIT(co, mux_copy(mux, &self->step.copy));

    /* What the key held is usually the same record, but another program's hard delete leaves a
     * copy behind. */
    if (!error && self->step.copy.occupied) {
        self->step.repairing = (struct mux_repair){.call = co_call(co),
                                                   .ns = request->record->ns,
                                                   .id = request->record->id,
                                                   .repair = true};
        CO_AWAIT(co, mux_repair(mux, &self->step.repairing));
    }
    if (!error && mux_time_to_settle_ms(mux) > 0) {
        CO_AWAIT(co, co_sleep(co, mux_time_to_settle_ms(mux)));
    }
    return error_context(error, "stored in the primary, but not yet in the view");
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    store_get_free(&((struct putting *)co)->stored);
}

void mux_put(struct store *store, struct store_put *request)
{
    struct putting *self = co_new(sizeof *self, &request->call, put, clean_up);
    if (self) {
        self->mux = mux_of(store);
        self->request = request;
        co_run(&self->co);
    }
}
