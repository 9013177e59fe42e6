/* A place for one process, which has one handle. */
#pragma once

#include "faults/session.h"
#include "support/fake_kafka.h"

struct run;
struct sqlite3;

enum role {
    ROLE_WORKER,
    ROLE_VIEW_PERSISTER,    /* from the change feed, or from Kafka */
    ROLE_PRIMARY_PERSISTER, /* from Kafka, to the primary or to both */
    ROLE_ARCHIVER,
    ROLE_OPERATOR
};

/* The places, in the order of the roles. Each kind of persister has two. */
enum {
    FIRST_PERSISTER = WORKERS,
    OPERATOR = FIRST_PERSISTER + 6,
    CLIENTS
};

struct client {
    struct run *run;
    enum role role;
    actstore_store *store; /* NULL while the place is empty */
    int id;                /* new for each handle, from 1 */
    int64_t opened_ms;
    bool closing;
    bool crashed;
    int64_t troubled_until_ms; /* by a stall or a cut-off */
    int64_t cut_off_until_ms;

    /* For scheduler.c. */
    struct loop *loop;
    int64_t resumes_ms; /* it takes no step earlier */
    int64_t stalled_until_ms;
    void (*accident)(struct client *client); /* NULL, or happens after so many more steps */
    int64_t steps_to_accident;

    /* On Cosmos DB. */
    struct sim_transport *transport;
    int64_t skew_ms;
    int64_t view_failed_ms[SPACES]; /* when the last list that met a failed view was answered */

    /* With a local view. */
    bool has_local_view;
    bool shares_local_view;
    uint64_t rounds;
    int64_t round_ms; /* when the last one began */
    int64_t evicted_ms;

    /* On SQLite. A local view has only the last. */
    struct sqlite3 *connection;
    bool has_committed;      /* in this step */
    int64_t commit_stall_ms; /* 0, or its next commit takes this long */

    struct session session; /* a worker's */
    struct member member;   /* a Kafka persister's; its `store` is NULL in any other */
};
