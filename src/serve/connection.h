/* What endpoint.c, endpoint_stream.c and connection.c share. Everyone else uses endpoint.h. */
#pragma once

#include "base/list.h"
#include "serve/endpoint.h"
#include "serve/log_limit.h"

#include <event2/bufferevent.h>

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

/* Must follow every change of the counts. It accepts clients or not, and ends a stopping loop. */
void endpoint_review(struct endpoint *endpoint);

/* For evhttp_set_bevcb, with the endpoint as `user`. */
struct bufferevent *connection_accept(struct event_base *base, void *user);
/* NULL if the client has left. */
struct connection *connection_of(struct endpoint *endpoint, struct evhttp_request *request);
/* Sets the phase's deadline. */
void connection_enter(struct connection *connection, enum phase phase);
/* Enters PHASE_WRITING, and PHASE_READING once the client has taken the reply. */
void connection_begin_reply(struct connection *connection, struct evhttp_request *request);
/* Makes the deadline due of every connection in that phase. */
void connections_expire(struct endpoint *endpoint, enum phase phase);
