/* The simulator behind libevent's HTTP server, on a thread of its own.
 *
 * A request is carried out as soon as it has been read. If its response has a delay, the finished
 * reply waits on a timer, so a slow reply holds up its own connection and no other. */
#include "admin.h"
#include "gateway.h"

#include <arpa/inet.h>
#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <time.h>
#include <unistd.h>

enum {
    IDLE_TIMEOUT_S = 3600
};

typedef struct {
    sim_server *server;
    struct evhttp *http;
    int port;
    char endpoint[32];
} listener;

typedef struct delayed_reply {
    struct evhttp_request *http;
    sim_response response; /* its pointers are not to be used */
    struct event *timer;
    LIST_ENTRY(delayed_reply) link;
} delayed_reply;

struct sim_server {
    pthread_mutex_t lock; /* guards the simulator and the counts of connections */
    sim *sim;
    sim_connections connections;

    /* The server's thread alone uses these while it runs. */
    struct event_base *base;
    struct event *stop_event;
    SSL_CTX *tls;
    listener regions[2];
    sim_map counted; /* connections, by address */
    LIST_HEAD(, delayed_reply) delayed;

    int stop_fd;
    pthread_t thread;
};

void sim_server_lock(sim_server *server)
{
    pthread_mutex_lock(&server->lock);
}

void sim_server_unlock(sim_server *server)
{
    pthread_mutex_unlock(&server->lock);
}

int64_t sim_server_now_ms(const sim_server *server)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000 + server->sim->clock_offset_ms;
}

void sim_server_advance(sim_server *server, int64_t by_ms)
{
    server->sim->clock_offset_ms += by_ms;
}

sim_connections *sim_server_connections(sim_server *server)
{
    return &server->connections;
}

int sim_server_port(const sim_server *server, int region)
{
    return server->regions[region].port;
}

const char *sim_server_endpoint(const sim_server *server, int region)
{
    return server->regions[region].endpoint;
}

static void on_close(struct evhttp_connection *connection, void *context)
{
    sim_server *server = context;
    sim_map_set(&server->counted, (const char *)&connection, sizeof connection, NULL);
    sim_server_lock(server);
    server->connections.open = server->counted.count;
    sim_server_unlock(server);
}

static void count_connection(sim_server *server, struct evhttp_connection *connection)
{
    if (sim_map_get(&server->counted, (const char *)&connection, sizeof connection)) {
        return;
    }
    sim_map_set(&server->counted, (const char *)&connection, sizeof connection, connection);
    evhttp_connection_set_closecb(connection, on_close, server);
    sim_connections *counts = &server->connections;
    counts->accepted++;
    counts->open = server->counted.count;
    counts->peak = counts->open > counts->peak ? counts->open : counts->peak;
}

static const char *method_name(const struct evhttp_request *http)
{
    switch (evhttp_request_get_command(http)) {
    case EVHTTP_REQ_GET:
        return "GET";
    case EVHTTP_REQ_POST:
        return "POST";
    case EVHTTP_REQ_PUT:
        return "PUT";
    default:
        return "DELETE";
    }
}

static void copy_response(struct evhttp_request *http, const sim_response *response)
{
    for (size_t i = 0; i < response->header_count; i++) {
        const char *line = response->headers[i];
        size_t name_len = strcspn(line, ":");
        char *name = sim_copy(line, name_len);
        evhttp_add_header(evhttp_request_get_output_headers(http), name, line + name_len + 2);
        free(name);
    }
    evbuffer_add(evhttp_request_get_output_buffer(http), response->body, response->body_len);
}

/* Fills the reply's headers and body. The result's pointers are not to be used. */
static sim_response answer(sim_server *server, struct evhttp_request *http,
                           const sim_request *request)
{
    sim_response response;
    sim_server_lock(server);
    if (strncmp(request->path, "/_sim/", strlen("/_sim/")) == 0) {
        static const char *const headers[] = {"Content-Type: application/json"};
        sim_buf body = {0};
        int status = sim_admin_handle(server, server->sim, request, &body);
        response = (sim_response){.status = status,
                                  .headers = headers,
                                  .header_count = 1,
                                  .body = body.data,
                                  .body_len = body.len};
        copy_response(http, &response);
        free(body.data);
    } else {
        count_connection(server, evhttp_request_get_connection(http));
        response = *sim_handle(server->sim, sim_server_now_ms(server), request);
        copy_response(http, &response);
    }
    sim_server_unlock(server);
    return response;
}

