#include "persist/sources/changes/loss.h"

#include "base/timestamp.h"

#include <inttypes.h>

bool loss_needs_present_ttl(const struct persister *persister, const struct tier_walk *step,
                            int64_t from_ms)
{
    return step->passed_over > 0 && persister->primary->has.networked &&
           persister_has_expired(persister, from_ms, MINUTE_MS);
}

void loss_count(struct loss *loss, struct persister *persister, const struct tier_walk *step,
                int64_t from_ms)
{
    int64_t since_ms = max_i64(from_ms, loss->began_ms);
    int64_t ttl_ms = persister->kept.primary.ttl_ms;
    if (loss->ttl_ms == 0 || (ttl_ms && ttl_ms < loss->ttl_ms)) {
        loss->ttl_ms = ttl_ms;
    }
    if (step->passed_over > 0 && since_ms > 0 &&
        persister_has_expired(persister, since_ms, loss->ttl_ms)) {
        persister_count_lost(persister, step->passed_over);
        loss->since_ms = loss->count ? loss->since_ms : since_ms;
        loss->count += step->passed_over;
        loss->expired_by_ms = loss->ttl_ms;
    }
    loss->ttl_ms = step->finished ? ttl_ms : loss->ttl_ms;
}

void loss_log(struct loss *loss, struct runtime *runtime)
{
    char since[TIMESTAMP_SIZE];
    char ttl[TIMESTAMP_SIZE];
    if (loss->count) {
        runtime_log(runtime, ACTSTORE_LOG_ERROR,
                    "up to %" PRId64 " record%s stored since %s expired before being archived; the "
                    "primary keeps records for %s",
                    loss->count, loss->count == 1 ? "" : "s",
                    format_iso_time(loss->since_ms, since),
                    format_duration(loss->expired_by_ms, ttl));
    }
    loss->count = 0;
}
