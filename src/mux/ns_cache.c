#include "mux/ns_cache.h"

#include "mux/coverage/eviction.h"
#include "mux/coverage/quiet_since.h"
#include "mux/internal.h"

#include <stdio.h>
#include <stdlib.h>

int64_t ns_settled_epoch(struct ns_cache *cache)
{
    if (cache->settled_epoch != cache->state.epoch &&
        runtime_tick(cache->mux->runtime) >= cache->settles_tick) {
        cache->settled_epoch = cache->state.epoch;
        cache->settled_tick = cache->settles_tick;
    }
    return cache->settled_epoch;
}

static actstore_error *decode_state(struct cached_doc *doc, struct span json, int64_t modified_ms)
{
    struct ns_cache *cache = CONTAINER_OF(doc, struct ns_cache, doc);
    struct mux *mux = cache->mux;
    struct ns_state next;
    actstore_error *error = ns_state_decode(json, &next);
    if (error) {
        return error;
    }
    /* The state of a purged namespace expires, an hour later at the earliest. Its epochs then begin
     * again, as they do in a new view. */
    bool is_old =
        doc->asked_tick && runtime_tick(mux->runtime) - doc->asked_tick > LONGEST_COPY_DELAY_MS;
    if (is_old || doc->recreations != mux->view->ops->recreations(mux->view)) {
        cache->state.epoch = cache->settled_epoch = 0;
    }
    ns_state_allow_for_delay(&next, cached_doc_delay(json, modified_ms));
    if (next.epoch != cache->state.epoch) {
        cache->settled_epoch = next.epoch > cache->state.epoch ? ns_settled_epoch(cache) : 0;
        cache->settles_tick = mux_settles_tick(mux, modified_ms);
    }
    cache->state = next;
    return NULL;
}

static void free_cache(struct table_entry *entry)
{
    struct ns_cache *cache = CONTAINER_OF(entry, struct ns_cache, entry);
    cached_doc_free(&cache->doc);
    free(cache);
}

static struct ns_cache *cache_of(struct table_entry *entry)
{
    return CONTAINER_OF(entry, struct ns_cache, entry);
}

/* Evicts up to two, so that the table also shrinks. One that is in use is passed over. */
static void make_room(struct mux *mux)
{
    struct table *namespaces = &mux->namespaces;
    for (int i = 0; i < 2 && namespaces->oldest; i++) {
        int64_t idle_ms = runtime_tick(mux->runtime) - cache_of(namespaces->oldest)->used_tick;
        struct table_entry *victim = cache_victim(namespaces, idle_ms);
        bool from_newest = victim == namespaces->newest;
        while (victim && (cache_of(victim)->holds || !cached_doc_idle(&cache_of(victim)->doc))) {
            victim = from_newest ? victim->older : victim->newer;
        }
        if (victim) {
            const struct shown *shown = &cache_of(victim)->shown;
            mux->forgotten.before_ms = max_i64(mux->forgotten.before_ms, shown->before_ms);
            mux->forgotten.rounds =
                shown->rounds > mux->forgotten.rounds ? shown->rounds : mux->forgotten.rounds;
            table_remove(namespaces, victim);
            free_cache(victim);
        }
    }
}

static struct ns_cache *add_cache(struct mux *mux, const char *ns)
{
    make_room(mux);
    size_t ns_size = strlen(ns) + 1;
    size_t id_size = sizeof NS_STATE_ID_FORMAT + ns_size;
    struct ns_cache *cache = calloc(1, sizeof *cache + ns_size + id_size);
    if (!cache) {
        return NULL;
    }
    char *doc_id = cache->ns + ns_size;
    memcpy(cache->ns, ns, ns_size);
    snprintf(doc_id, id_size, NS_STATE_ID_FORMAT, ns);
    cache->mux = mux;
    cache->shown = mux->forgotten;
    cached_doc_init(&cache->doc, mux->runtime, mux->view, doc_id, decode_state);
    cache->doc.dated = true;
    if (!table_add(&mux->namespaces, &cache->entry, cache->ns)) {
        free(cache);
        return NULL;
    }
    return cache;
}

