/* What searches and waits cost, and how they end, on the simulator's clock. */
#include "support/world.h"

#include <stdio.h>

#define LOCAL "view.connection=:memory:"
#define FIRST_ID "00000000000000000000000000000001"

/* Records 1 to `count`, oldest first. Every hundredth holds a needle, and is a step of the first.
 */
static void fill(struct world *world, actstore_store *store, uint64_t count)
{
    int64_t from_ms = world_now_ms(world) - (int64_t)count;
    for (uint64_t number = 1; number <= count; number++) {
        bool is_rare = number % 100 == 0;
        assert_ok(try_put(store, (struct activation){.number = number,
                                                     .start_ms = from_ms + (int64_t)number,
                                                     .cause = is_rare,
                                                     .result = is_rare ? "[\"needle\"]" : NULL}));
    }
}

static actstore_result *stats_of(actstore_store *store, const char *ns, const char *terms,
                                 actstore_error **error)
{
    actstore_query *query = query_of(ns, terms);
    actstore_result *result = NULL;
    actstore_stats(store, query, &result, error);
    actstore_query_free(query);
    return result;
}

static void past_its_budget_a_search_says_where_to_go_on(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT " scan.max=150");
    fill(world, store, 450);
    struct answer page = ask_list(store, "guest", "grep=needle");
    assert_string_equal(page.numbers, "400 300");
    assert_int_equal(page.more, ACTSTORE_MORE_UNFINISHED);
    page = ask_list(store, "guest", "grep=needle cursor=%s", page.cursor);
    assert_string_equal(page.numbers, "200");
    assert_int_equal(page.more, ACTSTORE_MORE_UNFINISHED);
    struct answer rest = ask_count(store, "guest", "grep=needle cursor=%s", page.cursor);
    assert_int_equal(rest.count, 1);
    assert_int_equal(rest.more, ACTSTORE_MORE_NO);
    assert_int_equal(ask_count(store, "guest", "grep=needle").more, ACTSTORE_MORE_UNFINISHED);
    assert_int_equal(answer_of(stats_of(store, "guest", "", NULL)).more, ACTSTORE_MORE_UNFINISHED);

    /* The cursor carries what is left of a skip. */
    page = ask_list(store, "guest", "grep=needle skip=3");
    for (int i = 0; i < 2; i++) {
        assert_int_equal(page.count, 0);
        assert_int_equal(page.more, ACTSTORE_MORE_UNFINISHED);
        page = ask_list(store, "guest", "grep=needle cursor=%s", page.cursor);
    }
    assert_string_equal(page.numbers, "100");

    actstore_query *query = query_of("guest", "grep=needle skip=3");
    actstore_stream *stream = NULL;
    assert_int_equal(actstore_list_all(store, query, &stream, NULL), ACTSTORE_OK);
    assert_numbers(ask_to_the_end(stream), "100");
    actstore_stream_free(stream);
    actstore_query_free(query);
}

static void note_progress(uint64_t examined, int64_t reached_ms, void *last)
{
    assert_true(examined > *(uint64_t *)last && reached_ms > 0);
    *(uint64_t *)last = examined;
}

static void searches_are_paced_and_end_before_their_deadline(void **state)
{
    struct world *world = *state;
    fill(world, world_init(world, "writers=any"), 3000);
    actstore_store *store = world_open(world, "scan.max_ru=10 timeout=10s");
    actstore_query *query = query_of("guest", "grep=none");
    actstore_result *result = NULL;
    uint64_t examined = 0;
    actstore_query_set_progress(query, note_progress, &examined);
    int64_t began_ms = world_now_ms(world);
    assert_int_equal(actstore_list(store, query, &result, NULL), ACTSTORE_OK);
    assert_in_range(world_now_ms(world) - began_ms, 1000, 6000);
    assert_in_range(examined, 100, 2999);
    assert_int_equal(answer_of(result).more, ACTSTORE_MORE_UNFINISHED);
    actstore_query_free(query);

    /* Without a namespace there is no cursor, so half an answer would be of no use. */
    actstore_error *error = NULL;
    stats_of(world_open(world, "scan.max=150"), "*", "", &error);
    assert_fails(error, ACTSTORE_TOO_LARGE, "scan.max");
}

