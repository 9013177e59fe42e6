/* Brings the view up to date from the primary, for a source whose position cannot.
 *
 * At a first start or after a long stop, reading the source from its beginning would cost days of
 * records, of which the view keeps an hour. A query for that hour is cheaper, but it shows no
 * deletes, and the view may have copies from before. So a backfill makes three passes:
 *
 * 1. It audits the view: each copy whose record the primary has deleted is deleted too.
 * 2. It applies the primary's recent tombstones, since a writer's copy may still be on its way.
 * 3. It copies the records that start within the view's TTL.
 *
 * The source must itself bring all that is written after the backfill began. Records that start
 * earlier stay uncopied, and `filled` tells readers so.
 *
 * The third pass is slow, since its items are overdue and get only what the view has to spare. But
 * polls want the newest records. So a source may have it cover only the last seconds, vouch for
 * those, and then extend the view back in time, a slice at a time. */
#pragma once

#include "persist/persister.h"

struct backfill {
    struct partition_queue queue; /* its items hold their namespaces' watermarks at 0 */
    struct filled_from filled;    /* what the view holds once they are done */
    int64_t at_ms;                /* and the watermark that it then deserves */
    uint64_t recreations;         /* of the view that it fills */
    bool running;                 /* also for a moment after it was abandoned */

    /* Private to backfill.c. */
    struct persister *persister;
    struct job job;
    struct call call;
    struct activity reading;
    struct call turn; /* waits until another batch may be read */
    bool awaits_turn;
    bool has_read_all;
    int64_t upto_ms; /* the latest start that it copies */
};

void backfill_init(struct backfill *backfill, struct persister *persister);
/* Both only while it is not running. The first copies the records that start within the last
 * `span_ms`, or the view's TTL if that is shorter. The second makes only the third pass, for the
 * records that start from `from_ms` and before what has been `filled`. */
void backfill_begin(struct backfill *backfill, int64_t span_ms);
void backfill_extend(struct backfill *backfill, struct filled_from filled, int64_t from_ms);
/* True once it has read everything. */
bool backfill_advance(struct backfill *backfill);
/* Stops it, and drops its items. Once it is not running either, it holds nothing. */
void backfill_abandon(struct backfill *backfill);

/* Whether a backfill costs less than catching up from a position of that time. */
bool backfill_is_cheaper(struct mux *mux, int64_t position_ms);
