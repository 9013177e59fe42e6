#include "mux/load/reroute.h"

#include "mux/internal.h"

enum {
    SALTS_TRIED = 64,
    KEYS_COMPARED = 16
};

/* How many ranges, other than the namespace's own, the route's first keys fall on. */
static size_t spread_of(const struct ns_cache *cache, const struct ns_state *state, size_t depth)
{
    struct tier *view = cache->mux->view;
    int64_t generation = cache->mux->policy.generation;
    char partition[PARTITION_SIZE];
    route_partition(cache->ns, generation, state, 0, 0, partition);
    uint64_t ranges[KEYS_COMPARED + 1] = {view->ops->range_of(view, partition)};
    size_t distinct = 1;
    for (size_t slot = 0; slot < min_size(route_width(depth), KEYS_COMPARED); slot++) {
        route_partition(cache->ns, generation, state, depth, slot, partition);
        ranges[distinct] = view->ops->range_of(view, partition);
        size_t first = 0;
        while (ranges[first] != ranges[distinct]) {
            first++;
        }
        distinct += first == distinct;
    }
    return distinct - 1;
}

/* Salts never repeat, so a new route never shows what an old one left behind. */
static void choose_salt(const struct ns_cache *cache, struct ns_state *next, size_t depth)
{
    struct route *route = &next->routes[depth - 1];
    int64_t best_salt = 0;
    size_t best_spread = 0;
    for (int64_t i = 0; i < SALTS_TRIED; i++) {
        route->salt = next->epoch * SALTS_TRIED + i;
        size_t spread = spread_of(cache, next, depth);
        if (i == 0 || spread > best_spread) {
            best_salt = route->salt;
            best_spread = spread;
        }
    }
    route->salt = best_salt;
}

bool reroute(struct ns_cache *cache, struct ns_state *next, size_t depth, bool full,
             int64_t until_ms)
{
    struct mux *mux = cache->mux;
    if (depth > ROUTE_MAX_DEPTH || (!full && mux->view->ops->range_count(mux->view) < 2)) {
        return false;
    }
    int64_t retired_ms = routes_retired_ms(&mux->policy, &mux->timing, mux_now_ms(mux));
    size_t keys = 1;
    for (size_t other = 1; other <= ROUTE_MAX_DEPTH; other++) {
        if (other == depth ||
            route_matters(&next->routes[other - 1], &mux->timing, retired_ms, 0)) {
            keys += route_width(other);
        }
    }
    if (keys >= mux->primary->ops->range_count(mux->primary)) {
        return false;
    }
    struct route *route = &next->routes[depth - 1];
    route->epoch = ++next->epoch;
    /* While any reader may still need the old keys of this depth, they are used again. */
    if (!route_matters(route, &mux->timing, retired_ms - PUT_WINDOW_MS, 0)) {
        choose_salt(cache, next, depth);
    }
    route->until_ms = max_i64(route->until_ms, until_ms);
    return true;
}
