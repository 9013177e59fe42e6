/* Compares the whole view with the primary, wherever readers trust it. */
#pragma once

#include "store/mux/mend.h"

#define CHECK_EXAMPLES 20

struct mux_check {
    struct call call;
    bool repair;

    /* Out. */
    enum reason distrust; /* REASON_DIRECT, or why there was nothing to compare */
    int64_t since_ms;
    uint64_t records; /* of the primary, from since_ms on */
    uint64_t flaws[FLAW_COUNT];
    struct buffer examples; /* the first flaws, as JSON objects between commas */
};

void mux_check(struct mux *mux, struct mux_check *check);
