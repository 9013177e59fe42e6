/* Lanes, reroutes, pauses and resumes: each saves something, and none changes an answer. */
#include "support/world.h"

#include <inttypes.h>
#include <stdlib.h>

#define AUTO "writers=actstore"

/* Puts records of one namespace at a steady rate, without waiting for them. */
struct flood {
    struct world *world;
    actstore_store *store;
    const char *ns;
    int64_t every_ms;
    struct timer timer;
    uint64_t offered;
    uint64_t acknowledged;
};

static void on_flooded(actstore_status status, actstore_result *result, actstore_error *error,
                       void *user)
{
    ((struct flood *)user)->acknowledged += status == ACTSTORE_OK;
    actstore_result_free(result);
    actstore_error_free(error);
}

static void flood_once(struct timer *timer)
{
    struct flood *flood = CONTAINER_OF(timer, struct flood, timer);
    struct buffer json = {0};
    activation_render((struct activation){.ns = flood->ns,
                                          .number = ++flood->offered,
                                          .start_ms = world_now_ms(flood->world)},
                      &json);
    assert_int_equal(
        actstore_put_async(flood->store, json.data, json.length, 0, on_flooded, flood, NULL, NULL),
        ACTSTORE_OK);
    buffer_free(&json);
    timer_start(flood->world->loop, timer, flood->every_ms, flood_once);
}

static void flood_stop(struct flood *flood)
{
    timer_stop(flood->world->loop, &flood->timer);
    world_run(flood->world, 31 * SECOND_MS);
    assert_int_equal(flood->acknowledged, flood->offered);
}

static const struct metrics *metrics_of(const actstore_store *store)
{
    return &store->runtime.metrics;
}

static void an_unread_namespace_pauses_and_a_poller_resumes_it(void **state)
{
    struct world *world = *state;
    actstore_store *reader = world_init(world, AUTO);
    struct flood flood = {world, world_open(world, ""), "guest", .every_ms = 10};
    flood_once(&flood.timer);
    world_run(world, 15 * SECOND_MS);
    uint64_t copies = metrics_of(flood.store)->copies_written;
    world_run(world, 5 * SECOND_MS);
    assert_int_equal(metrics_of(flood.store)->copies_written, copies);

    flood.every_ms = 500;
    int64_t since_ms = world_now_ms(world);
    for (int64_t polled_ms = 0; polled_ms < 10 * MINUTE_MS; polled_ms += 2 * SECOND_MS) {
        uint64_t acknowledged = flood.acknowledged;
        struct answer poll = ask_list(reader, "guest", "limit=0 since=%" PRId64, since_ms);
        assert_true(poll.count > 0 || polled_ms == 0);
        assert_true(poll.count == 0 || strtoull(poll.numbers, NULL, 10) >= acknowledged);
        assert_true(polled_ms > 0 || strcmp(poll.reason, "paused") == 0);
        assert_true(polled_ms < 30 * SECOND_MS || poll.primary_queries == 0);
        since_ms = world_now_ms(world);
        world_run(world, 2 * SECOND_MS);
    }
    flood_stop(&flood);
    assert_int_equal(metrics_of(flood.store)->pauses, 1);
    assert_int_equal(ask_count(reader, "guest", "since=30m").count, flood.offered);
}

static void a_short_import_and_fill_all_are_never_paused(void **state)
{
    struct world *world = *state;
    struct flood flood = {world, world_init(world, AUTO), "guest", .every_ms = 10};
    flood_once(&flood.timer);
    world_run(world, 5 * SECOND_MS);
    flood_stop(&flood);
    assert_string_equal(ask_count(flood.store, "guest", "since=5m").reason, "view_complete");

    flood = (struct flood){world, world_init(world, "view.fill=all"), "other", .every_ms = 10};
    flood_once(&flood.timer);
    world_run(world, 20 * SECOND_MS);
    flood_stop(&flood);
    assert_int_equal(metrics_of(flood.store)->copies_written, flood.offered);
}

static void a_pause_still_copies_what_starts_far_ahead(void **state)
{
    struct world *world = *state;
    struct flood flood = {world, world_init(world, AUTO), "guest", .every_ms = 50};
    flood_once(&flood.timer);
    world_run(world, 20 * SECOND_MS);
    flood_stop(&flood);
    world_put(world, flood.store, 9000, -20 * MINUTE_MS);
    assert_answer(ask_list(flood.store, "guest", "since=1s"), "9000", "paused");
    world_run(world, 5 * MINUTE_MS);
    assert_answer(ask_list(world_open(world, ""), "guest", "since=1m"), "9000", "view_complete");
}

