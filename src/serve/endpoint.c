/* evhttp parses requests and sends replies, but it accepts any number of connections, lets a client
 * that trickles bytes keep one for ever, and cannot stop without dropping requests in flight. A
 * server that faces many tenants needs limits on all three.
 *
 * So the endpoint counts connections, and stops accepting at the limit. Further clients wait in the
 * kernel's backlog and cost us nothing. Each connection has a deadline (connection.c). To stop, the
 * endpoint closes the listener and makes the deadline of every idle connection due. The loop ends
 * when no connection and no unanswered request is left.
 *
 * Nothing here limits one client's share of the connections. */
#include "base/clock.h"
#include "serve/connection.h"

#include <errno.h>
#include <event2/listener.h>
#include <event2/thread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_HEADER_BYTES = 16384,
    MAX_BODY_BYTES = 16384,
    ACCEPT_RETRY_US = 100000,
    /* A TLS handshake needs several times the memory of an idle connection, and after a restart
     * every poller makes one. So few are let in at a time, but a silent one soon stops counting. */
    MAX_NEWCOMERS = 128
};

/* evhttp keeps the argument of the listener's error callback for itself. */
static _Thread_local struct endpoint *running;

/* ---- Accepting ---- */

static void set_accepting(struct endpoint *endpoint, bool accepting)
{
    if (endpoint->listener) {
        (accepting ? evconnlistener_enable
                   : evconnlistener_disable)(evhttp_bound_socket_get_listener(endpoint->listener));
    }
}

void endpoint_review(struct endpoint *endpoint)
{
    set_accepting(endpoint, endpoint->connection_count < endpoint->options.max_connections &&
                                endpoint->newcomers < MAX_NEWCOMERS);
    if (!endpoint->listener && !endpoint->connection_count && !endpoint->unanswered) {
        event_base_loopexit(endpoint->base, NULL);
    }
}

static void on_accept_retry(evutil_socket_t fd, short events, void *endpoint)
{
    (void)fd;
    (void)events;
    endpoint_review(endpoint);
}

/* Out of descriptors the socket stays readable, so trying again at once would spin. */
static void on_accept_error(struct evconnlistener *listener, void *http)
{
    (void)listener;
    (void)http;
    log_limited(&running->accept_log, "cannot accept a connection", strerror(errno));
    set_accepting(running, false);
    evtimer_add(running->accept_retry, &(struct timeval){.tv_usec = ACCEPT_RETRY_US});
}

/* ---- Requests ---- */

void endpoint_hold(struct endpoint *endpoint)
{
    endpoint->unanswered++;
}

void endpoint_release(struct endpoint *endpoint)
{
    endpoint->unanswered--;
    if (!endpoint->listener) {
        endpoint_review(endpoint);
    }
}

bool endpoint_is_stopping(const struct endpoint *endpoint)
{
    return !endpoint->listener;
}

static void on_request(struct evhttp_request *request, void *user)
{
    struct endpoint *endpoint = user;
    struct connection *connection = connection_of(endpoint, request);
    if (!connection) { /* connection_accept failed, and evhttp fell back on a plain socket */
        evhttp_send_error(request, HTTP_SERVUNAVAIL, NULL);
        return;
    }
    connection_enter(connection, PHASE_HANDLING);
    connection->asked_tick = clock_tick();
    endpoint_hold(endpoint);
    endpoint->options.handle(endpoint, request, endpoint->options.user);
}

/* For some methods evhttp would take a body for the next request. */
static bool has_body(struct evhttp_request *request)
{
    const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
    const char *length = evhttp_find_header(headers, "Content-Length");
    return (length && strcmp(length, "0") != 0) || evhttp_find_header(headers, "Transfer-Encoding");
}

void endpoint_reply(struct endpoint *endpoint, struct evhttp_request *request, int status,
                    const char *content_type)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    struct evbuffer *body = evhttp_request_get_output_buffer(request);
    struct connection *connection = connection_of(endpoint, request);
    char length[sizeof "18446744073709551615"];
    snprintf(length, sizeof length, "%zu", evbuffer_get_length(body));
    evhttp_add_header(headers, "Content-Type", content_type);
    evhttp_add_header(headers, "Content-Length", length);
    if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD) {
        evbuffer_drain(body, evbuffer_get_length(body));
    }
    if (!endpoint->listener || has_body(request)) {
        evhttp_add_header(headers, "Connection", "close");
    }
    if (connection) {
        connection_begin_reply(connection, request);
    }
    http_metrics_count(endpoint->options.metrics, request, status,
                       connection ? clock_tick() - connection->asked_tick : -1);
    /* evhttp knows no phrase for this one. */
    evhttp_send_reply(request, status, status == 429 ? "Too Many Requests" : NULL, NULL);
    endpoint_release(endpoint);
}

