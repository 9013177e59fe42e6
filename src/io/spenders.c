#include "io/spenders.h"

#include "base/util.h"

#include <stdbool.h>
#include <string.h>

#define MOST_HALVINGS 60

static void halve_weights(struct spenders *spenders, int64_t tick)
{
    int64_t minutes = (tick - spenders->halved_tick) / MINUTE_MS;
    for (size_t i = 0; minutes > 0 && i < spenders->count; i++) {
        spenders->weights[i] /= (double)(INT64_C(1) << min_i64(minutes, MOST_HALVINGS));
    }
    spenders->halved_tick += minutes * MINUTE_MS;
}

static bool is_plain(const char *ns, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (ns[i] < ' ' || ns[i] > 'z' || ns[i] == '"' || ns[i] == '\\') {
            return false;
        }
    }
    return length < SPENDER_NAME_SIZE;
}

static size_t lightest(const struct spenders *spenders)
{
    size_t found = 0;
    for (size_t i = 1; i < spenders->count; i++) {
        found = spenders->weights[i] < spenders->weights[found] ? i : found;
    }
    return found;
}

void spenders_add(struct spenders *spenders, const char *ns, double charge, int64_t tick)
{
    size_t length = strlen(ns);
    uint64_t hash = hash_bytes(ns, length);
    size_t at = 0;
    while (at < spenders->count && spenders->hashes[at] != hash) {
        at++;
    }
    halve_weights(spenders, tick);
    if (at == spenders->count) {
        if (!is_plain(ns, length)) {
            return;
        }
        at = spenders->count < SPENDERS_TRACKED ? spenders->count++ : lightest(spenders);
        spenders->hashes[at] = hash;
        spenders->items[at].charge = 0;
        memcpy(spenders->items[at].ns, ns, length + 1);
    }
    spenders->weights[at] += charge;
    spenders->items[at].charge += charge;
}

size_t spenders_rank(const struct spenders *spenders,
                     const struct spender *ranked[SPENDERS_TRACKED])
{
    for (size_t i = 0; i < spenders->count; i++) {
        size_t place = i;
        for (; place > 0 &&
               spenders->weights[ranked[place - 1] - spenders->items] < spenders->weights[i];
             place--) {
            ranked[place] = ranked[place - 1];
        }
        ranked[place] = &spenders->items[i];
    }
    return spenders->count;
}
