/* A request is authenticated and routed, and then becomes a read (read.h). Nothing on the way
 * blocks, and everything here runs on the endpoint's thread.
 *
 * `wsk activation poll` repeats a poll that has failed at once, whatever the error, and so can send
 * thousands a second. We cannot tell its requests from others': its credentials may be wrong, its
 * connection new, and its address a proxy's. But it waits for each reply, and always asks for whole
 * records. So the error for any such request is held back until the request is nearly a second
 * old. That needs no record of clients, and delays no success. */
#include "serve/api.h"

#include "base/clock.h"
#include "serve/events/subscriber.h"
#include "serve/read.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FAILED_POLL_MS = 900
};

/* One request, until it is known who sent it. */
struct exchange {
    struct question question; /* first, so that an answer leads back here */
    struct api *api;
    struct reply reply;
};

static void refuse(const struct exchange *exchange, int status, const char *text)
{
    reply_error(&exchange->reply, status, text);
}

static const char *query_of(const struct evhttp_request *request)
{
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
    return query ? query : "";
}

static const char *path_of(const struct evhttp_request *request)
{
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    return path ? path : "";
}

static bool is_get(const struct evhttp_request *request)
{
    return evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
}

static void answer(const struct exchange *exchange, const char *ns, const struct resource *resource)
{
    struct api *api = exchange->api;
    const char *query = query_of(exchange->reply.request);
    struct parameters given = {.skip = -1, .limit = -1, .since_ms = -1, .upto_ms = -1};
    struct complaint complaint;
    int64_t wait_s = 0;
    bool is_sound =
        resource->kind == RESOURCE_TREE ||
        (resource->kind == RESOURCE_RECORD
             ? parse_wait(query, &wait_s, &complaint)
             : parse_parameters(query, actstore_limit_max(api->store), &given, &complaint));
    if (!is_sound) {
        refuse(exchange, HTTP_BADREQUEST, complaint.text);
    } else if (resource->kind == RESOURCE_EVENTS) {
        subscribe(api, &exchange->reply, ns, &given);
    } else {
        read_begin(api, &exchange->reply, ns, resource, &given, wait_s);
    }
}

/* The store is only ever given `ns`, the caller's own, and never the name in the path. */
static void route(const struct exchange *exchange, const char *ns)
{
    const struct evhttp_request *request = exchange->reply.request;
    struct resource resource;
    struct complaint complaint;
    enum path_verdict verdict = parse_path(path_of(request), &resource, &complaint);
    if (verdict == PATH_UNKNOWN) {
        refuse(exchange, HTTP_NOTFOUND, TEXT_NO_ROUTE);
    } else if (!is_get(request)) {
        refuse(exchange, HTTP_BADMETHOD, TEXT_BAD_METHOD);
    } else if (verdict == PATH_MALFORMED) {
        refuse(exchange, HTTP_BADREQUEST, complaint.text);
    } else if (strcmp(resource.ns, "_") != 0 && strcmp(resource.ns, ns) != 0) {
        snprintf(complaint.text, sizeof complaint.text,
                 "The supplied authentication is not authorized to access '%s%s%s'.", resource.ns,
                 resource.id[0] ? "/" : "", resource.id);
        refuse(exchange, HTTP_FORBIDDEN, complaint.text);
    } else {
        answer(exchange, ns, &resource);
    }
}

static void on_identified(struct question *question, enum identity identity, const char *ns)
{
    struct exchange *exchange = (struct exchange *)question;
    switch (identity) {
    case IDENTITY_KNOWN:
        route(exchange, ns);
        break;
    case IDENTITY_MISSING:
        refuse(exchange, HTTP_UNAUTHORIZED, TEXT_NO_CREDENTIALS);
        break;
    case IDENTITY_INVALID:
        refuse(exchange, HTTP_UNAUTHORIZED, TEXT_BAD_CREDENTIALS);
        break;
    case IDENTITY_UNDECIDED:
        refuse(exchange, HTTP_SERVUNAVAIL, TEXT_UNAVAILABLE);
        break;
    }
    free(exchange);
}

void api_identify(const struct api *api, struct evhttp_request *request, struct question *question)
{
    const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
    const char *token = basic_token(evhttp_find_header(headers, "Authorization"));
    struct credentials credentials;
    if (!token || !credentials_of_token(token, &credentials)) {
        question->answer(question, token ? IDENTITY_INVALID : IDENTITY_MISSING, NULL);
    } else if (api->controller) {
        controller_ask(api->controller, token, &credentials, question);
    } else {
        const char *ns = keys_find(api->keys, &credentials);
        question->answer(question, ns ? IDENTITY_KNOWN : IDENTITY_INVALID, ns);
    }
}

static void begin_exchange(struct api *api, const struct reply *reply)
{
    struct exchange *exchange = malloc(sizeof *exchange);
    if (!exchange) {
        reply_error(reply, HTTP_SERVUNAVAIL, TEXT_UNAVAILABLE);
        return;
    }
    *exchange = (struct exchange){.question.answer = on_identified, .api = api, .reply = *reply};
    api_identify(api, reply->request, &exchange->question);
}

void api_handle(struct endpoint *endpoint, struct evhttp_request *request, void *user)
{
    struct reply reply = reply_begin(endpoint, request);
    if (evhttp_request_get_command(request) == EVHTTP_REQ_OPTIONS) {
        if (strstr(path_of(request), "/activations/events")) {
            reply_header(&reply, "Access-Control-Allow-Headers", "Last-Event-ID");
        }
        reply_text(&reply, "OK");
    } else if (is_get(request) && strcmp(path_of(request), "/ping") == 0) {
        reply_text(&reply, "pong");
    } else if (is_get(request) && strcmp(path_of(request), "/ready") == 0) {
        readiness_reply(&((struct api *)user)->readiness, endpoint, request);
    } else {
        reply.error_due_tick = asks_for_docs(query_of(request)) ? clock_tick() + FAILED_POLL_MS : 0;
        begin_exchange(user, &reply);
    }
}
