#include "serve/metrics_endpoint.h"

#include "serve/endpoint.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define PROMETHEUS_TEXT "text/plain; version=0.0.4; charset=utf-8"

enum {
    MAX_SCRAPERS = 32,
    SCRAPER_IDLE_S = 30
};

struct metrics_endpoint {
    struct endpoint *endpoint;
    struct event *stop;
    pthread_t thread;
};

static void free_result(const void *data, size_t length, void *result)
{
    (void)data;
    (void)length;
    actstore_result_free(result);
}

/* This thread serves nothing else, and metrics need no I/O, so it may block. */
static void handle(struct endpoint *endpoint, struct evhttp_request *request, void *store)
{
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    actstore_result *result = NULL;
    if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", "GET");
        endpoint_reply(endpoint, request, HTTP_BADMETHOD, "text/plain");
    } else if (!path || strcmp(path, "/metrics") != 0) {
        endpoint_reply(endpoint, request, HTTP_NOTFOUND, "text/plain");
    } else if (actstore_metrics(store, ACTSTORE_METRICS_PROMETHEUS, &result, NULL) == ACTSTORE_OK) {
        struct span text;
        text.data = actstore_result_json(result, &text.length);
        endpoint_reply_lent(endpoint, request, text, PROMETHEUS_TEXT, free_result, result);
    } else {
        endpoint_reply(endpoint, request, HTTP_INTERNAL, "text/plain");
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
    if (!metrics->stop || pthread_create(&metrics->thread, NULL, run, metrics->endpoint) != 0) {
        return error_new(ACTSTORE_SETUP, "cannot start a thread for the metrics");
    }
    return NULL;
}

actstore_error *metrics_endpoint_start(struct address *address, actstore_store *store,
                                       actstore_log_fn log, struct metrics_endpoint **out)
{
    struct metrics_endpoint *metrics = calloc(1, sizeof *metrics);
    if (!metrics) {
        return error_no_memory();
    }
    struct endpoint_options options = {.address = *address,
                                       .max_connections = MAX_SCRAPERS,
                                       .idle_s = SCRAPER_IDLE_S,
                                       .log = log,
                                       .handle = handle,
                                       .user = store};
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
