/* From request units and bytes to an invoice, at Azure's US list prices. Pure. */
#pragma once

#include "meter.h"

/* A container's invoice, or the sum of several. Dollars are for a month. */
struct invoice {
    double consumed_ru_per_s;
    double provisioned_ru_per_s;
    double throughput_dollars;
    double storage_dollars;
    double serverless_dollars; /* in place of throughput_dollars */
};

struct terms {
    double stored_gb;
    double feed_factor; /* 1 if a feed read costs what the simulator charges */
    bool autoscale;
};

double price_stored_gb(double records_per_s, double record_kb, int64_t ttl_ms);
/* How many ranges hold that much. */
int price_ranges(double stored_gb);
/* Adds the container to the invoice. */
void price_container(const struct container_usage *usage, struct terms terms,
                     struct invoice *invoice);
