#include "serve/reply.h"

#include "base/buffer.h"

#include <event2/buffer.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define JSON "application/json"
#define REQUEST_ID_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_.:=+/@"

/* The caller's id reaches a header and the log, so anything but a plain word is replaced. */
static void settle_id(struct reply *reply)
{
    const char *given =
        evhttp_find_header(evhttp_request_get_input_headers(reply->request), "X-Request-ID");
    size_t length = given ? strspn(given, REQUEST_ID_BYTES) : 0;
    if (length > 0 && length < REQUEST_ID_SIZE && given[length] == '\0') {
        memcpy(reply->id, given, length + 1);
        return;
    }
    uint64_t random[2];
    evutil_secure_rng_get_bytes(random, sizeof random);
    snprintf(reply->id, sizeof reply->id, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
}

struct reply reply_begin(struct endpoint *endpoint, struct evhttp_request *request)
{
    struct reply reply = {.endpoint = endpoint, .request = request};
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    settle_id(&reply);
    evhttp_add_header(headers, "X-Request-ID", reply.id);
    evhttp_add_header(headers, "Access-Control-Allow-Origin", "*");
    evhttp_add_header(headers, "Access-Control-Allow-Headers",
                      "Authorization, Origin, X-Requested-With, Content-Type, Accept, User-Agent");
    evhttp_add_header(headers, "Access-Control-Allow-Methods", "GET, DELETE, POST, PUT, HEAD");
    return reply;
}

void reply_result(const struct reply *reply, actstore_result *result)
{
    endpoint_reply_result(reply->endpoint, reply->request, result, JSON);
}

void reply_text(const struct reply *reply, const char *text)
{
    evbuffer_add(evhttp_request_get_output_buffer(reply->request), text, strlen(text));
    endpoint_reply(reply->endpoint, reply->request, HTTP_OK, "text/plain; charset=UTF-8");
}

void reply_error(const struct reply *reply, int status, const char *text)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(reply->request);
    if (status == HTTP_UNAUTHORIZED) {
        evhttp_add_header(headers, "WWW-Authenticate",
                          "Basic realm=\"OpenWhisk secure realm\",charset=UTF-8");
    } else if (status == HTTP_BADMETHOD) {
        evhttp_add_header(headers, "Allow", "GET");
    }
    struct buffer json = {0};
    buffer_append_text(&json, "{\"error\":");
    buffer_append_quoted(&json, span_of(text));
    buffer_printf(&json, ",\"code\":\"%s\"}", reply->id);
    if (!json.failed) {
        evbuffer_add(evhttp_request_get_output_buffer(reply->request), json.data, json.length);
    }
    buffer_free(&json);
    endpoint_reply(reply->endpoint, reply->request, status, JSON);
}
