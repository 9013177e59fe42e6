/* What a seed fixes for its whole run. Each draws its own settings and its own subset of the
 * faults, since a fault that is always on hides the bugs that need its absence. */
#pragma once

#include "base/buffer.h"
#include "faults/dice.h"
#include "faults/entry.h"

#define VIEW_MAX_LAG_MS (10 * SECOND_MS)
#define REPLICA_MAX_LAG_MS (5 * SECOND_MS)
#define DEFAULT_CONNECTIONS 256

/* With its name, and one in how many seeds has it. */
#define FAULTS(X)                                                                                  \
    X(THROTTLING, "throttling", 2)                                                                 \
    X(ERRORS, "errors", 2)                                                                         \
    X(LOST_REPLIES, "lost-replies", 2)                                                             \
    X(LATE_REQUESTS, "late-requests", 2)                                                           \
    X(SLOWNESS, "slowness", 2)                                                                     \
    X(SLOW_REPLIES, "slow-replies", 2)                                                             \
    X(ODD_PAGES, "odd-pages", 2)                                                                   \
    X(SPLITS, "splits", 2)                                                                         \
    X(OUTAGES, "outages", 2)                                                                       \
    X(BUDGETS, "budgets", 2)                                                                       \
    X(NO_ROOM, "no-room", 2)                                                                       \
    X(DAMAGE, "damage", 2)                                                                         \
    X(CRASHES, "crashes", 2)                                                                       \
    X(STALLS, "stalls", 2)                                                                         \
    X(CUT_OFFS, "cut-offs", 2)                                                                     \
    X(CANCELS, "cancels", 2)                                                                       \
    X(CLOCK_STEPS, "clock-steps", 3)                                                               \
    X(VIEW_TTL_CHANGES, "view-ttl-changes", 2)                                                     \
    X(PRIMARY_TTL_CHANGES, "primary-ttl-changes", 4)                                               \
    X(WRITERS_CHANGES, "writers-changes", 4)                                                       \
    X(NEW_PRIMARIES, "new-primaries", 3)                                                           \
    X(NEW_VIEWS, "new-views", 5)                                                                   \
    X(FOREIGN_DOCUMENTS, "foreign-documents", 3)                                                   \
    X(REBALANCES, "rebalances", 2)                                                                 \
    X(RETENTION, "retention", 2)

enum fault {
#define X(name, text, odds) FAULT_##name,
    FAULTS(X)
#undef X
    FAULT_COUNT
};

/* How records reach the store, beside the workers' puts. */
enum intake_mode {
    NO_KAFKA, /* with writers=any, stock OpenWhisk writes and the change feed fills the view */
    KAFKA_TO_BOTH,
    KAFKA_TO_EACH /* one group of persisters for the primary, and one for the view */
};

enum archive_mode {
    NO_ARCHIVE,
    ARCHIVE_OF_CHANGES,
    ARCHIVE_OF_KAFKA
};

enum local_view_kind {
    NO_LOCAL_VIEW,
    LOCAL_MEMORY,
    LOCAL_OWN_FILE, /* which the worker's next process finds again */
    LOCAL_SHARED_FILE
};

struct scenario {
    bool sqlite;
    int primary_ranges;
    int view_ranges;
    bool eventual;          /* the account's consistency; otherwise Session */
    int64_t replication_ms; /* from the region in which OpenWhisk writes; 0 if there is only one */
    bool adopted;           /* OpenWhisk made the primary, and wrote to it before init */
    bool fed;               /* writers=any at first */
    enum local_view_kind local_views[WORKERS];
    bool has_local_views;
    bool no_cosmos_view; /* every handle then has a local view */
    bool small_local_views;
    int connections;
    bool fails_in_outage; /* outage=fail */
    enum intake_mode intake;
    enum archive_mode archive;
    bool standbys; /* every kind of persister runs twice */
    bool fill_all;
    bool fallback_always;
    bool oversized_records;
    bool bulk_imports;
    int64_t primary_ttl_ms;
    int64_t view_ttl_ms;
    int64_t margin_ms;
    int64_t lag_ms;
    int64_t latency_ms; /* a round trip takes from once to twice this; a SQLite step up to this */
    int64_t timeout_ms;
    int64_t reroute_after_ms;
    int64_t archive_roll_ms;
    bool faults[FAULT_COUNT];
};

struct scenario scenario_draw(struct dice *dice);
int64_t scenario_draw_primary_ttl(struct dice *dice);
int64_t scenario_draw_view_ttl(struct dice *dice);
void scenario_describe(const struct scenario *scenario, struct buffer *out);