static void on_hang_up(struct bufferevent *stream, short events, void *connection)
{
    (void)stream;
    (void)events;
    evhttp_connection_free(connection);
}

/* libevent stops reading while a reply is due, and would never see the client leave. */
static void wait_for_hang_up(struct evhttp_connection *connection)
{
    struct bufferevent *stream = evhttp_connection_get_bufferevent(connection);
    bufferevent_setcb(stream, NULL, NULL, on_hang_up, connection);
    bufferevent_enable(stream, EV_READ);
}

static void deliver(struct evhttp_request *http, const sim_response *response)
{
    struct evhttp_connection *connection = evhttp_request_get_connection(http);
    if (!connection) { /* it failed during the delay, and libevent left the request to us */
        evhttp_request_free(http);
    } else if (response->delivery == SIM_REPLY) {
        evhttp_send_reply(http, response->status, NULL, NULL);
    } else if (response->delivery == SIM_HANG) {
        wait_for_hang_up(connection);
    } else {
        evhttp_connection_free(connection);
    }
}

static void end_delay(delayed_reply *reply)
{
    LIST_REMOVE(reply, link);
    event_free(reply->timer);
    deliver(reply->http, &reply->response);
    free(reply);
}

static void on_delay_over(evutil_socket_t fd, short events, void *reply)
{
    (void)fd;
    (void)events;
    end_delay(reply);
}

static void deliver_later(sim_server *server, struct evhttp_request *http,
                          const sim_response *response)
{
    delayed_reply *reply = sim_alloc(sizeof *reply);
    reply->http = http;
    reply->response = *response;
    reply->timer = evtimer_new(server->base, on_delay_over, reply);
    struct timeval delay = {response->delay_ms / 1000, response->delay_ms % 1000 * 1000};
    if (!reply->timer || evtimer_add(reply->timer, &delay) != 0) {
        abort();
    }
    LIST_INSERT_HEAD(&server->delayed, reply, link);
}

static void on_request(struct evhttp_request *http, void *context)
{
    const listener *r = context;
    sim_list lines = {0};
    for (const struct evkeyval *header = evhttp_request_get_input_headers(http)->tqh_first; header;
         header = header->next.tqe_next) {
        sim_buf line = {0};
        sim_buf_format(&line, "%s: %s", header->key, header->value);
        sim_list_add(&lines, line.data);
    }
    struct evbuffer *body = evhttp_request_get_input_buffer(http);
    sim_request request = {.method = method_name(http),
                           .path = evhttp_request_get_uri(http),
                           .headers = (const char *const *)lines.items,
                           .header_count = lines.count,
                           .body = (const char *)evbuffer_pullup(body, -1),
                           .body_len = evbuffer_get_length(body),
                           .endpoint = r->endpoint};
    sim_response response = answer(r->server, http, &request);
    sim_list_clear(&lines, free);
    if (response.delay_ms > 0 && response.delivery != SIM_HANG) {
        deliver_later(r->server, http, &response);
    } else {
        deliver(http, &response);
    }
}

