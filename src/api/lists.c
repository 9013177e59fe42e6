/* actstore_list and actstore_count. */
#include "api/operation.h"
#include "api/query.h"
#include "api/searches.h"

#include <inttypes.h>

struct list_operation {
    struct operation operation;
    actstore_query query;
    struct store_list list;
};

static void on_listed(struct call *call, actstore_error *error)
{
    struct list_operation *self = call->user;
    actstore_result *result = self->operation.result;
    struct rows *rows = &self->list.rows;
    error = error ? error : check_max_bytes(rows->bytes, self->list.query.max_bytes);
    if (!error) {
        result_take_rows(result, rows, self->query.form);
        result_set_verdict(result, self->list.verdict);
    }
    if (!error && rows->count > 0 && result->verdict.more != ACTSTORE_MORE_NO) {
        cursor_format(&rows->items[rows->count - 1].key, 0, result->cursor);
    }
    rows_free(&self->list.rows);
    operation_complete(&self->operation, error);
}

static void on_counted(struct call *call, actstore_error *error)
{
    struct list_operation *self = call->user;
    actstore_result *result = self->operation.result;
    if (!error) {
        result->count = self->list.count;
        buffer_printf(&result->json, "{\"activations\":%" PRIu64 "}", result->count);
        result_set_verdict(result, self->list.verdict);
    }
    operation_complete(&self->operation, error);
}

static struct store_list *prepare(struct operation *operation,
                                  void (*done)(struct call *, actstore_error *))
{
    struct list_operation *self = (struct list_operation *)operation;
    actstore_store *store = operation->store;
    operation_reads(operation, self->query.ns);
    self->list.call = operation_call(operation, done);
    self->list.query =
        query_resolve(&self->query, store->config->settings.limit_max, mux_now_ms(store->mux));
    return &self->list;
}

static void start_list(struct operation *operation)
{
    struct store *front = operation->store->front;
    front->ops->list(front, prepare(operation, on_listed));
}

static void start_count(struct operation *operation)
{
    struct store *front = operation->store->front;
    front->ops->count(front, prepare(operation, on_counted));
}

int64_t actstore_limit_max(const actstore_store *store)
{
    return store ? store->config->settings.limit_max : 0;
}

static actstore_status submit(actstore_store *store, const struct operation_kind *kind,
                              const actstore_query *query, struct reply_to reply_to)
{
    actstore_error *refusal = store && query ? query_check_namespace(query) : error_null_argument();
    if (store && query && !refusal) {
        refusal = query_check_limit(query, store->config->settings.limit_max);
    }
    if (query && !refusal && filter_needs_scan(&query->filter)) {
        return searches_submit(store, kind->start == start_count, query, reply_to);
    }
    struct list_operation *self =
        query && !refusal ? operation_new(store, kind, sizeof *self) : NULL;
    if (self) {
        self->query = *query;
    }
    return operation_submit((struct operation *)self, refusal, reply_to);
}

actstore_status actstore_list_async(actstore_store *store, const actstore_query *query,
                                    actstore_callback callback, void *user, actstore_ticket *ticket,
                                    actstore_error **error)
{
    static const struct operation_kind kind = {.start = start_list};
    return submit(store, &kind, query, (struct reply_to){callback, user, ticket, error});
}

actstore_status actstore_count_async(actstore_store *store, const actstore_query *query,
                                     actstore_callback callback, void *user,
                                     actstore_ticket *ticket, actstore_error **error)
{
    static const struct operation_kind kind = {.start = start_count};
    return submit(store, &kind, query, (struct reply_to){callback, user, ticket, error});
}

actstore_status actstore_list(actstore_store *store, const actstore_query *query,
                              actstore_result **out, actstore_error **error)
{
    struct waiter waiter = {0};
    return waiter_wait(&waiter, actstore_list_async(store, query, REPLY_TO_WAITER(waiter)), out,
                       error);
}

actstore_status actstore_count(actstore_store *store, const actstore_query *query,
                               actstore_result **out, actstore_error **error)
{
    struct waiter waiter = {0};
    return waiter_wait(&waiter, actstore_count_async(store, query, REPLY_TO_WAITER(waiter)), out,
                       error);
}
