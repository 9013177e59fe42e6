#include "cli/doctor/price.h"

#include "base/util.h"

#include <math.h>

#define HOURS_A_MONTH 730
#define DOLLARS_FOR_RU_PER_S_AN_HOUR (0.008 / 100)
#define AUTOSCALE_FACTOR 1.5
#define SERVERLESS_DOLLARS_AN_RU (0.25 / 1e6)
#define DOLLARS_A_GB 0.25

#define STEP_RU_PER_S 100.0
#define LEAST_RU_PER_S 400.0
#define LEAST_RU_PER_S_A_GB 1.0
/* A range splits in two at 50 GB, so it holds 25 to 50. */
#define GB_A_RANGE 40.0

double price_stored_gb(double records_per_s, double record_kb, int64_t ttl_ms)
{
    return records_per_s * (double)ttl_ms / SECOND_MS * record_kb / (1024 * 1024);
}

int price_ranges(double stored_gb)
{
    return (int)fmax(1, ceil(stored_gb / GB_A_RANGE));
}

void price_add(struct invoice *invoice, struct demand demand)
{
    /* Autoscale may sink to a tenth of a maximum whose own minimum is ten times as high for each
     * GB, and 1,000 at least. */
    double least = fmax(demand.autoscale ? STEP_RU_PER_S : LEAST_RU_PER_S,
                        demand.stored_gb * LEAST_RU_PER_S_A_GB);
    double provisioned = ceil(fmax(least, demand.peak_ru_per_s) / STEP_RU_PER_S) * STEP_RU_PER_S;
    invoice->consumed_ru_per_s += demand.mean_ru_per_s;
    invoice->provisioned_ru_per_s += provisioned;
    invoice->throughput_dollars += provisioned * DOLLARS_FOR_RU_PER_S_AN_HOUR * HOURS_A_MONTH *
                                   (demand.autoscale ? AUTOSCALE_FACTOR : 1);
    invoice->storage_dollars += demand.stored_gb * DOLLARS_A_GB;
    /* A serverless account pays for each expiry as for a delete, which costs what the write did. */
    invoice->serverless_dollars += (demand.mean_ru_per_s + demand.writes_ru_per_s) * 3600 *
                                   HOURS_A_MONTH * SERVERLESS_DOLLARS_AN_RU;
}
