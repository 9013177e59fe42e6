/* The multiplexer's state, for the files of mux/ alone. Each operation has a file of its own. */
#pragma once

#include "io/fair_queue.h"
#include "mux/coverage/coverage.h"
#include "mux/load/lanes.h"
#include "mux/local/local.h"
#include "mux/mux.h"
#include "mux/ns_cache.h"

struct mux {
    struct store store;
    struct runtime *runtime;
    struct tier *primary;
    struct tier *view;
    /* NULL, or the view that this handle reads. Only its writes then concern `view` and its policy:
     * they are copied there as long as other handles rely on that. */
    struct local_view *local;

    struct cached_doc policy_doc;
    struct policy policy;
    struct timing timing; /* follows the policy */
    /* When this handle learnt of the view's present generation, that either container was created
     * anew, or of a purge. */
    int64_t started_over_tick;
    int64_t generation_settles_tick; /* see mux_time_to_settle_ms */
    /* 0, or one more than the primary's recreations when look_for_view.c last followed a put. */
    uint64_t looked_after_put;
    struct cached_doc watermark_doc;
    struct watermark watermark;

    struct table namespaces;
    struct table quiet;
    struct table questions;       /* see shared_lists.c */
    struct fair_queue dear_lists; /* see list.c */
    struct lanes lanes[TIER_COUNT];

    /* What load_coverage.c knows of the primary's definition. */
    struct tier_definition primary_definition;
    int64_t primary_silent_tick; /* when a wait for its definition last failed */

    bool adapting; /* see mux_adapt */
    int64_t adapted_tick;

    struct shown forgotten; /* the latest among the namespaces that were evicted */

    int64_t latest_now_ms; /* to notice a clock that was set back */
    int64_t view_answered_tick;
    int64_t view_failed_tick; /* see health.h */
    size_t primary_ranges;    /* 0 until something has needed them */
    size_t state_changes;     /* in flight, which closing waits a moment for */
};

/* Nothing in either tier bears a later date. */
int64_t mux_latest_ms(struct mux *mux);

/* How long a reader may still be using an earlier generation of the view. It would not see what a
 * writer has done to the present one, so no put or delete is acknowledged meanwhile. */
int64_t mux_time_to_settle_ms(const struct mux *mux);
/* When a control document that has just been read will have reached every reader. What a lagging
 * replica adds to that, readers are allowed to miss anyway. */
int64_t mux_settles_tick(struct mux *mux, int64_t modified_ms);

/* Brings primary_ranges up to date, and returns it. */
size_t mux_primary_ranges(struct mux *mux);

/* Whether the view was filled for a primary with this definition. */
bool mux_fits(struct mux *mux, const struct tier_definition *primary);

/* Prepares the view's part of a write that a primary with `commits_view` makes in one commit. */
void mux_prepare_view_write(struct mux *mux, const char *ns, int64_t ttl_ms,
                            struct view_write *out);

/* False while the service may never have replied, and mux_now_ms be this machine's clock. */
static inline bool mux_knows_time(const struct mux *mux)
{
    return !mux->view->has.own_clock || mux->policy_doc.asked_tick || mux->primary_ranges ||
           mux->primary_definition.incarnation;
}

/* The view that answers questions. */
static inline struct tier *mux_read_view(const struct mux *mux)
{
    return mux->local ? mux->local->tier : mux->view;
}

/* After mux_load_policy: whether a put or delete is to change `view` too. Whatever `writers` says,
 * its readers may rely on that: a Kafka persister never sees these writes. */
static inline bool mux_writes_view(const struct mux *mux)
{
    return !mux->local || mux->policy.format;
}

/* For a writer that has stored a record while it knew of no view. Afterwards mux_writes_view says
 * whether the record needs a copy. */
void mux_look_for_view(struct mux *mux, int64_t start_ms, struct call *call);

/* Whether changing to `wanted` declares writers=actstore where others may have been writing. */
bool mux_would_declare_sole_writer(const struct mux *mux, const struct policy *wanted);
/* Fails with ACTSTORE_INVALID, and says what would happen, if changing to `wanted` would expire
 * records, or would declare writers=actstore while another program writes. `primary_ttl_ms` is the
 * TTL in force. */
void mux_guard(struct mux *mux, const struct policy *wanted, int64_t primary_ttl_ms,
               struct call *call);

/* Goes through what the primary stored before copying began, if the policy awaits that, and then
 * lets readers trust the view. */
void mux_catch_up(struct mux *mux, struct call *call);

/* mux_adapt for writers, which have no reason to think that anything has changed. */
void mux_adapt_now_and_then(struct mux *mux);

/* Whether mux_check_format would finish without a request. */
bool mux_has_checked_format(struct mux *mux);

/* One run of a list or count. */
void mux_answer(struct mux *mux, struct store_list *list, bool counting, bool is_poll);

/* The members of store_ops. */
void mux_put(struct store *store, struct store_put *request);
void mux_get(struct store *store, struct store_get *get);
void mux_delete(struct store *store, struct store_delete *request);
void mux_list(struct store *store, struct store_list *list);
void mux_count(struct store *store, struct store_list *list);

static inline struct mux *mux_of(struct store *store)
{
    return CONTAINER_OF(store, struct mux, store);
}
