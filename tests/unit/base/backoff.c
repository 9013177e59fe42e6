/* The arithmetic of waiting between retries. */
#include "base/backoff.h"

#include "support/check.h"

static const struct backoff policy = {.first_ms = 10, .longest_ms = 1000};

static void waits_double_up_to_the_longest(void **state)
{
    (void)state;
    static const struct {
        int64_t retries;
        int64_t delay_ms;
    } cases[] = {{0, 10}, {1, 20}, {6, 640}, {7, 1000}, {64, 1000}, {INT64_MAX, 1000}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(backoff_ms(policy, cases[i].retries), cases[i].delay_ms);
    }
}

static void jitter_includes_both_ends(void **state)
{
    (void)state;
    assert_int_equal(jitter_ms(2, 21, 0), 2);
    assert_int_equal(jitter_ms(2, 21, 19), 21);
    assert_int_equal(jitter_ms(2, 21, 20), 2);
    assert_int_equal(jitter_ms(5, 5, UINT64_MAX), 5);
}

static void a_jittered_wait_fills_the_upper_half(void **state)
{
    (void)state;
    uint64_t seed = 1;
    int64_t least_ms = FOREVER_MS;
    int64_t most_ms = 0;
    for (int i = 0; i < 1000; i++) {
        int64_t delay_ms = backoff_jittered_ms(policy, 2, random_next(&seed));
        least_ms = min_i64(least_ms, delay_ms);
        most_ms = max_i64(most_ms, delay_ms);
    }
    assert_int_equal(least_ms, 20);
    assert_int_equal(most_ms, 40);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(waits_double_up_to_the_longest),
        cmocka_unit_test(jitter_includes_both_ends),
        cmocka_unit_test(a_jittered_wait_fills_the_upper_half),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
