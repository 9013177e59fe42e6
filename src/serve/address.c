#include "serve/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static bool is_port(const char *text)
{
    return text[0] && !text[strspn(text, "0123456789")] && strtoul(text, NULL, 10) <= UINT16_MAX;
}

actstore_error *address_resolve(const char *option, const char *text, struct address *out)
{
    const char *colon = strrchr(text, ':');
    const char *port = colon ? colon + 1 : text;
    int length = colon ? (int)(colon - text) : 0;
    bool bracketed = length > 2 && text[0] == '[' && colon[-1] == ']';
    if (!is_port(port) || (!bracketed && memchr(text, ':', (size_t)length))) {
        return error_new(ACTSTORE_INVALID, "--%s takes PORT, HOST:PORT or [IPV6]:PORT, not '%s'",
                         option, text);
    }
    char host[NI_MAXHOST] = "127.0.0.1";
    if (length > 0) {
        snprintf(host, sizeof host, "%.*s", length - 2 * bracketed, text + bracketed);
    }
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    int code = getaddrinfo(host, port, &hints, &found);
    if (code != 0) {
        return error_new(ACTSTORE_SETUP, "--%s: cannot resolve '%s': %s", option, host,
                         gai_strerror(code));
    }
    *out = (struct address){.length = found->ai_addrlen};
    memcpy(&out->socket, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return NULL;
}

actstore_error *address_listen(struct address *address, int *descriptor)
{
    struct sockaddr *name = (struct sockaddr *)&address->socket;
    int on = 1;
    int fd = socket(name->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* Connections inherit TCP_NODELAY. Without it a TLS reply waits for a delayed ACK. */
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
        bind(fd, name, address->length) == 0 && listen(fd, SOMAXCONN) == 0 &&
        getsockname(fd, name, &address->length) == 0) {
        *descriptor = fd;
        return NULL;
    }
    const char *cause = strerror(errno);
    char text[ADDRESS_TEXT_SIZE];
    if (fd >= 0) {
        close(fd);
    }
    return error_new(ACTSTORE_SETUP, "cannot listen on %s: %s", address_format(address, text),
                     cause);
}

const char *address_format(const struct address *address, char text[ADDRESS_TEXT_SIZE])
{
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    getnameinfo((const struct sockaddr *)&address->socket, address->length, host, sizeof host, port,
                sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(text, ADDRESS_TEXT_SIZE, strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
    return text;
}

bool host_is_loopback(const char *host)
{
    struct in_addr ipv4;
    if (inet_pton(AF_INET, host, &ipv4) == 1) {
        return ntohl(ipv4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    }
    return strcmp(host, "[::1]") == 0 || strcasecmp(host, "localhost") == 0;
}

bool address_is_loopback(const struct address *address)
{
    char text[ADDRESS_TEXT_SIZE];
    *strrchr(address_format(address, text), ':') = '\0';
    return host_is_loopback(text);
}
