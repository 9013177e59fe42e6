#include "backend/cosmos/rest/wire.h"

#include "backend/cosmos/rest/container.h"

#define JSON_BODY "content-type: application/json\r\n"
#define CROSS_PARTITION "x-ms-documentdb-query-enablecrosspartition: true\r\n"

/* An account that may merge its ranges refuses every client that does not say it can cope. */
#define COPES_WITH_MERGES "x-ms-cosmos-sdk-supportedcapabilities: 1\r\n"

/* A sorted query's continuation holds a sort key, and the view's can take nearly 1 KB. */
#define CONTINUATION_LIMIT "x-ms-documentdb-responsecontinuationtokenlimitinkb: 4\r\n"

#define USUAL_ROW_BYTES 2048

/* How much of "dbs/D/colls/C/docs/ID" a request's resource link has. */
enum depth {
    ACCOUNT,
    DATABASE,
    CONTAINER,
    DOCUMENT
};

static const struct shape {
    const char *method;
    const char *verb;
    const char *type;
    enum depth depth;
    bool is_feed; /* the path goes on with the type */
    const char *headers;
} shapes[] = {
    [READ_ACCOUNT] = {"GET", "get", "", ACCOUNT, false, ""},
    [CREATE_DATABASE] = {"POST", "post", "dbs", ACCOUNT, true, JSON_BODY},
    [DELETE_DATABASE] = {"DELETE", "delete", "dbs", DATABASE, false, ""},
    [CREATE_CONTAINER] = {"POST", "post", "colls", DATABASE, true, JSON_BODY},
    [READ_CONTAINER] = {"GET", "get", "colls", CONTAINER, false, ""},
    [REPLACE_CONTAINER] = {"PUT", "put", "colls", CONTAINER, false, JSON_BODY},
    [READ_RANGES] = {"GET", "get", "pkranges", CONTAINER, true, ""},
    [CREATE_DOCUMENT] = {"POST", "post", "docs", CONTAINER, true, JSON_BODY},
    [UPSERT_DOCUMENT] = {"POST", "post", "docs", CONTAINER, true,
                         JSON_BODY "x-ms-documentdb-is-upsert: True\r\n"},
    [REPLACE_DOCUMENT] = {"PUT", "put", "docs", DOCUMENT, false, JSON_BODY},
    [DELETE_DOCUMENT] = {"DELETE", "delete", "docs", DOCUMENT, false, ""},
    [READ_DOCUMENT] = {"GET", "get", "docs", DOCUMENT, false, ""},
    [QUERY_DOCUMENTS] = {"POST", "post", "docs", CONTAINER, true,
                         "content-type: application/query+json\r\n"
                         "x-ms-documentdb-isquery: True\r\n" CROSS_PARTITION CONTINUATION_LIMIT},
    [READ_CHANGES] = {"GET", "get", "docs", CONTAINER, true, "a-im: Incremental feed\r\n"},
};

void request_page(struct request *request, int64_t rows, struct span continuation)
{
    request->exchange.likely_reply_bytes = rows < 0 ? SIZE_MAX : (size_t)rows * USUAL_ROW_BYTES;
    buffer_clear(&request->headers);
    buffer_append_text(&request->headers, "x-ms-max-item-count: ");
    buffer_append_int(&request->headers, rows);
    buffer_append_text(&request->headers, "\r\n");
    if (continuation.length > 0) {
        append_header(&request->headers, "x-ms-continuation", continuation);
    }
}

static void compose_link(struct request *request, enum depth depth)
{
    const char *parts[] = {"dbs/",    request->container->plan.database,
                           "/colls/", request->container->plan.name,
                           "/docs/",  buffer_text(&request->id)};
    buffer_clear(&request->link);
    for (size_t i = 0; i < 2 * (size_t)depth && i < COUNT_OF(parts); i++) {
        buffer_append_text(&request->link, parts[i]);
    }
}

static void compose_url(struct request *request, const struct endpoint *endpoint)
{
    const struct shape *shape = &shapes[request->kind];
    struct buffer *url = &request->url;
    buffer_clear(url);
    buffer_append_text(url, endpoint->url);
    buffer_append_text(url, "/");
    append_url_encoded(url, buffer_span(&request->link), true);
    if (shape->is_feed) {
        buffer_append_text(url, shape->depth == ACCOUNT ? "" : "/");
        buffer_append_text(url, shape->type);
    }
}

