/* The state of one seed's run. One thread, and one virtual clock: the *run's time*, which is also
 * the simulated service's. */
#pragma once

#include "faults/client.h"
#include "faults/model.h"
#include "faults/tally.h"

enum {
    POLLERS = 4
};

struct op;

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
    bool away;       /* it asks for nothing in this phase, and falls behind */
    int64_t away_ms; /* when it last was */

    /* These last from a new follower through all its resumes. */
    uint32_t serial;
    struct question question;
    int64_t history_from_ms; /* FOREVER_MS if it has no `since` */
    int64_t began_ms;
    int64_t skew_ms;          /* of the machine on which it began */
    int64_t blurred_until_ms; /* SQLite's clock stepped between its beginning and this */
    bool began_blind;     /* slow replies may have hidden the service's time from its first round */
    bool has_early_token; /* it was resumed before its first round ended */
    int64_t round_began_ms; /* 0 between rounds */
    int64_t informed_ms;    /* the lowest of this round's handles; see struct vantage */
    bool met_local_view;    /* one of this round's handles has one */
    int64_t caught_up_ms;   /* when its last finished round began */
};

/* What the operator wants, and what the inits so far have made certain. */
struct operator_state {
    bool wants_any_writer;
    int64_t view_ttl_ms;
    int64_t primary_ttl_ms; /* 0, or what the next init is to set */
    bool confirms;          /* the last init was refused, and the next one insists */
    int64_t earlier_ttl_ms; /* the primary's, when the last init began */
    bool was_fed;           /* before the last init, nothing vouched for writers=actstore */
    bool settled;           /* the last init succeeded, and its view still exists */

    /* Since when every reader goes by one value of `writers`. FOREVER_MS unless that is certain. */
    int64_t fed_since_ms;
    int64_t direct_since_ms;
    int64_t initialised_ms; /* FOREVER_MS while the view may lack its policy */
    int64_t shortest_view_ttl_ms;
    int64_t longest_view_ttl_ms;
    struct buffer history;     /* for reports */
    int64_t changed_ms;        /* when that last grew */
    int64_t policy_changed_ms; /* by an init, or by a handle that made the view start over */
};

struct kafka_state {
    struct fake_topic topic;
    struct buffer messages[FAKE_PARTITIONS]; /* struct produced each, by offset */
    int64_t checked_below[FAKE_PARTITIONS];
    uint64_t unstored; /* messages that retention took before they reached the primary */
};

/* A stretch of time with one pace and one weather. */
struct phase {
    int64_t began_ms;
    int64_t gap_ms; /* between two actions, on average */
    int64_t poll_ms;
    int busy_space;
    bool unread[SPACES];
    bool has_persisters;
    bool calm;              /* the faults are over */
    bool steady;            /* nobody reads but pollers, and they keep their questions */
    int64_t normal_from_ms; /* while steady: from then on polls must be cheap and quick */
    bool meets_doubt;       /* a steady poller's `since` reaches a copy that is in doubt */
    bool over;              /* the run is winding up */
};

struct weather {
    int64_t troubled_until_ms[TIER_COUNT]; /* FOREVER_MS while it is */
    int64_t view_dead_since_ms;            /* FOREVER_MS while it is not */
    int64_t latency_ms;
    size_t late_odds[TIER_COUNT]; /* 0, or one write in so many is held up in the network */
    int64_t paused_ms;            /* when an answer or a log last told of a pause */
    int64_t catching_up_ms;       /* when a persister last said that it was, or had been */
    bool disk_full;
    bool has_damaged;               /* a local view, which may find that out at any later time */
    int64_t refilled_ms;            /* when one last began to fill after that */
    int64_t started_over_ms;        /* when one last did, for any other reason */
    int64_t disk_troubled_until_ms; /* of local views, by a lack of room or a lock that is held */
};

struct run {
    uint64_t seed;
    bool tracing;
    struct totals *tally;
    struct dice dice;
    struct scenario scenario;
    struct world *world; /* its loop has the run's own timers, and none of any handle */
    struct phase phase;
    struct weather weather;

    struct client clients[CLIENTS];
    int last_client_id;
    struct poller pollers[POLLERS];
    struct follower_state followers[FOLLOWERS];
    struct op *last_op; /* all are kept, to notice a second callback */
    size_t in_flight;
    const struct op *last_acknowledged;

    struct operator_state operator_state;
    struct kafka_state kafka;
    uint64_t lost[ROLE_OPERATOR]; /* as counted by each role's persisters that have ended */
    int64_t archive_began_ms;
    LIST_HEAD(, late_request) late_requests;
    struct inspector *inspector; /* on SQLite */

    struct model model;
};

static inline int64_t run_now_ms(const struct run *run)
{
    return world_now_ms(run->world);
}

/* The store's clock. */
static inline int64_t run_date_ms(const struct run *run)
{
    return run_now_ms(run) + run->model.clock_offset_ms;
}

/* Whether the scenario has this fault, and the dice say that it comes now. */
static inline bool run_draws(struct run *run, enum fault fault, size_t odds)
{
    return run->scenario.faults[fault] && one_in(&run->dice, odds);
}

static inline void run_count(struct run *run, enum tallied what, uint64_t times)
{
    run->tally->of[what] += times;
}

void run_trace(const struct run *run, const char *format, ...) PRINTF_LIKE(2, 3);
/* Traces a change to the store as a whole, and keeps it for reports. */
void run_record_change(struct run *run, const char *format, ...) PRINTF_LIKE(2, 3);
/* Reports a broken promise and exits. `op` and `entry` may be NULL. */
_Noreturn void run_fail(const struct run *run, const struct op *op, const struct entry *entry,
                        const char *format, ...) PRINTF_LIKE(4, 5);
/* Tells the model of a document that the primary has just stored. */
void run_observe_write(struct run *run, struct entry *entry, struct version draft);
/* And of the primary's TTL, which may be the same as before. */
void run_observe_ttl(struct run *run, int64_t ttl_ms);
