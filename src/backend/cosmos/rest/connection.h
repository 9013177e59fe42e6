/* Connection strings and endpoints. No error repeats any part of the string, as it holds a key. */
#pragma once

#include "io/endpoint.h"

struct connection {
    struct endpoint endpoint;
    struct span key;      /* lent from the string; empty if it has none */
    struct span database; /* likewise, but absent if it has none */
    size_t unused_part;   /* the first part with any other name, counted from 1; or 0 */
};

/* `plain_hosts` is as for endpoint_check_private. */
actstore_error *endpoint_parse(struct span text, const char *plain_hosts, struct endpoint *out);
actstore_error *connection_parse(struct span text, const char *plain_hosts, struct connection *out);
