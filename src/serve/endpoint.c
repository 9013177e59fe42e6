/* evhttp parses requests and sends replies, but it accepts any number of connections, lets a client
 * that trickles bytes keep one for ever, and cannot stop without dropping requests in flight. A
 * server that faces many tenants needs limits on all three.
 *
 * So each of evhttp's connections has a `struct connection` beside it, which knows the phase that
 * the client is in and has one deadline for that whole phase. The endpoint counts connections, and
 * stops accepting at the limit, so further clients wait in the kernel's backlog and cost us
 * nothing. To stop, it closes the listener and makes the deadline of every idle connection due. The
 * loop ends when no connection and no unanswered request is left.
 *
 * We close a connection only from its deadline's callback, and never while a handler holds its
 * request.
 *
 * A reply takes memory that others may be waiting for (budget.h). So a client that takes none of
 * its reply is dropped well before the deadline for taking all of it.
 *
 * Nothing here limits one client's share of the connections. */
#include "serve/endpoint.h"

#include "base/clock.h"
#include "base/list.h"
#include "serve/log_limit.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/listener.h>
#include <event2/thread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    MAX_HEADER_BYTES = 16384,
    MAX_BODY_BYTES = 16384,
    MAX_UNPARSED_BYTES = 65536,
    ACCEPT_RETRY_US = 100000,
    /* A TLS handshake needs several times the memory of an idle connection, and after a restart
     * every poller makes one. So few are let in at a time, but a silent one soon stops counting. */
    MAX_NEWCOMERS = 128,
    NEWCOMER_S = 2,
    /* A client may take nothing of its reply for one part in this many of `idle_s`. */
    STALLS_IN_IDLE = 15
};

enum phase {
    PHASE_NEW,       /* evhttp has yet to make its connection */
    PHASE_HANDSHAKE, /* a newcomer over TLS has yet to send its first request */
    PHASE_READING,   /* we wait for a request */
    PHASE_HANDLING,  /* the client waits for us */
    PHASE_WRITING,   /* we wait for the client to take the reply, or a piece of a stream */
    PHASE_STREAMING  /* the client waits for the next piece */
};

struct connection {
    struct evhttp_connection *http; /* first, as the key of the endpoint's tree */
    struct endpoint *endpoint;
    struct bufferevent *stream;
    struct evbuffer_cb_entry *input_watch;
    struct event *deadline;
    enum phase phase;
    int64_t asked_tick; /* when its last request had been read */
    /* In PHASE_WRITING, where `deadline` fires at intervals to see whether the client reads. */
    int64_t written_by_tick;
    size_t untaken_bytes;
    struct endpoint_stream *streamed; /* NULL unless its reply is one */
    bool ends_stream;
    LIST_ENTRY(connection) link;
};

struct endpoint {
    struct endpoint_options options;
    struct event_base *base;
    struct evhttp *http;
    struct evhttp_bound_socket *listener; /* NULL once stopping */
    struct event *accept_retry;
    SSL_CTX *tls;

    LIST_HEAD(, connection) connections;
    void *tree; /* of the same, by their evhttp_connection */
    int64_t connection_count;
    int newcomers; /* in PHASE_NEW or PHASE_HANDSHAKE */
    size_t unanswered;
    struct log_limit accept_log;
    struct log_limit stall_log;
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

/* Follows every change of the counts. Clients past the limit wait in the kernel's backlog. */
static void review(struct endpoint *endpoint)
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
    review(endpoint);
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

/* ---- Connections ---- */

static int compare_keys(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t) * (struct evhttp_connection *const *)left;
    uintptr_t b = (uintptr_t) * (struct evhttp_connection *const *)right;
    return (a > b) - (a < b);
}

static struct connection *connection_of(struct endpoint *endpoint, struct evhttp_request *request)
{
    struct evhttp_connection *http = evhttp_request_get_connection(request);
    struct connection **found = tfind(&http, &endpoint->tree, compare_keys);
    return found ? *found : NULL;
}

static bool is_newcomer(const struct connection *connection)
{
    return connection->phase == PHASE_NEW || connection->phase == PHASE_HANDSHAKE;
}

static void forget(struct connection *connection)
{
    struct endpoint *endpoint = connection->endpoint;
    if (connection->input_watch) {
        evbuffer_remove_cb_entry(bufferevent_get_input(connection->stream),
                                 connection->input_watch);
    }
    endpoint->newcomers -= is_newcomer(connection);
    tdelete(connection, &endpoint->tree, compare_keys);
    LIST_REMOVE(connection, link);
    event_free(connection->deadline);
    bufferevent_decref(connection->stream);
    free(connection);
    endpoint->connection_count--;
    review(endpoint);
}

static void close_stream(struct connection *connection)
{
    struct endpoint_stream *stream = connection->streamed;
    connection->streamed = NULL;
    connection->ends_stream = false;
    stream->on_closed(stream);
}

