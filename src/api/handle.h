/* An open store: the layers, and the queue between callers' threads and the I/O thread. */
#pragma once

#include "api/config.h"
#include "api/notices.h"
#include "mux/mux.h"
#include "search/search.h"

#include <pthread.h>

struct operation;

struct actstore_store {
    /* Fixed once open. What they point to belongs to the I/O thread. */
    actstore_config *config;
    struct tier *tiers[TIER_COUNT];
    struct tier *local_view; /* or NULL */
    struct mux *mux;
    struct store *front; /* the outermost layer */
    bool threaded;       /* false in a simulation, whose one thread turns the loop itself */
    pthread_t thread;
    uint64_t
        generation; /* see fork_generation. An inherited handle is never touched beyond this. */
    actstore_token_fn token; /* the user's; the settings hold a wrapper */
    void *token_user;
    struct notices notices;

    /* I/O thread only. */
    struct runtime runtime;
    struct searcher searcher;
    struct timer inbox_timer;
    int64_t grace_until_tick;

    pthread_mutex_t lock;
    pthread_cond_t room; /* signalled as operations finish, and as blocked callers leave */
    /* Guarded by `lock`. */
    TAILQ_HEAD(operations, operation) inbox;
    struct operations started;
    size_t in_flight;
    size_t blocked_callers;
    uint64_t refused; /* operations for which the queue had no room */
    actstore_ticket last_ticket;
    uint64_t cancel_all_count;
    bool has_orders; /* some started operation is to be cancelled or stopped */
    bool woken;      /* the I/O thread will look at all this again */
    bool hurried;    /* all was cancelled, and nothing submitted since */
    bool closing;
};

/* What a simulation hands in. It keeps the loop and the transport. */
struct simulated_world {
    struct loop *loop;
    struct transport *transport;
    int64_t (*wall_ms)(const struct runtime *runtime);
    uint64_t seed;
};

/* Opens a store without a thread. Its blocking calls, and actstore_close, turn the loop. */
actstore_error *handle_open_simulated(const actstore_config *config,
                                      const struct simulated_world *world, actstore_store **out);

/* The first half of actstore_close, which does not wait. */
void handle_begin_close(actstore_store *store);
/* Whether that has been called. It takes the lock. */
bool handle_is_closing(actstore_store *store);
/* I/O thread: takes closing a step further, and says whether actstore_close need not wait. */
bool handle_has_wound_down(actstore_store *store);
