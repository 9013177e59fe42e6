/* Which entry of a handle's caches, by namespace or by filter, makes room for a new one.
 *
 * Forgetting an entry costs its poller a fan-out. So a cache grows for as long as all of its
 * entries are in use, and otherwise stays small. At its limit the newest entry goes, and not the
 * oldest: pollers come round in turn, so the oldest entry is the one that is needed next, and
 * evicting it would make every poll miss. This way only the pollers beyond the limit do. */
#pragma once

#include "base/table.h"
#include "base/util.h"

#define CACHE_SMALL ((size_t)8192)
#define CACHE_MAX ((size_t)262144)
/* Twice as long as a poller may stay away. */
#define CACHE_IDLE_MS (2 * MINUTE_MS)

/* NULL if the cache is to grow. `oldest_idle_ms` is how long its oldest entry has gone unused. */
static inline struct table_entry *cache_victim(const struct table *cache, int64_t oldest_idle_ms)
{
    if (cache->count >= CACHE_SMALL && oldest_idle_ms > CACHE_IDLE_MS) {
        return cache->oldest;
    }
    return cache->count >= CACHE_MAX ? cache->newest : NULL;
}
