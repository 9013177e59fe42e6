#include "serve/reply.h"

#include "base/buffer.h"
#include "base/clock.h"

#include <event2/buffer.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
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

void reply_header(const struct reply *reply, const char *name, const char *value)
{
    evhttp_add_header(evhttp_request_get_output_headers(reply->request), name, value);
}

void reply_json(struct reply reply, int status, struct span json, evbuffer_ref_cleanup_cb give_back,
                void *user)
{
    endpoint_reply_lent(reply.endpoint, reply.request, status, json, JSON, give_back, user);
}

void reply_text(const struct reply *reply, const char *text)
{
    evbuffer_add(evhttp_request_get_output_buffer(reply->request), text, strlen(text));
    endpoint_reply(reply->endpoint, reply->request, HTTP_OK, "text/plain; charset=UTF-8");
}

struct held_error {
    struct endpoint *endpoint;
    struct evhttp_request *request;
    int status;
};

static void on_error_due(evutil_socket_t fd, short events, void *user)
{
    (void)fd;
    (void)events;
    struct held_error *held = user;
    endpoint_reply(held->endpoint, held->request, held->status, JSON);
    free(held);
}

/* False if the error is due already, or cannot be held for want of memory. */
static bool hold_error(const struct reply *reply, int status)
{
    int64_t wait_ms = reply->error_due_tick - clock_tick();
    struct held_error *held = wait_ms > 0 ? malloc(sizeof *held) : NULL;
    if (!held) {
        return false;
    }
    *held = (struct held_error){reply->endpoint, reply->request, status};
    struct timeval wait = timeval_of(wait_ms);
    if (event_base_once(endpoint_base(reply->endpoint), -1, EV_TIMEOUT, on_error_due, held,
                        &wait)) {
        free(held);
        return false;
    }
    return true;
}

void reply_error(const struct reply *reply, int status, const char *text)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(reply->request);
    if (status == HTTP_UNAUTHORIZED) {
        evhttp_add_header(headers, "WWW-Authenticate",
                          "Basic realm=\"OpenWhisk secure realm\",charset=UTF-8");
    } else if (status == HTTP_BADMETHOD) {
        evhttp_add_header(headers, "Allow", "GET");
    } else if (status == HTTP_TOO_MANY_REQUESTS || status == HTTP_SERVUNAVAIL) {
        char seconds[sizeof "-9223372036854775808"];
        snprintf(seconds, sizeof seconds, "%" PRId64,
                 (max_i64(reply->retry_after_ms, 1) + SECOND_MS - 1) / SECOND_MS);
        evhttp_add_header(headers, "Retry-After", seconds);
    }
    struct buffer json = {0};
    buffer_append_text(&json, "{\"error\":");
    buffer_append_quoted(&json, span_of(text));
    buffer_printf(&json, ",\"code\":\"%s\"}", reply->id);
    if (!json.failed) {
        evbuffer_add(evhttp_request_get_output_buffer(reply->request), json.data, json.length);
    }
    buffer_free(&json);
    if (!hold_error(reply, status)) {
        endpoint_reply(reply->endpoint, reply->request, status, JSON);
    }
}
