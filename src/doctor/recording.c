/* One exchange as JSON, fit to be sent to strangers.
 *
 * What is kept is listed, and all else is left out, so a new header or request cannot leak by being
 * forgotten. A tenant's data can be in a document's id, its key, a query's parameters, a
 * continuation, a page of documents, or a message that repeats one of them. None of those is kept,
 * except for the scratch containers, which hold only what doctor made up. */
#include "doctor/exam.h"

#include <inttypes.h>

#define MOST_TEXT_BYTES 8192

static const char *const harmless_headers[] = {"a-im",
                                               "content-type",
                                               "date",
                                               "etag",
                                               "if-match",
                                               "if-none-match",
                                               "prefer",
                                               "server",
                                               "x-ms-activity-id",
                                               "x-ms-content-path",
                                               "x-ms-cosmos-intended-collection-rid",
                                               "x-ms-date",
                                               "x-ms-documentdb-is-upsert",
                                               "x-ms-documentdb-isquery",
                                               "x-ms-documentdb-partitionkeyrangeid",
                                               "x-ms-gatewayversion",
                                               "x-ms-item-count",
                                               "x-ms-max-item-count",
                                               "x-ms-request-charge",
                                               "x-ms-resource-usage",
                                               "x-ms-retry-after-ms",
                                               "x-ms-serviceversion",
                                               "x-ms-session-token",
                                               "x-ms-substatus",
                                               "x-ms-version"};

/* The service may send any bytes, and the report must be UTF-8. */
static void append_text(struct buffer *out, const char *member, struct span text)
{
    char copy[MOST_TEXT_BYTES + 1] = "";
    if (text.length > 0) {
        memcpy(copy, text.data, min_size(text.length, MOST_TEXT_BYTES));
    }
    message_sanitize(copy);
    buffer_append_text(out, member);
    buffer_append_quoted(out, span_of(copy));
}

static bool is_harmless(struct span name)
{
    for (size_t i = 0; i < COUNT_OF(harmless_headers); i++) {
        if (text_is_nocase(name, harmless_headers[i])) {
            return true;
        }
    }
    return false;
}

/* A header whose value is left out shows its name alone. */
static void append_headers(struct buffer *out, const char *member, struct span headers)
{
    const char *comma = "";
    buffer_printf(out, ",\"%s\":[", member);
    while (headers.length > 0) {
        struct span line = text_trim(text_cut(&headers, '\n'));
        struct span value = line;
        struct span name = text_cut(&value, ':');
        if (name.length < line.length) {
            append_text(out, comma, is_harmless(name) ? line : name);
            comma = ",";
        }
    }
    buffer_append_text(out, "]");
}

static bool is_scratch(const struct exam *exam, const struct container *container)
{
    struct tier *scratch = exam->scratch[container->plan.tier];
    return scratch && container == container_in(scratch);
}

void recording_render(const struct exam *exam, const struct request *request,
                      const actstore_error *error, struct buffer *out)
{
    const struct exchange *exchange = &request->exchange;
    bool is_public = !is_document_request(request->kind) || is_scratch(exam, request->container);
    struct span path = span_of(strchr(strstr(exchange->url, "://") + strlen("://"), '/'));
    if (!is_public && names_document(request->kind)) {
        path.length = (size_t)(strrchr(path.data, '/') + 1 - path.data);
    }
    buffer_printf(out, "{\"method\":\"%s\"", exchange->method);
    append_text(out, ",\"path\":", path);
    append_headers(out, "headers", exchange->headers);
    if (is_public) {
        append_text(out, ",\"body\":", exchange->body);
    } else if (request->kind == QUERY_DOCUMENTS) {
        append_text(out, ",\"query\":", json_inside(json_member(exchange->body, "query")));
    }
    buffer_printf(out, ",\"ms\":%" PRId64,
                  runtime_tick(exam->runtime) - request->attempts.sent_tick);
    if (error) {
        append_text(out, ",\"error\":", span_of(error->message));
    }
    buffer_printf(out, ",\"status\":%d", exchange->status);
    append_headers(out, "reply_headers", buffer_span(&exchange->reply_headers));
    buffer_printf(out, ",\"reply_bytes\":%zu", exchange->reply.length);
    /* A refusal of the credentials repeats what was signed, or names an identity or an address. */
    bool is_kept = exchange->status == 400 ? is_public || !exam->sends_tenant_data
                                           : is_public && exchange->status < 400;
    if (is_kept) {
        append_text(out, ",\"reply\":", buffer_span(&exchange->reply));
    }
    buffer_append_text(out, "}");
}
