/* From what was metered to an invoice, by the prices that `actstore doctor` uses too. Pure. */
#pragma once

#include "cli/doctor/price.h"
#include "meter.h"

struct terms {
    double stored_gb;
    double feed_factor; /* 1 if a feed read costs what the simulator charges */
    bool autoscale;
};

/* Adds the container to the invoice. */
void bill_container(const struct container_usage *usage, struct terms terms,
                    struct invoice *invoice);
