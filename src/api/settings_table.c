#include "api/settings_table.h"

#include "io/settings.h"

#define SETTING(name, field, type, initial, text)                                                  \
    .key = (name), .offset = offsetof(struct settings, field), .kind = SETTING_##type,             \
    .default_value = (initial), .meaning = (text)
#define BETWEEN(low, high) .lowest = (low), .highest = (high)
#define LEVELS                                                                                     \
    .choices = {"STORE_ALWAYS", "STORE_FAILURES", "STORE_FAILURES_NOT_APPLICATION_ERRORS"}

/* Cosmos DB keeps a TTL as 31 bits of seconds. */
#define LONGEST_TTL_MS (20000 * DAY_MS)

const struct setting settings_table[] = {
    {SETTING("connection", connection, TEXT, "actstore.db",
             "a SQLite path, :memory:, or a Cosmos DB connection string")},
    {SETTING("database", database, NAME, "whisks", "the Cosmos DB database")},
    {SETTING("primary.container", primary_container, NAME, "activations",
             "the container that holds every record")},
    {SETTING("view.container", view_container, NAME, "activations_query",
             "the container that holds recent records by namespace")},
    {SETTING("view.connection", view_connection, TEXT, "",
             "a SQLite path or :memory:, for a local view in place of view.container")},
    {SETTING("view.max_size", view_max_bytes, SIZE, "1GB", "how large a local view may grow"),
     BETWEEN(INT64_C(1) << 20, INT64_C(1) << 44), .starts_unset = true},
    {SETTING("cluster.id", cluster_id, TEXT, "", "written into documents as _clusterId")},
    {SETTING("tls.ca_file", ca_file, TEXT, "",
             "PEM certificates to trust in place of the system's")},
    {SETTING("key.file", key_file, TEXT, "",
             "a file with the master key, read again when the key is refused")},
    {SETTING("token.file", token_file, TEXT, "",
             "a file with an Entra ID token, read again as it changes")},
    {SETTING("connections", connections, NUMBER, "256", "the most connections to Cosmos DB"),
     BETWEEN(1, 1024)},
    {SETTING("sqlite.must_exist", sqlite_must_exist, CHOICE, "false",
             "true refuses to create a SQLite file that is missing"),
     .choices = {"false", "true"}},

    {SETTING("primary.ttl", primary_ttl_ms, DURATION, "7d",
             "init: how long a record lives once written; 0 for ever"),
     BETWEEN(0, LONGEST_TTL_MS), .starts_unset = true},
    {SETTING("view.ttl", view_ttl_ms, DURATION, "1h", "init: how long a copy lives once written"),
     BETWEEN(SECOND_MS, LONGEST_TTL_MS), .starts_unset = true},
    {SETTING("writers", writers, CHOICE, "",
             "init: actstore if every writer fills both containers, else any"),
     .choices = {"actstore", "any"}, .starts_unset = true},
    {SETTING("view.fill", fill, CHOICE, "auto",
             "init: all, or auto to stop copying namespaces that nobody reads"),
     .choices = {"auto", "all"}, .starts_unset = true},
    {SETTING("clock.margin", clock_margin_ms, DURATION, "60s", "init: how far clocks may disagree"),
     BETWEEN(0, DAY_MS), .starts_unset = true},
    {SETTING("replica.max_lag", replica_lag_ms, DURATION, "5s",
             "init: how far a Cosmos DB replica may trail"),
     BETWEEN(0, HOUR_MS), .starts_unset = true},
    {SETTING("primary.throughput", primary_throughput, NUMBER, "0",
             "init: RU/s of a new primary; 0 asks for none, as serverless requires"),
     BETWEEN(0, 100000000)},
    {SETTING("view.throughput", view_throughput, NUMBER, "0", "init: RU/s of a new view, likewise"),
     BETWEEN(0, 100000000)},
    {SETTING("autoscale", autoscale, CHOICE, "false",
             "init: true makes those two throughputs autoscale maxima"),
     .choices = {"false", "true"}},
    {SETTING("init.confirm", init_confirm, CHOICE, "false",
             "init: true makes a change that expires records, or that the store contradicts"),
     .choices = {"false", "true"}},

    {SETTING("fallback", fallback, CHOICE, "needed",
             "always asks the primary whenever the view does not fill the limit"),
     .choices = {"needed", "always"}},
    {SETTING("view.max_lag", max_lag_ms, DURATION, "10s",
             "the oldest watermark that this reader accepts"),
     BETWEEN(1, HOUR_MS)},
    {SETTING("reroute.after", reroute_after_ms, DURATION, "5s",
             "the write delay that spreads or pauses a namespace"),
     BETWEEN(1, DAY_MS)},
    {SETTING("lanes", lanes, CHOICE, "true",
             "false queues all writes together and never reroutes, for comparison"),
     .choices = {"false", "true"}},
    {SETTING("timeout", timeout_ms, DURATION, "30s", "the deadline of an operation on records"),
     BETWEEN(1, HOUR_MS)},
    {SETTING("outage", outage, CHOICE, "wait",
             "whether a read waits for a primary that is known to be down"),
     .choices = {"wait", "fail"}},
    {SETTING("queue.max", queue_max, NUMBER, "4096", "the most operations in flight"),
     BETWEEN(1, 1000000)},
    {SETTING("limit.max", limit_max, NUMBER, "200", "the highest limit of a list"),
     BETWEEN(1, 10000)},
    {SETTING("level.blocking", level_blocking, CHOICE, "STORE_ALWAYS",
             "which blocking calls are stored: also STORE_FAILURES or "
             "STORE_FAILURES_NOT_APPLICATION_ERRORS"),
     LEVELS},
    {SETTING("level", level_nonblocking, CHOICE, "STORE_ALWAYS",
             "which other records are stored, likewise"),
     LEVELS},
    {SETTING("clock.now", clock_now_ms, TIME, "",
             "SQLite: stops the clock at this time, for test harnesses"),
     BETWEEN(0, FOREVER_MS / 2), .starts_unset = true},

    {SETTING("persist.max_ru", persist_max_ru, NUMBER, "0",
             "the most RU/s that a persister or a purge spends; 0 for no limit"),
     BETWEEN(0, 100000000)},
    {SETTING("persist.interval", persist_interval_ms, DURATION, "2s",
             "how often a persister asks an idle source and renews its watermark"),
     BETWEEN(10, 5 * SECOND_MS)},
    {SETTING("persist.rejects", rejects_dir, TEXT, "actstore-rejects",
             "the folder for messages that can never be stored")},
    {SETTING("archive.roll", archive_roll_ms, DURATION, "1m",
             "how long an archive file stays open"),
     BETWEEN(10, HOUR_MS)},
};

const size_t settings_count = COUNT_OF(settings_table);
