/* Percentiles of any number of durations, in little memory and to within 1%.
 *
 * It is a histogram whose buckets widen with their values: each power of two is cut into 64, so
 * values below 128 are exact. Only the buckets from the least value to the greatest are kept. */
#pragma once

#include "base/util.h"

#include <stdbool.h>

/* Zero-initialised is empty. */
struct quantiles {
    uint64_t count;
    int64_t least;
    int64_t greatest;
    uint64_t *buckets;
    size_t first; /* the number of buckets[0] */
    size_t length;
};

/* `value` is from 0 to FOREVER_MS. False without memory. */
bool quantiles_add(struct quantiles *quantiles, int64_t value);
/* The least value that `percent` of all do not pass (the nearest rank). There must be some. */
int64_t quantiles_at(const struct quantiles *quantiles, unsigned percent);
void quantiles_free(struct quantiles *quantiles);
