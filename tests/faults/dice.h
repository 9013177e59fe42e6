/* The only source of chance in a run. C leaves the order of operands, arguments and initialisers
 * open, so a seed replays under another compiler only if each expression rolls at most once. */
#pragma once

#include "base/util.h"

#include <stdbool.h>

struct dice {
    uint64_t state;
};

static inline uint64_t roll(struct dice *dice)
{
    return random_next(&dice->state);
}

static inline size_t roll_below(struct dice *dice, size_t bound)
{
    return (size_t)(roll(dice) % bound);
}

/* Both bounds are included. */
static inline int64_t roll_between(struct dice *dice, int64_t low, int64_t high)
{
    return low + (int64_t)(roll(dice) % (uint64_t)(high - low + 1));
}

static inline bool one_in(struct dice *dice, size_t odds)
{
    return roll_below(dice, odds) == 0;
}

#define ONE_OF(dice, ...)                                                                          \
    ((const int64_t[]){__VA_ARGS__}[roll_below((dice), sizeof((const int64_t[]){__VA_ARGS__}) /    \
                                                           sizeof(int64_t))])
