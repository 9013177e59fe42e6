#include "mux/coverage/quiet_since.h"

#include "mux/coverage/eviction.h"

#include <stdlib.h>

struct quiet_since {
    int64_t asked_ms;
    int64_t quiet_from_ms;
};

/* Two, so that readers with different `since` do not keep taking each other's proof away. */
struct filter_entry {
    struct table_entry entry;
    struct quiet_since deepest;
    struct quiet_since latest;
    int64_t asked_tick;
    char key[];
};

static struct filter_entry *find(struct table *quiet, const struct query *query,
                                 char key[FILTER_KEY_SIZE])
{
    filter_key(query->filter, query->ns, key);
    struct table_entry *entry = table_find(quiet, key);
    return entry ? CONTAINER_OF(entry, struct filter_entry, entry) : NULL;
}

static void release(struct table_entry *entry)
{
    free(CONTAINER_OF(entry, struct filter_entry, entry));
}

static struct filter_entry *add(struct table *quiet, const char *key, int64_t tick)
{
    /* Up to two, so that the table also shrinks. */
    for (int i = 0; i < 2 && quiet->oldest; i++) {
        int64_t idle_ms =
            tick - CONTAINER_OF(quiet->oldest, struct filter_entry, entry)->asked_tick;
        struct table_entry *victim = cache_victim(quiet, idle_ms);
        if (victim) {
            table_remove(quiet, victim);
            release(victim);
        }
    }
    size_t size = strlen(key) + 1;
    struct filter_entry *added = malloc(sizeof *added + size);
    if (!added) {
        return NULL;
    }
    added->deepest = added->latest = (struct quiet_since){.quiet_from_ms = FOREVER_MS};
    memcpy(added->key, key, size);
    if (!table_add(quiet, &added->entry, added->key)) {
        free(added);
        return NULL;
    }
    return added;
}

static int64_t proves(const struct quiet_since *proof, int64_t usable_from_ms)
{
    return proof->asked_ms >= usable_from_ms ? proof->quiet_from_ms : FOREVER_MS;
}

int64_t quiet_lookup(struct table *quiet, const struct query *query, int64_t usable_from_ms)
{
    char key[FILTER_KEY_SIZE];
    const struct filter_entry *known = find(quiet, query, key);
    return known ? min_i64(proves(&known->deepest, usable_from_ms),
                           proves(&known->latest, usable_from_ms))
                 : FOREVER_MS;
}

void quiet_learn(struct table *quiet, const struct query *query, const struct rows *rows,
                 int64_t asked_ms, int64_t usable_from_ms)
{
    char key[FILTER_KEY_SIZE];
    struct filter_entry *known = query_is_open_ended(query) ? find(quiet, query, key) : NULL;
    if (!known) {
        return;
    }
    struct quiet_since proof = {asked_ms, quiet_from_ms(query, rows)};
    /* One that nobody has renewed for half its life makes way early. Otherwise it could lapse just
     * after the latest has been replaced, or together with it, and leave a poller without any. */
    int64_t aged_ms = usable_from_ms + (asked_ms - usable_from_ms) / 2;
    if (known->deepest.asked_ms < aged_ms) {
        known->deepest = known->latest;
    }
    if (proof.quiet_from_ms <= proves(&known->deepest, usable_from_ms)) {
        known->deepest = proof;
    }
    if (rows->count ||
        proof.quiet_from_ms <= proves(&known->latest, max_i64(aged_ms, usable_from_ms))) {
        known->latest = proof;
    }
}

struct filter_history quiet_history(struct table *quiet, const struct query *query)
{
    char key[FILTER_KEY_SIZE];
    const struct filter_entry *known = find(quiet, query, key);
    return known ? (struct filter_history){known->asked_tick, known->latest.quiet_from_ms == 0}
                 : (struct filter_history){-FOREVER_MS, false};
}

void quiet_record_ask(struct table *quiet, const struct query *query, int64_t asked_tick)
{
    char key[FILTER_KEY_SIZE];
    struct filter_entry *known = find(quiet, query, key);
    known = known ? known : add(quiet, key, asked_tick); /* failing costs requests, but no answer */
    if (known) {
        known->asked_tick = asked_tick;
    }
} // NOLINT(clang-analyzer-unix.Malloc): the table owns `known`

void quiet_clear(struct table *quiet)
{
    table_free(quiet, release);
}
