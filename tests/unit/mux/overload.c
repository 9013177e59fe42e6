/* Latency, crowds and outages, on virtual time. bench/overload.c has the same at full size. */
#include "mux/coverage/eviction.h"
#include "support/crowd.h"
#include "support/openwhisk.h"

#include <stdio.h>

static actstore_store *open_at(struct world *world, int64_t latency_ms, const char *settings)
{
    actstore_store *store = world_open(world, settings);
    world_handle_of(store)->transport->latency_ms = latency_ms;
    return store;
}

static const struct tier_metrics *sent_to(actstore_store *store, enum tier_id tier)
{
    return &store->runtime.metrics.tiers[tier];
}

struct asked {
    struct world *world;
    actstore_ticket ticket;
    actstore_status status;
    int64_t answered_ms; /* 0 until then */
    struct answer answer;
};

static void on_answer(actstore_status status, actstore_result *result, actstore_error *error,
                      void *user)
{
    struct asked *asked = user;
    asked->status = status;
    asked->answered_ms = world_now_ms(asked->world);
    asked->answer = result ? answer_of(result) : (struct answer){0};
    actstore_error_free(error);
}

static void begin_list(struct world *world, actstore_store *store, const char *ns,
                       const char *terms, struct asked *asked)
{
    *asked = (struct asked){.world = world};
    actstore_query *query = query_of(ns, terms);
    assert_int_equal(actstore_list_async(store, query, on_answer, asked, &asked->ticket, NULL),
                     ACTSTORE_OK);
    actstore_query_free(query);
}

static void a_crowd_starts_with_one_fan_out_each_and_returns_to_the_view(void **state)
{
    struct world *world = *state;
    sim_account_of(world->sim)->ranges = 50;
    world_init(world, DIRECT);
    actstore_store *server = open_at(world, 50, "connections=32");
    struct crowd *crowd = crowd_start(world, server, (struct crowd_plan){.pollers = 200});
    world_run(world, 40 * SECOND_MS);
    assert_int_equal(sent_to(server, TIER_PRIMARY)->queries, 200 * 50);

    static const sim_outage outages[] = {SIM_OUTAGE_HANG, SIM_OUTAGE_503, SIM_OUTAGE_429};
    for (size_t i = 0; i < COUNT_OF(outages); i++) {
        sim_controls_of(world->sim, VIEW)->outage = outages[i];
        world_run(world, 10 * SECOND_MS);
        sim_controls_of(world->sim, VIEW)->outage = SIM_UP;
        world_run(world, 30 * SECOND_MS);
        assert_true(crowd_take_figures(crowd).fan_outs > 0);
        world_run(world, 10 * SECOND_MS);
        struct crowd_figures figures = crowd_take_figures(crowd);
        assert_int_equal(figures.fan_outs + figures.failures, 0);
        assert_in_range(figures.p99_ms, 50, 149);
    }
    crowd_stop(crowd);
}

static void waiting_for_a_connection_is_not_the_views_fault(void **state)
{
    struct world *world = *state;
    world_init(world, DIRECT);
    actstore_store *store = open_at(world, 100, "connections=2");
    ask_list(store, "guest", "since=1m");
    struct asked asked[60];
    for (size_t i = 0; i < COUNT_OF(asked); i++) {
        char terms[32];
        snprintf(terms, sizeof terms, "since=1m limit=%zu", i + 1);
        begin_list(world, store, "guest", terms, &asked[i]);
    }
    world_run(world, 4 * SECOND_MS);
    for (size_t i = 0; i < COUNT_OF(asked); i++) {
        assert_string_equal(asked[i].answer.reason, "view_complete");
    }
}

static void writes_to_a_view_that_hangs_leave_connections_to_the_primary(void **state)
{
    struct world *world = *state;
    world_init(world, DIRECT);
    actstore_store *store = open_at(world, 4, "connections=8");
    world_put(world, store, 1, 0);
    sim_controls_of(world->sim, VIEW)->outage = SIM_OUTAGE_HANG;
    struct asked puts[20];
    for (size_t i = 0; i < COUNT_OF(puts); i++) {
        char ns[] = {(char)('a' + i), '\0'};
        struct buffer json = {0};
        activation_render(
            (struct activation){.ns = ns, .number = i, .start_ms = world_now_ms(world)}, &json);
        puts[i] = (struct asked){.world = world};
        actstore_put_async(store, json.data, json.length, 0, on_answer, &puts[i], NULL, NULL);
        buffer_free(&json);
    }
    world_run(world, SECOND_MS / 2);
    int64_t asked_ms = world_now_ms(world);
    assert_answer(ask_list(store, "guest", "limit=1"), "1", "view_failed");
    assert_in_range(world_now_ms(world) - asked_ms, 0, 1200);
    world_run(world, MINUTE_MS);
}

