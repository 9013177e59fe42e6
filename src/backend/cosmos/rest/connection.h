/* Connection strings and endpoints. No error repeats any part of the string, as it holds a key. */
#pragma once

#include "base/error.h"
#include "base/span.h"

#define ENDPOINT_SIZE 288

struct endpoint {
    char url[ENDPOINT_SIZE]; /* "https://host:443", with no slash after it */
    bool secure;
    bool loopback;
};

struct connection {
    struct endpoint endpoint;
    struct span key;      /* lent from the string; empty if it has none */
    struct span database; /* likewise, but absent if it has none */
    size_t unused_part;   /* the first part with any other name, counted from 1; or 0 */
};

/* Accepts https, and http to this machine. */
actstore_error *endpoint_parse(struct span text, struct endpoint *out);
actstore_error *connection_parse(struct span text, struct connection *out);
