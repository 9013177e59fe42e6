/* A request passes through authenticate, route and the store, and nothing on the way blocks.
 * Everything here runs on the endpoint's thread, except on_store_finished. */
#include "serve/api.h"

#include "serve/parameters.h"
#include "serve/reply.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One request, from its arrival to its reply. */
struct exchange {
    struct question question; /* first, so that an answer leads back here */
    struct api *api;
    struct reply reply;
    struct event *handoff;

    /* Written by the store's thread before it activates `handoff`. */
    actstore_result *result;
    actstore_error *error;
};

static void exchange_free(struct exchange *exchange)
{
    event_free(exchange->handoff);
    free(exchange);
}

static void refuse(struct exchange *exchange, int status, const char *text)
{
    reply_error(&exchange->reply, status, text);
    exchange_free(exchange);
}

/* ---- The store ---- */

/* The cause goes to the log alone: it is the operator's business, not the caller's. */
static void refuse_for_store(struct exchange *exchange, actstore_error *error)
{
    actstore_status status = actstore_error_status(error);
    if (status == ACTSTORE_NOT_FOUND) {
        refuse(exchange, HTTP_NOTFOUND, TEXT_NOT_FOUND);
    } else if (status == ACTSTORE_CONFLICT) {
        refuse(exchange, HTTP_CONFLICT, TEXT_CONFLICT);
    } else {
        char subject[sizeof "request  failed" + REQUEST_ID_SIZE];
        snprintf(subject, sizeof subject, "request %s failed", exchange->reply.id);
        log_limited(&exchange->api->store_log, subject, actstore_error_message(error));
        refuse(exchange, HTTP_INTERNAL, status == ACTSTORE_CORRUPT ? TEXT_CORRUPT : TEXT_INTERNAL);
    }
    actstore_error_free(error);
}

static void on_handed_back(evutil_socket_t fd, short events, void *user)
{
    (void)fd;
    (void)events;
    struct exchange *exchange = user;
    if (exchange->error) {
        refuse_for_store(exchange, exchange->error);
    } else {
        reply_result(&exchange->reply, exchange->result);
        exchange_free(exchange);
    }
}

/* On the store's I/O thread, which must neither block nor touch evhttp. */
static void on_store_finished(actstore_status status, actstore_result *result,
                              actstore_error *error, void *user)
{
    (void)status;
    struct exchange *exchange = user;
    exchange->result = result;
    exchange->error = error;
    event_active(exchange->handoff, 0, 0);
}

static void get(struct exchange *exchange, const char *ns, const struct resource *resource)
{
    actstore_error *error = NULL;
    if (actstore_get_async(exchange->api->store, ns, resource->id, resource->part,
                           on_store_finished, exchange, NULL, &error) != ACTSTORE_OK) {
        refuse_for_store(exchange, error);
    }
}

static bool set_number(actstore_query *query, const char *key, int64_t value,
                       actstore_error **error)
{
    char text[sizeof "-9223372036854775808"];
    snprintf(text, sizeof text, "%" PRId64, value);
    return value < 0 || actstore_query_set(query, key, text, error) == ACTSTORE_OK;
}

static bool narrow(actstore_query *query, const struct parameters *given, actstore_error **error)
{
    return set_number(query, "skip", given->skip, error) &&
           set_number(query, "limit", given->limit, error) &&
           set_number(query, "since", given->since_ms, error) &&
           set_number(query, "upto", given->upto_ms, error) &&
           actstore_query_set(query, "name", given->name, error) == ACTSTORE_OK &&
           actstore_query_set(query, "docs", given->docs ? "true" : "false", error) == ACTSTORE_OK;
}

static void list(struct exchange *exchange, const char *ns, const char *query_text)
{
    actstore_store *store = exchange->api->store;
    struct parameters given;
    struct complaint complaint;
    if (!parse_parameters(query_text, actstore_limit_max(store), &given, &complaint)) {
        refuse(exchange, HTTP_BADREQUEST, complaint.text);
        return;
    }
    actstore_query *query = NULL;
    actstore_error *error = NULL;
    if (actstore_query_new(ns, &query, &error) == ACTSTORE_OK && narrow(query, &given, &error)) {
        (given.count ? actstore_count_async : actstore_list_async)(store, query, on_store_finished,
                                                                   exchange, NULL, &error);
    }
    actstore_query_free(query);
    if (error) {
        refuse_for_store(exchange, error);
    }
}

/* ---- Who is asking, and for what ---- */

static const char *path_of(const struct evhttp_request *request)
{
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    return path ? path : "";
}

static bool is_get(const struct evhttp_request *request)
{
    return evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
}

/* The store is only ever given `ns`, the caller's own, and never the name in the path. */
static void route(struct exchange *exchange, const char *ns)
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
    } else if (resource.id[0]) {
        get(exchange, ns, &resource);
    } else {
        const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
        list(exchange, ns, query ? query : "");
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
}

static void authenticate(struct exchange *exchange)
{
    const struct api *api = exchange->api;
    const struct evkeyvalq *headers = evhttp_request_get_input_headers(exchange->reply.request);
    const char *token = basic_token(evhttp_find_header(headers, "Authorization"));
    struct question *question = &exchange->question;
    struct credentials credentials;
    if (!token || !credentials_of_token(token, &credentials)) {
        on_identified(question, token ? IDENTITY_INVALID : IDENTITY_MISSING, NULL);
    } else if (api->controller) {
        question->answer = on_identified;
        controller_ask(api->controller, token, &credentials, question);
    } else {
        const char *ns = keys_find(api->keys, &credentials);
        on_identified(question, ns ? IDENTITY_KNOWN : IDENTITY_INVALID, ns);
    }
}

static void begin_exchange(struct api *api, const struct reply *reply)
{
    struct exchange *exchange = malloc(sizeof *exchange);
    struct event *handoff =
        exchange ? event_new(endpoint_base(reply->endpoint), -1, 0, on_handed_back, exchange)
                 : NULL;
    if (!handoff) {
        free(exchange);
        reply_error(reply, HTTP_INTERNAL, TEXT_INTERNAL);
        return;
    }
    *exchange = (struct exchange){.api = api, .reply = *reply, .handoff = handoff};
    authenticate(exchange);
}

void api_handle(struct endpoint *endpoint, struct evhttp_request *request, void *user)
{
    struct reply reply = reply_begin(endpoint, request);
    if (evhttp_request_get_command(request) == EVHTTP_REQ_OPTIONS) {
        reply_text(&reply, "OK");
    } else if (is_get(request) && strcmp(path_of(request), "/ping") == 0) {
        reply_text(&reply, "pong");
    } else {
        begin_exchange(user, &reply);
    }
}
