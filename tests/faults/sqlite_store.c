#include "faults/sqlite_store.h"

#include "faults/scheduler.h"

#include <sqlite3.h>
#include <stdlib.h>

/* A connection of the run's own, which reads the file as docs/reference/sqlite.md describes it. */
struct inspector {
    sqlite3 *connection;
    sqlite3_stmt *news;
    sqlite3_stmt *ttl;
    int64_t last_sequence;
};

static struct client *opening;
static bool is_stalling;

/* Runs inside COMMIT, when the rows are dated and the file is locked. Anything but 0 rolls back. */
static int on_commit(void *user)
{
    struct client *client = user;
    struct run *run = client->run;
    int64_t stall_ms = client->commit_stall_ms;
    if (client->crashed) {
        return 1;
    }
    /* A second stall, on another file, could outlast the first, whose process would then take a
     * step from inside its own commit. */
    if (stall_ms && !is_stalling) {
        client->commit_stall_ms = 0;
        scheduler_stall(client, stall_ms);
        int64_t *troubled_ms = client->has_local_view
                                   ? &run->weather.disk_troubled_until_ms
                                   : &run->weather.troubled_until_ms[TIER_PRIMARY];
        *troubled_ms = max_i64(*troubled_ms, client->stalled_until_ms);
        run_count(run, TALLY_COMMIT_STALLS, 1);
        is_stalling = true;
        scheduler_run(run, stall_ms - 1);
        is_stalling = false;
    }
    client->has_committed = true;
    return 0;
}

static int on_connect(sqlite3 *connection, char **message, const struct sqlite3_api_routines *api)
{
    (void)message;
    (void)api;
    if (opening) {
        opening->connection = opening->has_local_view ? NULL : connection;
        sqlite3_commit_hook(connection, on_commit, opening);
    }
    return SQLITE_OK;
}

static struct inspector *inspector_new(void)
{
    static const char news[] =
        "SELECT sequence, '\"' || id, written_ms, status IS NULL, "
        "instr(body, CAST('\"rival\"' AS BLOB)) > 0 "
        "FROM primary_rows WHERE sequence > ?1 AND +part <> '' ORDER BY sequence";
    static const char ttl[] = "SELECT ttl_ms FROM tiers WHERE name = 'primary_rows'";
    struct inspector *inspector = calloc(1, sizeof *inspector);
    assert_non_null(inspector);
    assert_int_equal(sqlite3_open(SQLITE_FILE, &inspector->connection), SQLITE_OK);
    assert_int_equal(sqlite3_prepare_v2(inspector->connection, news, -1, &inspector->news, NULL),
                     SQLITE_OK);
    assert_int_equal(sqlite3_prepare_v2(inspector->connection, ttl, -1, &inspector->ttl, NULL),
                     SQLITE_OK);
    return inspector;
}

static void inspect(struct run *run)
{
    struct inspector *inspector = run->inspector;
    sqlite3_stmt *news = inspector->news;
    assert_int_equal(sqlite3_step(inspector->ttl), SQLITE_ROW);
    run_observe_ttl(run, sqlite3_column_int64(inspector->ttl, 0));

    sqlite3_bind_int64(news, 1, inspector->last_sequence);
    while (sqlite3_step(news) == SQLITE_ROW) {
        inspector->last_sequence = sqlite3_column_int64(news, 0);
        run_observe_write(
            run, model_find(&run->model, span_of((const char *)sqlite3_column_text(news, 1))),
            (struct version){.date_ms = sqlite3_column_int64(news, 2),
                             .content =
                                 sqlite3_column_int(news, 3) ? CONTENT_TOMBSTONE : CONTENT_RECORD,
                             .variant = sqlite3_column_int(news, 4)});
    }
    assert_int_equal(sqlite3_reset(news), SQLITE_OK);
    sqlite3_reset(inspector->ttl);
}

void sqlite_store_before_open(struct client *client)
{
    opening = client;
    sqlite3_auto_extension((void (*)(void))on_connect);
}

void sqlite_store_after_open(struct client *client)
{
    struct run *run = client->run;
    opening = NULL;
    if (!run->scenario.sqlite) {
        return;
    }
    run->inspector = run->inspector ? run->inspector : inspector_new();
    sqlite_store_after_step(client);
    sqlite_store_limit_size(client);
}

void sqlite_store_after_step(struct client *client)
{
    if (client->has_committed) {
        client->has_committed = false;
        inspect(client->run);
    }
}

/* SQLite takes a limit below the file's size to mean that size. */
void sqlite_store_limit_size(const struct client *client)
{
    const char *sql = client->run->weather.disk_full ? "PRAGMA max_page_count = 1"
                                                     : "PRAGMA max_page_count = 1000000000";
    assert_int_equal(sqlite3_exec(client->connection, sql, NULL, NULL, NULL), SQLITE_OK);
}

void sqlite_store_close(struct run *run)
{
    if (run->inspector) {
        sqlite3_finalize(run->inspector->news);
        sqlite3_finalize(run->inspector->ttl);
        sqlite3_close(run->inspector->connection);
        free(run->inspector);
    }
}
