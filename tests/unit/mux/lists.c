/* Who answers a list, and that the answer is the primary's, on the simulator. */
#include "support/persisting.h"
#include "support/world.h"

#include <inttypes.h>

static uint64_t fan_out_queries(const struct world *world)
{
    return sim_meters_of(world->sim, PRIMARY)->range_queries.requests;
}

static void a_poll_is_one_query_to_one_partition(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    world_put(world, store, 1, 10 * SECOND_MS);
    world_put(world, store, 2, 2 * HOUR_MS);
    sim_reset_meters(world->sim);
    assert_answer(ask_list(store, "guest", "docs=true limit=0 since=60s"), "1", "view_complete");
    assert_int_equal(sim_meters_of(world->sim, VIEW)->partition_queries.requests, 1);
    assert_int_equal(sim_meters_of(world->sim, PRIMARY)->total.requests, 0);
    assert_answer(ask_list(store, "guest", "docs=true limit=0 since=3h"), "1 2", "remainder");
}

static void an_idle_poller_fans_out_once(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    int64_t start_ms = world_put(world, store, 1, 0);
    world_run(world, 2 * DAY_MS);
    assert_numbers(ask_list(store, "guest", "since=%" PRId64, start_ms), "1");
    uint64_t first = fan_out_queries(world);
    for (int round = 0; round < 100; round++) {
        world_run(world, 2 * MINUTE_MS);
        assert_answer(ask_list(store, "guest", "since=%" PRId64, start_ms + 1), "",
                      "view_complete");
    }
    assert_int_equal(fan_out_queries(world), first);

    /* A record backfilled by another process is seen, and not only while its copy lives. */
    world_put(world, world_open(world, ""), 2, DAY_MS);
    assert_answer(ask_list(store, "guest", "since=%" PRId64, start_ms + 1), "2", "view_complete");
    world_run(world, HOUR_MS);
    assert_answer(ask_list(store, "guest", "since=%" PRId64, start_ms + 1), "2", "remainder");
}

static void pollers_with_different_since_keep_their_marks(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    int64_t old_ms = world_now_ms(world) - DAY_MS;
    ask_list(store, "guest", "since=%" PRId64, old_ms);
    for (int round = 0; round < 50; round++) {
        world_run(world, 5 * MINUTE_MS);
        assert_answer(ask_list(store, "guest", "since=1m"), "", "view_complete");
        assert_answer(ask_list(store, "guest", "since=%" PRId64, old_ms), "", "view_complete");
    }
}

static void a_full_page_needs_no_primary(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    world_put(world, store, 1, 0);
    world_run(world, 3 * HOUR_MS);
    assert_answer(ask_list(store, "guest", "limit=1"), "1", "remainder");
    world_put(world, store, 2, SECOND_MS);
    struct answer last = ask_list(store, "guest", "limit=1");
    assert_answer(last, "2", "view_filled");
    assert_int_equal(last.primary_queries, 0);
    assert_int_equal(last.more, ACTSTORE_MORE_UNKNOWN);
}

static void fallback_always_asks_below_the_limit(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT " fallback=always");
    world_put(world, store, 1, 0);
    assert_answer(ask_list(store, "guest", "since=1m"), "1", "fallback_always");
    assert_answer(ask_list(store, "guest", "since=1m limit=1"), "1", "view_filled");
}

static void without_evidence_the_primary_answers(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, "writers=any");
    world_put(world, store, 1, 0);
    struct answer answer = ask_list(store, "guest", "since=1m");
    assert_answer(answer, "1", "no_watermark");
    assert_int_equal(answer.view_queries, 0);
}

static void a_readers_own_settings_and_clock_change_nothing(void **state)
{
    struct world *world = *state;
    world_put(world, world_init(world, DIRECT " view.ttl=10m"), 1, 0);
    world_run(world, 11 * MINUTE_MS);
    actstore_store *reader = world_open(world, "view.ttl=7d clock.margin=0 writers=actstore");
    world_handle_of(reader)->skew_ms = -10 * MINUTE_MS;
    assert_answer(ask_list(reader, "guest", "since=5m"), "1", "remainder");
}

static void a_future_record_stays_until_it_is_old(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT " primary.ttl=5h");
    world_put(world, store, 1, -3 * HOUR_MS);
    world_put(world, store, 2, -9 * HOUR_MS);
    world_run(world, 3 * HOUR_MS + 20 * MINUTE_MS);
    assert_answer(ask_list(store, "guest", "since=30m"), "2 1", "view_complete");
    world_run(world, 2 * HOUR_MS);
    assert_answer(ask_list(store, "guest", "since=30m"), "", "view_complete");
}

