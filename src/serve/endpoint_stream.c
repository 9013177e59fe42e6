/* A reply whose body has no end. Its connection goes back and forth between PHASE_STREAMING and
 * PHASE_WRITING, and connection.c ends it. */
#include "base/clock.h"
#include "serve/connection.h"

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
    connection_enter(connection, PHASE_STREAMING);
    endpoint_release(endpoint);
    return true;
}

static void on_piece_taken(struct evhttp_connection *http, void *user)
{
    (void)http;
    struct connection *connection = user;
    connection_enter(connection, PHASE_STREAMING);
    connection->streamed->on_drained(connection->streamed);
}

void endpoint_stream_send(struct endpoint_stream *stream, struct evbuffer *piece)
{
    struct connection *connection = stream->connection;
    if (!connection->ends_stream && connection->endpoint->listener) {
        if (connection->phase != PHASE_WRITING) {
            connection_enter(connection, PHASE_WRITING);
        }
        evhttp_send_reply_chunk_with_cb(stream->request, piece, on_piece_taken, connection);
    }
    evbuffer_drain(piece, evbuffer_get_length(piece));
}

void endpoint_stream_end(struct endpoint_stream *stream)
{
    stream->connection->ends_stream = true;
    if (stream->connection->phase == PHASE_STREAMING) {
        connection_enter(stream->connection, PHASE_STREAMING);
    }
}