/* When it is the client that left, evhttp has detached the request, and leaves it to us. */
static void on_closed(struct evhttp_connection *http, void *user)
{
    (void)http;
    struct connection *connection = user;
    if (connection->streamed) {
        struct evhttp_request *request = connection->streamed->request;
        close_stream(connection);
        if (!evhttp_request_get_connection(request)) {
            evhttp_send_reply_end(request);
        }
    }
    forget(connection);
}

/* The kernel's share counts too: it can hold megabytes, and asks us for more only when much of that
 * has gone. */
static size_t count_untaken(const struct connection *connection)
{
    int in_kernel = 0;
    ioctl(bufferevent_getfd(connection->stream), TIOCOUTQ, &in_kernel);
    return evbuffer_get_length(bufferevent_get_output(connection->stream)) + (size_t)in_kernel;
}

/* SIZE_MAX is for a reply that has yet to be counted. That is done soon, once the sockets' buffers
 * have filled. */
static void await_progress(struct connection *connection, size_t untaken_bytes)
{
    int64_t stall_ms =
        max_i64(connection->endpoint->options.idle_s * SECOND_MS / STALLS_IN_IDLE, SECOND_MS);
    int64_t wait_ms = min_i64(untaken_bytes == SIZE_MAX ? stall_ms / 4 : stall_ms,
                              max_i64(connection->written_by_tick - clock_tick(), 0));
    connection->untaken_bytes = untaken_bytes;
    struct timeval wait = timeval_of(wait_ms);
    evtimer_add(connection->deadline, &wait);
}

static void check_progress(struct connection *connection)
{
    size_t untaken_bytes = count_untaken(connection);
    if (untaken_bytes == connection->untaken_bytes) {
        log_limited(&connection->endpoint->stall_log, "dropped a client",
                    "it does not read its reply");
        evhttp_connection_free(connection->http);
    } else {
        await_progress(connection, untaken_bytes);
    }
}

/* The deadline is for the whole phase, so a client gains nothing by trickling bytes. */
static void enter(struct connection *connection, enum phase phase)
{
    struct endpoint *endpoint = connection->endpoint;
    if (is_newcomer(connection) && phase != PHASE_HANDSHAKE) {
        endpoint->newcomers--;
        review(endpoint);
    }
    connection->phase = phase;
    if (phase == PHASE_STREAMING && (connection->ends_stream || !endpoint->listener)) {
        evtimer_add(connection->deadline, &(struct timeval){0});
    } else if (phase == PHASE_HANDLING || phase == PHASE_STREAMING) {
        evtimer_del(connection->deadline);
    } else if (phase == PHASE_WRITING) {
        connection->written_by_tick = clock_tick() + endpoint->options.idle_s * SECOND_MS;
        await_progress(connection, SIZE_MAX);
    } else {
        bool unwanted = !endpoint->listener;
        int64_t allowed_s = phase == PHASE_HANDSHAKE ? NEWCOMER_S : endpoint->options.idle_s;
        evtimer_add(connection->deadline, &(struct timeval){.tv_sec = unwanted ? 0 : allowed_s});
    }
}

/* evhttp's own limits miss pipelined requests and the size line of a chunk. */
static bool is_flooded(const struct connection *connection)
{
    return evbuffer_get_length(bufferevent_get_input(connection->stream)) > MAX_UNPARSED_BYTES;
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *user)
{
    (void)input;
    struct connection *connection = user;
    if (change->n_added && is_flooded(connection)) {
        event_active(connection->deadline, EV_TIMEOUT, 0);
    }
}

/* libevent 2.1 does not announce a connection, but makes it the argument of the stream's
 * callbacks. That is NULL if the connection is gone already. */
static void adopt(struct connection *connection)
{
    void *http = NULL;
    bufferevent_getcb(connection->stream, NULL, NULL, NULL, &http);
    connection->http = http;
    if (!http) {
        forget(connection);
        return;
    }
    evhttp_connection_set_closecb(http, on_closed, connection);
    connection->input_watch =
        evbuffer_add_cb(bufferevent_get_input(connection->stream), on_input, connection);
    if (connection->input_watch && tsearch(connection, &connection->endpoint->tree, compare_keys)) {
        enter(connection, connection->endpoint->tls ? PHASE_HANDSHAKE : PHASE_READING);
    } else {
        evhttp_connection_free(http);
    }
}

static void on_sent(struct evhttp_request *request, void *connection)
{
    (void)request;
    enter(connection, PHASE_READING);
}

/* evhttp may free the connection at once. */
static void end_stream(struct connection *connection)
{
    struct evhttp_request *request = connection->streamed->request;
    close_stream(connection);
    enter(connection, PHASE_WRITING);
    evhttp_request_set_on_complete_cb(request, on_sent, connection);
    evhttp_send_reply_end(request);
}

