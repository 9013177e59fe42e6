/* Seeded draws for the benchmarks' loads. */
#pragma once

#include "base/util.h"

#include <math.h>

/* In [0, 1). */
static inline double draw_unit(uint64_t *state)
{
    return ldexp((double)(random_next(state) >> 11), -53);
}

static inline int64_t draw_below(uint64_t *state, int64_t bound)
{
    return (int64_t)(draw_unit(state) * (double)bound);
}

/* The time until the next of events that come independently, `per_s` a second. */
static inline double draw_gap_ms(uint64_t *state, double per_s)
{
    return -log(1 - draw_unit(state)) * 1000 / per_s;
}
