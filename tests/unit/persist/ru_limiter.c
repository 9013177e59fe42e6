/* persist.max_ru's token bucket. */
#include "persist/ru_limiter.h"
#include "base/util.h"
#include "support/check.h"

#include <inttypes.h>

/* At 100 RU/s, a debt of 1 RU takes 10 ms to pay off. Every wait is rounded up by 1 ms. */
static void work_waits_until_the_debt_is_paid(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        double per_s;
        int64_t idle_ms; /* before anything is spent */
        int deposits;
        struct ru_spent spent;
        int64_t later_ms;
        int64_t wait_ms;
    } cases[] = {
        {"no limit", 0, 0, 9, {9000, 9000}, 0, 0},
        {"nothing spent", 100, 0, 0, {0, 0}, 0, 0},
        {"in debt", 100, 0, 0, {50, 0}, 0, 501},
        {"partly paid", 100, 0, 0, {50, 0}, 200, 301},
        {"paid", 100, 0, 0, {50, 0}, 500, 0},
        {"an idle minute saves a quarter of a second", 100, MINUTE_MS, 0, {25, 0}, 0, 0},
        {"and no more", 100, MINUTE_MS, 0, {35, 0}, 0, 101},
        {"attempts in flight count before their charge is known", 100, 0, 3, {0, 0}, 0, 301},
        {"control writes alone hold nothing up", 100, 0, 0, {0, 9000}, 100, 0},
        {"they are paid for", 100, 0, 0, {100, 20}, 1000, 201},
        {"with at most half of what is earned", 100, 0, 0, {100, 9000}, 1000, 501},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct ru_limiter limiter = ru_limiter_new(cases[i].per_s, 1);
        int64_t tick = 1 + cases[i].idle_ms;
        assert_int_equal(ru_limiter_opens_tick(&limiter, (struct ru_spent){0}, tick), 0);
        for (int j = 0; j < cases[i].deposits; j++) {
            ru_limiter_deposit(&limiter);
        }
        tick += cases[i].later_ms;
        int64_t wait_ms = max_i64(ru_limiter_opens_tick(&limiter, cases[i].spent, tick) - tick, 0);
        if (wait_ms != cases[i].wait_ms) {
            fail_msg("%s: waits %" PRId64 " ms", cases[i].name, wait_ms);
        }
    }
}

static void a_deposit_comes_back_and_the_next_follows_the_charge(void **state)
{
    (void)state;
    static const struct {
        double charge, next_deposit;
    } cases[] = {
        {10, 10},
        {110, 20},
        {5, 9.5},
        {0, 10}, /* a skipped record says nothing of what a write costs */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct ru_limiter limiter = ru_limiter_new(100, 1);
        ru_limiter_settle(&limiter, ru_limiter_deposit(&limiter), cases[i].charge);
        assert_int_equal(ru_limiter_opens_tick(&limiter, (struct ru_spent){0}, 1), 0);
        assert_float_equal(ru_limiter_deposit(&limiter), cases[i].next_deposit, 0.001);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(work_waits_until_the_debt_is_paid),
        cmocka_unit_test(a_deposit_comes_back_and_the_next_follows_the_charge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
