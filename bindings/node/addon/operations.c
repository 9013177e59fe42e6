/* Submits operations to a handle's queue, and makes streams. Each operation gives its ticket. */
#include "addon.h"

#include <stdlib.h>

struct operation {
    struct call call;
    struct handle handle;
    actstore_query *query; /* owned */
    actstore_ticket ticket;
};

/* The last arguments of every _async function. */
#define TO_QUEUE(op) ACTSTORE_TO_QUEUE, (op).handle.queue, &(op).ticket, &(op).call.error

static struct operation begin(napi_env env, napi_callback_info info)
{
    struct operation op = {.call = call_begin(env, info)};
    op.handle = argument_handle(&op.call);
    return op;
}

static actstore_status set_term(void *query, const char *key, const char *value,
                                actstore_error **error)
{
    return actstore_query_set(query, key, value, error);
}

/* The handle is followed by a namespace and the query's terms. */
static struct operation begin_with_query(napi_env env, napi_callback_info info)
{
    struct operation op = begin(env, info);
    const char *ns = argument_text(&op.call, 1);
    TRY(&op.call, actstore_query_new(ns, &op.query, &op.call.error));
    argument_pairs(&op.call, 2, set_term, op.query);
    return op;
}

/* Tickets count up from 1, so a double holds them. */
static napi_value end(struct operation *op)
{
    actstore_query_free(op->query);
    return call_end(&op->call, make_number(&op->call, (double)op->ticket));
}

static napi_value init(napi_env env, napi_callback_info info)
{
    struct operation op = begin(env, info);
    TRY(&op.call, actstore_init_async(op.handle.store, TO_QUEUE(op)));
    return end(&op);
}

static napi_value put(napi_env env, napi_callback_info info)
{
    struct operation op = begin(env, info);
    void *json = NULL;
    size_t length = 0;
    TRY(&op.call, napi_get_buffer_info(env, argument(&op.call, 1), &json, &length));
    uint32_t flags = (uint32_t)argument_number(&op.call, 2);
    TRY(&op.call,
        actstore_put_async(op.handle.store, json ? json : "", length, flags, TO_QUEUE(op)));
    return end(&op);
}

static napi_value get(napi_env env, napi_callback_info info)
{
    struct operation op = begin(env, info);
    const char *ns = argument_text(&op.call, 1);
    const char *id = argument_text(&op.call, 2);
    int32_t part = (int32_t)argument_number(&op.call, 3);
    size_t max_bytes = (size_t)argument_number(&op.call, 4);
    int64_t wait_ms = argument_number(&op.call, 5);
    TRY(&op.call,
        actstore_get_within_async(op.handle.store, ns, id, part, max_bytes, wait_ms, TO_QUEUE(op)));
    return end(&op);
}

static napi_value delete_record(napi_env env, napi_callback_info info)
{
    struct operation op = begin(env, info);
    const char *ns = argument_text(&op.call, 1);
    const char *id = argument_text(&op.call, 2);
    TRY(&op.call, actstore_delete_async(op.handle.store, ns, id, TO_QUEUE(op)));
    return end(&op);
}

typedef actstore_status ask_fn(actstore_store *store, const actstore_query *query,
                               actstore_callback callback, void *user, actstore_ticket *ticket,
                               actstore_error **error);

static napi_value ask(napi_env env, napi_callback_info info, ask_fn *submit)
{
    struct operation op = begin_with_query(env, info);
    TRY(&op.call, submit(op.handle.store, op.query, TO_QUEUE(op)));
    return end(&op);
}

static napi_value list(napi_env env, napi_callback_info info)
{
    return ask(env, info, actstore_list_async);
}

static napi_value count(napi_env env, napi_callback_info info)
{
    return ask(env, info, actstore_count_async);
}

static napi_value stats(napi_env env, napi_callback_info info)
{
    return ask(env, info, actstore_stats_async);
}

