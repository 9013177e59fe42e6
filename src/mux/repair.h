/* Compares what the two tiers hold under one key, and optionally makes the view agree. */
#pragma once

#include "mux/internal.h"

struct mux_repair {
    struct call call;
    const char *ns;
    const char *id;
    bool in_local_view; /* which can only be compared */
    bool repair;
    enum mismatch mismatch; /* out: as first found */
};

void mux_repair(struct mux *mux, struct mux_repair *request);
