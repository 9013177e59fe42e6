/* What one handle knows of one namespace: its cached state, what its answers have shown, and the
 * load that it has seen.
 *
 * A writer may not act on a new pause or route at once, because readers go on by their cached copy
 * of the old state for a few seconds. So each such change has an *epoch*, which has *settled* once
 * every reader must have read it. The functions below give what a writer may do right now. */
#pragma once

#include "base/table.h"
#include "mux/control/cached_doc.h"
#include "mux/control/ns_state.h"
#include "mux/coverage/lateness.h"

struct mux;

struct ns_cache {
    struct table_entry entry;
    struct mux *mux;
    size_t holds;
    int64_t used_tick;
    struct cached_doc doc;
    struct ns_state state;

    /* See ns_settled_epoch. */
    int64_t settled_epoch;
    int64_t settled_tick;
    int64_t settles_tick; /* when state.epoch will have settled */

    /* Writing, for load_control.c. */
    bool is_changing;
    int64_t change_after_tick;
    size_t copies_in_flight;
    size_t backlog; /* copies_in_flight at backlog_tick */
    int64_t backlog_tick;
    double unread_charge; /* of the copies made since unread_since_tick */
    int64_t unread_since_tick;
    int64_t window_tick; /* when window_writes began to count */
    double window_writes;
    double writes_per_s;
    double lagged_at_per_s; /* the rate that a partition could not keep up with; 0 if unknown */

    /* Reading. */
    struct shown shown;
    int64_t lists_since_tick;
    unsigned lists;
    bool view_failed; /* until a probe succeeds */
    bool probing;
    int64_t probed_tick;

    char ns[]; /* followed by the id of its document */
};

/* NULL without memory. */
struct ns_cache *ns_hold(struct mux *mux, const char *ns);
void ns_release(struct ns_cache *cache);
void ns_caches_free(struct mux *mux);

/* Whether a list that is asked now is a poll. If so the next one can be too, even if this fails. */
bool ns_ask(struct mux *mux, const struct query *query);
/* Lets the next list with this filter be a poll. */
void ns_record_answer(struct mux *mux, const struct query *query);

/* The handle has been shown, or has written, all that the primary holds of the namespace now. */
void ns_record_present(struct ns_cache *cache);
/* The same after a put or delete, but only with a local view, whose polls must show the handle's
 * own. */
void ns_record_write(struct mux *mux, const char *ns);

/* The newest epoch that has settled. It did so at settled_tick. */
int64_t ns_settled_epoch(struct ns_cache *cache);
/* Whether a writer may skip this namespace's copies right now. */
bool ns_may_skip(struct ns_cache *cache);
/* The depth of the route that a copy takes right now; 0 for the namespace's own key. */
size_t ns_route_depth(struct ns_cache *cache);
/* The key of a copy of record `id` on the route of `depth`. */
void ns_partition(const struct ns_cache *cache, size_t depth, const char *id,
                  char out[PARTITION_SIZE]);
/* Lists the keys under which a copy of record `id` may live, and returns how many. */
size_t ns_partitions(struct ns_cache *cache, const char *id,
                     char partitions[ROUTE_MAX_DEPTH + 1][PARTITION_SIZE]);
