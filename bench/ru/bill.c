#include "bill.h"

#include <math.h>

void bill_container(const struct container_usage *usage, struct terms terms,
                    struct invoice *invoice)
{
    if (usage->ranges == 0) {
        return;
    }
    struct demand demand = {.stored_gb = terms.stored_gb, .autoscale = terms.autoscale};
    for (int minute = 0; minute < METERED_MINUTES; minute++) {
        for (int range = 0; range < usage->ranges; range++) {
            const struct charge *charge = &usage->charges[minute][range];
            double per_s = (charge->writes + charge->reads + charge->feed * terms.feed_factor) / 60;
            demand.mean_ru_per_s += per_s / METERED_MINUTES;
            demand.writes_ru_per_s += charge->writes / 60 / METERED_MINUTES;
            demand.peak_ru_per_s = fmax(demand.peak_ru_per_s, per_s * usage->ranges);
        }
    }
    price_add(invoice, demand);
}
