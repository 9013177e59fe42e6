/* actstore_follow, actstore_export, actstore_list_all, actstore_read_archive and their batches. */
#include "api/operation.h"
#include "api/query.h"
#include "base/fork.h"
#include "persist/plan.h"
#include "persist/sinks/archive/reader.h"
#include "stream/follow.h"

#include <stdlib.h>

struct actstore_stream {
    actstore_store *store;
    uint64_t generation; /* the store's, which it may outlive */
    struct stream *source;
    struct follower *follower; /* the same, or NULL for an export */
    enum record_form form;
    actstore_progress_fn progress;
    void *progress_user;
    struct buffer token;
    atomic_int holders; /* the caller, and a batch in flight */
};

struct batch_operation {
    struct operation operation;
    actstore_stream *stream;
    struct stream_batch batch;
};

void actstore_stream_free(actstore_stream *stream)
{
    if (stream && atomic_fetch_sub(&stream->holders, 1) == 1) {
        if (stream->source) {
            stream->source->free(stream->source);
        }
        buffer_free(&stream->token);
        free(stream);
    }
}

/* Each gives a new stream its source. `text` is a token, a namespace or a location. */
typedef actstore_error *stream_starter(actstore_stream *stream, const actstore_query *query,
                                       const char *text);

static struct query resolve(const actstore_stream *stream, const actstore_query *query)
{
    return query_resolve(query, 1, runtime_wall_ms(&stream->store->runtime));
}

static actstore_error *start_following(actstore_stream *stream, const actstore_query *query,
                                       const char *token)
{
    if (query->upto.kind != MOMENT_NONE) {
        return error_new(ACTSTORE_INVALID, "a follower has no end, so its query takes no upto");
    }
    struct query filter = resolve(stream, query);
    filter.since_ms = query->since.kind == MOMENT_NONE ? FOREVER_MS : filter.since_ms;
    filter.limit = (size_t)max_i64(query->limit, 0);
    actstore_error *error =
        follower_new(&filter, &stream->store->runtime, token, &stream->follower);
    stream->source = error ? NULL : &stream->follower->stream;
    stream->form = FORM_EXTENDED;
    return error;
}

static actstore_error *start_exporting(actstore_stream *stream, const actstore_query *query,
                                       const char *ns)
{
    (void)query;
    struct query everything = query_all(ns);
    everything.detail = DETAIL_FULL;
    stream->form = FORM_STORED;
    return exporter_new(&everything, true, &stream->source);
}

static actstore_error *start_listing(actstore_stream *stream, const actstore_query *query,
                                     const char *unused)
{
    (void)unused;
    struct query matches = resolve(stream, query);
    stream->form = query->form;
    stream->progress = query->progress;
    stream->progress_user = query->progress_user;
    return exporter_new(&matches, false, &stream->source);
}

static actstore_error *start_reading_archive(actstore_stream *stream, const actstore_query *query,
                                             const char *location)
{
    struct query matches = resolve(stream, query);
    struct storage_options options = {.runtime = &stream->store->runtime,
                                      .use = STORAGE_READ,
                                      .threaded = stream->store->threaded};
    stream->form = FORM_STORED;
    return archive_reader_new(location, options, &matches, &stream->source);
}

/* Takes over `failure`, which is NULL unless the arguments were bad. `start` is NULL without a
 * query. */
static actstore_status open_stream(actstore_store *store, stream_starter *start,
                                   const actstore_query *query, const char *text,
                                   actstore_error *failure, actstore_stream **out,
                                   actstore_error **error)
{
    if (!failure) {
        failure =
            store && out && start ? fork_check_owner(store->generation) : error_null_argument();
    }
    actstore_stream *stream = failure || !start ? NULL : calloc(1, sizeof *stream);
    if (stream) {
        stream->store = store;
        stream->generation = fork_generation();
        atomic_init(&stream->holders, 1);
        failure = start(stream, query, text);
    } else if (!failure) {
        failure = error_no_memory();
    }
    if (failure) {
        actstore_stream_free(stream);
    }
    if (out) {
        *out = failure ? NULL : stream;
    }
    return error_deliver(failure, error);
}

actstore_status actstore_follow(actstore_store *store, const actstore_query *query,
                                const char *token, actstore_stream **out, actstore_error **error)
{
    return open_stream(store, query ? start_following : NULL, query, token,
                       query ? query_check_namespace(query) : NULL, out, error);
}

actstore_status actstore_export(actstore_store *store, const char *ns, actstore_stream **out,
                                actstore_error **error)
{
    return open_stream(store, start_exporting, NULL, ns,
                       ns ? check_entity_name("namespace", span_of(ns)) : NULL, out, error);
}

