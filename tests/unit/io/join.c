/* Waiting for several calls at once. */
#include "io/join.h"

#include "support/bare_loop.h"
#include "support/check.h"

static void a_join_waits_for_the_slowest_and_keeps_the_first_error(void **state)
{
    (void)state;
    struct bare_loop bare;
    bare_loop_open(&bare, loop_new_virtual);
    int64_t start_tick = runtime_tick(&bare.runtime);
    struct call all = bare_loop_call(&bare);
    struct join join;
    join_begin(&join, &all);
    struct call steps[3];
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        steps[i] = join_call(&join);
    }
    call_sleep(&steps[0], 30);
    call_finish(&steps[2], error_new(ACTSTORE_DENIED, "first"));
    call_finish(&steps[1], error_new(ACTSTORE_BUSY, "second"));
    assert_false(join_end(&join));
    assert_fails(bare_loop_await(&bare), ACTSTORE_DENIED, "first");
    assert_int_equal(runtime_tick(&bare.runtime) - start_tick, 30);
    bare_loop_close(&bare);
}

static void a_step_that_ends_at_once_does_not_end_the_join(void **state)
{
    (void)state;
    struct bare_loop bare;
    bare_loop_open(&bare, loop_new_virtual);
    struct call all = bare_loop_call(&bare);
    struct join join;
    join_begin(&join, &all);
    join_add(&join);
    assert_false(join_done(&join, NULL));
    join_add(&join);
    assert_false(join_end(&join));
    assert_true(join_done(&join, NULL));
    assert_ok(bare_loop_await(&bare));
    bare_loop_close(&bare);
}

static void an_empty_join_succeeds(void **state)
{
    (void)state;
    struct bare_loop bare;
    bare_loop_open(&bare, loop_new_virtual);
    struct call all = bare_loop_call(&bare);
    struct join join;
    join_begin(&join, &all);
    assert_true(join_end(&join));
    assert_ok(bare_loop_await(&bare));
    bare_loop_close(&bare);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_join_waits_for_the_slowest_and_keeps_the_first_error),
        cmocka_unit_test(a_step_that_ends_at_once_does_not_end_the_join),
        cmocka_unit_test(an_empty_join_succeeds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