static napi_value tree(napi_env env, napi_callback_info info)
{
    struct operation op = begin_with_query(env, info);
    const char *id = argument_text(&op.call, 3);
    TRY(&op.call, actstore_tree_async(op.handle.store, op.query, id, TO_QUEUE(op)));
    return end(&op);
}

static napi_value metrics(napi_env env, napi_callback_info info)
{
    struct operation op = begin(env, info);
    int32_t format = (int32_t)argument_number(&op.call, 1);
    TRY(&op.call, actstore_metrics_async(op.handle.store, format, TO_QUEUE(op)));
    return end(&op);
}

/* JavaScript holds a stream through a pointer to it, so that it can free the stream early. */
static void free_stream_holder(napi_env env, void *data, void *hint)
{
    (void)env;
    (void)hint;
    actstore_stream **holder = data;
    actstore_stream_free(*holder);
    free(holder);
}

static napi_value end_with_stream(struct operation *op, actstore_stream *stream)
{
    actstore_stream **holder = malloc(sizeof *holder);
    if (holder) {
        *holder = stream;
    } else {
        actstore_stream_free(stream);
    }
    actstore_query_free(op->query);
    return call_end(&op->call, make_owner(&op->call, holder, free_stream_holder));
}

static actstore_stream *argument_stream(struct call *call, size_t index)
{
    actstore_stream **holder = argument_owned(call, index);
    return holder ? *holder : NULL;
}

static napi_value follow(napi_env env, napi_callback_info info)
{
    struct operation op = begin_with_query(env, info);
    const char *token = argument_text(&op.call, 3);
    actstore_stream *stream = NULL;
    TRY(&op.call, actstore_follow(op.handle.store, op.query, token, &stream, &op.call.error));
    return end_with_stream(&op, stream);
}

static napi_value list_all(napi_env env, napi_callback_info info)
{
    struct operation op = begin_with_query(env, info);
    actstore_stream *stream = NULL;
    TRY(&op.call, actstore_list_all(op.handle.store, op.query, &stream, &op.call.error));
    return end_with_stream(&op, stream);
}

static napi_value export_all(napi_env env, napi_callback_info info)
{
    struct operation op = begin(env, info);
    const char *ns = argument_text(&op.call, 1);
    actstore_stream *stream = NULL;
    TRY(&op.call, actstore_export(op.handle.store, ns, &stream, &op.call.error));
    return end_with_stream(&op, stream);
}

static napi_value stream_next(napi_env env, napi_callback_info info)
{
    struct operation op = begin(env, info);
    actstore_stream *stream = argument_stream(&op.call, 1);
    TRY(&op.call, actstore_stream_next_async(stream, TO_QUEUE(op)));
    return end(&op);
}

static napi_value stream_token(napi_env env, napi_callback_info info)
{
    struct call call = call_begin(env, info);
    actstore_stream *stream = argument_stream(&call, 0);
    const char *token = NULL;
    TRY(&call, actstore_stream_token(stream, &token, &call.error));
    return call_end(&call, make_text(&call, token, NAPI_AUTO_LENGTH));
}

static napi_value free_stream(napi_env env, napi_callback_info info)
{
    struct call call = call_begin(env, info);
    actstore_stream **holder = argument_owned(&call, 0);
    if (holder) {
        actstore_stream_free(*holder);
        *holder = NULL;
    }
    return call_end(&call, NULL);
}

const napi_property_descriptor operation_functions[] = {
    {"init", .method = init},
    {"put", .method = put},
    {"get", .method = get},
    {"delete", .method = delete_record},
    {"list", .method = list},
    {"count", .method = count},
    {"stats", .method = stats},
    {"tree", .method = tree},
    {"metrics", .method = metrics},
    {"follow", .method = follow},
    {"listAll", .method = list_all},
    {"export", .method = export_all},
    {"streamNext", .method = stream_next},
    {"streamToken", .method = stream_token},
    {"freeStream", .method = free_stream},
    {0},
};
