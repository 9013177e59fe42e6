#include "mux/coverage/low_watermark.h"

#include <stdio.h>

/* Cosmos DB dates a write a moment before every replica can show it. */
#define COMMIT_ALLOWANCE_MS SECOND_MS

void low_watermark_hold(struct low_watermark *watermark, const char *ns, int64_t at_ms)
{
    if (at_ms >= watermark->at_ms) {
        return;
    }
    struct ns_watermark *slot = watermark->behind; /* ends as the one that is least behind */
    for (size_t i = 0; i < watermark->behind_count; i++) {
        struct ns_watermark *each = &watermark->behind[i];
        if (strcmp(each->ns, ns) == 0) {
            each->at_ms = min_i64(each->at_ms, at_ms);
            return;
        }
        slot = each->at_ms > slot->at_ms ? each : slot;
    }
    if (watermark->behind_count < BEHIND_MAX) {
        slot = &watermark->behind[watermark->behind_count++];
    } else {
        watermark->at_ms = min_i64(watermark->at_ms, max_i64(slot->at_ms, at_ms));
        if (at_ms >= slot->at_ms) {
            return;
        }
    }
    slot->at_ms = at_ms;
    snprintf(slot->ns, sizeof slot->ns, "%s", ns);
}

void low_watermark_merge(struct low_watermark *watermark, const struct low_watermark *other)
{
    watermark->at_ms = min_i64(watermark->at_ms, other->at_ms);
    for (size_t i = 0; i < other->behind_count; i++) {
        low_watermark_hold(watermark, other->behind[i].ns, other->behind[i].at_ms);
    }
}

int64_t low_watermark_lowest_ms(const struct low_watermark *watermark)
{
    int64_t lowest_ms = watermark->at_ms;
    for (size_t i = 0; i < watermark->behind_count; i++) {
        lowest_ms = min_i64(lowest_ms, watermark->behind[i].at_ms);
    }
    return lowest_ms;
}

/* The replica that was read may lack the latest writes, so the watermark trails by the lag. It is
 * rounded down because records are dated in whole seconds: a record dated 12:00:03 may have been
 * stored at 12:00:03.9, and a watermark of 12:00:03.5 would seem to cover it. */
int64_t replicated_watermark_ms(int64_t read_ms, int64_t lag_ms)
{
    return max_i64(read_ms - max_i64(COMMIT_ALLOWANCE_MS, lag_ms), 0) / SECOND_MS * SECOND_MS;
}
