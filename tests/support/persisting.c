#include "support/persisting.h"
#include "mux/ns_cache.h"

#include "api/query.h"
#include "mux/coverage/quiet_since.h"

#include "support/sample.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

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

struct answer ask_poll(actstore_store *store, const char *ns, const char *terms)
{
    actstore_query *query = query_of(ns, terms);
    struct query resolved = query_resolve(query, 1, 0);
    ns_record_answer(store->mux, &resolved);
    struct ns_cache *cache = ns_hold(store->mux, ns);
    cache->shown = (struct shown){0};
    ns_release(cache);
    actstore_query_free(query);
    return ask_list(store, ns, "%s", terms);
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
    struct store_delete request = {
        .call = call_new(&job, on_done, world), .ns = "guest", .id = activation_id(number, id)};
    primary->ops->del(primary, &request);
    await(world, &request.call);
}

void forget_watermark(struct world *world, actstore_store *store)
{
    struct tier *view = store->tiers[TIER_VIEW];
    struct job job = job_new(&store->runtime, MINUTE_MS);
    struct tier_doc doc = {.call = call_new(&job, on_done, world), .id = WATERMARK_ID};
    view->ops->doc_delete(view, &doc);
    await(world, &doc.call);
}

void write_view_doc(struct world *world, actstore_store *store, const char *id, const char *json)
{
    struct tier *view = store->tiers[TIER_VIEW];
    struct job job = job_new(&store->runtime, MINUTE_MS);
    struct tier_doc doc = {
        .call = call_new(&job, on_done, world), .id = id, .body = span_of(json), .overwrite = true};
    view->ops->doc_write(view, &doc);
    await(world, &doc.call);
}

const char *archived_numbers(const char *folder)
{
    static const char id_member[] = "\"activationId\":\"";
    static char line[4 << 20];
    static char numbers[1024];
    unsigned times[100] = {0};
    glob_t found = {0};
    snprintf(line, sizeof line, "%s/date=*/hour=*/*.jsonl.gz", folder);
    glob(line, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        gzFile file = gzopen(found.gl_pathv[i], "rb");
        while (gzgets(file, line, sizeof line)) {
            uint64_t number = strtoull(strstr(line, id_member) + strlen(id_member), NULL, 16);
            assert_in_range(number, 0, COUNT_OF(times) - 1);
            times[number]++;
        }
        assert_int_equal(gzclose(file), Z_OK);
    }
    globfree(&found);
    struct buffer text = {0};
    for (size_t number = 0; number < COUNT_OF(times); number++) {
        for (unsigned i = 0; i < times[number]; i++) {
            buffer_printf(&text, "%s%zu", text.length ? " " : "", number);
        }
    }
    snprintf(numbers, sizeof numbers, "%s", buffer_text(&text));
    buffer_free(&text);
    return numbers;
}
