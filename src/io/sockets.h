/* The sockets that libcurl wants watched. It withdraws a connection after every transfer and
 * announces it again for the next, so connections stay in the loop in between. That spares two
 * system calls a request. */
#pragma once

#include "base/list.h"
#include "io/loop.h"

#define SOCKET_BUCKETS 64

/* Zero-initialised but for the first two fields. Empty again once libcurl has closed them all. */
struct sockets {
    struct loop *loop;
    void (*ready)(struct sockets *sockets, int fd, int events);
    LIST_HEAD(, socket_watch) buckets[SOCKET_BUCKETS];
};

/* Sets the WATCH_* events that `ready` is called for. False without memory. */
bool sockets_watch(struct sockets *sockets, int fd, int events);
void sockets_withdraw(struct sockets *sockets, int fd);
/* Promises that `fd` is a connection, which only sockets_close will close. */
void sockets_keep(struct sockets *sockets, int fd);
int sockets_close(struct sockets *sockets, int fd);
