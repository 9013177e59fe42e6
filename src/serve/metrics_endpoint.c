#include "serve/metrics_endpoint.h"

#include "base/thread.h"

#include <stdlib.h>
#include <string.h>

#define PROMETHEUS_TEXT "text/plain; version=0.0.4; charset=utf-8"

enum {
    MAX_SCRAPERS = 32,
    SCRAPER_IDLE_S = 30
};

struct metrics_endpoint {
    const struct readiness *readiness;
    const struct http_metrics *http;
    struct endpoint *endpoint;
    struct event *stop;
    pthread_t thread;
};

/* Metrics need no I/O, so this may block. */
static void reply_with_metrics(const struct metrics_endpoint *metrics,
                               struct evhttp_request *request)
{
    struct evbuffer *body = evhttp_request_get_output_buffer(request);
    actstore_result *result = NULL;
    if (actstore_metrics(metrics->readiness->store, ACTSTORE_METRICS_PROMETHEUS, &result, NULL) !=
        ACTSTORE_OK) {
        endpoint_reply(metrics->endpoint, request, HTTP_INTERNAL, "text/plain");
        return;
    }
    evbuffer_add_printf(body,
                        "%s# HELP actstore_ready Whether GET /ready answers 200.\n"
                        "# TYPE actstore_ready gauge\nactstore_ready %d\n",
                        actstore_result_json(result, NULL),
                        !readiness_obstacle(metrics->readiness));
    actstore_result_free(result);
    if (metrics->http) {
        http_metrics_write(metrics->http, body);
    }
    endpoint_reply(metrics->endpoint, request, HTTP_OK, PROMETHEUS_TEXT);
}

static void handle(struct endpoint *endpoint, struct evhttp_request *request, void *user)
{
    const struct metrics_endpoint *metrics = user;
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    path = path ? path : "";
    if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", "GET");
        endpoint_reply(endpoint, request, HTTP_BADMETHOD, "text/plain");
    } else if (strcmp(path, "/metrics") == 0) {
        reply_with_metrics(metrics, request);
    } else if (strcmp(path, "/ready") == 0) {
        readiness_reply(metrics->readiness, endpoint, request);
    } else if (strcmp(path, "/ping") == 0) {
        evbuffer_add_printf(evhttp_request_get_output_buffer(request), "pong");
        endpoint_reply(endpoint, request, HTTP_OK, "text/plain");
    } else {
        endpoint_reply(endpoint, request, HTTP_NOTFOUND, "text/plain");
    }
}

static void on_stop(evutil_socket_t fd, short events, void *endpoint)
{
    (void)fd;
    (void)events;
    endpoint_stop(endpoint);
    endpoint_drop_slow_clients(endpoint);
}

static void *run(void *endpoint)
{
    endpoint_run(endpoint);
    return NULL;
}

static void release(struct metrics_endpoint *metrics)
{
    if (metrics->stop) {
        event_free(metrics->stop);
    }
    endpoint_free(metrics->endpoint);
    free(metrics);
}

static actstore_error *launch(struct metrics_endpoint *metrics, struct endpoint_options *options)
{
    actstore_error *error = endpoint_open(options, &metrics->endpoint);
    if (error) {
        return error;
    }
    metrics->stop = event_new(endpoint_base(metrics->endpoint), -1, 0, on_stop, metrics->endpoint);
    return metrics->stop ? thread_start(&metrics->thread, "the thread for the metrics", run,
                                        metrics->endpoint)
                         : error_no_memory();
}

actstore_error *metrics_endpoint_start(struct address *address, const struct readiness *readiness,
                                       const struct http_metrics *http,
                                       struct metrics_endpoint **out)
{
    struct metrics_endpoint *metrics = calloc(1, sizeof *metrics);
    if (!metrics) {
        return error_no_memory();
    }
    metrics->readiness = readiness;
    metrics->http = http;
    struct endpoint_options options = {.address = *address,
                                       .max_connections = MAX_SCRAPERS,
                                       .idle_s = SCRAPER_IDLE_S,
                                       .log = readiness->log,
                                       .handle = handle,
                                       .user = metrics};
    actstore_error *error = launch(metrics, &options);
    if (error) {
        release(metrics);
        return error;
    }
    *address = options.address;
    *out = metrics;
    return NULL;
}

void metrics_endpoint_stop(struct metrics_endpoint *metrics)
{
    if (metrics) {
        event_active(metrics->stop, 0, 0);
        pthread_join(metrics->thread, NULL);
        release(metrics);
    }
}
