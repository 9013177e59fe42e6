/* Compares what the two tiers hold under one key, and optionally makes the view agree. */
#pragma once

#include "store/mux/mux.h"

enum flaw {
    FLAW_NONE,
    FLAW_MISSING,   /* the view has no copy */
    FLAW_DIFFERENT, /* it has another record, or a tombstone */
    FLAW_EXTRA,     /* it has a copy of what the primary no longer has */
    FLAW_COUNT
};

struct mux_mend {
    struct call call;
    const char *ns;
    const char *id;
    bool repair;
    enum flaw flaw; /* out: as first found */
};

void mux_mend(struct mux *mux, struct mux_mend *mend);