static void a_failing_view_costs_one_wait(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    world_put(world, store, 1, 0);
    for (sim_outage outage = SIM_OUTAGE_503; outage <= SIM_OUTAGE_429; outage++) {
        sim_controls_of(world->sim, VIEW)->outage = outage;
        world_run(world, 6 * SECOND_MS);
        for (int round = 0; round < 20; round++) {
            int64_t began_ms = world_now_ms(world);
            assert_answer(ask_list(store, round % 2 ? "other" : "guest", "since=30m"),
                          round % 2 ? "" : "1", "view_failed");
            /* The virtual clock makes this exact: 4 ms is one round trip. */
            assert_in_range(world_now_ms(world) - began_ms, 4, round == 0 ? SECOND_MS : 4);
            world_run(world, 2 * SECOND_MS);
        }
        sim_controls_of(world->sim, VIEW)->outage = SIM_UP;
        for (int round = 0; round < 8; round++) {
            assert_numbers(ask_list(store, "guest", "since=30m"), "1");
            world_run(world, 2 * SECOND_MS);
        }
        assert_answer(ask_list(store, "guest", "since=30m"), "1", "view_complete");
    }
    assert_contains(buffer_text(&world_handle_of(store)->log), "reading from the primary");
}

static void a_failing_primary_is_an_error_not_a_short_answer(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    world_put(world, store, 1, 0);
    sim_controls_of(world->sim, PRIMARY)->outage = SIM_OUTAGE_503;
    actstore_query *query = query_of("guest", "");
    actstore_result *result = NULL;
    actstore_error *error = NULL;
    assert_int_not_equal(actstore_list(store, query, &result, &error), ACTSTORE_OK);
    assert_null(result);
    assert_true(actstore_error_retriable(error));
    actstore_error_free(error);
    actstore_query_free(query);
    assert_answer(ask_list(store, "guest", "since=5m"), "1", "view_complete");
}

static void a_repeat_finishes_half_a_put_and_half_a_delete(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT " timeout=3s");
    struct activation activation = {.number = 1, .start_ms = world_now_ms(world)};
    sim_controls *view = sim_controls_of(world->sim, VIEW);
    view->outage = SIM_OUTAGE_429;
    assert_fails(try_put(store, activation), ACTSTORE_THROTTLED, "not yet in the view");
    view->outage = SIM_UP;
    assert_ok(try_put(store, activation));
    assert_answer(ask_list(store, "guest", "since=5m"), "1", "view_complete");

    view->outage = SIM_OUTAGE_429;
    actstore_error *error = try_delete(store, "guest", 1);
    assert_contains(actstore_error_message(error), "not yet from the view");
    actstore_error_free(error);
    view->outage = SIM_UP;
    assert_fails(try_delete(store, "guest", 1), ACTSTORE_NOT_FOUND, "no activation");
    assert_answer(ask_list(store, "guest", "since=5m"), "", "view_complete");
}

static void a_second_poller_keeps_its_mark_when_the_first_gets_news(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    int64_t since_ms = world_put(world, store, 1, DAY_MS) + 1;
    ask_list(store, "guest", "since=%" PRId64, since_ms - HOUR_MS);
    int64_t lapses_ms = world_now_ms(world) + HOUR_MS - MINUTE_MS;
    since_ms = world_put(world, store, 2, 5 * HOUR_MS) + 1;
    ask_list(store, "guest", "since=%" PRId64, since_ms - HOUR_MS);
    while (world_now_ms(world) < lapses_ms - 20 * SECOND_MS) {
        ask_list(store, "guest", "since=%" PRId64, since_ms);
        world_run(world, 10 * SECOND_MS);
    }
    world_put(world, store, 3, 0);
    assert_answer(ask_list(store, "guest", "since=%" PRId64, since_ms), "3", "view_complete");
    world_run(world, 30 * SECOND_MS);
    assert_answer(ask_list(store, "guest", "since=%" PRId64, since_ms), "3", "view_complete");
}

static void an_idle_poller_stays_on_the_view_after_a_delete_from_a_full_partition(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    put_in_primary(world, store, (struct activation){.number = 1});
    int64_t since_ms = world_put(world, store, 2, 0) + 1;
    world_run(world, 10 * SECOND_MS);
    sim_limit_partition(world->sim, VIEW, "guest", 1);
    assert_ok(try_delete(store, "guest", 1));
    assert_answer(ask_list(store, "guest", "since=%" PRId64, since_ms), "", "view_complete");
    assert_answer(ask_list(store, "guest", "since=1m"), "2", "doubtful_copy");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        world_test(a_poll_is_one_query_to_one_partition),
        world_test(an_idle_poller_fans_out_once),
        world_test(pollers_with_different_since_keep_their_marks),
        world_test(a_full_page_needs_no_primary),
        world_test(fallback_always_asks_below_the_limit),
        world_test(without_evidence_the_primary_answers),
        world_test(a_readers_own_settings_and_clock_change_nothing),
        world_test(a_future_record_stays_until_it_is_old),
        world_test(a_failing_view_costs_one_wait),
        world_test(a_failing_primary_is_an_error_not_a_short_answer),
        world_test(a_repeat_finishes_half_a_put_and_half_a_delete),
        world_test(a_second_poller_keeps_its_mark_when_the_first_gets_news),
        world_test(an_idle_poller_stays_on_the_view_after_a_delete_from_a_full_partition),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
