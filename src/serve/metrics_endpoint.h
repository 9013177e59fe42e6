/* --metrics HOST:PORT: metrics for Prometheus, and health checks, from a thread of their own. */
#pragma once

#include "serve/http_metrics.h"
#include "serve/readiness.h"

struct metrics_endpoint;

/* It reports on the store of `readiness`, and on `http` unless that is NULL, and borrows both.
 * `address` gains the port that was chosen. */
actstore_error *metrics_endpoint_start(struct address *address, const struct readiness *readiness,
                                       const struct http_metrics *http,
                                       struct metrics_endpoint **out);
/* Call it before the store is closed. Accepts NULL. */
void metrics_endpoint_stop(struct metrics_endpoint *metrics);
