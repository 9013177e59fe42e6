#include "io/endpoint.h"

#include "base/timestamp.h"
#include "io/http_text.h"

#include <arpa/inet.h>
#include <stdio.h>

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

static bool read_host(struct span *authority, char host[HOST_SIZE], bool *loopback)
{
    if (authority->length > 0 && authority->data[0] == '[') {
        struct span bracketed = text_cut(authority, ']');
        struct in6_addr address;
        if (bracketed.data + bracketed.length == authority->data ||
            text_cut(authority, ':').length > 0 || !text_copy(bracketed, host, HOST_SIZE) ||
            inet_pton(AF_INET6, host + 1, &address) != 1) {
            return false;
        }
        *loopback = IN6_IS_ADDR_LOOPBACK(&address);
        return true;
    }
    struct span name = text_cut(authority, ':');
    if (name.length == 0 || !text_copy(name, host, HOST_SIZE) ||
        strspn(host, HOST_CHARACTERS) != name.length) {
        return false;
    }
    struct in_addr address;
    *loopback = text_is_nocase(name, "localhost") ||
                (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
    return true;
}

static bool is_port(struct span text)
{
    int64_t port = 0;
    return text.length <= 5 && parse_count(text, &port) && port > 0 && port <= UINT16_MAX;
}

bool endpoint_take(struct span *url, struct endpoint *out)
{
    struct span scheme = text_cut(url, '/');
    bool slashes = text_cut(url, '/').length == 0;
    struct span authority = text_cut(url, '/');
    struct span port = authority;
    *out = (struct endpoint){.secure = text_is_nocase(scheme, "https:")};
    if (!(out->secure || text_is_nocase(scheme, "http:")) || !slashes ||
        !read_host(&port, out->host, &out->loopback) || (port.length > 0 && !is_port(port))) {
        return false;
    }
    snprintf(out->url, sizeof out->url, "%s://%.*s", out->secure ? "https" : "http",
             (int)authority.length, authority.data);
    return true;
}

actstore_error *endpoint_check_private(const struct endpoint *endpoint, const char *plain_hosts,
                                       const char *what)
{
    bool allowed = endpoint->secure || endpoint->loopback;
    for (struct span hosts = span_of(plain_hosts); hosts.length > 0 && !allowed;) {
        allowed = text_is_nocase(text_trim(text_cut(&hosts, ',')), endpoint->host);
    }
    return allowed ? NULL
                   : error_new(ACTSTORE_INVALID,
                               "%s must use https; http is only for this machine, and for an "
                               "emulator whose host is named in http.hosts",
                               what);
}
