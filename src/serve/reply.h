/* Replies as OpenWhisk words them: its headers, its error object and its texts. */
#pragma once

#include "serve/endpoint.h"

#define TEXT_NO_CREDENTIALS                                                                        \
    "The resource requires authentication, which was not supplied with the request"
#define TEXT_BAD_CREDENTIALS "The supplied authentication is invalid"
#define TEXT_NO_ROUTE "The requested resource could not be found."
#define TEXT_NOT_FOUND "The requested resource does not exist."
#define TEXT_BAD_METHOD "HTTP method not allowed, supported methods: GET"
#define TEXT_CONFLICT "Resource by this name exists but is not in this collection."
#define TEXT_CORRUPT "Resource is corrupted and cannot be read."
#define TEXT_INTERNAL "There was an internal server error."
#define TEXT_TOO_MANY "Too many concurrent requests in flight for this namespace."
#define TEXT_UNAVAILABLE                                                                           \
    "The server is currently unavailable (because it is overloaded or down for maintenance)."

/* Those that evhttp does not name. */
enum {
    HTTP_PARTIAL = 206,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_CONFLICT = 409,
    HTTP_TOO_MANY_REQUESTS = 429
};

enum {
    REQUEST_ID_SIZE = 129
};

struct reply {
    struct endpoint *endpoint;
    struct evhttp_request *request;
    char id[REQUEST_ID_SIZE];
    int64_t error_due_tick; /* 0, or an error is held back until then */
    int64_t retry_after_ms; /* for a 429 or 503, which asks for at least a second */
};

/* Settles the request id, and adds the headers that every reply has. One of the others follows. */
struct reply reply_begin(struct endpoint *endpoint, struct evhttp_request *request);
/* As endpoint_reply_lent. */
void reply_json(struct reply reply, int status, struct span json, evbuffer_ref_cleanup_cb give_back,
                void *user);
void reply_header(const struct reply *reply, const char *name, const char *value);
void reply_text(const struct reply *reply, const char *text);
void reply_error(const struct reply *reply, int status, const char *text);