void endpoint_reply_lent(struct endpoint *endpoint, struct evhttp_request *request, int status,
                         struct span body, const char *content_type,
                         evbuffer_ref_cleanup_cb give_back, void *user)
{
    bool lent = evbuffer_add_reference(evhttp_request_get_output_buffer(request), body.data,
                                       body.length, give_back, user) == 0;
    if (!lent) {
        give_back(body.data, body.length, user);
    }
    endpoint_reply(endpoint, request, lent ? status : HTTP_INTERNAL, content_type);
}

/* ---- The endpoint ---- */

/* Takes over the descriptor. */
static bool assemble(struct endpoint *endpoint, int fd)
{
    /* Other threads hand work to the loop with event_active. */
    struct event_base *base = endpoint->base = evthread_use_pthreads() ? NULL : event_base_new();
    endpoint->accept_retry = base ? evtimer_new(base, on_accept_retry, endpoint) : NULL;
    struct evhttp *http = endpoint->http = endpoint->accept_retry ? evhttp_new(base) : NULL;
    endpoint->listener = http ? evhttp_accept_socket_with_handle(http, fd) : NULL;
    if (!endpoint->listener) {
        close(fd);
        return false;
    }
    evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(endpoint->listener),
                                on_accept_error);
    evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD | EVHTTP_REQ_OPTIONS |
                                         EVHTTP_REQ_PUT | EVHTTP_REQ_POST | EVHTTP_REQ_PATCH |
                                         EVHTTP_REQ_DELETE);
    evhttp_set_max_headers_size(http, MAX_HEADER_BYTES);
    evhttp_set_max_body_size(http, MAX_BODY_BYTES);
    evhttp_set_bevcb(http, connection_accept, endpoint);
    evhttp_set_gencb(http, on_request, endpoint);
    return true;
}

actstore_error *endpoint_open(struct endpoint_options *options, struct endpoint **out)
{
    struct endpoint *endpoint = calloc(1, sizeof *endpoint);
    if (!endpoint) {
        return error_no_memory();
    }
    int fd = -1;
    actstore_error *error = address_listen(&options->address, &fd);
    endpoint->options = *options;
    endpoint->accept_log.log = endpoint->stall_log.log = options->log;
    if (!error && !assemble(endpoint, fd)) {
        error = error_new(ACTSTORE_SETUP, "cannot start an HTTP server: %s", strerror(errno));
    }
    if (error) {
        endpoint_free(endpoint);
        return error;
    }
    *out = endpoint;
    return NULL;
}

struct event_base *endpoint_base(const struct endpoint *endpoint)
{
    return endpoint->base;
}

void endpoint_set_tls(struct endpoint *endpoint, SSL_CTX *tls)
{
    SSL_CTX_free(endpoint->tls);
    endpoint->tls = tls;
}

void endpoint_run(struct endpoint *endpoint)
{
    running = endpoint;
    event_base_loop(endpoint->base, EVLOOP_NO_EXIT_ON_EMPTY);
}

void endpoint_stop(struct endpoint *endpoint)
{
    if (endpoint->listener) {
        evhttp_del_accept_socket(endpoint->http, endpoint->listener);
        endpoint->listener = NULL;
    }
    connections_expire(endpoint, PHASE_HANDSHAKE);
    connections_expire(endpoint, PHASE_READING);
    connections_expire(endpoint, PHASE_STREAMING);
    endpoint_review(endpoint);
}

void endpoint_drop_slow_clients(struct endpoint *endpoint)
{
    connections_expire(endpoint, PHASE_WRITING);
}

void endpoint_free(struct endpoint *endpoint)
{
    if (!endpoint) {
        return;
    }
    if (endpoint->http) {
        evhttp_free(endpoint->http);
    }
    if (endpoint->accept_retry) {
        event_free(endpoint->accept_retry);
    }
    if (endpoint->base) {
        event_base_free(endpoint->base);
    }
    SSL_CTX_free(endpoint->tls);
    free(endpoint);
}
