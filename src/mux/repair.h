/* Compares what the two tiers hold under one key, and optionally makes the view agree. */
#pragma once

#include "mux/internal.h"

enum mismatch {
    MISMATCH_NONE,
    MISMATCH_MISSING,   /* the view has no copy */
    MISMATCH_DIFFERENT, /* it has another record, or a tombstone */
    MISMATCH_EXTRA,     /* it has a copy of what the primary no longer has */
    MISMATCH_COUNT
};

struct mux_repair {
    struct call call;
    const char *ns;
    const char *id;
    bool repair;
    enum mismatch mismatch; /* out: as first found */
};

void mux_repair(struct mux *mux, struct mux_repair *repairing);
