/* One SQLite connection, and the two tiers that share it. Once open, it is the I/O thread's. */
#pragma once

#include "backend/sqlite/schema.h"
#include "backend/sqlite/slices.h"
#include "backend/sqlite/view_file.h"
#include "backend/tier.h"

#include <sqlite3.h>

/* The cache holds the pages that one commit changes, so each reaches the log once. */
#define CONNECTION_SQL                                                                             \
    "PRAGMA synchronous = FULL; PRAGMA cache_size = -8192; PRAGMA journal_size_limit = 33554432;"  \
    "PRAGMA temp_store = MEMORY; PRAGMA trusted_schema = OFF;"
#define CHECKPOINT_PAGES 4000

/* A tier's row of the table "tiers". Other processes change it, so each transaction loads it. */
struct tier_state {
    /* 0 for ever; SETTING_UNSET until `setup` has created the tier. A local view has no default
     * TTL, and keeps a number here that changes whenever it is cleared or evicted from. */
    int64_t ttl_ms;
    int64_t last_sequence;
    int64_t purged_ms; /* the latest expiry among the rows that were purged */
    int64_t latest_ms; /* the latest date on any of its rows; worked out, not stored */
};

struct sqlite_tier {
    struct tier base;
    struct database *database;
    enum tier_id id;
    sqlite3_stmt *statements[STATEMENT_COUNT];
    struct tier_state state;
    /* For a local view: state.ttl_ms as last seen, and how often it or the file has changed. */
    int64_t voided_by;
    uint64_t recreations;
};

struct database {
    struct runtime *runtime;
    const char *path;            /* lent by the settings */
    struct tier *primary;        /* NULL, or this is a local view of it, and keeps time by it */
    struct view_file *view_file; /* only for a local view */
    sqlite3 *connection;         /* a local view may have none between transactions */
    struct sqlite_tier tiers[TIER_COUNT];
    int open_tiers;
    struct slicer slicer;

    /* Private to connections.c. */
    bool listed;
    LIST_ENTRY(database) link;

    /* Of the transaction in progress. */
    int64_t now_ms;
    size_t rows_written;
    size_t bytes_written;

    /* Private to task.c. */
    TAILQ_HEAD(, task) writes;
    struct timer commit_timer;
    int64_t held_ms; /* how long the write lock was held since others last had a fair chance */
    int64_t released_tick;
};

static inline struct sqlite_tier *sqlite_tier_of(struct store *store)
{
    return CONTAINER_OF(store, struct sqlite_tier, base.store);
}

/* The clock that dates and expires rows. */
static inline int64_t database_clock_ms(const struct database *database)
{
    return database->primary ? database->primary->ops->now_ms(database->primary)
                             : runtime_wall_ms(database->runtime);
}

/* The setting that names the file, for messages. */
static inline const char *database_setting(const struct database *database)
{
    return database->primary ? "view.connection" : "connection";
}

/* For database_connect and view_file.c. */
actstore_error *database_execute(struct database *database, const char *sql);
actstore_error *database_prepare(struct database *database);

/* Opens or creates the file at `path`, and prepares the statements. May wait for a lock. */
actstore_error *database_connect(struct database *database);
/* Also after a failed database_connect. */
void database_disconnect(struct database *database);
