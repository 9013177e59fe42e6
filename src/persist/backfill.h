/* Brings the view up to date without a position: buries the copies of records that have been
 * deleted, then copies the records that start within the view's TTL. */
#pragma once

#include "persist/persister.h"
#include "persist/watermark.h"

struct backfill {
    struct strand strand; /* its items hold their namespaces' watermarks at 0 */
    struct reach reach;   /* what the view holds once they are done */
    int64_t at_ms;        /* and the watermark that it then deserves */
    struct activity reading;

    /* Private to backfill.c. */
    struct persister *persister;
    struct tier *tier; /* the one being read; NULL when there is no more to read */
    struct tier_walk walk;
    struct buffer position;
    int64_t asked_ms;
};

void backfill_init(struct backfill *backfill, struct persister *persister);
/* Only while `reading` is not busy. */
void backfill_begin(struct backfill *backfill);
/* True once it has read everything. */
bool backfill_advance(struct backfill *backfill);
void backfill_abandon(struct backfill *backfill);
void backfill_free(struct backfill *backfill);

/* Whether a backfill costs less than catching up from a position of that time. */
bool backfill_is_cheaper(struct mux *mux, int64_t position_ms);
