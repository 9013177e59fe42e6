/* From request units and bytes to an invoice, at Azure's US list prices. Pure. The benchmark in
 * bench/ru prices what it meters with the same functions. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What one container needs. */
struct demand {
    double mean_ru_per_s;
    double writes_ru_per_s; /* the part of that which creates documents */
    /* Its busiest range's busiest minute, times its ranges, since each gets an equal share. */
    double peak_ru_per_s;
    double stored_gb;
    bool autoscale;
};

/* A container's invoice, or the sum of several. Dollars are for a month, in one region. */
struct invoice {
    double consumed_ru_per_s;
    double provisioned_ru_per_s;
    double throughput_dollars;
    double storage_dollars;
    double serverless_dollars; /* in place of throughput_dollars */
};

double price_stored_gb(double records_per_s, double record_kb, int64_t ttl_ms);
/* How many ranges hold that much. */
int price_ranges(double stored_gb);
/* Adds the container to the invoice. */
void price_add(struct invoice *invoice, struct demand demand);