static void a_local_view_answers_a_long_search_after_one_round(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, LOCAL);
    fill(world, store, 3000);
    assert_ok(try_put(store, (struct activation){.ns = "other", .start_ms = world_now_ms(world)}));
    assert_int_equal(ask_count(store, "guest", "since=10m").count, 3000);
    world_run(world, 3000);
    assert_int_equal(ask_count(store, "guest", "since=10m").count, 3000);

    uint64_t rounds = mux_facts(store->mux).local_rounds;
    struct answer found = ask_count(store, "guest", "grep=needle since=10m");
    assert_int_equal(found.count, 30);
    assert_int_equal(found.primary_queries, 0);
    assert_true(found.view_queries > 1);
    assert_int_equal(mux_facts(store->mux).local_rounds, rounds + 1);
    /* The index leads straight to the steps. */
    found = ask_count(store, "guest", "cause=" FIRST_ID " since=10m");
    assert_int_equal(found.count, 30);
    assert_int_equal(found.view_queries, 1);

    /* What starts before the view's reach comes from the primary, and nothing comes twice. */
    world_put(world, store, 5000, 2 * HOUR_MS);
    static const char *const cases[][3] = {{"since=10m", "\"count\":3000,", "view_complete"},
                                           {"since=3h", "\"count\":3001,", "remainder"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        actstore_result *result = stats_of(store, "*", cases[i][0], NULL);
        assert_contains(actstore_result_json(result, NULL), cases[i][1]);
        assert_contains(actstore_result_json(result, NULL), "\"name\":\"other\",\"count\":1,");
        assert_string_equal(answer_of(result).reason, cases[i][2]);
    }
}

static void a_search_for_a_poller_spares_the_primary(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    world_run(world, 5 * MINUTE_MS);
    fill(world, store, 250);
    struct answer found = ask_list(store, "guest", "grep=needle since=1m");
    assert_string_equal(found.numbers, "200 100");
    assert_int_equal(found.primary_queries, 0);
}

static void on_awaited(actstore_status status, actstore_result *result, actstore_error *error,
                       void *outcome)
{
    *(actstore_status *)outcome = status;
    assert_true(!result || strcmp(actstore_result_summary(result, 0)->id, FIRST_ID) == 0);
    actstore_result_free(result);
    actstore_error_free(error);
}

static void await(actstore_store *store, const char *ns, actstore_status *outcome)
{
    *outcome = -1;
    assert_int_equal(actstore_get_within_async(store, ns, FIRST_ID, ACTSTORE_GET_LOGS, 0,
                                               2 * MINUTE_MS, on_awaited, outcome, NULL, NULL),
                     ACTSTORE_OK);
}

static void a_get_waits_for_another_writer(void **state)
{
    struct world *world = *state;
    actstore_store *writer = world_init(world, DIRECT);
    actstore_store *store = world_open(world, "");
    actstore_status comes = 0;
    actstore_status never_comes = 0;
    await(store, "guest", &comes);
    await(store, "other", &never_comes);
    world_run(world, MINUTE_MS);
    assert_int_equal(comes, -1);
    world_put(world, writer, 1, 0);
    world_run(world, 600);
    assert_int_equal(comes, ACTSTORE_OK);
    world_run(world, MINUTE_MS);
    assert_int_equal(never_comes, ACTSTORE_NOT_FOUND);

    assert_ok(try_delete(writer, "guest", 1));
    await(store, "guest", &comes);
    await(store, "other", &never_comes);
    world_run(world, 600);
    assert_int_equal(comes, ACTSTORE_NOT_FOUND);
    int64_t began_ms = world_now_ms(world);
    world_close(world, store);
    assert_int_equal(never_comes, ACTSTORE_CLOSED);
    assert_true(world_now_ms(world) - began_ms <= SECOND_MS);
}

static void summaries_need_no_parser(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    assert_ok(try_put(store, (struct activation){.number = 1,
                                                 .path = "o/shop/charge",
                                                 .start_ms = 70,
                                                 .duration_ms = 9,
                                                 .status_code = 2}));
    assert_ok(try_put(store, (struct activation){.number = 2, .start_ms = 60, .duration_ms = -1}));
    actstore_query *query = query_of("guest", "");
    actstore_result *result = NULL;
    assert_int_equal(actstore_list(store, query, &result, NULL), ACTSTORE_OK);
    static const char *const expected[] = {"1 shop charge 70 79 9 2", "2  hello 60 0 -1 0"};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        const actstore_summary *one = actstore_result_summary(result, i);
        char text[128];
        snprintf(text, sizeof text, "%s %s %s %d %d %d %d", one->id + 31, one->package_name,
                 one->name, (int)one->start_ms, (int)one->end_ms, (int)one->duration_ms,
                 one->status_code);
        assert_string_equal(text, expected[i]);
    }
    assert_null(actstore_result_summary(result, 2));
    actstore_result_free(result);
    actstore_query_free(query);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        world_test(past_its_budget_a_search_says_where_to_go_on),
        world_test(searches_are_paced_and_end_before_their_deadline),
        world_test(a_local_view_answers_a_long_search_after_one_round),
        world_test(a_search_for_a_poller_spares_the_primary),
        world_test(a_get_waits_for_another_writer),
        world_test(summaries_need_no_parser),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
