#include "persist/sources/kafka/read_position.h"

struct read_position read_position_new(int64_t expected)
{
    return (struct read_position){.next = OFFSET_UNKNOWN,
                                  .expected = expected,
                                  .gap = OFFSET_UNKNOWN,
                                  .sample = OFFSET_UNKNOWN};
}

static void reach_sample(struct read_position *position)
{
    if (position->sample != OFFSET_UNKNOWN && position->next >= position->sample &&
        position->gap == OFFSET_UNKNOWN) {
        position->at_ms = position->sample_ms;
        position->sample = OFFSET_UNKNOWN;
    }
}

void read_position_arrive(struct read_position *position, int64_t offset)
{
    int64_t expected = position->next;
    if (expected == OFFSET_UNKNOWN) {
        position->lost_below = max_i64(position->lost_below, offset);
        expected = position->expected;
    }
    if (expected != OFFSET_UNKNOWN && offset > expected) {
        position->gap = position->gap == OFFSET_UNKNOWN ? expected : position->gap;
        position->jumped += offset - expected;
    }
    position->next = offset;
    reach_sample(position);
}

void read_position_pass(struct read_position *position)
{
    position->next++;
    reach_sample(position);
}

struct dropped read_position_take_bounds(struct read_position *position, int64_t low, int64_t high,
                                         int64_t at_ms)
{
    struct dropped dropped = {0};
    bool has_gap = position->gap != OFFSET_UNKNOWN;
    if (low > (has_gap ? position->gap : position->next)) {
        position->lost_below = max_i64(position->lost_below, low);
        if (has_gap) {
            dropped = (struct dropped){position->gap, position->jumped};
        }
    }
    position->gap = OFFSET_UNKNOWN;
    position->jumped = 0;
    reach_sample(position);
    if (position->sample == OFFSET_UNKNOWN) {
        position->sample = high;
        position->sample_ms = at_ms;
        reach_sample(position);
    }
    return dropped;
}

int64_t read_position_committable(const struct read_position *position, int64_t done_below)
{
    return position->gap == OFFSET_UNKNOWN ? done_below : min_i64(done_below, position->gap);
}
