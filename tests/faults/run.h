/* The state of one seed's run, and the life of an operation in it. One thread, one virtual clock.
 * Times are on the service's clock. */
#pragma once

#include "faults/model.h"
#include "faults/tally.h"
#include "support/world.h"

enum {
    WORKERS = 3,
    PERSISTERS = 2,
    ADMIN = WORKERS + PERSISTERS,
    CLIENTS = ADMIN + 1,
    POLLERS = 4
};

/* A place for a process: first the workers, then the persisters, then one that runs init. */
struct client {
    actstore_store *store; /* NULL while the place is empty */
    int id;                /* new for each handle */
    bool closing;
    int64_t cut_off_until_ms;
    int64_t view_failed_ms[SPACES]; /* when the last list that met a failed view was asked */
};

enum needs {
    NEEDS_PRIMARY,
    NEEDS_BOTH
};

struct op {
    const char *name;
    enum needs needs;
    bool untimed;
    /* Borrows the result, which is NULL after a failure. */
    void (*done)(struct op *op, actstore_status status, const actstore_result *result);
    struct client *client;
    void *actor;
    struct entry *entry;
    int variant;
    int32_t part;
    struct question question;

    /* Filled by run.c. */
    struct run *run;
    struct vantage vantage;
    actstore_ticket ticket;
    bool submitted;
    bool cancelled;
    struct op *earlier;
};

/* Behaves like `wsk activation poll`. */
struct poller {
    struct run *run;
    struct timer timer;
    struct client *client;
    struct question question;
};

struct follower_state {
    struct run *run;
    struct timer timer;
    struct client *client;
    actstore_stream *stream; /* NULL between a handle and the next */
    struct buffer token;
    struct question question;
    int64_t history_from_ms; /* FOREVER_MS if it has no `since` */
    int64_t began_ms;
    int64_t beginning_doubt_ms;

    /* Rounds are numbered on from one follower to the next in the same place. */
    uint32_t first_round;
    uint32_t unfinished_from_round;
    uint32_t round;
    int64_t round_began_ms; /* 0 between rounds */
    const struct entry *previous;
    int64_t left_view_ms; /* when it last read the primary, or resumed */
};

/* A stretch of time with one pace and one weather. */
struct phase {
    int64_t gap_ms; /* between two actions, on average */
    int64_t poll_ms;
    int busy_space;
    bool unread[SPACES];
    bool over; /* the run is winding up */
};

struct run {
    uint64_t seed;
    bool tracing;
    struct tally *tally;
    struct dice dice;
    struct scenario scenario;
    struct world *world;
    struct phase phase;
    struct buffer setup; /* the settings of each init, for reports */

    struct client clients[CLIENTS];
    int last_client_id;
    struct poller pollers[POLLERS];
    struct follower_state followers[FOLLOWERS];
    struct op *last_op; /* all are kept, to notice a second callback */
    size_t in_flight;
    const struct op *last_acknowledged;

    int64_t troubled_until_ms[TIER_COUNT]; /* FOREVER_MS while it is */
    int64_t view_dead_since_ms;            /* FOREVER_MS while it is not */
    int64_t longest_view_ttl_ms;
    bool fed;                         /* init has confirmed writers=any, so OpenWhisk may write */
    int64_t fed_since_ms;             /* 0 if it always was */
    int64_t stock_deleted_ms[SPACES]; /* its last delete; 0 once a watermark has passed it */
    bool wants_persisters;
    int64_t leader_crashed_ms; /* 0 once a watermark has passed it */

    struct model model;
};

static inline int64_t run_now_ms(const struct run *run)
{
    return world_now_ms(run->world);
}

static inline void run_count(struct run *run, enum tallied what, uint64_t times)
{
    run->tally->of[what] += times;
}

void run_trace(const struct run *run, const char *format, ...) PRINTF_LIKE(2, 3);
/* Reports a broken promise and exits. `op` and `entry` may be NULL. */
_Noreturn void run_fail(const struct run *run, const struct op *op, const struct entry *entry,
                        const char *format, ...) PRINTF_LIKE(4, 5);

/* An operation is made, passed to an _async call as OP_REPLY(op), and then marked as submitted. */
struct op *op_new(struct run *run, struct op draft);
void op_callback(actstore_status status, actstore_result *result, actstore_error *error,
                 void *user);
#define OP_REPLY(op) op_callback, (op), &(op)->ticket, NULL
void op_submitted(struct op *op, actstore_status status);
void ops_free(struct run *run);
