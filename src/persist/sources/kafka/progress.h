/* Partition progress: what Kafka persisters store about one partition, and what follows from it for
 * the store's watermark. Pure reasoning: no I/O, and time is handed in.
 *
 * The change feed shows all that the primary stores, so its reader can vouch for the view alone. A
 * Kafka persister sees only its own partitions. Other members and other topics also feed the
 * primary, and Kafka cannot say which. So they say it themselves. Before a persister writes the
 * primary from a partition, it stores a write lease in that partition's progress: a time after
 * which none of its writes lands. Whoever fills the view from the partition stores a watermark
 * beside it.
 *
 * A partition whose watermark has reached the end of its lease is covered: the view has all that it
 * ever brought. The store's watermark is the lowest among the partitions that are not. So a
 * partition that is written and not copied stops the watermark, and readers ask the primary. If
 * nobody serves it any more, it is retired: a backfill covers it, and it is forgotten.
 *
 * What another program writes straight to the primary is in no topic, and no such watermark
 * covers it. */
#pragma once

#include "mux/mux.h"

#define WRITE_LEASE_MS MINUTE_MS
#define RETIRED_AFTER_MS (2 * MINUTE_MS)

struct progress {
    /* From the persister that writes the primary. */
    int64_t lease_until_ms; /* 0 if there never was a write lease */
    int64_t stored;         /* every message below is in the primary, or never will be */
    int64_t level;          /* its store level */

    /* From the persister that fills the view. */
    bool copied;    /* there has been one */
    int64_t viewed; /* every message below is in the view, or never will be */
    struct low_watermark watermark;
};

/* An absent `json` decodes to all zeroes. */
void progress_decode(struct span json, struct progress *progress);
void progress_encode(const struct progress *progress, struct buffer *out);

bool progress_is_covered(const struct progress *progress);
bool progress_is_retired(const struct progress *progress, int64_t now_ms);

/* Takes, renews or ends the write lease. `safe_ms` is the watermark that the present deserves. */
void progress_lease(struct progress *progress, int64_t until_ms, int64_t safe_ms);
/* Takes the watermark unless it is older. A stored one that is later than `latest_ms` shows that
 * the clock was set back, and gives way. */
void progress_advance(struct progress *progress, const struct low_watermark *watermark,
                      int64_t latest_ms);
/* A backfill has copied all that the primary stored before `at_ms`, from whatever partition. */
void progress_backfilled(struct progress *progress, int64_t at_ms);

/* What the partitions together allow. Begin with progress_total_new. */
struct progress_total {
    struct low_watermark watermark;
    /* Some persister has written the primary from Kafka. Otherwise something else writes it, and
     * the watermark must not be published. */
    bool feeds_primary;
};

static inline struct progress_total progress_total_new(void)
{
    return (struct progress_total){.watermark.at_ms = FOREVER_MS};
}

/* Counts one partition, which is `own` if this member reads it. False if it may be forgotten. */
bool progress_total_add(struct progress_total *total, const struct progress *progress, bool own,
                        int64_t now_ms);
