/* HTTP, as Azure's clients see it: libcurl in production, the simulator in tests. */
#pragma once

#include "base/buffer.h"
#include "io/loop.h"
#include "io/settings.h"

/* Owned by the sender, and left alone from `send` until `done`. */
struct exchange {
    const char *method;
    const char *url;     /* has a scheme and a path, and is already percent-encoded */
    struct span headers; /* lines of "name: value\r\n" */
    struct span body;
    int64_t timeout_ms;
    size_t likely_reply_bytes; /* a guess by which to size buffers; 0 for a small reply */
    bool direct;               /* no proxy applies */
    /* NULL, or how many bytes the bodies of successes may still take. Several exchanges may share
     * it. The transport counts it down, and ends one that would pass it with ACTSTORE_TOO_LARGE. */
    size_t *room;
    /* `error` means that no whole reply came, so the request may or may not have been applied. */
    void (*done)(struct exchange *exchange, actstore_error *error);

    /* Filled by the transport; cleared before `send`, and freed, by the sender. */
    int status;
    struct buffer reply_headers; /* lines as above, names in any case */
    struct buffer reply;
    bool unreachable; /* with an error: the host is unknown, or refused the connection */

    void *transfer; /* the transport's own */
};

struct transport {
    /* Unless this fails, `done` runs once, later. The sender keeps to the setting `connections`. */
    actstore_error *(*send)(struct transport *transport, struct exchange *exchange);
    /* Forgets an exchange in flight: `done` will not run. */
    void (*abandon)(struct transport *transport, struct exchange *exchange);
    /* Only when nothing is in flight. */
    void (*close)(struct transport *transport);
};

actstore_error *curl_transport_open(struct loop *loop, const struct settings *settings,
                                    struct transport **out);
