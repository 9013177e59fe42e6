#include "backend/cosmos/rest/connection.h"

#include "backend/cosmos/rest/text.h"
#include "base/timestamp.h"

#include <arpa/inet.h>
#include <stdio.h>

#define HOST_SIZE 256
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

actstore_error *endpoint_parse(struct span text, struct endpoint *out)
{
    struct span scheme = text_cut(&text, '/');
    bool slashes = text_cut(&text, '/').length == 0;
    struct span authority = text_cut(&text, '/');
    struct span port = authority;
    char host[HOST_SIZE];
    *out = (struct endpoint){.secure = text_is_nocase(scheme, "https:")};
    if (!(out->secure || text_is_nocase(scheme, "http:")) || !slashes || text.length > 0 ||
        !read_host(&port, host, &out->loopback) || (port.length > 0 && !is_port(port))) {
        return error_new(ACTSTORE_INVALID,
                         "AccountEndpoint must look like https://NAME.documents.azure.com:443/");
    }
    if (!out->secure && !out->loopback) {
        return error_new(ACTSTORE_INVALID,
                         "AccountEndpoint must use https; http is only for this machine");
    }
    snprintf(out->url, sizeof out->url, "%s://%.*s", out->secure ? "https" : "http",
             (int)authority.length, authority.data);
    return NULL;
}

static actstore_error *set_once(struct span *slot, struct span value, const char *name)
{
    if (slot->data) {
        return error_new(ACTSTORE_INVALID, "the connection string gives %s twice", name);
    }
    *slot = text_trim(value);
    return NULL;
}

actstore_error *connection_parse(struct span text, struct connection *out)
{
    struct span endpoint = {0};
    actstore_error *error = NULL;
    *out = (struct connection){0};
    for (size_t place = 1; text.length > 0 && !error; place++) {
        struct span part = text_trim(text_cut(&text, ';'));
        struct span value = part;
        struct span name = text_trim(text_cut(&value, '='));
        if (part.length > 0 && name.length == part.length) {
            error = error_new(ACTSTORE_INVALID,
                              "part %zu of the connection string is not NAME=VALUE; it should read "
                              "AccountEndpoint=URL;AccountKey=KEY;",
                              place);
        } else if (text_is_nocase(name, "AccountEndpoint")) {
            error = set_once(&endpoint, value, "AccountEndpoint");
        } else if (text_is_nocase(name, "AccountKey")) {
            error = set_once(&out->key, value, "AccountKey");
        } else if (text_is_nocase(name, "Database")) {
            error = set_once(&out->database, value, "Database");
        } else if (part.length > 0 && out->unused_part == 0) {
            out->unused_part = place;
        }
    }
    /* The name is shown in messages, so a key must not slip into it. */
    if (!error && out->database.data && memchr(out->database.data, '=', out->database.length)) {
        error = error_new(ACTSTORE_INVALID, "the connection string lacks a ';' after its Database");
    }
    if (!error && !endpoint.data) {
        error = error_new(ACTSTORE_INVALID, "the connection string has no AccountEndpoint; copy it "
                                            "from the account's Keys page");
    }
    return error ? error : endpoint_parse(endpoint, &out->endpoint);
}
