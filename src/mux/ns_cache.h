/* What one handle knows of one namespace: its note, and the evidence for changing it. Times are
 * on the loop's clock. */
#pragma once

#include "base/table.h"
#include "mux/control/cached_doc.h"
#include "mux/control/ns_state.h"
#include "mux/coverage/lateness.h"

/* Beyond this many, those used longest ago are forgotten unless they are held. */
#define NS_CACHES_MAX 8192

struct mux;

struct ns_cache {
    struct table_entry entry;
    struct mux *mux;
    size_t holds;
    struct cached_doc doc;
    struct ns_state state;

    /* See ns_settled_epoch. */
    int64_t settled_epoch;
    int64_t settled_ms;
    int64_t settles_ms; /* when tenancy.epoch will have */

    /* Writing, for steer.c. */
    bool state_change;
    int64_t change_after_ms;
    size_t copies_in_flight;
    size_t backlog; /* copies_in_flight at backlog_ms */
    int64_t backlog_ms;
    double unread_charge; /* of the copies made since unread_since_ms */
    int64_t unread_since_ms;
    int64_t window_ms; /* when window_writes began to count */
    double window_writes;
    double writes_per_s;
    double lagged_at_per_s; /* the rate that a partition could not keep up with; 0 if unknown */

    /* Reading. */
    struct shown shown;
    int64_t lists_since_ms;
    unsigned lists;
    bool view_failed; /* until a probe succeeds */
    bool probing;
    int64_t probed_ms;

    char ns[]; /* followed by the id of its note */
};

/* NULL without memory. */
struct ns_cache *ns_hold(struct mux *mux, const char *ns);
void ns_release(struct ns_cache *cache);
void ns_caches_free(struct mux *mux);

/* The newest epoch of the note that every reader's lease has seen, and so a writer may act on. It
 * has been so since settled_ms. */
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
