/* The namespaces that have lately spent most request units, in a fixed space.
 *
 * There may be any number of namespaces, so only some are tracked, by the Space-Saving algorithm: a
 * newcomer replaces the lightest, and inherits its weight. Whoever spends more than one part in
 * SPENDERS_TRACKED is then always among them. Weights are halved every minute, so that the ranking
 * follows the present. What is reported is not the weight, but the exact charge since the namespace
 * was last taken in. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SPENDERS_TRACKED 64
#define SPENDER_NAME_SIZE 257

struct spender {
    double charge;
    char ns[SPENDER_NAME_SIZE];
};

/* Zero-initialised is empty. The three arrays are apart so that a search reads little. */
struct spenders {
    size_t count;
    int64_t halved_tick;
    uint64_t hashes[SPENDERS_TRACKED];
    double weights[SPENDERS_TRACKED];
    struct spender items[SPENDERS_TRACKED];
};

/* A name that would need escaping as a label, which OpenWhisk does not allow, is left out. */
void spenders_add(struct spenders *spenders, const char *ns, double charge, int64_t tick);
/* Lends the heaviest first, and returns how many there are. */
size_t spenders_rank(const struct spenders *spenders,
                     const struct spender *ranked[SPENDERS_TRACKED]);
