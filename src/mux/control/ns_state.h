/* A namespace's stored state: whether it is being copied to the view, and under which keys. Only a
 * namespace that was ever paused, rerouted or polled has this document. Times are on the store's
 * clock. */
#pragma once

#include "mux/control/cached_doc.h"

/* The last bar keeps a namespace's final dot from ending a URL, where servers may drop it. */
#define NS_STATE_ID_FORMAT "|ns|%s|"

#define ROUTE_MAX_DEPTH 5

/* The 4^depth keys over which a busy namespace's copies are, or were, spread. */
struct route {
    int64_t salt;     /* part of each key */
    int64_t epoch;    /* at which it was last opened */
    int64_t until_ms; /* writers leave it then; 0 if there is no route of this depth */
};

/* One namespace. All zeroes, as when it has no document, means copied under its own name. */
struct ns_state {
    int64_t epoch;           /* counts the changes that writers must let settle */
    int64_t paused;          /* the epoch at which copying stopped, or 0 */
    int64_t writes_from_ms;  /* no copy has been skipped since */
    int64_t hot_until_ms;    /* a pause is not lifted earlier; FOREVER_MS during a purge */
    int64_t wanted_until_ms; /* readers ask that it stay copied */
    /* A record that was written before this may be deleted and still have a copy, because its
     * partition was too full for a tombstone, or the namespace was purged. */
    int64_t exact_from_ms;
    struct route routes[ROUTE_MAX_DEPTH];
};

/* An absent `json` decodes to all zeroes. */
actstore_error *ns_state_decode(struct span json, struct ns_state *state);
void ns_state_encode(const struct ns_state *state, struct buffer *out);
void ns_state_allow_for_delay(struct ns_state *state, struct delay delay);

static inline size_t route_width(size_t depth)
{
    return (size_t)1 << (2 * depth);
}

/* Depth 0 is the namespace's own partition. `slot` is below route_width(depth). */
void route_partition(const char *ns, int64_t generation, const struct ns_state *state, size_t depth,
                     size_t slot, char out[PARTITION_SIZE]);
size_t route_slot(const char *id, size_t depth);
