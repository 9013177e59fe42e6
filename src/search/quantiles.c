#include "search/quantiles.h"

#include <stdlib.h>
#include <string.h>

enum {
    CUT_BITS = 6,
    CUTS = 1 << CUT_BITS
};

static size_t bucket_of(int64_t value)
{
    int shift = 63 - __builtin_clzll((uint64_t)value | CUTS) - CUT_BITS;
    return (size_t)shift * CUTS + (size_t)(value >> shift);
}

static int64_t middle_of(size_t bucket)
{
    size_t shift = bucket < CUTS ? 0 : bucket / CUTS - 1;
    return (int64_t)(((bucket - shift * CUTS) << shift) + ((size_t)1 << shift) / 2);
}

static bool widen(struct quantiles *quantiles, size_t bucket)
{
    size_t old_first = quantiles->length ? quantiles->first : bucket;
    size_t old_end = old_first + quantiles->length;
    size_t first = min_size(old_first, bucket);
    size_t length = (bucket < old_end ? old_end : bucket + 1) - first;
    uint64_t *buckets = calloc(length, sizeof *buckets);
    if (!buckets) {
        return false;
    }
    if (quantiles->length) {
        memcpy(buckets + old_first - first, quantiles->buckets,
               quantiles->length * sizeof *buckets);
    }
    free(quantiles->buckets);
    quantiles->buckets = buckets;
    quantiles->first = first;
    quantiles->length = length;
    return true;
}

bool quantiles_add(struct quantiles *quantiles, int64_t value)
{
    size_t bucket = bucket_of(value);
    bool is_kept = bucket >= quantiles->first && bucket < quantiles->first + quantiles->length;
    if (!is_kept && !widen(quantiles, bucket)) {
        return false;
    }
    quantiles->buckets[bucket - quantiles->first]++;
    quantiles->least = quantiles->count ? min_i64(quantiles->least, value) : value;
    quantiles->greatest = max_i64(quantiles->greatest, value);
    quantiles->count++;
    return true;
}

int64_t quantiles_at(const struct quantiles *quantiles, unsigned percent)
{
    uint64_t rank = (quantiles->count * percent + 99) / 100;
    size_t index = 0;
    for (uint64_t passed = quantiles->buckets[0]; passed < rank;) {
        passed += quantiles->buckets[++index];
    }
    int64_t middle = middle_of(quantiles->first + index);
    return rank == quantiles->count
               ? quantiles->greatest
               : min_i64(max_i64(middle, quantiles->least), quantiles->greatest);
}

void quantiles_free(struct quantiles *quantiles)
{
    free(quantiles->buckets);
    *quantiles = (struct quantiles){0};
}