static void a_busy_namespace_is_spread_and_comes_back(void **state)
{
    struct world *world = *state;
    sim_controls_of(world->sim, VIEW)->range_ru_per_s = 100;
    actstore_store *reader = world_init(world, DIRECT);
    struct flood flood = {world, world_open(world, ""), "guest", .every_ms = 33};
    flood_once(&flood.timer);
    world_run(world, 3 * MINUTE_MS);
    assert_int_equal(metrics_of(flood.store)->reroutes, 1);
    assert_int_equal(metrics_of(flood.store)->pauses, 0);
    assert_contains(buffer_text(&world_handle_of(flood.store)->log), "spreading it over 4 keys");
    flood_stop(&flood);

    assert_ok(try_delete(reader, "guest", flood.offered));
    struct answer spread = ask_list(reader, "guest", "limit=1");
    assert_int_equal(strtoull(spread.numbers, NULL, 10), flood.offered - 1);
    assert_int_equal(spread.view_queries, 5);
    assert_int_equal(spread.primary_queries, 0);
    struct answer count = ask_count(reader, "guest", "since=30m");
    assert_string_equal(count.reason, "rerouted");
    assert_int_equal(count.count, flood.offered - 1);
    actstore_result *checked = NULL;
    assert_int_equal(actstore_check(reader, 0, &checked, NULL), ACTSTORE_OK);
    assert_int_equal(answer_of(checked).count, 0);

    world_run(world, 4 * MINUTE_MS);
    assert_int_equal(ask_list(reader, "guest", "since=1m").view_queries, 1);
    world_run(world, HOUR_MS);
    assert_int_equal(ask_list(reader, "guest", "limit=1").view_queries, 1);
}

static void a_far_too_busy_namespace_is_paused_and_resumed(void **state)
{
    struct world *world = *state;
    sim_controls_of(world->sim, VIEW)->range_ru_per_s = 40;
    actstore_store *reader = world_init(world, DIRECT);
    struct flood flood = {world, world_open(world, "timeout=1m"), "guest", .every_ms = 15};
    flood_once(&flood.timer);
    world_run(world, 100 * SECOND_MS);
    flood_stop(&flood);
    assert_int_equal(metrics_of(flood.store)->pauses, 1);
    assert_int_equal(ask_count(reader, "guest", "since=30m").count, flood.offered);
    for (int round = 0; round < 40; round++) {
        world_run(world, 10 * SECOND_MS);
        ask_list(reader, "guest", "since=1m");
    }
    assert_answer(ask_list(reader, "guest", "since=1m"), "", "view_complete");
    assert_int_equal(ask_count(reader, "guest", "since=30m").count, flood.offered);
}

static void fill_a_partition(struct world *world, const char *warning, const char *reason)
{
    actstore_store *store = world_init(world, DIRECT);
    actstore_store *reader = world_open(world, "");
    sim_limit_partition(world->sim, VIEW, "guest", 1);
    assert_answer(ask_list(reader, "guest", "since=1m"), "", "view_complete");
    int64_t start_ms = world_put(world, store, 1, 0);
    assert_ok(try_get(reader, "guest", 1));
    assert_answer(ask_list(reader, "guest", "since=1m"), "1", reason);
    assert_contains(buffer_text(&world_handle_of(store)->log), warning);
    assert_ok(
        try_put(store, (struct activation){.ns = "other", .number = 2, .start_ms = start_ms}));
    assert_answer(ask_list(reader, "other", "since=1m"), "2", "view_complete");
    assert_ok(try_delete(store, "guest", 1));
    assert_numbers(ask_list(reader, "guest", "since=1m"), "");
}

static void a_full_partition_is_rerouted(void **state)
{
    fill_a_partition(*state, "'guest' is full; spreading", "view_complete");
}

static void a_full_partition_is_paused_where_a_fan_out_is_cheaper(void **state)
{
    struct world *world = *state;
    sim_account_of(world->sim)->ranges = 2;
    fill_a_partition(world, "'guest' is full; pausing", "paused");
}

static void frequent_brief_throttling_does_not_slow_a_lane_to_a_crawl(void **state)
{
    struct world *world = *state;
    struct flood flood = {world, world_init(world, DIRECT), "guest", .every_ms = 2};
    sim_controls_of(world->sim, VIEW)->faults =
        (sim_faults){.throttle_every = 3, .retry_after_ms = 10};
    flood_once(&flood.timer);
    world_run(world, 4 * SECOND_MS);
    flood_stop(&flood);
    assert_int_equal(metrics_of(flood.store)->copies_written, flood.offered);
    assert_int_equal(metrics_of(flood.store)->reroutes, 0);
    assert_int_equal(sim_meters_of(world->sim, VIEW)->early_retries, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        world_test(an_unread_namespace_pauses_and_a_poller_resumes_it),
        world_test(a_short_import_and_fill_all_are_never_paused),
        world_test(a_pause_still_copies_what_starts_far_ahead),
        world_test(a_busy_namespace_is_spread_and_comes_back),
        world_test(a_far_too_busy_namespace_is_paused_and_resumed),
        world_test(a_full_partition_is_rerouted),
        world_test(a_full_partition_is_paused_where_a_fan_out_is_cheaper),
        world_test(frequent_brief_throttling_does_not_slow_a_lane_to_a_crawl),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
