#include "support/persisting.h"

#include "support/sample.h"

#include <stdio.h>

static void on_finished(actstore_status status, actstore_result *result, actstore_error *error,
                        void *user)
{
    struct persisting *persisting = user;
    persisting->finished = true;
    persisting->status = status;
    snprintf(persisting->counts, sizeof persisting->counts, "%s",
             result ? actstore_result_json(result, NULL) : "");
    actstore_result_free(result);
    actstore_error_free(error);
}

void persisting_start(struct persisting *persisting, actstore_store *store, const char *sink)
{
    *persisting = (struct persisting){.store = store};
    actstore_error *error = NULL;
    actstore_persist_async(store, "changes", sink, 0, on_finished, persisting, NULL, &error);
    assert_ok(error);
}

void persisting_stop(struct world *world, struct persisting *persisting)
{
    world_close(world, persisting->store);
    assert_true(persisting->finished);
    assert_int_equal(persisting->status, ACTSTORE_OK);
}

void persisting_kill(struct world *world, struct persisting *persisting)
{
    world_handle_of(persisting->store)->transport->dead = true;
    actstore_cancel(persisting->store, 0);
    world_close(world, persisting->store);
    assert_int_equal(persisting->status, ACTSTORE_CANCELLED);
}

const char *persist_until_idle(actstore_store *store, const char *sink)
{
    static struct persisting persisting;
    actstore_result *result = NULL;
    actstore_error *error = NULL;
    actstore_persist(store, "changes", sink, ACTSTORE_PERSIST_UNTIL_IDLE, &result, &error);
    assert_ok(error);
    on_finished(ACTSTORE_OK, result, NULL, &persisting);
    return persisting.counts;
}

static void on_done(struct call *call, actstore_error *error)
{
    assert_ok(error);
    call->user = NULL;
}

static void await(struct world *world, const struct call *call)
{
    while (call->user) {
        loop_turn(world->loop, FOREVER_MS);
    }
}

void put_in_primary(struct world *world, actstore_store *store, struct activation activation)
{
    struct buffer json = {0};
    activation_render(activation, &json);
    struct job job = job_new(&store->runtime, MINUTE_MS);
    struct store_put put = {.call = call_new(&job, on_done, world),
                            .record = sample_import(buffer_span(&json)),
                            .primary_only = true};
    store->front->ops->put(store->front, &put);
    await(world, &put.call);
    record_release(put.record);
    buffer_free(&json);
}

void delete_in_primary(struct world *world, actstore_store *store, uint64_t number)
{
    char id[ACTIVATION_ID_SIZE];
    struct store *primary = &store->tiers[TIER_PRIMARY]->store;
    struct job job = job_new(&store->runtime, MINUTE_MS);
    struct store_erase erase = {
        .call = call_new(&job, on_done, world), .ns = "guest", .id = activation_id(number, id)};
    primary->ops->erase(primary, &erase);
    await(world, &erase.call);
}

void forget_watermark(struct world *world, actstore_store *store)
{
    struct tier *view = store->tiers[TIER_VIEW];
    struct job job = job_new(&store->runtime, MINUTE_MS);
    struct tier_note note = {.call = call_new(&job, on_done, world), .id = WATERMARK_NOTE};
    view->ops->note_delete(view, &note);
    await(world, &note.call);
}
