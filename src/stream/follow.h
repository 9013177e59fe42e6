/* A poll that loses nothing.
 *
 * A follower asks by when records arrived in the primary, not by when they started, so a long run
 * that lands late is delivered like any other. It reads a *slice* of records at a time (slice.c),
 * and delivers that in batches, oldest first (follow.c). A slice is bounded, and the follower's
 * cursor moves after each, so it catches up however far behind it is. A *round* is the slices up to
 * the present, which is usually one. */
#pragma once

#include "stream/cursor.h"
#include "stream/stream.h"

#define SHORT_TOKEN_BYTES 1024

/* A copy may be dated a little later than its record, so ids are kept that much longer. */
#define DATING_SLACK_MS 15000

struct follower {
    struct stream stream;
    struct query query; /* points to the two members at the end */
    struct follow_cursor cursor;
    struct seen seen;
    size_t batch_rows;
    size_t slice_bytes;
    bool has_read;
    int64_t created_tick; /* 0 if it was resumed from a token */

    /* The slice under way: its rows in list order, so delivered from the last to the first. */
    struct rows pending;
    struct verdict verdict;
    struct follow_cursor next; /* once all of it has been delivered */
    bool ends_round;

    char ns[NAME_SIZE];
    struct filter filter;
};

/* Follows the query's filter: records that start from its since_ms (FOREVER_MS for none), then all
 * that are written from now on. Its limit bounds a batch, and its max_bytes roughly a slice. Safe
 * from any thread. */
actstore_error *follower_new(const struct query *query, const struct runtime *runtime,
                             const char *token, struct follower **out);
/* A short token has at most SHORT_TOKEN_BYTES, and may lead to more repeats. */
void follower_token(const struct follower *follower, bool is_short, struct buffer *token);
/* Whether `follower` will deliver all that `other` would, and next to nothing that `other` has. */
bool follower_can_replace(const struct follower *follower, const struct follower *other);

/* Fills `pending` and the members after it. After a failure `pending` is empty. */
void follower_read_slice(struct follower *follower, const struct stream_batch *batch,
                         struct call *call);
/* When the primary stored the row. */
int64_t follower_arrival(const struct row *row);
/* Moves the cursor past a slice that has been delivered. */
void follower_end_slice(struct follower *follower, const struct tier *primary);
