#include "persist/sources/kafka/progress.h"

#include <inttypes.h>

void progress_decode(struct span json, struct progress *progress)
{
    progress->lease_until_ms = doc_number(json, "until");
    progress->stored = doc_number(json, "stored");
    progress->level = doc_number(json, "level");
    progress->viewed = doc_number(json, "viewed");
    progress->copied = doc_number(json, "copied");
    low_watermark_decode(json, &progress->watermark);
}

void progress_encode(const struct progress *progress, struct buffer *out)
{
    buffer_printf(out,
                  "{\"until\":%" PRId64 ",\"stored\":%" PRId64 ",\"level\":%" PRId64
                  ",\"viewed\":%" PRId64 ",\"copied\":%d,",
                  progress->lease_until_ms, progress->stored, progress->level, progress->viewed,
                  progress->copied);
    low_watermark_encode(&progress->watermark, out);
    buffer_append_text(out, "}");
}

bool progress_is_covered(const struct progress *progress)
{
    return low_watermark_lowest_ms(&progress->watermark) >= progress->lease_until_ms;
}

bool progress_is_retired(const struct progress *progress, int64_t now_ms)
{
    return max_i64(progress->lease_until_ms, progress->watermark.at_ms) < now_ms - RETIRED_AFTER_MS;
}

void progress_lease(struct progress *progress, int64_t until_ms, int64_t safe_ms)
{
    /* Nothing can have come from a partition before its first lease. */
    if (progress->lease_until_ms == 0) {
        progress->watermark.at_ms = max_i64(progress->watermark.at_ms, safe_ms);
    }
    progress->lease_until_ms = until_ms;
}

void progress_advance(struct progress *progress, const struct low_watermark *watermark,
                      int64_t latest_ms)
{
    if (watermark->at_ms >= progress->watermark.at_ms || progress->watermark.at_ms > latest_ms) {
        progress->watermark = *watermark;
    }
}

void progress_backfilled(struct progress *progress, int64_t at_ms)
{
    if (progress->watermark.at_ms < at_ms) {
        progress->watermark = (struct low_watermark){.at_ms = at_ms};
    }
}

/* A member's own partitions count even when they are covered, so that the total is always some time
 * that has really come. */
bool progress_total_add(struct progress_total *total, const struct progress *progress, bool own,
                        int64_t now_ms)
{
    bool counts = own || !progress_is_covered(progress);
    if (!counts && progress_is_retired(progress, now_ms)) {
        return false;
    }
    total->feeds_primary |= progress->lease_until_ms > 0;
    if (counts) {
        low_watermark_merge(&total->watermark, &progress->watermark);
    }
    return true;
}
