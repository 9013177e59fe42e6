/* Beside a persister, only a poll is late, and a handle never goes back in time. */
#include "support/openwhisk.h"
#include "support/persisting.h"

#include <inttypes.h>
#include <stdio.h>

#define WSK_POLL "docs=true limit=0 since=%" PRId64

/* A container that stock OpenWhisk writes, adopted with default settings. */
struct adopted {
    struct world *world;
    struct persisting persister;
    actstore_store *reader;
};

static int set_up(void **state)
{
    static struct adopted adopted;
    struct world *world = adopted.world = world_new(1, 8);
    openwhisk_create_container(world, 7 * DAY_MS);
    adopted.reader = world_init(world, "");
    persisting_start(&adopted.persister, world_open(world, ""), "view");
    world_run(world, 2 * MINUTE_MS);
    *state = &adopted;
    return 0;
}

static int tear_down(void **state)
{
    struct adopted *adopted = *state;
    persisting_stop(adopted->world, &adopted->persister);
    world_free(adopted->world);
    return 0;
}

static int64_t invoke(struct world *world, uint64_t number)
{
    int64_t start_ms = world_now_ms(world);
    openwhisk_put(world,
                  (struct activation){.ns = "guest", .number = number, .start_ms = start_ms});
    return start_ms;
}

static uint64_t primary_queries(const struct world *world)
{
    return sim_meters_of(world->sim, PRIMARY)->range_queries.requests;
}

static void every_list_but_a_poll_shows_the_last_run(void **state)
{
    static const char *const questions[] = {"limit=1", "limit=1 docs=true",
                                            "limit=1 since=1m upto=0s"};
    struct adopted *adopted = *state;
    char expected[8];
    for (uint64_t number = 1; number <= 15; number++) {
        invoke(adopted->world, number);
        snprintf(expected, sizeof expected, "%" PRIu64, number);
        assert_answer(ask_list(adopted->reader, "guest", "%s", questions[number % 2]), expected,
                      "fresh");
        assert_string_equal(ask_list(adopted->reader, "guest", "%s", questions[2]).reason, "fresh");
        assert_string_equal(ask_list(adopted->reader, "guest", "since=5m skip=1").reason, "fresh");
        assert_int_equal(ask_count(adopted->reader, "guest", "since=5m").count, number);
        world_run(adopted->world, 1500);
    }
}

static void a_list_is_a_poll_only_if_it_is_repeated_within_a_minute(void **state)
{
    struct adopted *adopted = *state;
    invoke(adopted->world, 1);
    assert_answer(ask_list(adopted->reader, "guest", "since=10m"), "1", "fresh");
    world_run(adopted->world, 50 * SECOND_MS);
    invoke(adopted->world, 2);
    assert_answer(ask_list(adopted->reader, "guest", "since=5m limit=7"), "1", "view_complete");
    assert_answer(ask_list(adopted->reader, "guest", "since=5m name=hello"), "2 1", "fresh");
    world_run(adopted->world, 61 * SECOND_MS);
    assert_answer(ask_list(adopted->reader, "guest", "since=5m"), "2 1", "fresh");
}

static void a_poller_costs_one_fan_out(void **state)
{
    struct adopted *adopted = *state;
    struct world *world = adopted->world;
    int64_t since_ms = invoke(world, 1) + 1;
    assert_numbers(ask_list(adopted->reader, "guest", "docs=true limit=1"), "1");
    uint64_t first = primary_queries(world);

    uint64_t shown = 0;
    int64_t starts[100];
    for (uint64_t round = 0; round < COUNT_OF(starts); round++) {
        world_run(world, 2 * SECOND_MS);
        starts[round] = invoke(world, 2 + round);
        shown += ask_list(adopted->reader, "guest", WSK_POLL, since_ms).count;
        since_ms = shown ? starts[shown - 1] + 1 : since_ms;
    }
    assert_in_range(shown, COUNT_OF(starts) - 5, COUNT_OF(starts));
    assert_int_equal(primary_queries(world), first);
}

