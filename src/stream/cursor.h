/* How far a follower has come, and the token that saves it. Times are on the store's clock.
 *
 * An *arrival* says when the primary stored a record: on SQLite by its sequence number, which no
 * clock can disturb, and on Cosmos DB by its date. */
#pragma once

#include "stream/seen.h"

/* A range of starts or of arrivals that is being read from the primary. It begins where the cursor
 * stands. */
struct window {
    int64_t end;        /* 0 if none is being read; FOREVER_MS if it is open-ended */
    int64_t settled;    /* all that arrived before this was visible when its walk began */
    int64_t narrowings; /* since the last window was finished */
    struct buffer walk; /* the position of its walk; empty at its beginning */
};

struct follow_cursor {
    /* A record is wanted if it starts from the first of these, or was written from the second. */
    int64_t since_ms;
    int64_t began_ms;

    /* Stored records come first: those that start from history_from_ms, which is FOREVER_MS once
     * they are done, and arrived before history_before. */
    int64_t history_from_ms;
    int64_t history_before;
    /* Records that start before this may have come in a slice that was never finished. The next
     * slices may be smaller, so their ids are kept until history_from_ms has passed it. */
    int64_t repeats_before_ms;

    int64_t done_before;  /* all that arrived before this is done with; 0 before the first round */
    int64_t done_ms;      /* nothing that is done with was written after this */
    int64_t view_from_ms; /* copies that reached the view before this are done with too */
    struct window window;
};

/* False without memory, and `to` then needs follow_cursor_free all the same. */
bool follow_cursor_copy(struct follow_cursor *to, const struct follow_cursor *from);
void follow_cursor_free(struct follow_cursor *cursor);

/* `filter` is the follower's filter_hash, so that a token fits no other. */
void follow_cursor_encode(const struct follow_cursor *cursor, const struct seen *seen,
                          uint64_t filter, struct buffer *token);
/* Fills a zeroed cursor and set, which need freeing also after a failure. A token of format 1 knows
 * only times: it gives a done_ms without a done_before, and ids that arrived at FOREVER_MS. */
actstore_error *follow_cursor_decode(struct follow_cursor *cursor, struct seen *seen,
                                     uint64_t filter, const char *token);
