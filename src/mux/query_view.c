/* Asks the view under every key that may hold a match, and merges the answers. */
#include "io/join.h"
#include "mux/health.h"
#include "mux/view_reader.h"

#include <stdlib.h>

struct key_query {
    struct store_list list;
    char partition[PARTITION_SIZE];
};

struct view_query {
    struct store_list *request;
    struct join join;
    struct key_query keys[];
};

/* How many keys of this depth the query must read. */
static size_t keys_at(const struct view_reader *reader, const struct query *query, size_t depth)
{
    if (depth == 0) {
        return 1;
    }
    const struct ns_cache *cache = reader->cache;
    /* A copy may arrive on a route some time after its writer chose it. */
    int64_t since_ms = max_i64(query->since_ms, query->arrived_from_ms - PUT_WINDOW_MS);
    return route_matters(&cache->state.routes[depth - 1], &cache->mux->timing,
                         reader->coverage.retired_ms, since_ms)
               ? route_width(depth)
               : 0;
}

static size_t key_count(const struct view_reader *reader, const struct query *query)
{
    size_t count = 0;
    for (size_t depth = 0; depth <= ROUTE_MAX_DEPTH; depth++) {
        count += keys_at(reader, query, depth);
    }
    return count;
}

bool view_reader_is_spread(const struct view_reader *reader, const struct query *query)
{
    return key_count(reader, query) > 1;
}

static void on_key_answered(struct call *call, actstore_error *error)
{
    struct view_query *self = call->user;
    struct store_list *request = self->request;
    struct store_list *answer = CONTAINER_OF(call, struct store_list, call);
    bool needs_sorting = request->rows.count > 0 || request->query.limit == 0;
    error = error ? error : rows_move(&request->rows, &answer->rows);
    rows_free(&answer->rows);
    if (needs_sorting) {
        rows_sort(&request->rows);
    }
    if (request->query.limit > 0) {
        rows_slice(&request->rows, 0, request->query.limit);
    }
    request->count += answer->count;
    if (join_done(&self->join, error)) {
        free(self);
    }
}

static void ask_keys(struct view_reader *reader, struct store_list *list,
                     void (*ask)(struct store *store, struct store_list *list))
{
    size_t count = key_count(reader, &list->query);
    struct view_query *self = calloc(1, sizeof *self + count * sizeof self->keys[0]);
    if (!self) {
        call_finish(&list->call, error_no_memory());
        return;
    }
    self->request = list;
    const struct ns_cache *cache = reader->cache;
    struct key_query *key = self->keys;
    join_begin(&self->join, &list->call);
    for (size_t depth = 0; depth <= ROUTE_MAX_DEPTH; depth++) {
        for (size_t slot = 0; slot < keys_at(reader, &list->query, depth); slot++, key++) {
            route_partition(cache->ns, reader->coverage.generation, &cache->state, depth, slot,
                            key->partition);
            key->list.call = call_new(&reader->job, on_key_answered, self);
            key->list.query = list->query;
            key->list.query.written_after_ms = reader->coverage.expired_ms;
            key->list.query.max_bytes = (list->query.max_bytes + count - 1) / count;
            key->list.partition = key->partition;
            join_add(&self->join);
            ask(&mux_read_view(cache->mux)->store, &key->list);
        }
    }
    join_end(&self->join);
}

void view_reader_list(struct view_reader *reader, struct store_list *list)
{
    ask_keys(reader, list, mux_read_view(reader->cache->mux)->store.ops->list);
}

void view_reader_count(struct view_reader *reader, struct store_list *list)
{
    ask_keys(reader, list, mux_read_view(reader->cache->mux)->store.ops->count);
}

bool view_reader_is_outdated(const struct view_reader *reader)
{
    struct tier *view = mux_read_view(reader->cache->mux);
    return view->ops->recreations(view) != reader->coverage.recreations;
}

/* The margin covers the time that the view takes, unless the clock jumps or the process stalls. */
bool view_reader_still_holds(const struct view_reader *reader)
{
    struct mux *mux = reader->cache->mux;
    int64_t margin_ms = mux->local ? mux->local->timing.margin_ms : mux->timing.margin_ms;
    return mux_now_ms(mux) - reader->coverage.now_ms <= margin_ms &&
           !view_reader_is_outdated(reader);
}

enum reason view_reader_judge(struct view_reader *reader, struct store_list *list,
                              actstore_error *error)
{
    struct mux *mux = reader->cache->mux;
    enum reason reason = REASON_VIEW_COMPLETE;
    if (error || !view_reader_still_holds(reader)) {
        reason = REASON_VIEW_FAILED;
    } else if (coverage_doubts(&reader->coverage, &list->rows)) {
        reason = REASON_DOUBTFUL_COPY;
    }
    if (error) {
        health_report(mux, reader->cache, error);
    } else {
        mux->view_answered_tick = runtime_tick(mux->runtime);
    }
    if (reason != REASON_VIEW_COMPLETE) {
        rows_free(&list->rows);
    }
    return reason;
}