static void one_tenants_fan_outs_do_not_hold_up_anothers(void **state)
{
    struct world *world = *state;
    sim_account_of(world->sim)->ranges = 50;
    openwhisk_create_container(world, 7 * DAY_MS);
    actstore_store *store = open_at(world, 20, "");
    ask_list(store, "guest", "limit=1");
    struct asked greedy[50];
    for (size_t i = 0; i < COUNT_OF(greedy); i++) {
        char terms[32];
        snprintf(terms, sizeof terms, "skip=%zu", i);
        begin_list(world, store, "greedy", terms, &greedy[i]);
    }
    int64_t asked_ms = world_now_ms(world);
    ask_list(store, "guest", "limit=1");
    assert_in_range(world_now_ms(world) - asked_ms, 20, 40);
    world_run(world, 5 * SECOND_MS);
    assert_int_equal(greedy[COUNT_OF(greedy) - 1].answer.primary_queries, 50);
}

static void identical_questions_share_an_answer_that_is_read_after_them(void **state)
{
    struct world *world = *state;
    actstore_store *writer = world_init(world, DIRECT);
    actstore_store *store = open_at(world, 200, "");
    ask_list(store, "guest", "since=1");
    uint64_t before = sent_to(store, TIER_VIEW)->queries;

    /* The first has been read, but not answered, when the record is put and the others are asked.
     */
    struct asked asked[100];
    begin_list(world, store, "guest", "since=1", &asked[0]);
    world_run(world, 110);
    world_put(world, writer, 1, 0);
    assert_int_equal(asked[0].answered_ms, 0);
    for (size_t i = 1; i < COUNT_OF(asked); i++) {
        begin_list(world, store, "guest", "since=1", &asked[i]);
    }
    world_run(world, SECOND_MS);
    for (size_t i = 0; i < COUNT_OF(asked); i++) {
        assert_answer(asked[i].answer, i == 0 ? "" : "1", "view_complete");
    }
    assert_int_equal(sent_to(store, TIER_VIEW)->queries - before, 2);
    assert_int_equal(store->runtime.metrics.answers_shared, 98);
}

static void cancelling_one_of_them_spares_the_others(void **state)
{
    struct world *world = *state;
    world_put(world, world_init(world, DIRECT), 1, 0);
    actstore_store *store = open_at(world, 100, "");
    ask_list(store, "guest", "since=1 limit=1");
    struct asked asked[4];
    for (size_t i = 0; i < COUNT_OF(asked); i++) {
        begin_list(world, store, "guest", "since=1 limit=1", &asked[i]);
    }
    world_run(world, 150); /* the second one's run is under way */
    actstore_cancel(store, asked[1].ticket);
    actstore_cancel(store, asked[2].ticket);
    world_run(world, SECOND_MS);
    assert_int_equal(asked[1].status, ACTSTORE_CANCELLED);
    assert_int_equal(asked[2].status, ACTSTORE_CANCELLED);
    assert_answer(asked[3].answer, "1", "view_filled");
}

static void a_cold_list_takes_two_round_trips(void **state)
{
    struct world *world = *state;
    world_put(world, world_init(world, DIRECT), 1, 0);
    int64_t asked_ms = world_now_ms(world);
    assert_answer(ask_list(open_at(world, 200, ""), "guest", "since=10m"), "1", "view_complete");
    assert_int_equal(world_now_ms(world) - asked_ms, 2 * 200);
}

static void on_put(actstore_status status, actstore_result *result, actstore_error *error,
                   void *user)
{
    *(actstore_status *)user = status;
    actstore_result_free(result);
    actstore_error_free(error);
}

