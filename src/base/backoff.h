/* How long to wait before trying again.
 *
 * Waits double, so that a service in trouble is asked less and less often. They are spread at
 * random (jitter), so that clients that failed together do not return together. This is arithmetic
 * only: the caller counts its failures, draws `random`, and does the waiting.
 */
#pragma once

#include "base/util.h"

struct backoff {
    int64_t first_ms;
    int64_t longest_ms;
};

/* From `least_ms` to `most_ms`, both included. */
static inline int64_t jitter_ms(int64_t least_ms, int64_t most_ms, uint64_t random)
{
    return least_ms + (int64_t)(random % (uint64_t)(most_ms - least_ms + 1));
}

/* `first_ms`, doubled once for each of the `retries` made so far, and at most `longest_ms`. */
static inline int64_t backoff_ms(struct backoff backoff, int64_t retries)
{
    int64_t delay_ms = backoff.first_ms;
    for (; retries > 0 && delay_ms < backoff.longest_ms; retries--) {
        delay_ms *= 2;
    }
    return min_i64(delay_ms, backoff.longest_ms);
}

/* From half of backoff_ms to all of it. */
static inline int64_t backoff_jittered_ms(struct backoff backoff, int64_t retries, uint64_t random)
{
    int64_t most_ms = backoff_ms(backoff, retries);
    return most_ms - jitter_ms(0, most_ms / 2, random);
}
