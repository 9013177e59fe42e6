/* Put, get, delete and remove: one request each, unless a delete is guarded. */
#include "backend/cosmos/cosmos_tier.h"
#include "backend/cosmos/documents.h"
#include "backend/excerpt.h"

static void address(struct request *request, const char *ns, const char *id, const char *partition)
{
    if (is_view(request->container)) {
        buffer_append_text(&request->id, id);
        buffer_append_text(&request->key, partition);
    } else {
        buffer_append_text(&request->id, ns);
        buffer_append_text(&request->id, "|");
        buffer_append_text(&request->id, id);
        buffer_append_span(&request->key, buffer_span(&request->id));
    }
}

static void on_written(struct call *call, actstore_error *error)
{
    document_finish(request_of(call), error);
}

static void on_copy_written(struct call *call, actstore_error *error)
{
    struct request *request = request_of(call);
    if (!error_is(error, ACTSTORE_TOO_LARGE)) {
        document_finish(request, error);
        return;
    }
    actstore_error_free(error);
    struct store_put put = *CONTAINER_OF(call->user, struct store_put, call);
    struct record excerpt = excerpt_of(put.record);
    put.record = &excerpt;
    buffer_clear(&request->body);
    document_begin(request);
    document_append_copy(&request->body, &put);
    call->done = on_written;
    request_send(request);
}

static void on_primary_written(struct call *call, actstore_error *error)
{
    struct store_put *put = CONTAINER_OF(call->user, struct store_put, call);
    struct request *request = request_of(call);
    if (!error) {
        /* Not the time now: this process may have been stalled since the reply was sent. */
        const struct reply *reply = &request->reply;
        int64_t dated_ms =
            reply->date_ms > 0 ? reply->date_ms : client_now_ms(request->container->client);
        put->written_ms =
            put->stamped ? document_time_ms(json_member(reply->body, "_ts")) : dated_ms;
        error = put->written_ms > 0 ? NULL : reply_damaged("the document's _ts");
    }
    document_finish(request, error);
}

void cosmos_put(struct store *store, struct store_put *put)
{
    struct container *container = container_of_store(store);
    bool view = is_view(container);
    struct request *request =
        document_request(container, view && put->replace ? UPSERT_DOCUMENT : CREATE_DOCUMENT,
                         &put->call, view ? on_copy_written : on_primary_written);
    if (!request) {
        return;
    }
    address(request, put->record->ns, put->record->id, put->partition);
    document_begin(request);
    if (view) {
        document_append_copy(&request->body, put);
    } else {
        document_append_primary(&request->body, put->record, put->call.job->runtime);
    }
    if (view || !put->stamped) {
        buffer_append_text(&request->headers, RETURN_MINIMAL);
    }
    request_send(request);
}

static actstore_error *read_record(struct store_get *get, struct span document)
{
    struct json_cursor cursor = json_cursor_of(document);
    struct document_fields fields;
    actstore_error *error = document_read(&cursor, &get->row, &fields);
    if (error || get->row.record) {
        return error;
    }
    get->deleted = fields.deleted;
    get->foreign = !fields.deleted;
    if (fields.deleted) {
        buffer_append_span(&get->remains, fields.packed);
    }
    return get->remains.failed ? error_no_memory()
                               : error_new(ACTSTORE_NOT_FOUND, "the key holds no live record");
}

static void on_read(struct call *call, actstore_error *error)
{
    struct store_get *get = CONTAINER_OF(call->user, struct store_get, call);
    struct request *request = request_of(call);
    document_finish(request, error ? error : read_record(get, request->reply.body));
}

void cosmos_get(struct store *store, struct store_get *get)
{
    struct request *request =
        document_request(container_of_store(store), READ_DOCUMENT, &get->call, on_read);
    if (request) {
        get->room = get->max_bytes;
        request->room = get->max_bytes ? &get->room : NULL;
        address(request, get->ns, get->id, get->partition);
        request_send(request);
    }
}

static void send_tombstone(struct request *request, const struct store_delete *del)
{
    struct buffer *body = &request->body;
    address(request, del->ns, del->id, del->partition);
    document_begin(request);
    if (is_view(request->container)) {
        buffer_append_text(body, ",\"ttl\":");
        buffer_append_int(body, ttl_seconds(del->ttl_ms));
    } else if (del->remains.length > 0) {
        buffer_append_text(body, ",\"_packed\":");
        buffer_append_span(body, del->remains);
    }
    buffer_append_text(body, ",\"_deleted\":true}");
    buffer_append_text(&request->headers, RETURN_MINIMAL);
    request_send(request);
}

static void read_before_delete(struct container *container, struct store_delete *del);

static void on_guarded_delete(struct call *call, actstore_error *error)
{
    struct request *request = request_of(call);
    if (error_is(error, ACTSTORE_CONFLICT) || error_is(error, ACTSTORE_NOT_FOUND)) {
        actstore_error_free(error); /* the key has changed since it was read */
        read_before_delete(request->container, CONTAINER_OF(call->user, struct store_delete, call));
        request_free(request);
    } else {
        document_finish(request, error);
    }
}

static void on_read_before_delete(struct call *call, actstore_error *error)
{
    struct store_delete *del = CONTAINER_OF(call->user, struct store_delete, call);
    struct request *read = request_of(call);
    bool exists = !error;
    if ((error = error_unless(error, ACTSTORE_NOT_FOUND))) {
        document_finish(read, error);
        return;
    }
    struct request *write =
        document_request(read->container, exists ? REPLACE_DOCUMENT : CREATE_DOCUMENT, &del->call,
                         on_guarded_delete);
    if (write && exists) {
        append_header(&write->headers, "if-match", read->reply.etag);
    }
    if (write) {
        send_tombstone(write, del);
    }
    request_free(read);
}

static void read_before_delete(struct container *container, struct store_delete *del)
{
    struct request *request =
        document_request(container, READ_DOCUMENT, &del->call, on_read_before_delete);
    if (request) {
        address(request, del->ns, del->id, del->partition);
        request_send(request);
    }
}

void cosmos_delete(struct store *store, struct store_delete *del)
{
    struct container *container = container_of_store(store);
    if (del->guarded) {
        read_before_delete(container, del);
        return;
    }
    struct request *request = document_request(container, UPSERT_DOCUMENT, &del->call, on_written);
    if (request) {
        send_tombstone(request, del);
    }
}

static void on_removed(struct call *call, actstore_error *error)
{
    document_finish(request_of(call), error_unless(error, ACTSTORE_NOT_FOUND));
}

void cosmos_remove(struct tier *tier, struct tier_remove *remove)
{
    struct container *container = container_of_store(&tier->store);
    struct request *request =
        document_request(container, DELETE_DOCUMENT, &remove->call, on_removed);
    if (request) {
        buffer_append_text(&request->id, remove->id);
        buffer_append_text(&request->key, is_view(container) ? remove->partition : remove->id);
        request_send(request);
    }
}