static void on_deadline(evutil_socket_t fd, short events, void *user)
{
    (void)fd;
    (void)events;
    struct connection *connection = user;
    if (connection->phase == PHASE_NEW) {
        adopt(connection);
    } else if (connection->phase == PHASE_HANDSHAKE && !is_flooded(connection)) {
        enter(connection, PHASE_READING);
    } else if (connection->phase == PHASE_WRITING && !is_flooded(connection) &&
               clock_tick() < connection->written_by_tick) {
        check_progress(connection);
    } else if (connection->phase == PHASE_STREAMING && !is_flooded(connection)) {
        end_stream(connection);
    } else if (connection->phase != PHASE_HANDLING) {
        evhttp_connection_free(connection->http);
    }
}

static struct bufferevent *stream_new(const struct endpoint *endpoint)
{
    if (!endpoint->tls) {
        return bufferevent_socket_new(endpoint->base, -1, BEV_OPT_CLOSE_ON_FREE);
    }
    SSL *session = SSL_new(endpoint->tls);
    return session
               ? bufferevent_openssl_socket_new(endpoint->base, -1, session,
                                                BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE)
               : NULL;
}

static struct bufferevent *on_accepted(struct event_base *base, void *user)
{
    struct endpoint *endpoint = user;
    struct connection *connection = calloc(1, sizeof *connection);
    struct event *deadline = connection ? evtimer_new(base, on_deadline, connection) : NULL;
    struct bufferevent *stream = deadline ? stream_new(endpoint) : NULL;
    if (!stream) {
        if (deadline) {
            event_free(deadline);
        }
        free(connection);
        return NULL;
    }
    *connection = (struct connection){.endpoint = endpoint, .stream = stream, .deadline = deadline};
    bufferevent_incref(stream);
    LIST_INSERT_HEAD(&endpoint->connections, connection, link);
    event_active(deadline, EV_TIMEOUT, 0); /* runs before the socket is first polled */
    if (++endpoint->connection_count == endpoint->options.max_connections) {
        log_limited(&endpoint->accept_log, "new clients must wait", "too many connections");
    }
    endpoint->newcomers++;
    review(endpoint);
    return stream;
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
        review(endpoint);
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
    if (!connection) { /* on_accepted failed, and evhttp fell back on a plain socket */
        evhttp_send_error(request, HTTP_SERVUNAVAIL, NULL);
        return;
    }
    enter(connection, PHASE_HANDLING);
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
        enter(connection, PHASE_WRITING);
        evhttp_request_set_on_complete_cb(request, on_sent, connection);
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

/* ---- Streams ---- */

bool endpoint_stream_begin(struct endpoint *endpoint, struct endpoint_stream *stream,
                           const char *content_type)
{
    struct connection *connection = stream->connection = connection_of(endpoint, stream->request);
    if (!connection) {
        return false;
    }
    connection->streamed = stream;
    struct evkeyvalq *headers = evhttp_request_get_output_headers(stream->request);
    evhttp_add_header(headers, "Content-Type", content_type);
    evhttp_add_header(headers, "Connection", "close");
    http_metrics_count(endpoint->options.metrics, stream->request, HTTP_OK,
                       clock_tick() - connection->asked_tick);
    evhttp_send_reply_start(stream->request, HTTP_OK, NULL);
    bufferevent_enable(connection->stream, EV_READ); /* to see the client leave */
    enter(connection, PHASE_STREAMING);
    endpoint_release(endpoint);
    return true;
}

static void on_piece_taken(struct evhttp_connection *http, void *user)
{
    (void)http;
    struct connection *connection = user;
    enter(connection, PHASE_STREAMING);
    connection->streamed->on_drained(connection->streamed);
}

void endpoint_stream_send(struct endpoint_stream *stream, struct evbuffer *piece)
{
    struct connection *connection = stream->connection;
    if (!connection->ends_stream && connection->endpoint->listener) {
        if (connection->phase != PHASE_WRITING) {
            enter(connection, PHASE_WRITING);
        }
        evhttp_send_reply_chunk_with_cb(stream->request, piece, on_piece_taken, connection);
    }
    evbuffer_drain(piece, evbuffer_get_length(piece));
}

void endpoint_stream_end(struct endpoint_stream *stream)
{
    stream->connection->ends_stream = true;
    if (stream->connection->phase == PHASE_STREAMING) {
        enter(stream->connection, PHASE_STREAMING);
    }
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
    evhttp_set_bevcb(http, on_accepted, endpoint);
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

static void expire(struct endpoint *endpoint, enum phase phase)
{
    for (struct connection *connection = LIST_FIRST(&endpoint->connections); connection;
         connection = LIST_NEXT(connection, link)) {
        if (connection->phase == phase) {
            connection->written_by_tick = 0;
            evtimer_add(connection->deadline, &(struct timeval){0});
        }
    }
}

void endpoint_stop(struct endpoint *endpoint)
{
    if (endpoint->listener) {
        evhttp_del_accept_socket(endpoint->http, endpoint->listener);
        endpoint->listener = NULL;
    }
    expire(endpoint, PHASE_HANDSHAKE);
    expire(endpoint, PHASE_READING);
    expire(endpoint, PHASE_STREAMING);
    review(endpoint);
}

void endpoint_drop_slow_clients(struct endpoint *endpoint)
{
    expire(endpoint, PHASE_WRITING);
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