static void a_primary_that_is_down_is_only_probed(void **state)
{
    struct world *world = *state;
    world_init(world, DIRECT);
    static const struct {
        sim_outage outage;
        const char *cause;
    } cases[] = {{SIM_OUTAGE_503, "(503"}, {SIM_OUTAGE_HANG, "no reply came"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        actstore_store *store = world_open(world, "outage=fail");
        ask_count(store, "guest", "since=1");
        sim_controls_of(world->sim, PRIMARY)->outage = cases[i].outage;
        struct crowd *crowd = crowd_start(world, store, (struct crowd_plan){.pollers = 20});
        world_run(world, 12 * SECOND_MS);
        assert_non_null(strstr(buffer_text(&world_handle_of(store)->log), cases[i].cause));

        struct buffer json = {0};
        actstore_status put = ACTSTORE_MISUSE;
        activation_render((struct activation){.number = i, .start_ms = world_now_ms(world)}, &json);
        actstore_put_async(store, json.data, json.length, 0, on_put, &put, NULL, NULL);
        buffer_free(&json);
        crowd_take_figures(crowd);
        uint64_t before = sent_to(store, TIER_PRIMARY)->requests;
        world_run(world, 10 * SECOND_MS);
        struct crowd_figures figures = crowd_take_figures(crowd);
        assert_true(figures.failures > 100);
        assert_in_range(figures.slowest_failure_ms, 0, SECOND_MS);
        assert_in_range(sent_to(store, TIER_PRIMARY)->requests - before, 1, 50);
        assert_fails(try_get(store, "guest", 9), ACTSTORE_UNAVAILABLE, cases[i].cause);
        assert_int_equal(put, ACTSTORE_MISUSE);

        sim_controls_of(world->sim, PRIMARY)->outage = SIM_UP;
        world_run(world, 12 * SECOND_MS);
        assert_int_equal(put, ACTSTORE_OK);
        assert_true(crowd_take_figures(crowd).polls > 0);
        crowd_stop(crowd);
    }
}

static void by_default_a_read_outwaits_an_outage(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    world_put(world, store, 1, DAY_MS);
    sim_controls_of(world->sim, PRIMARY)->outage = SIM_OUTAGE_503;
    struct asked asked;
    begin_list(world, store, "guest", "limit=1", &asked);
    world_run(world, 10 * SECOND_MS);
    sim_controls_of(world->sim, PRIMARY)->outage = SIM_UP;
    world_run(world, SECOND_MS);
    assert_numbers(asked.answer, "1");
}

static void a_container_that_only_throttles_is_named_in_the_log(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT " timeout=5s");
    sim_controls_of(world->sim, PRIMARY)->outage = SIM_OUTAGE_429;
    assert_fails(try_get(store, "guest", 1), ACTSTORE_THROTTLED, "(429");
    assert_non_null(strstr(buffer_text(&world_handle_of(store)->log), "every request with 429"));
}

static void a_cache_evicts_the_idle_and_otherwise_grows_to_its_limit(void **state)
{
    (void)state;
    struct table_entry oldest;
    struct table_entry newest;
    const struct {
        size_t count;
        int64_t oldest_idle_ms;
        const struct table_entry *victim;
    } cases[] = {
        {CACHE_SMALL - 1, DAY_MS, NULL},         {CACHE_SMALL, CACHE_IDLE_MS + 1, &oldest},
        {100000, 30 * SECOND_MS, NULL},          {CACHE_MAX, 30 * SECOND_MS, &newest},
        {CACHE_MAX, CACHE_IDLE_MS + 1, &oldest},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct table cache = {.count = cases[i].count, .oldest = &oldest, .newest = &newest};
        assert_ptr_equal(cache_victim(&cache, cases[i].oldest_idle_ms), cases[i].victim);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        world_test(a_crowd_starts_with_one_fan_out_each_and_returns_to_the_view),
        world_test(waiting_for_a_connection_is_not_the_views_fault),
        world_test(writes_to_a_view_that_hangs_leave_connections_to_the_primary),
        world_test(one_tenants_fan_outs_do_not_hold_up_anothers),
        world_test(identical_questions_share_an_answer_that_is_read_after_them),
        world_test(cancelling_one_of_them_spares_the_others),
        world_test(a_cold_list_takes_two_round_trips),
        world_test(a_primary_that_is_down_is_only_probed),
        world_test(by_default_a_read_outwaits_an_outage),
        world_test(a_container_that_only_throttles_is_named_in_the_log),
        cmocka_unit_test(a_cache_evicts_the_idle_and_otherwise_grows_to_its_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
