/* libcurl's multi interface on our loop. */
#include "io/curl_handle.h"

#include <pthread.h>
#include <stdlib.h>

struct pool;

struct transfer {
    struct pool *pool;
    struct exchange *exchange;
    struct curl_handle *handle;
    struct timer timeout;
};

struct pool {
    struct transport transport;
    struct loop *loop;
    const struct settings *settings;
    CURLM *multi;
    struct sockets sockets;
    struct timer curl_timer;
    struct curl_handle *idle;
};

static void forget(struct transfer *transfer)
{
    struct pool *pool = transfer->pool;
    struct curl_handle *handle = transfer->handle;
    curl_multi_remove_handle(pool->multi, handle->easy);
    handle->next_idle = pool->idle;
    pool->idle = handle;
    timer_stop(pool->loop, &transfer->timeout);
    transfer->exchange->transfer = NULL;
    free(transfer);
}

static void finish(struct transfer *transfer, actstore_error *error)
{
    struct exchange *exchange = transfer->exchange;
    forget(transfer);
    exchange->done(exchange, error);
}

static struct curl_handle *handle_of(CURL *easy)
{
    char *private = NULL;
    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &private);
    return (void *)private;
}

/* Only a connection that has carried an exchange is sure to be closed through our callback. */
static void keep_new_connection(struct pool *pool, CURL *easy)
{
    long opened = 0;
    curl_socket_t socket = CURL_SOCKET_BAD;
    if (!curl_easy_getinfo(easy, CURLINFO_NUM_CONNECTS, &opened) && opened > 0 &&
        !curl_easy_getinfo(easy, CURLINFO_ACTIVESOCKET, &socket) && socket != CURL_SOCKET_BAD) {
        sockets_keep(&pool->sockets, socket);
    }
}

static void drive(struct pool *pool, curl_socket_t socket, int events)
{
    int count = 0;
    curl_multi_socket_action(pool->multi, socket, events, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(pool->multi, &count));) {
        struct curl_handle *handle = handle_of(message->easy_handle);
        if (message->data.result == CURLE_OK) {
            keep_new_connection(pool, handle->easy);
        }
        finish(handle->exchange->transfer, curl_handle_outcome(handle, message->data.result));
    }
}

static void on_ready(struct sockets *sockets, int fd, int events)
{
    drive(CONTAINER_OF(sockets, struct pool, sockets), fd,
          (events & WATCH_READ ? CURL_CSELECT_IN : 0) |
              (events & WATCH_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_unwatched(struct timer *timer)
{
    finish(CONTAINER_OF(timer, struct transfer, timeout), error_no_memory());
}

/* Ends one exchange. Reporting the failure to libcurl would make it end them all. */
static void give_up_on(struct pool *pool, CURL *easy)
{
    struct curl_handle *handle = handle_of(easy);
    if (handle) {
        struct transfer *transfer = handle->exchange->transfer;
        timer_start(pool->loop, &transfer->timeout, 0, on_unwatched);
    }
}

static int on_socket(CURL *easy, curl_socket_t socket, int what, void *user, void *assigned)
{
    (void)assigned;
    struct pool *pool = user;
    int events = (what & CURL_POLL_IN ? WATCH_READ : 0) | (what & CURL_POLL_OUT ? WATCH_WRITE : 0);
    if (what == CURL_POLL_REMOVE) {
        sockets_withdraw(&pool->sockets, socket);
    } else if (!sockets_watch(&pool->sockets, socket, events)) {
        give_up_on(pool, easy);
    }
    return 0;
}

static void on_curl_timer(struct timer *timer)
{
    drive(CONTAINER_OF(timer, struct pool, curl_timer), CURL_SOCKET_TIMEOUT, 0);
}

static int set_curl_timer(CURLM *multi, long delay_ms, void *user)
{
    (void)multi;
    struct pool *pool = user;
    if (delay_ms < 0) {
        timer_stop(pool->loop, &pool->curl_timer);
    } else {
        /* The loop's clock drops fractions, and libcurl ignores a call that comes early. */
        timer_start(pool->loop, &pool->curl_timer, delay_ms ? delay_ms + 1 : 0, on_curl_timer);
    }
    return 0;
}

static void on_timeout(struct timer *timer)
{
    finish(
        CONTAINER_OF(timer, struct transfer, timeout),
        error_new(ACTSTORE_TIMEOUT, "no reply came; check the network and the account's firewall"));
}

static actstore_error *pool_send(struct transport *transport, struct exchange *exchange)
{
    struct pool *pool = CONTAINER_OF(transport, struct pool, transport);
    pool->idle = pool->idle ? pool->idle : curl_handle_new(pool->settings, &pool->sockets);
    struct curl_handle *handle = pool->idle;
    struct transfer *transfer = handle ? malloc(sizeof *transfer) : NULL;
    if (!transfer) {
        return error_no_memory();
    }
    pool->idle = handle->next_idle;
    *transfer = (struct transfer){.pool = pool, .exchange = exchange, .handle = handle};
    exchange->transfer = transfer;
    timer_start(pool->loop, &transfer->timeout, exchange->timeout_ms, on_timeout);
    actstore_error *error = curl_handle_prepare(handle, exchange);
    if (!error && curl_multi_add_handle(pool->multi, handle->easy)) {
        error = error_no_memory();
    }
    if (error) {
        forget(transfer);
    }
    return error;
}

static void pool_abandon(struct transport *transport, struct exchange *exchange)
{
    (void)transport;
    forget(exchange->transfer);
}

static void pool_close(struct transport *transport)
{
    struct pool *pool = CONTAINER_OF(transport, struct pool, transport);
    while (pool->idle) {
        struct curl_handle *handle = pool->idle;
        pool->idle = handle->next_idle;
        curl_handle_free(handle);
    }
    curl_multi_cleanup(pool->multi);
    timer_stop(pool->loop, &pool->curl_timer);
    free(pool);
}

/* Never undone: other handles, or the host program, may still be using libcurl. */
static bool start_libcurl(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool started;
    pthread_mutex_lock(&lock);
    started = started || curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
    bool result = started;
    pthread_mutex_unlock(&lock);
    return result;
}

actstore_error *curl_transport_open(struct loop *loop, const struct settings *settings,
                                    struct transport **out)
{
    *out = NULL;
    struct pool *pool = start_libcurl() ? malloc(sizeof *pool) : NULL;
    if (!pool) {
        return error_no_memory();
    }
    *pool = (struct pool){.transport = {pool_send, pool_abandon, pool_close},
                          .loop = loop,
                          .settings = settings,
                          .multi = curl_multi_init(),
                          .sockets = {.loop = loop, .ready = on_ready}};
    CURLM *multi = pool->multi;
    if (!multi || curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_socket) ||
        curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, pool) ||
        curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, set_curl_timer) ||
        curl_multi_setopt(multi, CURLMOPT_TIMERDATA, pool) ||
        curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)settings->connections) ||
        curl_multi_setopt(multi, CURLMOPT_MAX_TOTAL_CONNECTIONS, (long)settings->connections)) {
        pool_close(&pool->transport);
        return error_no_memory();
    }
    *out = &pool->transport;
    return NULL;
}
