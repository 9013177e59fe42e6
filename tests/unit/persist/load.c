/* A change-feed persister under latency and on a budget. bench/persister.c has larger versions. */
#include "persist/sources/changes/catch_up.h"
#include "support/adopted.h"

static const struct adopted_plan on_a_budget = {.ranges = 8,
                                                .view_ranges = 1,
                                                .view_ru_per_s = 400,
                                                .latency_ms = 20,
                                                .namespaces = 10,
                                                .pollers = 10};

static void assert_keeps_up(struct adopted_plan plan, double per_s)
{
    struct adopted scene;
    adopted_open(&scene, plan);
    adopted_start_persister(&scene, "");
    world_run(scene.world, 20 * SECOND_MS);
    adopted_start_crowd(&scene, 0);
    adopted_warm_up(&scene);
    crowd_set_writes(scene.crowd, per_s);
    world_run(scene.world, 4 * SECOND_MS);
    struct adopted_figures seen = adopted_watch(&scene, 10 * SECOND_MS);
    assert_true((double)seen.copies >= 0.95 * 10 * per_s);
    assert_true(seen.crowd.records > 0);
    assert_int_equal(seen.crowd.fan_outs, 0);
    adopted_close(&scene);
}

static void keeps_up_with_many_distant_ranges(void **state)
{
    (void)state;
    assert_keeps_up(
        (struct adopted_plan){
            .ranges = 200, .view_ranges = 4, .latency_ms = 50, .namespaces = 20, .pollers = 20},
        300);
}

/* A round's copies take longer than the persister waits before it publishes. */
static void keeps_up_with_many_records(void **state)
{
    (void)state;
    assert_keeps_up(
        (struct adopted_plan){
            .ranges = 20, .view_ranges = 4, .latency_ms = 50, .namespaces = 100, .pollers = 100},
        2000);
}

static void a_first_start_leaves_the_view_to_the_pollers(void **state)
{
    (void)state;
    struct adopted scene;
    adopted_open(&scene, on_a_budget);
    adopted_fall_behind(&scene, 5, 12 * MINUTE_MS, false);
    struct adopted_figures seen = adopted_catch_up(&scene);
    assert_true(seen.copies > 3600);
    assert_in_range(seen.caught_up_ms, MINUTE_MS, 3 * MINUTE_MS);
    assert_in_range(seen.fanning_out_ms, 0, 10 * SECOND_MS);
    assert_int_equal(seen.interventions + seen.crowd.failures, 0);
    assert_string_equal(buffer_text(&world_handle_of(scene.persister.store)->log), "");
    adopted_close(&scene);
}

static void a_restart_goes_on_with_the_backfill(void **state)
{
    (void)state;
    struct adopted scene;
    adopted_open(&scene, on_a_budget);
    adopted_fall_behind(&scene, 1, 40 * MINUTE_MS, false);
    int64_t upto_ms = world_now_ms(scene.world) - MINUTE_MS;
    uint64_t all =
        ask_count(world_open(scene.world, ""), "tenant0", "upto=%lld", (long long)upto_ms).count;
    adopted_start_persister(&scene, "");
    world_run(scene.world, 30 * SECOND_MS);
    int64_t left_ms = scene.persister.store->runtime.metrics.persist_backfill_ms;
    assert_in_range(left_ms, 25 * MINUTE_MS, 55 * MINUTE_MS);
    actstore_store *reader = world_open(scene.world, "limit.max=1000");
    struct answer answer = ask_poll(reader, "tenant0", "since=50m limit=0");
    assert_string_not_equal(answer.reason, "view_complete");
    assert_true(answer.count >= all);

    persisting_kill(scene.world, &scene.persister);
    assert_int_equal(adopted_catch_up(&scene).interventions, 0);
    answer = ask_poll(world_open(scene.world, "limit.max=1000"), "tenant0", "since=50m limit=0");
    assert_string_equal(answer.reason, "view_complete");
    assert_true(answer.count >= all);
    adopted_close(&scene);
}

static void a_catch_up_is_not_taken_for_load(void **state)
{
    (void)state;
    struct adopted scene;
    adopted_open(&scene, on_a_budget);
    adopted_fall_behind(&scene, 5, 8 * MINUTE_MS, true);
    struct adopted_figures seen = adopted_catch_up(&scene);
    assert_true(seen.copies > 2400);
    assert_in_range(seen.caught_up_ms, 30 * SECOND_MS, 2 * MINUTE_MS);
    assert_int_equal(seen.interventions + seen.crowd.failures, 0);
    assert_int_equal(adopted_watch(&scene, 10 * SECOND_MS).crowd.fan_outs, 0);
    adopted_close(&scene);
}

static void a_persister_that_loses_ground_sheds_load(void **state)
{
    (void)state;
    struct adopted scene;
    struct adopted_plan plan = on_a_budget;
    plan.namespaces = plan.pollers = 1;
    adopted_open(&scene, plan);
    adopted_fall_behind(&scene, 100, 20 * SECOND_MS, true);
    adopted_start_persister(&scene, "");
    assert_true(adopted_watch(&scene, 3 * MINUTE_MS).interventions > 0);
    adopted_close(&scene);
}

static void records_are_overdue_while_the_reading_gains(void **state)
{
    (void)state;
    static const struct {
        int64_t lag_s;
        bool has_overdue;
        bool overdue;
    } reads[] = {{2, true, false}, /* a backfill's items */
                 {600, false, true}, {300, true, true}, {330, true, true}, {331, true, false},
                 {200, false, true}, {2, true, true},   {2, false, false}, {900, false, true}};
    struct catch_up catch_up = {0};
    for (size_t i = 0; i < COUNT_OF(reads); i++) {
        catch_up_observe(&catch_up, reads[i].lag_s * SECOND_MS, 10 * SECOND_MS,
                         reads[i].has_overdue);
        assert_int_equal(catch_up.overdue, reads[i].overdue);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_up_with_many_distant_ranges),
        cmocka_unit_test(keeps_up_with_many_records),
        cmocka_unit_test(a_first_start_leaves_the_view_to_the_pollers),
        cmocka_unit_test(a_restart_goes_on_with_the_backfill),
        cmocka_unit_test(a_catch_up_is_not_taken_for_load),
        cmocka_unit_test(a_persister_that_loses_ground_sheds_load),
        cmocka_unit_test(records_are_overdue_while_the_reading_gains),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