static void polling_an_empty_namespace_is_a_poll_too(void **state)
{
    struct adopted *adopted = *state;
    assert_numbers(ask_list(adopted->reader, "guest", "docs=true limit=1"), "");
    uint64_t first = primary_queries(adopted->world);
    for (int round = 0; round < 50; round++) {
        world_run(adopted->world, 2 * SECOND_MS);
        assert_numbers(ask_list(adopted->reader, "guest", "docs=true limit=0"), "");
    }
    invoke(adopted->world, 1);
    world_run(adopted->world, 10 * SECOND_MS);
    assert_answer(ask_list(adopted->reader, "guest", "docs=true limit=0"), "1", "view_complete");
    assert_int_equal(primary_queries(adopted->world), first);
    assert_answer(ask_list(adopted->reader, "guest", "docs=true limit=0"), "1", "fresh");
}

static void a_record_that_was_shown_stays_shown(void **state)
{
    struct adopted *adopted = *state;
    struct world *world = adopted->world;
    assert_numbers(ask_list(adopted->reader, "guest", "since=5m"), "");
    persisting_stop(world, &adopted->persister);
    world_run(world, 11 * SECOND_MS);
    invoke(world, 1);
    assert_answer(ask_list(adopted->reader, "guest", "since=5m"), "1", "stale_watermark");

    persisting_start(&adopted->persister, world_open(world, ""), "view");
    for (int round = 0; round < 60; round++) {
        world_run(world, 250);
        assert_numbers(ask_list(adopted->reader, "guest", "since=5m"), "1");
    }
    assert_answer(ask_list(adopted->reader, "guest", "since=5m"), "1", "view_complete");
}

static void what_one_filter_has_shown_another_shows(void **state)
{
    struct adopted *adopted = *state;
    int64_t since_ms = world_now_ms(adopted->world);
    assert_numbers(ask_list(adopted->reader, "guest", WSK_POLL, since_ms), "");
    assert_answer(ask_list(adopted->reader, "guest", WSK_POLL, since_ms), "", "no_news");
    invoke(adopted->world, 1);
    assert_int_equal(ask_count(adopted->reader, "guest", "name=hello").count, 1);
    assert_numbers(ask_list(adopted->reader, "guest", "status=failure"), "");
    assert_answer(ask_list(adopted->reader, "guest", WSK_POLL, since_ms), "1", "view_behind");
}

static void two_pollers_do_not_keep_each_other_on_the_primary(void **state)
{
    struct adopted *adopted = *state;
    struct answer last[2];
    for (uint64_t number = 1; number <= 15; number++) {
        invoke(adopted->world, number);
        last[0] = ask_list(adopted->reader, "guest", "since=5m");
        last[1] = ask_list(adopted->reader, "guest", "since=5m status=success");
        world_run(adopted->world, SECOND_MS);
    }
    assert_string_equal(last[0].reason, "view_complete");
    assert_string_equal(last[1].reason, "view_complete");
}

/* How far a persister's idea of the time trails depends on where in a second its replies fell. */
static void a_healthy_watermark_is_never_stale(void **state)
{
    struct adopted *adopted = *state;
    struct world *world = adopted->world;
    for (int restart = 0; restart < 4; restart++) {
        persisting_stop(world, &adopted->persister);
        world_run(world, SECOND_MS - world_now_ms(world) % SECOND_MS + 600 + 100 * restart);
        persisting_start(&adopted->persister, world_open(world, ""), "view");
        world_run(world, 5 * SECOND_MS);
        for (int round = 0; round < 80; round++) {
            world_run(world, round % 2 ? 450 : 2610);
            assert_string_not_equal(ask_list(adopted->reader, "guest", "since=5m").reason,
                                    "stale_watermark");
        }
    }
}

#define adopted_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        adopted_test(every_list_but_a_poll_shows_the_last_run),
        adopted_test(a_list_is_a_poll_only_if_it_is_repeated_within_a_minute),
        adopted_test(a_poller_costs_one_fan_out),
        adopted_test(polling_an_empty_namespace_is_a_poll_too),
        adopted_test(a_record_that_was_shown_stays_shown),
        adopted_test(what_one_filter_has_shown_another_shows),
        adopted_test(two_pollers_do_not_keep_each_other_on_the_primary),
        adopted_test(a_healthy_watermark_is_never_stale),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
