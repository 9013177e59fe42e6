/* Bringing the view in line with one record of the primary, for direct writes and persisters. */
#pragma once

#include "mux/internal.h"

/* Succeeds once the copy is stored, or readers are known not to need it. ACTSTORE_BUSY if the
 * namespace already has too many copies waiting on a throttled range. */
struct mux_copy {
    struct call call;
    struct record *record; /* as the primary holds it */
    int64_t written_ms;    /* when the primary stored it */
    int64_t seen_tick;     /* the primary had it live at or after this */
    /* Its TTL counts from now, as for a put that is about to be acknowledged. Otherwise it counts
     * from written_ms, and a record too old for the view is passed over. */
    bool from_now;
    bool overdue; /* as in mux_apply */
    /* Out: the key already held something, which was left alone. mux_repair can tell whether the
     * view is right. */
    bool occupied;
    bool skipped; /* out: it is too old or gone, or its namespace is paused */

    /* Private to copy.c. */
    struct mux *mux;
    struct ns_cache *cache;
    int64_t began_tick;
    int64_t reread_tick;
    int64_t generation;
    uint64_t recreations;
    size_t depth;
    bool asked_state;
    bool keeps_own_key;
    struct job step_job;
    union {
        struct mux_load_policy load_policy;
        struct cached_doc_wait wait;
        struct store_get get;
        struct lane_write write;
        struct call sleep;
    } step;
    char partition[PARTITION_SIZE];
};

void mux_copy(struct mux *mux, struct mux_copy *copy);

/* Puts a tombstone wherever the view may have, or may yet get, a copy of a record that the primary
 * no longer has. Never skipped, whatever the namespace's state. */
struct mux_view_delete {
    struct call call;
    const char *ns;
    const char *id;
    int64_t deleted_ms; /* when the primary stored its tombstone; 0 if it has none */
    int64_t written_ms; /* it stored the record no later than this; 0 if that is unknown */
};

void mux_view_delete(struct mux *mux, struct mux_view_delete *request);