bool wire_append_session(struct request *request, struct buffer *out)
{
    struct container *container = request->container;
    struct attempts *attempts = &request->attempts;
    if (session_is_empty(&container->session)) {
        return false;
    }
    const struct range *range = *request->range_id
                                    ? range_map_find(&container->ranges, request->range_id)
                                    : container_range_of(container, buffer_span(&request->key));
    if (!range) {
        return session_append_header(&container->session, request->range_id, span_of(""), out);
    }
    if (!*attempts->moved_to) {
        memcpy(attempts->token_range, range->id, RANGE_ID_SIZE);
        return session_append_header(&container->session, range->id, buffer_span(&range->parents),
                                     out);
    }
    struct buffer ancestors = {0};
    buffer_printf(&ancestors, "%s,%s", range->id, buffer_text(&range->parents));
    bool found = session_append_header(&container->session, attempts->moved_to,
                                       buffer_span(&ancestors), out);
    out->failed |= ancestors.failed;
    buffer_free(&ancestors);
    return found || out->failed;
}

static void append_document_headers(struct request *request, struct buffer *out)
{
    if (*request->range_id) {
        append_header(out, "x-ms-documentdb-partitionkeyrangeid", span_of(request->range_id));
    } else {
        buffer_append_text(out, "x-ms-documentdb-partitionkey: [");
        append_ascii_quoted(out, buffer_span(&request->key));
        buffer_append_text(out, "]\r\n");
    }
    /* With this, a container that was created anew refuses the request, even a read of its feed. */
    const char *resource_id = request->container->definition.resource_id;
    if (*resource_id) {
        append_header(out, "x-ms-cosmos-intended-collection-rid", span_of(resource_id));
    }
    size_t offset = out->length;
    bool has_token = is_document_read(request->kind) && wire_append_session(request, out);
    request->attempts.token_offset = has_token ? offset : 0;
}

static actstore_error *compose_headers(struct request *request)
{
    const struct shape *shape = &shapes[request->kind];
    struct client *client = request->container->client;
    struct buffer *out = &request->wire_headers;
    buffer_clear(out);
    buffer_append_text(out, shape->headers);
    buffer_append_span(out, buffer_span(&request->headers));
    if (is_document_request(request->kind)) {
        append_document_headers(request, out);
    }
    clocks_date(&client->clocks, client->runtime);
    append_header(out, "x-ms-date", span_of(client->clocks.date));
    buffer_append_text(out, COPES_WITH_MERGES "x-ms-version: 2020-07-15\r\nauthorization: ");
    struct signed_parts parts = {shape->verb, shape->type, buffer_span(&request->link),
                                 client->clocks.lower_date};
    bool is_post = request->kind == CREATE_DOCUMENT || request->kind == UPSERT_DOCUMENT ||
                   request->kind == QUERY_DOCUMENTS;
    actstore_error *error = credentials_authorize(client->credentials, &parts,
                                                  is_post ? &request->container->posts : NULL, out,
                                                  &request->attempts.credentials);
    buffer_append_text(out, "\r\n");
    return error;
}

/* The service would store a document under such an id, and never find it again. */
static bool is_addressable(const struct buffer *id)
{
    return id->length > 0 && id->data[id->length - 1] != ' ' && !strpbrk(id->data, "/\\#%\t\r\n");
}

actstore_error *wire_compose(struct request *request)
{
    if (request->id.failed || request->key.failed || request->headers.failed ||
        request->body.failed) {
        return error_no_memory();
    }
    if ((names_document(request->kind) || request->id.length > 0) &&
        !is_addressable(&request->id)) {
        return error_new(ACTSTORE_INVALID, "Cosmos DB cannot address the id \"%s\"",
                         buffer_text(&request->id));
    }
    const struct client *client = request->container->client;
    const struct endpoint *endpoint =
        request->kind == READ_ACCOUNT ? &client->account : &client->region;
    compose_link(request, shapes[request->kind].depth);
    compose_url(request, endpoint);
    actstore_error *error = compose_headers(request);
    if (!error && (request->link.failed || request->url.failed || request->wire_headers.failed)) {
        error = error_no_memory();
    }
    struct exchange *exchange = &request->exchange;
    exchange->method = shapes[request->kind].method;
    exchange->url = buffer_text(&request->url);
    exchange->direct = endpoint_is_direct(endpoint);
    exchange->headers = buffer_span(&request->wire_headers);
    exchange->body = buffer_span(&request->body);
    exchange->room = request->room;
    exchange->status = 0;
    exchange->unreachable = false;
    buffer_clear(&exchange->reply_headers);
    buffer_clear(&exchange->reply);
    return error;
}
