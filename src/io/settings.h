/* The parsed settings of one handle. api/config.c holds their names, defaults and meanings. */
#pragma once

#include "base/buffer.h"

#include <actstore/actstore.h>

/* Marks a setting that the store keeps, and that this handle was not told to change. */
#define SETTING_UNSET INT64_C(-1)

enum writers {
    WRITERS_ACTSTORE,
    WRITERS_ANY
};
enum fill {
    FILL_AUTO,
    FILL_ALL
};
enum fallback {
    FALLBACK_NEEDED,
    FALLBACK_ALWAYS
};
enum outage {
    OUTAGE_WAIT,
    OUTAGE_FAIL
};
enum identity {
    IDENTITY_NONE,
    IDENTITY_WORKLOAD,
    IDENTITY_CLIENT_SECRET,
    IDENTITY_APP_SERVICE
};
enum store_level {
    STORE_ALWAYS,
    STORE_FAILURES,
    STORE_FAILURES_NOT_APPLICATION_ERRORS
};

/* Text is never NULL; "" means not given. Choices hold a value of the enum that they name. */
struct settings {
    char *connection; /* secret; without the quotes or blanks that it was given in */
    char *database;
    char *primary_container;
    char *view_container;
    char *view_connection; /* a SQLite path or ":memory:" for a local view */
    int64_t view_max_bytes;
    char *cluster_id;
    char *ca_file;
    char *key_file;
    char *token_file;
    char *http_hosts; /* between commas */
    int64_t connections;
    int64_t sqlite_must_exist; /* boolean */

    int64_t identity; /* enum identity */
    char *identity_tenant;
    char *identity_client;
    char *identity_secret; /* secret */
    char *identity_file;
    char *identity_authority;
    char *identity_endpoint;
    char *identity_header; /* secret */

    /* Applied by init, so each may be SETTING_UNSET. */
    int64_t primary_ttl_ms;
    int64_t view_ttl_ms;
    int64_t writers; /* enum writers */
    int64_t fill;    /* enum fill */
    int64_t clock_margin_ms;
    int64_t replica_lag_ms;

    /* Request units a second for a new container; 0 asks for none, as serverless requires. */
    int64_t primary_throughput;
    int64_t view_throughput;
    int64_t autoscale; /* boolean: the throughputs are autoscale maxima */

    int64_t init_confirm; /* boolean: init may make a change that it would otherwise refuse */

    int64_t fallback; /* enum fallback */
    int64_t max_lag_ms;
    int64_t reroute_after_ms;
    int64_t lanes; /* boolean */
    int64_t timeout_ms;
    int64_t outage; /* enum outage */
    int64_t queue_max;
    int64_t limit_max;
    int64_t metrics_namespaces;
    int64_t scan_max;          /* records */
    int64_t scan_max_ru;       /* a second; 0 for no limit */
    int64_t level_blocking;    /* enum store_level */
    int64_t level_nonblocking; /* enum store_level */
    int64_t clock_now_ms;      /* or SETTING_UNSET for the system's clock */

    int64_t persist_max_ru; /* a second; 0 for no limit */
    int64_t persist_interval_ms;
    int64_t archive_roll_ms;
    char *archive_sas; /* secret */
    char *rejects_dir;
    struct buffer kafka; /* secret; each "kafka.KEY" as KEY, NUL, value, NUL, in the order set */

    actstore_log_fn log;
    void *log_user;
    actstore_token_fn token;
    void *token_user;
};
