#include "io/sockets.h"

#include <stdlib.h>
#include <unistd.h>

struct socket_watch {
    struct watch watch;
    struct sockets *sockets;
    bool wanted;
    bool kept;
    LIST_ENTRY(socket_watch) link;
};

static void on_ready(struct watch *watch, int events)
{
    struct socket_watch *watched = CONTAINER_OF(watch, struct socket_watch, watch);
    if (watched->wanted) {
        watched->sockets->ready(watched->sockets, watch->fd, events);
    } else {
        /* The server hung up on an idle connection, as libcurl will find when it next needs one. */
        loop_watch(watched->sockets->loop, watch, 0);
    }
}

static struct socket_watch *find(struct sockets *sockets, int fd)
{
    struct socket_watch *watched = LIST_FIRST(&sockets->buckets[fd % SOCKET_BUCKETS]);
    while (watched && watched->watch.fd != fd) {
        watched = LIST_NEXT(watched, link);
    }
    return watched;
}

static struct socket_watch *find_or_add(struct sockets *sockets, int fd)
{
    struct socket_watch *watched = find(sockets, fd);
    if (!watched && (watched = malloc(sizeof *watched))) {
        *watched =
            (struct socket_watch){.watch = {.ready = on_ready, .fd = fd}, .sockets = sockets};
        LIST_INSERT_HEAD(&sockets->buckets[fd % SOCKET_BUCKETS], watched, link);
    }
    return watched;
}

static void drop(struct socket_watch *watched)
{
    if (watched) {
        loop_watch(watched->sockets->loop, &watched->watch, 0);
        LIST_REMOVE(watched, link);
        free(watched);
    }
}

bool sockets_watch(struct sockets *sockets, int fd, int events)
{
    struct socket_watch *watched = find_or_add(sockets, fd);
    if (!watched) {
        return false;
    }
    watched->wanted = true;
    return loop_watch(sockets->loop, &watched->watch, events);
}

void sockets_withdraw(struct sockets *sockets, int fd)
{
    struct socket_watch *watched = find(sockets, fd);
    if (watched && watched->kept) {
        watched->wanted = false;
    } else {
        drop(watched);
    }
}

/* Without memory the connection is merely added and removed each time. */
void sockets_keep(struct sockets *sockets, int fd)
{
    struct socket_watch *watched = find_or_add(sockets, fd);
    if (watched) {
        watched->kept = true;
    }
}

int sockets_close(struct sockets *sockets, int fd)
{
    drop(find(sockets, fd));
    return close(fd);
}
