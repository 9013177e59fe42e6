/* What a handle infers of the service's clock from Date headers. */
#include "backend/cosmos/rest/clock.h"

#include "support/check.h"

#define EPOCH_S INT64_C(1700000000)

struct exchange_times {
    int64_t sent_tick;
    int64_t received_tick;
    int64_t date_s; /* after EPOCH_S */
};

static void replies_bound_the_offset(void **state)
{
    (void)state;
    /* The bounds are on the service's time at tick 0, in ms after EPOCH_S. */
    static const struct {
        const char *name;
        struct exchange_times replies[3];
        int64_t least_ms;
        int64_t most_ms;
    } cases[] = {
        {"one reply leaves a second and its round trip open", {{5000, 5040, 10}}, 4960, 6000},
        {"a reply late in the same second lowers the upper bound",
         {{5000, 5040, 10}, {5700, 5740, 10}},
         4960,
         5300},
        {"a reply early in the next raises the lower bound",
         {{5000, 5040, 10}, {5700, 5740, 10}, {5760, 5800, 11}},
         5200,
         5300},
        {"a slow reply teaches nothing", {{5000, 5040, 10}, {5100, 9000, 11}}, 4960, 6000},
        {"the service's clock steps forward", {{5000, 5040, 10}, {6000, 6040, 71}}, 64960, 66000},
        {"the service's clock steps back", {{5000, 5040, 70}, {6000, 6040, 11}}, 4960, 6000},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct clocks clocks = {0};
        for (size_t r = 0; r < COUNT_OF(cases[i].replies) && cases[i].replies[r].sent_tick; r++) {
            const struct exchange_times *reply = &cases[i].replies[r];
            char date[HTTP_DATE_SIZE];
            format_http_date(EPOCH_S + reply->date_s, date);
            assert_int_equal(
                clocks_observe(&clocks, span_of(date), reply->sent_tick, reply->received_tick),
                (EPOCH_S + reply->date_s) * SECOND_MS);
        }
        int64_t least_ms = clocks.offset_ms - EPOCH_S * SECOND_MS;
        int64_t most_ms = least_ms + clocks_uncertainty_ms(&clocks);
        if (least_ms != cases[i].least_ms || most_ms != cases[i].most_ms) {
            fail_msg("%s: from %lld to %lld", cases[i].name, (long long)least_ms,
                     (long long)most_ms);
        }
    }
}

static void this_machines_clock_serves_until_a_date_can_be_read(void **state)
{
    (void)state;
    struct loop *loop = NULL;
    struct runtime runtime;
    struct settings settings = {.clock_now_ms = 42};
    struct clocks clocks = {0};
    assert_ok(loop_new_virtual(&loop));
    runtime_init(&runtime, loop, &settings, 1);
    int64_t tick = loop_tick(loop);
    assert_int_equal(clocks_observe(&clocks, span_of("soon"), tick, tick), 0);
    assert_int_equal(clocks_service_ms(&clocks, &runtime), 42);

    clocks_observe(&clocks, span_of("Tue, 14 Nov 2023 22:13:20 GMT"), tick, tick);
    loop_advance(loop, tick + 250);
    assert_int_equal(clocks_service_ms(&clocks, &runtime), EPOCH_S * SECOND_MS + 250);
    loop_free(loop);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replies_bound_the_offset),
        cmocka_unit_test(this_machines_clock_serves_until_a_date_can_be_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
