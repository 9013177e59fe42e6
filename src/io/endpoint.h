/* The scheme, host and port of a URL. */
#pragma once

#include "base/error.h"
#include "base/span.h"

#define ENDPOINT_SIZE 288
#define HOST_SIZE 256

struct endpoint {
    char url[ENDPOINT_SIZE]; /* "https://host:443", with no slash after it */
    char host[HOST_SIZE];
    bool secure;
    bool loopback;
};

/* Takes an http or https endpoint off the front of `url`, and the slash after it. */
bool endpoint_take(struct span *url, struct endpoint *out);
/* Whether secrets may be sent there: over https, to this machine, or to one of `plain_hosts`, which
 * is the setting "http.hosts". `what` names the endpoint in the error. */
actstore_error *endpoint_check_private(const struct endpoint *endpoint, const char *plain_hosts,
                                       const char *what);

/* No proxy applies to this machine, and none may see a request that is not encrypted. */
static inline bool endpoint_is_direct(const struct endpoint *endpoint)
{
    return endpoint->loopback || !endpoint->secure;
}
