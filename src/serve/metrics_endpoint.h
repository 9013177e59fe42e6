/* --metrics HOST:PORT: a store's metrics for Prometheus, from a thread of their own. */
#pragma once

#include "serve/address.h"

struct metrics_endpoint;

/* `address` gains the port that was chosen. */
actstore_error *metrics_endpoint_start(struct address *address, actstore_store *store,
                                       actstore_log_fn log, struct metrics_endpoint **out);
/* Call it before the store is closed. Accepts NULL. */
void metrics_endpoint_stop(struct metrics_endpoint *metrics);
