/* --metrics HOST:PORT: a store's metrics for Prometheus, from a thread of their own. */
#pragma once

#include "cli/cli.h"

#define METRICS_OPTION                                                                             \
    {                                                                                              \
        "metrics", "HOST:PORT", "serve Prometheus metrics at /metrics, without authentication"     \
    }

struct metrics_endpoint;

/* Leaves *out NULL if the option was not given. Reports its own failure. */
int metrics_endpoint_start(const struct invocation *invocation, actstore_store *store,
                           struct metrics_endpoint **out);
/* Call it before the store is closed. Accepts NULL. */
void metrics_endpoint_stop(struct metrics_endpoint *metrics);
