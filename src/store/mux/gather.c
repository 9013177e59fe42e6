#include "store/mux/assess.h"

#include <stdlib.h>

struct key_query {
    struct store_list list;
    char partition[PARTITION_SIZE];
};

struct gathering {
    struct store_list *request;
    actstore_error *error;
    size_t pending;
    struct key_query keys[];
};

/* How many keys of this depth the query must read. */
static size_t keys_at(const struct tenant *tenant, const struct coverage *coverage,
                      const struct query *query, size_t depth)
{
    if (depth == 0) {
        return 1;
    }
    /* A copy may arrive on a route some time after its writer chose it. */
    int64_t since_ms = max_i64(query->since_ms, query->arrived_from_ms - PUT_WINDOW_MS);
    return route_matters(&tenant->tenancy.routes[depth - 1], &tenant->mux->timing,
                         coverage->retired_ms, since_ms)
               ? route_width(depth)
               : 0;
}

static size_t key_count(const struct tenant *tenant, const struct coverage *coverage,
                        const struct query *query)
{
    size_t count = 0;
    for (size_t depth = 0; depth <= ROUTE_MAX_DEPTH; depth++) {
        count += keys_at(tenant, coverage, query, depth);
    }
    return count;
}

bool mux_is_spread(const struct tenant *tenant, const struct coverage *coverage,
                   const struct query *query)
{
    return key_count(tenant, coverage, query) > 1;
}

static void on_key_answered(struct call *call, actstore_error *error)
{
    struct gathering *gathering = call->user;
    struct store_list *request = gathering->request;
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
    if (gathering->error) {
        actstore_error_free(error);
    } else {
        gathering->error = error;
    }
    if (--gathering->pending == 0) {
        call_finish(&request->call, gathering->error);
        free(gathering);
    }
}

static void ask_keys(struct tenant *tenant, const struct coverage *coverage,
                     struct store_list *list,
                     void (*ask)(struct store *store, struct store_list *list))
{
    size_t count = key_count(tenant, coverage, &list->query);
    struct gathering *gathering = calloc(1, sizeof *gathering + count * sizeof gathering->keys[0]);
    if (!gathering) {
        call_finish(&list->call, error_no_memory());
        return;
    }
    gathering->request = list;
    struct store *view = &tenant->mux->view->store;
    for (size_t depth = 0; depth <= ROUTE_MAX_DEPTH; depth++) {
        for (size_t slot = 0; slot < keys_at(tenant, coverage, &list->query, depth); slot++) {
            struct key_query *key = &gathering->keys[gathering->pending++];
            route_partition(tenant->ns, coverage->generation, &tenant->tenancy, depth, slot,
                            key->partition);
            key->list.call = call_new(list->call.job, on_key_answered, gathering);
            key->list.query = list->query;
            key->list.partition = key->partition;
            key->list.query.written_after_ms = coverage->expired_ms;
            ask(view, &key->list);
        }
    }
}

void mux_gather(struct tenant *tenant, const struct coverage *coverage, struct store_list *list)
{
    ask_keys(tenant, coverage, list, tenant->mux->view->store.ops->list);
}

void mux_gather_count(struct tenant *tenant, const struct coverage *coverage,
                      struct store_list *list)
{
    ask_keys(tenant, coverage, list, tenant->mux->view->store.ops->count);
}
