/* How fast a lane sends a backlog under throttling. */
#include "mux/load/throttle.h"
#include "support/check.h"

enum {
    BEGIN_MS = 1000000
};

static void throttling_that_ignores_the_rate_does_not_trap_a_lane(void **state)
{
    (void)state;
    struct throttle throttle = {.widest_window = 4, .window = 4};
    int64_t tick = BEGIN_MS;
    int sent = 0;
    while (tick < BEGIN_MS + 10000) {
        tick += throttle_wait_ms(&throttle, true, tick) + 1;
        throttle_sent(&throttle, tick);
        if (++sent % 4 == 0) {
            throttle_refused(&throttle, 5, tick);
        } else {
            throttle_answered(&throttle, tick);
        }
    }
    assert_in_range(sent, 1000, 10000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(throttling_that_ignores_the_rate_does_not_trap_a_lane),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
