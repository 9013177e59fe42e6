/* Compares the whole view with the primary, wherever readers trust it. */
#pragma once

#include "mux/repair.h"

#define CHECK_EXAMPLES 20

struct mux_check {
    struct call call;
    bool repair;

    /* Out. */
    enum reason distrust; /* REASON_DIRECT, or why there was nothing to compare */
    int64_t since_ms;     /* it compared the records that start from here on */
    int64_t written_ms;   /* and those that were written from here on, which marks make trusted */
    uint64_t records;     /* of the primary that were compared */
    uint64_t paused;      /* left out, because their namespace is not, or was not, being copied */
    uint64_t too_new;     /* left out, because no watermark covers them yet */
    uint64_t mismatches[MISMATCH_COUNT];
    struct buffer examples; /* the first flaws, as JSON objects between commas */
};

void mux_check(struct mux *mux, struct mux_check *request);
