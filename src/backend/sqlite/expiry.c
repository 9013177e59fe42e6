#include "backend/sqlite/expiry.h"

#include "backend/sqlite/cursor.h"
#include "backend/sqlite/failure.h"
#include "base/timestamp.h"

int64_t expiry_cutoff_ms(const struct sqlite_tier *tier)
{
    if (tier->id == TIER_VIEW) {
        return tier->database->now_ms;
    }
    return tier->state.ttl_ms > 0 ? tier->database->now_ms - tier->state.ttl_ms : -FOREVER_MS;
}

actstore_error *expiry_remove(struct sqlite_tier *tier, int64_t sequence, int64_t expiry_ms)
{
    tier->state.purged_ms = max_i64(tier->state.purged_ms, expiry_ms);
    return statement_run(tier, SQL_REMOVE, VALUES(integer_value(sequence)));
}

actstore_error *expiry_purge(struct sqlite_tier *tier, size_t rows, size_t bytes, bool *more)
{
    struct cursor expired =
        cursor_open(tier, SQL_EXPIRED, VALUES(integer_value(expiry_cutoff_ms(tier))));
    while ((*more = cursor_next(&expired)) && rows > 0 && bytes > 0) {
        rows--;
        bytes -= min_size(bytes, (size_t)cursor_integer(&expired, 2));
        expired.error =
            expiry_remove(tier, cursor_integer(&expired, 0), cursor_integer(&expired, 1));
    }
    return cursor_close(&expired);
}

actstore_error *expiry_check_clock(const struct sqlite_tier *tier)
{
    /* Processes that share a local view know the service's clock only to within the margin. */
    if (tier->id != TIER_VIEW || tier->database->primary ||
        tier->database->now_ms >= tier->state.purged_ms) {
        return NULL;
    }
    char time[TIMESTAMP_SIZE];
    return failure_in_file(tier->database,
                           error_new(ACTSTORE_UNAVAILABLE,
                                     "the clock was set back, so the view lacks rows until %s",
                                     format_iso_time(tier->state.purged_ms, time)));
}
