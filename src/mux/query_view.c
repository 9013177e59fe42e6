#include "mux/load_coverage.h"

#include <stdlib.h>

struct key_query {
    struct store_list list;
    char partition[PARTITION_SIZE];
};

struct view_query {
    struct store_list *request;
    actstore_error *error;
    size_t pending;
    struct key_query keys[];
};

/* How many keys of this depth the query must read. */
static size_t keys_at(const struct ns_cache *cache, const struct coverage *coverage,
                      const struct query *query, size_t depth)
{
    if (depth == 0) {
        return 1;
    }
    /* A copy may arrive on a route some time after its writer chose it. */
    int64_t since_ms = max_i64(query->since_ms, query->arrived_from_ms - PUT_WINDOW_MS);
    return route_matters(&cache->state.routes[depth - 1], &cache->mux->timing, coverage->retired_ms,
                         since_ms)
               ? route_width(depth)
               : 0;
}

static size_t key_count(const struct ns_cache *cache, const struct coverage *coverage,
                        const struct query *query)
{
    size_t count = 0;
    for (size_t depth = 0; depth <= ROUTE_MAX_DEPTH; depth++) {
        count += keys_at(cache, coverage, query, depth);
    }
    return count;
}

bool mux_is_spread(const struct ns_cache *cache, const struct coverage *coverage,
                   const struct query *query)
{
    return key_count(cache, coverage, query) > 1;
}

static void on_key_answered(struct call *call, actstore_error *error)
{
    struct view_query *view_query = call->user;
    struct store_list *request = view_query->request;
    struct rows *rows = &CONTAINER_OF(call, struct store_list, call)->rows;
    bool needs_sorting = request->rows.count > 0 || request->query.limit == 0;
    error = error ? error : rows_move(&request->rows, rows);
    rows_free(rows);
    if (needs_sorting) {
        rows_sort(&request->rows);
    }
    if (request->query.limit > 0) {
        rows_slice(&request->rows, 0, request->query.limit);
    }
    request->count += CONTAINER_OF(call, struct store_list, call)->count;
    if (view_query->error) {
        actstore_error_free(error);
    } else {
        view_query->error = error;
    }
    if (--view_query->pending == 0) {
        call_finish(&request->call, view_query->error);
        free(view_query);
    }
}

static void ask_keys(struct ns_cache *cache, const struct coverage *coverage,
                     struct store_list *list,
                     void (*ask)(struct store *store, struct store_list *list))
{
    size_t count = key_count(cache, coverage, &list->query);
    struct view_query *view_query =
        calloc(1, sizeof *view_query + count * sizeof view_query->keys[0]);
    if (!view_query) {
        call_finish(&list->call, error_no_memory());
        return;
    }
    view_query->request = list;
    struct store *view = &cache->mux->view->store;
    for (size_t depth = 0; depth <= ROUTE_MAX_DEPTH; depth++) {
        for (size_t slot = 0; slot < keys_at(cache, coverage, &list->query, depth); slot++) {
            struct key_query *key = &view_query->keys[view_query->pending++];
            route_partition(cache->ns, coverage->generation, &cache->state, depth, slot,
                            key->partition);
            key->list.call = call_new(list->call.job, on_key_answered, view_query);
            key->list.query = list->query;
            key->list.partition = key->partition;
            key->list.query.written_after_ms = coverage->expired_ms;
            ask(view, &key->list);
        }
    }
}

void mux_list_view(struct ns_cache *cache, const struct coverage *coverage, struct store_list *list)
{
    ask_keys(cache, coverage, list, cache->mux->view->store.ops->list);
}

void mux_count_view(struct ns_cache *cache, const struct coverage *coverage,
                    struct store_list *list)
{
    ask_keys(cache, coverage, list, cache->mux->view->store.ops->count);
}
