/* Counts an endpoint's replies. Its thread writes them, and any other may read. */
#pragma once

#include <event2/buffer.h>
#include <event2/http.h>
#include <stdint.h>

enum {
    HTTP_METRICS_CODES = 10,
    HTTP_METRICS_BOUNDS = 12
};

/* Zero-initialised is empty. The last element of each array takes all that no other does. */
struct http_metrics {
    _Atomic uint64_t replies[HTTP_METRICS_CODES + 1];
    _Atomic uint64_t buckets[HTTP_METRICS_BOUNDS + 1];
    _Atomic uint64_t sum_ms;
};

/* `took_ms` is negative if it is unknown. Health checks are left out. Accepts NULL. */
void http_metrics_count(struct http_metrics *metrics, const struct evhttp_request *request,
                        int status, int64_t took_ms);
/* Appends Prometheus text. */
void http_metrics_write(const struct http_metrics *metrics, struct evbuffer *out);
