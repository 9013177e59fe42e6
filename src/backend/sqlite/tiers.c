/* The embedded store: both tiers in one SQLite file. */
#include "backend/sqlite/database.h"
#include "backend/sqlite/operations.h"
#include "backend/sqlite/task.h"

#include <stdlib.h>

static void database_free(struct database *database)
{
    timer_stop(database->runtime->loop, &database->commit_timer);
    slicer_free(&database->slicer);
    database_disconnect(database);
    free(database);
}

static void close_tier(struct store *store)
{
    struct database *database = sqlite_tier_of(store)->database;
    if (--database->open_tiers == 0) {
        database_free(database);
    }
}

static int64_t now_ms(struct tier *tier)
{
    return database_clock_ms(sqlite_tier_of(&tier->store)->database);
}

static int64_t latest_ms(struct tier *tier)
{
    return max_i64(now_ms(tier), sqlite_tier_of(&tier->store)->state.latest_ms);
}

/* As the last transaction found it. The multiplexer asks just after reading the policy. A file
 * that was deleted and made anew is another file to a handle that has the old one open. */
static bool definition(struct tier *tier, struct tier_definition *out)
{
    int64_t ttl_ms = sqlite_tier_of(&tier->store)->state.ttl_ms;
    *out = (struct tier_definition){.incarnation = ttl_ms != SETTING_UNSET,
                                    .ttl_ms = max_i64(ttl_ms, 0)};
    return true;
}

static actstore_error *describe_step(struct task *task)
{
    definition(&task->tier->base,
               &CONTAINER_OF(task->request, struct tier_describe, call)->definition);
    return NULL;
}

static void describe(struct tier *tier, struct tier_describe *request)
{
    task_start_read(&tier->store, &request->call, describe_step);
}

static uint64_t recreations(struct tier *base)
{
    struct sqlite_tier *tier = sqlite_tier_of(&base->store);
    if (tier->database->primary && tier->voided_by != tier->state.ttl_ms) {
        tier->voided_by = tier->state.ttl_ms;
        tier->recreations++;
    }
    return tier->recreations;
}

static size_t range_count(struct tier *tier)
{
    (void)tier;
    return 1;
}

static uint64_t range_of(struct tier *tier, const char *partition)
{
    (void)tier;
    (void)partition;
    return 1;
}

/* Every connection sees every commit, so a session has nothing to carry. */
static void session_export(struct tier *tier, struct buffer *out)
{
    (void)tier;
    (void)out;
}

static bool session_import(struct tier *tier, struct span session)
{
    (void)tier;
    return session.length == 0;
}

static const struct store_ops store_ops = {
    .put = sqlite_put,
    .get = sqlite_get,
    .del = sqlite_delete,
    .list = sqlite_list,
    .count = sqlite_count,
    .close = close_tier,
};

static const struct tier_ops tier_ops = {
    .doc_read = sqlite_doc_read,
    .doc_write = sqlite_doc_write,
    .doc_delete = sqlite_doc_delete,
    .walk = sqlite_walk,
    .setup = sqlite_setup,
    .remove = sqlite_remove,
    .compact = sqlite_compact,
    .locate = sqlite_locate,
    .ingest = sqlite_ingest,
    .definition = definition,
    .describe = describe,
    .recreations = recreations,
    .now_ms = now_ms,
    .latest_ms = latest_ms,
    .range_count = range_count,
    .range_of = range_of,
    .session_export = session_export,
    .session_import = session_import,
};

static actstore_error *open_file(struct runtime *runtime, const char *path, struct tier *primary,
                                 struct tier *tiers[TIER_COUNT])
{
    struct database *database = malloc(sizeof *database);
    if (!database) {
        return error_no_memory();
    }
    *database = (struct database){.runtime = runtime,
                                  .path = path,
                                  .primary = primary,
                                  .open_tiers = primary ? 1 : TIER_COUNT};
    TAILQ_INIT(&database->writes);
    slicer_init(&database->slicer, runtime->loop);
    actstore_error *error = database_connect(database);
    if (error) {
        database_free(database);
        return error;
    }
    for (enum tier_id id = 0; id < TIER_COUNT; id++) {
        struct sqlite_tier *tier = &database->tiers[id];
        tier->base = (struct tier){
            .store.ops = &store_ops, .ops = &tier_ops, .has.commits_view = id == TIER_PRIMARY};
        tier->database = database;
        tier->id = id;
        tiers[id] = &tier->base;
    }
    return NULL;
}

actstore_error *sqlite_tiers_open(struct runtime *runtime, struct tier *tiers[TIER_COUNT])
{
    return open_file(runtime, runtime->settings->connection, NULL, tiers);
}

actstore_error *sqlite_local_view_open(struct runtime *runtime, struct tier *primary,
                                       struct tier **out)
{
    struct tier *tiers[TIER_COUNT] = {0};
    actstore_error *error = open_file(runtime, runtime->settings->view_connection, primary, tiers);
    *out = tiers[TIER_VIEW];
    return error;
}
