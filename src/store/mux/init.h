/* Creates a store, adopts a primary, or changes the policy of a live store. */
#pragma once

#include "store/mux/mux.h"

struct mux_init {
    struct call call;
    bool only_if_new; /* leave an initialised store exactly as it is */
};

/* On success mux->policy is what the store now holds. */
void mux_init(struct mux *mux, struct mux_init *init);
