/* From a partition's offsets to a time, and from its gaps to a loss. */
#include "persist/sources/kafka/read_position.h"
#include "support/check.h"

#include <inttypes.h>

#define FIRST_RUN OFFSET_UNKNOWN

struct step {
    enum {
        DONE,
        MESSAGE,
        END,
        BOUNDS
    } kind;
    int64_t offset; /* for bounds, the high end */
    int64_t low;
    int64_t at_ms;
};

struct ending {
    int64_t committable, at_ms, dropped, lost_below;
};

static struct ending play(int64_t expected, const struct step *steps)
{
    struct read_position position = read_position_new(expected);
    int64_t dropped = 0;
    for (const struct step *step = steps; step->kind != DONE; step++) {
        if (step->kind == BOUNDS) {
            dropped +=
                read_position_take_bounds(&position, step->low, step->offset, step->at_ms).count;
            continue;
        }
        read_position_arrive(&position, step->offset);
        if (step->kind == MESSAGE) {
            read_position_pass(&position);
        }
    }
    return (struct ending){read_position_committable(&position, position.next), position.at_ms,
                           dropped, position.lost_below};
}

#define READ(at)                                                                                   \
    {                                                                                              \
        .kind = MESSAGE, .offset = (at)                                                            \
    }
#define ENDS(at)                                                                                   \
    {                                                                                              \
        .kind = END, .offset = (at)                                                                \
    }
#define HELD(from, below, time)                                                                    \
    {                                                                                              \
        BOUNDS, below, from, time                                                                  \
    }

static void offsets_become_times_and_gaps_become_losses(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        int64_t expected;
        struct step steps[6];
        struct ending ending;
    } cases[] = {
        {"an empty partition", FIRST_RUN, {HELD(0, 0, 50), ENDS(0)}, {0, 50, 0, 0}},
        {"short of the sample", 0, {HELD(0, 2, 50), READ(0)}, {1, 0, 0, 0}},
        {"at the sample", 0, {HELD(0, 2, 50), READ(0), READ(1)}, {2, 50, 0, 0}},
        {"a later sample replaces no earlier",
         0,
         {HELD(0, 1, 50), HELD(0, 9, 60), READ(0)},
         {1, 50, 0, 0}},
        {"an idle partition keeps up", 0, {READ(0), HELD(0, 1, 50), HELD(0, 1, 60)}, {1, 60, 0, 0}},
        {"a gap holds both", 0, {HELD(0, 3, 50), READ(0), READ(2)}, {1, 0, 0, 0}},
        {"until it is known to be a marker",
         0,
         {HELD(0, 3, 50), READ(0), READ(2), HELD(0, 3, 60)},
         {3, 60, 0, 0}},
        {"or retention", 0, {READ(0), READ(5), HELD(5, 6, 60)}, {6, 60, 4, 5}},
        {"retention during a stop", 3, {READ(10), HELD(10, 11, 60)}, {11, 60, 7, 10}},
        {"retention before the first run",
         FIRST_RUN,
         {READ(10), HELD(10, 11, 60)},
         {11, 60, 0, 10}},
        {"retention behind the reader", 0, {READ(0), READ(1), HELD(2, 2, 60)}, {2, 60, 0, 0}},
        {"reading again is no gap", 7, {READ(5), HELD(0, 9, 60)}, {6, 0, 0, 5}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct ending found = play(cases[i].expected, cases[i].steps);
        if (memcmp(&found, &cases[i].ending, sizeof found) != 0) {
            fail_msg("%s: {%" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64 "}", cases[i].name,
                     found.committable, found.at_ms, found.dropped, found.lost_below);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(offsets_become_times_and_gaps_become_losses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
