/* Where a server listens. */
#pragma once

#include "base/error.h"

#include <netdb.h>
#include <stdbool.h>
#include <sys/socket.h>

enum {
    ADDRESS_TEXT_SIZE = NI_MAXHOST + NI_MAXSERV + 4
};

struct address {
    struct sockaddr_storage socket;
    socklen_t length;
};

/* "HOST:PORT", "[IPV6]:PORT", or "PORT" on 127.0.0.1. Anything else is ACTSTORE_INVALID. `option`
 * is for the message. */
actstore_error *address_resolve(const char *option, const char *text, struct address *out);
/* Listens without blocking. A port of 0 is replaced by the one chosen. */
actstore_error *address_listen(struct address *address, int *descriptor);
/* Returns `text`. */
const char *address_format(const struct address *address, char text[ADDRESS_TEXT_SIZE]);
bool address_is_loopback(const struct address *address);
/* The same for the host of a URL, without asking DNS. */
bool host_is_loopback(const char *host);
