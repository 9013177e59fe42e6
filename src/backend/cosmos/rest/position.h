/* How far a read of a whole container has come. No I/O.
 *
 * The service gives a continuation or an etag for each range, but ranges split and merge, and their
 * ids do not last. The hashes of the keys do. So a position divides the hashes into segments, each
 * with the token that it has reached. After a split, the segment is cut in two, and both halves go
 * on from its token. After a merge, two segments with different tokens lie in one range. They stay
 * apart, and each is `partial`: its requests must name its bounds, or they would return the other's
 * documents too. */
#pragma once

#include "backend/cosmos/rest/ranges.h"

/* The keys from the previous segment's `max` up to this one's. */
struct segment {
    char max[EPK_SIZE];
    struct buffer token; /* a continuation or an etag; empty before the first page */
    int64_t progress;    /* its user's measure */
    /* Set by position_fit. */
    char range_id[RANGE_ID_SIZE];
    bool partial; /* the range holds other keys too */
};

/* Zero-initialised is empty. */
struct position {
    struct segment *items;
    size_t count;
    size_t capacity;
    int64_t incarnation; /* of the container; 0 in a new position, and in one that 0.1.0 stored */
    size_t turn;         /* the segment to ask first next time */
    int64_t rows;        /* 0, or how few the next step must ask for, as documents are large */
    int64_t slack_ms;    /* how much later than its target the present round may have begun */
};

/* Reads what position_write made with the same `label`. Empty text gives one segment of all keys,
 * with `first_token`. */
actstore_error *position_read(struct span text, const char *label, const char *first_token,
                              struct position *out);
void position_write(const struct position *position, const char *label, struct buffer *out);
/* Cuts the segments at the bounds of a sealed map. Each piece goes on where its segment was. */
actstore_error *position_fit(struct position *position, const struct range_map *map);
void position_free(struct position *position);

static inline const char *position_min(const struct position *position, size_t index)
{
    return index > 0 ? position->items[index - 1].max : "";
}