static struct bufferevent *new_tls_stream(struct event_base *base, void *tls)
{
    struct bufferevent *stream = bufferevent_openssl_socket_new(
        base, -1, SSL_new(tls), BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
    if (!stream) {
        abort(); /* libevent would fall back to plain text */
    }
    return stream;
}

static bool load_tls(sim_server *server, const sim_server_options *options)
{
    if (!options->cert_file && !options->key_file) {
        return true;
    }
    server->tls = SSL_CTX_new(TLS_server_method());
    return server->tls && options->cert_file && options->key_file &&
           SSL_CTX_use_certificate_chain_file(server->tls, options->cert_file) == 1 &&
           SSL_CTX_use_PrivateKey_file(server->tls, options->key_file, SSL_FILETYPE_PEM) == 1;
}

static bool listen_on(sim_server *server, listener *r, int port)
{
    r->server = server;
    r->http = evhttp_new(server->base);
    struct evhttp_bound_socket *bound =
        r->http ? evhttp_bind_socket_with_handle(r->http, "127.0.0.1", (uint16_t)port) : NULL;
    if (!bound) {
        return false;
    }
    /* Accepted sockets inherit TCP_NODELAY. libevent's own backlog is too short for a burst. */
    int fd = evhttp_bound_socket_get_fd(bound);
    struct sockaddr_in address = {0};
    socklen_t address_len = sizeof address;
    if (setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0 ||
        listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &address_len) != 0) {
        return false;
    }
    r->port = ntohs(address.sin_port);
    snprintf(r->endpoint, sizeof r->endpoint, "%s://127.0.0.1:%d/", server->tls ? "https" : "http",
             r->port);
    evhttp_set_allowed_methods(r->http, EVHTTP_REQ_GET | EVHTTP_REQ_POST | EVHTTP_REQ_PUT |
                                            EVHTTP_REQ_DELETE);
    evhttp_set_timeout(r->http, IDLE_TIMEOUT_S);
    evhttp_set_max_body_size(r->http, 16 * SIM_MAX_REQUEST_BYTES);
    evhttp_set_gencb(r->http, on_request, r);
    if (server->tls) {
        evhttp_set_bevcb(r->http, new_tls_stream, server->tls);
    }
    return true;
}

static void on_stop(evutil_socket_t fd, short events, void *base)
{
    (void)fd;
    (void)events;
    event_base_loopbreak(base);
}

static void *run(void *base)
{
    /* A client that hangs up must not kill the process that embeds the server. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    event_base_dispatch(base);
    return NULL;
}

/* libevent's usual clock is coarse, and would be off by several milliseconds. */
static struct event_base *new_precise_base(void)
{
    struct event_config *config = event_config_new();
    if (!config) {
        abort();
    }
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    return base;
}

static void free_server(sim_server *server)
{
    for (delayed_reply *reply = LIST_FIRST(&server->delayed), *next; reply; reply = next) {
        next = LIST_NEXT(reply, link);
        end_delay(reply);
    }
    for (size_t i = 0; i < SIM_COUNT(server->regions); i++) {
        if (server->regions[i].http) {
            evhttp_free(server->regions[i].http);
        }
    }
    event_free(server->stop_event);
    event_base_free(server->base);
    SSL_CTX_free(server->tls);
    sim_map_clear(&server->counted, NULL);
    close(server->stop_fd);
    pthread_mutex_destroy(&server->lock);
    free(server);
}

sim_server *sim_server_start(sim *s, const sim_server_options *options)
{
    static const sim_server_options defaults;
    options = options ? options : &defaults;
    sim_server *server = sim_alloc(sizeof *server);
    server->sim = s;
    pthread_mutex_init(&server->lock, NULL);
    server->base = new_precise_base();
    server->stop_fd = eventfd(0, EFD_CLOEXEC);
    server->stop_event = event_new(server->base, server->stop_fd, EV_READ, on_stop, server->base);
    if (!server->base || !server->stop_event || event_add(server->stop_event, NULL) != 0) {
        abort();
    }
    if (!load_tls(server, options) || !listen_on(server, &server->regions[0], options->port) ||
        (options->second_region && !listen_on(server, &server->regions[1], options->second_port))) {
        free_server(server);
        return NULL;
    }
    sim_list_clear(&s->regions, free);
    for (size_t i = 0; i <= options->second_region; i++) {
        sim_add_region(s, server->regions[i].endpoint);
    }
    if (pthread_create(&server->thread, NULL, run, server->base) != 0) {
        abort();
    }
    return server;
}

void sim_server_stop(sim_server *server)
{
    if (server) {
        eventfd_write(server->stop_fd, 1);
        pthread_join(server->thread, NULL);
        free_server(server);
    }
}
