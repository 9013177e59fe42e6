/* The local view: a SQLite file that the handle fills from the primary's change feed itself.
 *
 * It is read in *rounds*. A round asks every range for its changes, and commits them to the file
 * together with the position reached. Once a round has finished, the file has all that the primary
 * held when the round began. So:
 *
 * - A fresh question waits for a round that begins after it was asked. All who wait share that
 *   round, and rounds begin at most four times a second, so no tenant can run up the bill.
 * - A poll does not wait. It sees what was stored before the last round began, and starts another
 *   round in the background once that is persist.interval ago.
 *
 * The file is only a cache. Whenever it cannot be brought up to date in about a second, the primary
 * answers, and the handle catches up in the background. A process that asks a single question does
 * none of that: it runs a round only if that is cheaper than asking the primary.
 *
 * Several processes may share the file. Each reads the feed from the position that it finds there,
 * so at worst two read the same changes, which is harmless. Polls use anybody's round. A fresh
 * question needs the handle's own, since only that carries the handle's session.
 *
 * local.c decides when to read and who waits. feed.c does the reading. */
#pragma once

#include "mux/control/cached_doc.h"
#include "mux/coverage/local_coverage.h"

struct mux;

struct local_wait {
    struct call call;

    /* Private to local.c. */
    struct local_view *local;
    uint64_t round; /* it ends when this round has finished; 0 for when the fill has */
    TAILQ_ENTRY(local_wait) link;
};

struct local_view {
    struct mux *mux;
    struct tier *tier;
    struct policy policy; /* what this handle's settings and the state amount to */
    struct timing timing;
    struct cached_doc doc;
    struct local_state state;
    /* The view.ttl and view.max_size that this handle was given, until it has put them in the file.
     * From then on it goes by the file, so that processes that disagree do not keep emptying it. */
    int64_t wanted_ttl_ms;
    int64_t wanted_bytes;
    int64_t max_bytes;         /* as last seen in the file, which may be gone by now */
    int64_t doomed_generation; /* one that must start over whatever its state says; or 0 */

    /* This handle's rounds, numbered from 1. */
    uint64_t rounds_begun;
    uint64_t rounds_finished;
    int64_t round_tick;      /* when the last one began */
    int64_t read_generation; /* which the last one that finished was committed to */
    int64_t own_generation;  /* the last that this handle began */
    int64_t fill_tick;       /* no step of the fill begins earlier */
    /* Nobody waits for the round under way, so it is left out if another process has just read one.
     * feed.c clears this unless that is so. */
    bool may_skip_round;

    /* Private to local.c. */
    TAILQ_HEAD(, local_wait) waiters;
    uint64_t lists;
    int64_t listed_tick;
    bool round_is_wanted;
    enum {
        LOCAL_IDLE,
        LOCAL_IN_ROUND,
        LOCAL_FILLING
    } activity;
    struct timer timer;
    struct job job;
    struct call call;
    int64_t retry_tick; /* nothing begins earlier, after a failure */
    int64_t failures;
    bool is_failing; /* and the log has said so */

    /* Private to feed.c. */
    uint64_t filled; /* records, since the last message of progress */
    int64_t reported_tick;
};

/* Borrows the tier. NULL without memory. */
struct local_view *local_open(struct mux *mux, struct tier *tier);
/* Accepts NULL. */
void local_close(struct local_view *local);

/* A question has come. */
void local_on_list(struct local_view *local);
/* How old the last round was at the last question. 0 if that was over a minute ago, since a view
 * that nobody asks is not read. */
int64_t local_age_ms(const struct local_view *local);
/* Starts a round in the background if the last one is persist.interval ago, or if `at_once`. Does
 * nothing for a handle's first question. */
void local_want_round(struct local_view *local, bool at_once);
/* Whether a round is likely to end soon, and to be worth its price. */
bool local_is_worth_waiting(struct local_view *local);
/* Finishes once a round that begins after this has, or with the error of the first that fails. */
void local_await_round(struct local_view *local, struct local_wait *wait);
/* Likewise, once the view has been filled. Only after local_await_round. */
void local_await_fill(struct local_view *local, struct local_wait *wait);
/* Consumes an error of the file or the feed, and logs it unless that was done already. */
void local_report(struct local_view *local, actstore_error *error);

/* feed.c, for local.c. A round first makes the view start over, if it must. */
void local_read_round(struct local_view *local, struct call *call);
void local_read_fill_step(struct local_view *local, struct call *call);

/* Whether this round of the handle's, or a later one, has finished and is still in the file. True
 * for round 0. */
static inline bool local_has_round(const struct local_view *local, uint64_t round)
{
    return round == 0 ||
           (local->rounds_finished >= round && local->read_generation == local->state.generation);
}

static inline bool local_state_fits(const struct local_view *local, const struct local_state *state,
                                    const struct tier_definition *primary, int64_t now_ms)
{
    return state->generation != local->doomed_generation &&
           (local->wanted_bytes == SETTING_UNSET || local->wanted_bytes == state->max_bytes) &&
           local_fits(state, primary, local->wanted_ttl_ms, now_ms);
}