actstore_status actstore_list_all(actstore_store *store, const actstore_query *query,
                                  actstore_stream **out, actstore_error **error)
{
    return open_stream(store, query ? start_listing : NULL, query, NULL,
                       query ? query_check_order(query) : NULL, out, error);
}

actstore_status actstore_read_archive(actstore_store *store, const char *archive,
                                      const actstore_query *query, actstore_stream **out,
                                      actstore_error **error)
{
    actstore_error *failure =
        archive && query ? plan_archive_location(&archive) : error_null_argument();
    return open_stream(store, start_reading_archive, query, archive, failure, out, error);
}

static actstore_error *check_idle(const actstore_stream *stream)
{
    actstore_error *error = fork_check_owner(stream->generation);
    return error || stream->holders == 1
               ? error
               : error_new(ACTSTORE_MISUSE, "a batch of this stream is still in flight");
}

static actstore_status lend_token(actstore_stream *stream, bool is_short, const char **token,
                                  actstore_error **error)
{
    if (!stream || !token) {
        return error_deliver(error_null_argument(), error);
    }
    *token = NULL;
    actstore_error *refusal = stream->follower
                                  ? check_idle(stream)
                                  : error_new(ACTSTORE_MISUSE, "an export has no token");
    if (refusal) {
        return error_deliver(refusal, error);
    }
    buffer_clear(&stream->token);
    follower_token(stream->follower, is_short, &stream->token);
    *token = stream->token.failed ? NULL : stream->token.data;
    return error_deliver(*token ? NULL : error_no_memory(), error);
}

actstore_status actstore_stream_token(actstore_stream *stream, const char **token,
                                      actstore_error **error)
{
    return lend_token(stream, false, token, error);
}

actstore_status actstore_stream_short_token(actstore_stream *stream, const char **token,
                                            actstore_error **error)
{
    return lend_token(stream, true, token, error);
}

static bool is_idle_follower(const actstore_stream *stream)
{
    return stream && stream->follower && stream->holders == 1;
}

int actstore_stream_can_replace(const actstore_stream *stream, const actstore_stream *other)
{
    return is_idle_follower(stream) && is_idle_follower(other) && stream->store == other->store &&
           follower_can_replace(stream->follower, other->follower);
}

/* All that can fail happens here, before the stream moves on. */
static actstore_error *render_batch(struct stream_batch *batch, const struct rows *rows)
{
    struct batch_operation *self = batch->call.user;
    actstore_result *result = self->operation.result;
    result_set_rows(result, rows, self->stream->form);
    result_set_verdict(result, batch->verdict);
    result->source = batch->sources;
    return result_check(result);
}

static void on_batch(struct call *call, actstore_error *error)
{
    struct batch_operation *self = call->user;
    const actstore_stream *stream = self->stream;
    if (!error && self->batch.more && stream->progress) {
        stream->progress(self->batch.examined, self->batch.reached_ms, stream->progress_user);
    }
    self->operation.result->verdict.more = self->batch.more ? ACTSTORE_MORE_YES : ACTSTORE_MORE_NO;
    operation_complete(&self->operation, error);
}

static void start_batch(struct operation *operation)
{
    struct batch_operation *self = (struct batch_operation *)operation;
    operation_reads(operation, self->stream->source->ns);
    self->batch = (struct stream_batch){.call = operation_call(operation, on_batch),
                                        .mux = operation->store->mux,
                                        .primary = operation->store->tiers[TIER_PRIMARY],
                                        .packing = operation->store->front,
                                        .deliver = render_batch};
    self->stream->source->next(self->stream->source, &self->batch);
}

static void clean_up_batch(struct operation *operation)
{
    actstore_stream_free(((struct batch_operation *)operation)->stream);
}

actstore_status actstore_stream_next_async(actstore_stream *stream, actstore_callback callback,
                                           void *user, actstore_ticket *ticket,
                                           actstore_error **error)
{
    static const struct operation_kind kind = {.start = start_batch, .clean_up = clean_up_batch};
    actstore_error *refusal = stream ? check_idle(stream) : error_null_argument();
    struct batch_operation *self =
        stream && !refusal ? operation_new(stream->store, &kind, sizeof *self) : NULL;
    if (self) {
        self->stream = stream;
        stream->holders++;
    }
    return operation_submit((struct operation *)self, refusal,
                            (struct reply_to){callback, user, ticket, error});
}

actstore_status actstore_stream_next(actstore_stream *stream, actstore_result **out,
                                     actstore_error **error)
{
    struct waiter waiter = {0};
    return waiter_wait(&waiter, actstore_stream_next_async(stream, REPLY_TO_WAITER(waiter)), out,
                       error);
}
