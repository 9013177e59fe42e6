/* A tier_doc is a document in a partition of its own, with its body under "_note". It has none of
 * the members that queries look for. Its version is its etag. */
#include "backend/cosmos/cosmos_tier.h"
#include "backend/cosmos/documents.h"

static struct request *doc_request(struct tier *tier, enum request_kind kind, struct tier_doc *doc,
                                   void (*done)(struct call *, actstore_error *))
{
    struct request *request =
        document_request(container_of_store(&tier->store), kind, &doc->call, done);
    if (request) {
        buffer_append_text(&request->id, doc->id);
        buffer_append_text(&request->key, doc->id);
        /* Behind a burst of records, cached control documents and a leader's lease would expire. */
        request->urgent = is_view(request->container);
    }
    return request;
}

static struct tier_doc *doc_of(const struct call *call)
{
    return CONTAINER_OF(call->user, struct tier_doc, call);
}

static actstore_error *read_version(struct tier_doc *doc, const struct reply *reply)
{
    bool sound = reply->etag.length > 0 && text_copy(reply->etag, doc->version, DOC_VERSION_SIZE);
    return sound ? NULL : reply_damaged("the document's etag");
}

static actstore_error *read_doc(struct tier_doc *doc, const struct reply *reply)
{
    struct span body = json_member(reply->body, "_note");
    if (!body.data) {
        return error_new(ACTSTORE_CORRUPT, "document \"%s\" is not as actstore wrote it", doc->id);
    }
    buffer_clear(&doc->found);
    buffer_append_span(&doc->found, body);
    doc->modified_ms = document_time_ms(json_member(reply->body, "_ts"));
    return doc->found.failed ? error_no_memory() : read_version(doc, reply);
}

static void on_read(struct call *call, actstore_error *error)
{
    struct request *request = request_of(call);
    if (error_is(error, ACTSTORE_NOT_FOUND)) {
        doc_of(call)->version[0] = '\0';
    }
    document_finish(request, error ? error : read_doc(doc_of(call), &request->reply));
}

void cosmos_doc_read(struct tier *tier, struct tier_doc *doc)
{
    struct request *request = doc_request(tier, READ_DOCUMENT, doc, on_read);
    if (request) {
        request_send(request);
    }
}

static void on_written(struct call *call, actstore_error *error)
{
    struct request *request = request_of(call);
    if (error_is(error, ACTSTORE_NOT_FOUND)) {
        actstore_error_free(error);
        error = error_new(ACTSTORE_CONFLICT, "document \"%s\" has been deleted", doc_of(call)->id);
    }
    document_finish(request, error ? error : read_version(doc_of(call), &request->reply));
}

void cosmos_doc_write(struct tier *tier, struct tier_doc *doc)
{
    enum request_kind kind = doc->overwrite  ? UPSERT_DOCUMENT
                             : *doc->version ? REPLACE_DOCUMENT
                                             : CREATE_DOCUMENT;
    struct request *request = doc_request(tier, kind, doc, on_written);
    if (!request) {
        return;
    }
    buffer_append_text(&request->headers, RETURN_MINIMAL);
    if (kind == REPLACE_DOCUMENT) {
        append_header(&request->headers, "if-match", span_of(doc->version));
    }
    document_begin(request);
    buffer_append_text(&request->body, ",\"_note\":");
    buffer_append_span(&request->body, doc->body);
    if (is_view(request->container)) {
        buffer_append_text(&request->body, ",\"ttl\":");
        buffer_append_int(&request->body, doc->ttl_ms ? ttl_seconds(doc->ttl_ms) : -1);
    }
    buffer_append_text(&request->body, "}");
    request_send(request);
}

static void on_deleted(struct call *call, actstore_error *error)
{
    if (error_is(error, ACTSTORE_NOT_FOUND)) {
        actstore_error_free(error);
        error = NULL;
    }
    document_finish(request_of(call), error);
}

void cosmos_doc_delete(struct tier *tier, struct tier_doc *doc)
{
    struct request *request = doc_request(tier, DELETE_DOCUMENT, doc, on_deleted);
    if (request) {
        request_send(request);
    }
}
