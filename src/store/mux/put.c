/* A direct put: the primary, then the view. A repeat finishes whichever part was left undone. */
#include "store/mux/copy.h"
#include "store/mux/mend.h"

#include <stdio.h>
#include <stdlib.h>

#define TAKEN_KEY_REST_MS 100

struct putting {
    struct mux *mux;
    struct store_put *request;
    int64_t began_ms;
    bool stamped;
    struct store_get stored; /* holds a record if the primary had it already */
    union {
        struct mux_admit admit;
        struct lane_write write;
        struct mux_copy copy;
        struct mux_mend mend;
        struct call rest;
    } step;
};

static void on_admitted(struct call *call, actstore_error *error);

static void finish(struct putting *putting, actstore_error *error)
{
    store_get_free(&putting->stored);
    call_finish(&putting->request->call, error);
    free(putting);
}

static void on_view_done(struct call *call, actstore_error *error)
{
    finish(call->user, error_context(error, "stored in the primary, but not yet in the view"));
}

/* What the key held is usually the same record, but another program's hard delete leaves a copy
 * behind. And while a copy is slow to land, another program may delete its record, unseen by a
 * persister that is just starting. */
static bool needs_mending(const struct putting *putting)
{
    const struct mux_copy *copy = &putting->step.copy;
    bool slow = runtime_now_ms(putting->mux->runtime) - putting->began_ms >= SECOND_MS;
    return copy->doubtful || (slow && putting->stamped && !copy->skipped);
}

static void on_copied(struct call *call, actstore_error *error)
{
    struct putting *putting = call->user;
    struct store_put *request = putting->request;
    if (error || !needs_mending(putting)) {
        on_view_done(call, error);
        return;
    }
    putting->step.mend =
        (struct mux_mend){.call = call_new(request->call.job, on_view_done, putting),
                          .ns = request->record->ns,
                          .id = request->record->id,
                          .repair = true};
    mux_mend(putting->mux, &putting->step.mend);
}

static void write_view(struct putting *putting, struct record *record, int64_t written_ms)
{
    struct store_put *request = putting->request;
    request->written_ms = written_ms;
    if (request->primary_only) {
        finish(putting, NULL);
        return;
    }
    putting->step.copy = (struct mux_copy){.call = call_new(request->call.job, on_copied, putting),
                                           .record = record,
                                           .written_ms = written_ms,
                                           .seen_ms = putting->began_ms,
                                           .from_now = true,
                                           .stamped = putting->stamped};
    mux_copy(putting->mux, &putting->step.copy);
}

static void on_stored_read(struct call *call, actstore_error *error)
{
    struct putting *putting = call->user;
    const struct record *record = putting->request->record;
    const struct row *stored = &putting->stored.row;
    if (error_is(error, ACTSTORE_NOT_FOUND)) {
        actstore_error_free(error);
        if (!putting->stored.deleted && !putting->stored.foreign) {
            /* What held the key has just expired, or the replica that answered lags. */
            putting->step.rest = call_new(call->job, on_admitted, putting);
            call_sleep(&putting->step.rest, TAKEN_KEY_REST_MS);
            return;
        }
        error = error_new(ACTSTORE_CONFLICT,
                          putting->stored.deleted
                              ? "activation %s/%s was deleted, and stays deleted"
                              : "the key %s/%s holds something other than an activation",
                          record->ns, record->id);
    }
    error = error ? error : record_check_repeat(record, stored->record);
    if (error) {
        finish(putting, error);
    } else {
        write_view(putting, stored->record, stored->written_ms);
    }
}

static void on_primary_written(struct call *call, actstore_error *error)
{
    struct putting *putting = call->user;
    struct record *record = putting->request->record;
    if (error_is(error, ACTSTORE_CONFLICT)) {
        actstore_error_free(error);
        struct store *primary = &putting->mux->primary->store;
        store_get_free(&putting->stored);
        putting->stored = (struct store_get){
            .call = call_new(putting->request->call.job, on_stored_read, putting),
            .ns = record->ns,
            .id = record->id};
        primary->ops->get(primary, &putting->stored);
    } else if (error) {
        finish(putting, error);
    } else {
        putting->mux->runtime->metrics.records_written++;
        putting->mux->runtime->metrics.record_bytes += record->size;
        write_view(putting, record, putting->step.write.put.written_ms);
    }
}

static void write_primary(struct putting *putting)
{
    struct store_put *request = putting->request;
    struct mux *mux = putting->mux;
    actstore_error *error = job_check(request->call.job);
    if (error) {
        finish(putting, error);
        return;
    }
    char key[NAME_SIZE + ACTIVATION_ID_SIZE];
    snprintf(key, sizeof key, "%s|%s", request->record->ns, request->record->id);
    putting->stamped = mux->policy.writers == WRITERS_ANY && !request->primary_only;
    putting->step.write =
        (struct lane_write){.call = call_new(request->call.job, on_primary_written, putting),
                            .put = {.record = request->record, .stamped = putting->stamped}};
    lanes_write(&mux->lanes[TIER_PRIMARY], key, &putting->step.write);
}

static void on_admitted(struct call *call, actstore_error *error)
{
    if (error) {
        finish(call->user, error);
    } else {
        write_primary(call->user);
    }
}

void mux_put(struct store *store, struct store_put *put)
{
    struct mux *mux = mux_of(store);
    struct putting *putting = malloc(sizeof *putting);
    if (!putting) {
        call_finish(&put->call, error_no_memory());
        return;
    }
    putting->mux = mux;
    putting->request = put;
    putting->began_ms = runtime_now_ms(mux->runtime);
    putting->stored = (struct store_get){0};
    if (mux_admitted(mux, putting->began_ms)) {
        write_primary(putting);
        return;
    }
    putting->step.admit = (struct mux_admit){.call = call_new(put->call.job, on_admitted, putting),
                                             .began_ms = putting->began_ms};
    mux_admit(mux, &putting->step.admit);
}
