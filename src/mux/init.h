/* Creating a store, adopting a primary, and changing the policy of a live store. */
#pragma once

#include "mux/internal.h"

struct mux_init {
    struct call call;
    bool only_if_new; /* leave an initialised store exactly as it is */
};

/* On success mux->policy is what the store now holds. */
void mux_init(struct mux *mux, struct mux_init *request);

/* Fails with ACTSTORE_INVALID, and says what would happen, if changing to `wanted` would expire
 * records, or would declare writers=actstore while another program writes. `primary_ttl_ms` is the
 * TTL in force. */
void mux_guard(struct mux *mux, const struct policy *wanted, int64_t primary_ttl_ms,
               struct call *call);

/* Goes through what the primary stored before copying began, if the policy awaits that, and then
 * lets readers trust the view. */
void mux_catch_up(struct mux *mux, struct call *call);

/* Looks in the background at the primary's definition. If the primary was created anew or its TTL
 * changed, starts a new generation of the view. Also finishes a catch-up that is due. Readers
 * notice such changes for themselves, so no answer depends on this. */
void mux_adapt(struct mux *mux);
/* The same for writers and persisters, which have no reason to think that anything has changed. */
void mux_adapt_now_and_then(struct mux *mux);
