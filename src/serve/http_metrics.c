#include "serve/http_metrics.h"

#include <inttypes.h>
#include <string.h>

#define REPLIES "actstore_http_requests_total"
#define DURATION "actstore_http_request_duration_seconds"

/* Each has its series from the start, or a rate would miss the first of them. */
static const int codes[HTTP_METRICS_CODES] = {200, 400, 401, 403, 404, 405, 409, 429, 500, 503};

static const int64_t bounds_ms[HTTP_METRICS_BOUNDS] = {1,   5,   10,   25,   50,    100,
                                                       250, 500, 1000, 2500, 10000, 30000};

void http_metrics_count(struct http_metrics *metrics, const struct evhttp_request *request,
                        int status, int64_t took_ms)
{
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    if (!metrics || (path && (strcmp(path, "/ping") == 0 || strcmp(path, "/ready") == 0))) {
        return;
    }
    size_t code = 0;
    while (code < HTTP_METRICS_CODES && codes[code] != status) {
        code++;
    }
    metrics->replies[code]++;
    /* A client that asks to wait says nothing of how quick we are. */
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
    if (took_ms < 0 || (query && (strncmp(query, "wait=", 5) == 0 || strstr(query, "&wait=")))) {
        return;
    }
    size_t bucket = 0;
    while (bucket < HTTP_METRICS_BOUNDS && took_ms > bounds_ms[bucket]) {
        bucket++;
    }
    metrics->buckets[bucket]++;
    metrics->sum_ms += (uint64_t)took_ms;
}

void http_metrics_write(const struct http_metrics *metrics, struct evbuffer *out)
{
    evbuffer_add_printf(out, "# HELP " REPLIES " Requests answered, by status.\n"
                             "# TYPE " REPLIES " counter\n");
    for (size_t i = 0; i < HTTP_METRICS_CODES; i++) {
        evbuffer_add_printf(out, REPLIES "{code=\"%d\"} %" PRIu64 "\n", codes[i],
                            (uint64_t)metrics->replies[i]);
    }
    evbuffer_add_printf(out, REPLIES "{code=\"other\"} %" PRIu64 "\n",
                        (uint64_t)metrics->replies[HTTP_METRICS_CODES]);

    evbuffer_add_printf(out, "# HELP " DURATION " Time from a request to the start of its reply.\n"
                             "# TYPE " DURATION " histogram\n");
    uint64_t count = 0;
    for (size_t i = 0; i < HTTP_METRICS_BOUNDS; i++) {
        count += metrics->buckets[i];
        evbuffer_add_printf(out, DURATION "_bucket{le=\"%g\"} %" PRIu64 "\n",
                            (double)bounds_ms[i] / 1000, count);
    }
    count += metrics->buckets[HTTP_METRICS_BOUNDS];
    evbuffer_add_printf(out,
                        DURATION "_bucket{le=\"+Inf\"} %" PRIu64 "\n" DURATION
                                 "_sum %.3f\n" DURATION "_count %" PRIu64 "\n",
                        count, (double)metrics->sum_ms / 1000, count);
}
