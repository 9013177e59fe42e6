/* One HTTP exchange as a call, for a client that needs no pool of requests. It is tried once. */
#pragma once

#include "io/call.h"
#include "io/endpoint.h"
#include "io/transport.h"

/* Zero-initialised is ready. It can be filled and sent again. */
struct http_call {
    struct call call; /* succeeds if a whole reply came, whatever its status */
    struct buffer url;
    struct buffer headers;
    struct exchange exchange; /* set `method`, `body` and `timeout_ms`; then read the reply */
};

/* Starts `url` with the endpoint and a slash, and empties `headers` and the body. */
void http_begin(struct http_call *http, const char *method, const struct endpoint *endpoint);
/* Over the runtime's transport. */
void http_send(struct http_call *http, struct call call);
/* Wipes the buffers, since they hold credentials. */
void http_free(struct http_call *http);

/* Whether the same request may get a better reply later. */
static inline bool http_status_may_pass(int status)
{
    return status == 408 || status == 429 || status >= 500;
}