struct ns_cache *ns_hold(struct mux *mux, const char *ns)
{
    struct table_entry *entry = table_find(&mux->namespaces, ns);
    struct ns_cache *cache =
        entry ? CONTAINER_OF(entry, struct ns_cache, entry) : add_cache(mux, ns);
    if (cache) {
        cache->holds++;
        cache->used_tick = runtime_tick(mux->runtime);
    }
    return cache;
}

void ns_release(struct ns_cache *cache)
{
    if (cache) {
        cache->holds--;
    }
}

void ns_caches_free(struct mux *mux)
{
    table_free(&mux->namespaces, free_cache);
}

bool ns_ask(struct mux *mux, const struct query *query)
{
    int64_t tick = runtime_tick(mux->runtime);
    struct filter_history history = quiet_history(&mux->quiet, query);
    bool is_poll =
        query_seeks_news(query, history.empty) && tick - history.asked_tick <= POLL_MEMORY_MS;
    if (is_poll) {
        quiet_record_ask(&mux->quiet, query, tick);
    }
    return is_poll;
}

void ns_record_answer(struct mux *mux, const struct query *query)
{
    quiet_record_ask(&mux->quiet, query, runtime_tick(mux->runtime));
}

static void show_present(struct mux *mux, struct shown *shown)
{
    shown_add(shown, max_i64(mux_latest_ms(mux), mux_now_ms(mux) + mux->timing.clock_error_ms) + 1);
}

void ns_record_present(struct ns_cache *cache)
{
    show_present(cache->mux, &cache->shown);
}

/* A namespace that has no entry has not been listed, and its first list will be fresh. Its filters
 * may be remembered still, so the write counts as one of an evicted namespace. */
void ns_record_write(struct mux *mux, const char *ns)
{
    if (mux->local) {
        struct table_entry *entry = table_find(&mux->namespaces, ns);
        struct shown *shown = entry ? &cache_of(entry)->shown : &mux->forgotten;
        show_present(mux, shown);
        shown->rounds = mux->local->rounds_begun + 1;
    }
}

bool ns_may_skip(struct ns_cache *cache)
{
    struct mux *mux = cache->mux;
    return cache->state.paused && cache->state.paused <= ns_settled_epoch(cache) &&
           cached_doc_fresh(&cache->doc, runtime_tick(mux->runtime) - mux->timing.pause_cache_ms);
}

size_t ns_route_depth(struct ns_cache *cache)
{
    struct mux *mux = cache->mux;
    /* The readers of a view that was created anew know nothing of the old one's routes. */
    if (!cached_doc_fresh(&cache->doc, 0)) {
        return 0;
    }
    for (size_t depth = ROUTE_MAX_DEPTH; depth > 0; depth--) {
        const struct route *route = &cache->state.routes[depth - 1];
        if (route->until_ms > 0 && route->epoch <= ns_settled_epoch(cache) &&
            mux_now_ms(mux) + mux->timing.clock_error_ms < route->until_ms) {
            return depth;
        }
    }
    return 0;
}

void ns_partition(const struct ns_cache *cache, size_t depth, const char *id,
                  char out[PARTITION_SIZE])
{
    route_partition(cache->ns, cache->mux->policy.generation, &cache->state, depth,
                    route_slot(id, depth), out);
}

size_t ns_partitions(struct ns_cache *cache, const char *id,
                     char partitions[ROUTE_MAX_DEPTH + 1][PARTITION_SIZE])
{
    struct mux *mux = cache->mux;
    /* Well past the time at which any reader gives a route up, or any writer could reopen it. */
    int64_t retired_ms = routes_retired_ms(&mux->policy, &mux->timing, mux_now_ms(mux)) - HOUR_MS;
    size_t count = 0;
    for (size_t depth = 0; depth <= ROUTE_MAX_DEPTH; depth++) {
        if (depth == 0 ||
            route_matters(&cache->state.routes[depth - 1], &mux->timing, retired_ms, 0)) {
            ns_partition(cache, depth, id, partitions[count++]);
        }
    }
    return count;
}
