/* An HTTP server with its own event loop: evhttp, and the limits and orderly stop that it lacks.
 * Once it runs, only the thread that runs it may call these. */
#pragma once

#include "base/buffer.h"
#include "serve/address.h"
#include "serve/http_metrics.h"

#include <actstore/actstore.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <openssl/ssl.h>

struct endpoint;

struct endpoint_options {
    struct address address;
    int64_t max_connections;
    int64_t idle_s; /* for a client to send a whole request, or to take a whole reply */
    actstore_log_fn log;
    struct http_metrics *metrics; /* NULL, or where its replies are counted */
    /* Must lead to one endpoint_reply. The request lives until then, even if its client leaves. */
    void (*handle)(struct endpoint *endpoint, struct evhttp_request *request, void *user);
    void *user;
};

static inline struct timeval timeval_of(int64_t ms)
{
    return (struct timeval){.tv_sec = ms / 1000, .tv_usec = ms % 1000 * 1000};
}

/* Listens. `options->address` gains the port that was chosen. */
actstore_error *endpoint_open(struct endpoint_options *options, struct endpoint **out);
struct event_base *endpoint_base(const struct endpoint *endpoint);
/* Takes over `tls`, for the connections to come. */
void endpoint_set_tls(struct endpoint *endpoint, SSL_CTX *tls);

/* Returns once endpoint_stop has been called and every request has had its reply. */
void endpoint_run(struct endpoint *endpoint);
/* Accepts no more, and closes each connection as soon as it has no reply to come or to send. */
void endpoint_stop(struct endpoint *endpoint);
/* Closes connections whose clients have not yet taken their replies. */
void endpoint_drop_slow_clients(struct endpoint *endpoint);
/* Accepts NULL. */
void endpoint_free(struct endpoint *endpoint);

bool endpoint_is_stopping(const struct endpoint *endpoint);
/* For work that outlives its request. endpoint_run does not return before each hold is released. */
void endpoint_hold(struct endpoint *endpoint);
void endpoint_release(struct endpoint *endpoint);

/* A reply whose body has no end. Its client is held to the same deadlines for each piece. */
struct endpoint_stream {
    /* The client has been given all that was sent. */
    void (*on_drained)(struct endpoint_stream *stream);
    /* The last call, for whatever cause, and never from inside one of the functions below. */
    void (*on_closed)(struct endpoint_stream *stream);
    struct evhttp_request *request; /* lent until then */

    /* Private to the endpoint. */
    struct connection *connection;
};

/* Answers `stream->request` with a 200. False if its client has left, and it still needs a reply.
 */
bool endpoint_stream_begin(struct endpoint *endpoint, struct endpoint_stream *stream,
                           const char *content_type);
/* Takes the contents of `piece`, which must not be empty. */
void endpoint_stream_send(struct endpoint_stream *stream, struct evbuffer *piece);
/* Ends the reply once the client has taken what was sent. Later pieces are dropped. */
void endpoint_stream_end(struct endpoint_stream *stream);

/* Sends the request's output buffer as the body. */
void endpoint_reply(struct endpoint *endpoint, struct evhttp_request *request, int status,
                    const char *content_type);
/* Sends `body`, uncopied. `give_back` runs once the body is not needed any more, which
 * may be inside this call, or as late as in endpoint_free. */
void endpoint_reply_lent(struct endpoint *endpoint, struct evhttp_request *request, int status,
                         struct span body, const char *content_type,
                         evbuffer_ref_cleanup_cb give_back, void *user);
