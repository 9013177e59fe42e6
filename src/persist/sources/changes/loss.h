/* Noticing records that expired from the primary before the change feed was read.
 *
 * For an archive that is a loss, and the feed says nothing of it: an expired record is just not
 * there. The feed does show how many writes a step passed over, but most of those are harmless, as
 * when a tombstone has replaced its record. So they count as lost only if the step began at a
 * position older than the primary's TTL. The count is an upper bound.
 *
 * Two things must outlast a restart, and are stored with the position. One is when the archive
 * began, since records that were about to expire by then are not held against it. The other is the
 * shortest TTL since the last finished round, since raising the TTL brings nothing back. */
#pragma once

#include "persist/persister.h"

struct loss {
    int64_t began_ms; /* the sink answers for all that the primary stored from then on */
    int64_t ttl_ms;   /* 0 for ever */

    /* Counted, and not logged yet. */
    int64_t count;
    int64_t since_ms;      /* the time of the position at which that loss began */
    int64_t expired_by_ms; /* the TTL that caused it */
};

/* Whether the step must be judged by a TTL that is read after it. The cached one may be from before
 * somebody shortened it, which only a position that is some way behind can have suffered from. */
bool loss_needs_present_ttl(const struct persister *persister, const struct tier_walk *step,
                            int64_t from_ms);
/* For a step that began at a position of time `from_ms`. */
void loss_count(struct loss *loss, struct persister *persister, const struct tier_walk *step,
                int64_t from_ms);
/* Call it before each commit, so that no position gets past a loss that nobody was told of. */
void loss_log(struct loss *loss, struct runtime *runtime);
