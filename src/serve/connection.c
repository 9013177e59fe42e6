/* Each of evhttp's connections has a `struct connection` beside it, which knows the phase that the
 * client is in and has one deadline for that whole phase. We close a connection only from its
 * deadline's callback, and never while a handler holds its request.
 *
 * A reply takes memory that others may be waiting for (budget.h). So a client that takes none of
 * its reply is dropped well before the deadline for taking all of it. */
#include "serve/connection.h"

#include "base/clock.h"

#include <event2/bufferevent_ssl.h>
#include <search.h>
#include <stdlib.h>
#include <sys/ioctl.h>

enum {
    MAX_UNPARSED_BYTES = 65536,
    /* How long a silent client counts as a newcomer. */
    NEWCOMER_S = 2,
    /* A client may take nothing of its reply for one part in this many of `idle_s`. */
    STALLS_IN_IDLE = 15
};

static int compare_keys(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t) * (struct evhttp_connection *const *)left;
    uintptr_t b = (uintptr_t) * (struct evhttp_connection *const *)right;
    return (a > b) - (a < b);
}

struct connection *connection_of(struct endpoint *endpoint, struct evhttp_request *request)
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
    endpoint_review(endpoint);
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
void connection_enter(struct connection *connection, enum phase phase)
{
    struct endpoint *endpoint = connection->endpoint;
    if (is_newcomer(connection) && phase != PHASE_HANDSHAKE) {
        endpoint->newcomers--;
        endpoint_review(endpoint);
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
        connection_enter(connection, connection->endpoint->tls ? PHASE_HANDSHAKE : PHASE_READING);
    } else {
        evhttp_connection_free(http);
    }
}

static void on_sent(struct evhttp_request *request, void *connection)
{
    (void)request;
    connection_enter(connection, PHASE_READING);
}

void connection_begin_reply(struct connection *connection, struct evhttp_request *request)
{
    connection_enter(connection, PHASE_WRITING);
    evhttp_request_set_on_complete_cb(request, on_sent, connection);
}

/* evhttp may free the connection at once. */
static void end_stream(struct connection *connection)
{
    struct evhttp_request *request = connection->streamed->request;
    close_stream(connection);
    connection_begin_reply(connection, request);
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
        connection_enter(connection, PHASE_READING);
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

struct bufferevent *connection_accept(struct event_base *base, void *user)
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
    endpoint_review(endpoint);
    return stream;
}

void connections_expire(struct endpoint *endpoint, enum phase phase)
{
    for (struct connection *connection = LIST_FIRST(&endpoint->connections); connection;
         connection = LIST_NEXT(connection, link)) {
        if (connection->phase == phase) {
            connection->written_by_tick = 0;
            evtimer_add(connection->deadline, &(struct timeval){0});
        }
    }
}
