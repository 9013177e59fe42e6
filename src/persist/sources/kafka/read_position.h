/* How far one partition has been read, as an offset and as a time. Pure reasoning.
 *
 * A watermark is a time on the store's clock, but Kafka counts offsets, and a message's own time is
 * from its producer's clock. What ties them is that a record is in the topic before a persister
 * puts it in the primary. So if the partition ended at offset 500 when asked at 12:00:00, all that
 * the primary had from it by 12:00:00 came from below 500. Such a pair is a sample. Once reading
 * reaches the sample's offset, the position has the sample's time. One sample is awaited at a time:
 * if each newer one replaced it, a reader that trails would never reach any.
 *
 * Offsets also jump. Transactions' markers and compaction leave harmless gaps, but retention leaves
 * a gap of lost messages, and a consumer sees no difference. Only retention moves the partition's
 * low end, so the next bounds tell which it was. Until they come, neither the committed offset nor
 * the time passes the gap. A harmless gap that retention overtakes just then is counted as lost. */
#pragma once

#include "persist/sources/kafka/broker.h"

/* An offset is OFFSET_UNKNOWN while there is none. */
struct read_position {
    int64_t next;       /* the offset to be read next */
    int64_t at_ms;      /* the time of the last sample that was reached, or 0 */
    int64_t lost_below; /* some messages below this were not read by this run */
    int64_t expected;   /* where an earlier run stopped; counts until the first offset has come */
    int64_t gap;        /* where offsets first jumped, since the last bounds */
    int64_t jumped;     /* and over how many */
    int64_t sample;
    int64_t sample_ms;
};

struct dropped {
    int64_t from;
    int64_t count;
};

struct read_position read_position_new(int64_t expected);
/* The next message has this offset. */
void read_position_arrive(struct read_position *position, int64_t offset);
/* That message has been taken in. */
void read_position_pass(struct read_position *position);
/* The partition held the offsets from `low` to below `high`, at or after `at_ms`. Returns what
 * that shows retention to have dropped from under the reader. */
struct dropped read_position_take_bounds(struct read_position *position, int64_t low, int64_t high,
                                         int64_t at_ms);
/* The offset that may be committed, if all below `done_below` that was read has been stored. */
int64_t read_position_committable(const struct read_position *position, int64_t done_below);
