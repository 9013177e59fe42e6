/* Following, beyond the contract: bursts, outages, the cost of a round, and tokens. */
#include "support/world.h"

#include <stdlib.h>

static actstore_error *try_follow(actstore_store *store, const char *terms, const char *token,
                                  actstore_stream **out)
{
    actstore_query *query = query_of("guest", terms);
    actstore_error *error = NULL;
    actstore_follow(store, query, token, out, &error);
    actstore_query_free(query);
    return error;
}

static actstore_stream *follow(actstore_store *store, const char *terms)
{
    actstore_stream *stream = NULL;
    assert_ok(try_follow(store, terms, NULL, &stream));
    return stream;
}

/* Replaces the stream with one that resumes from its token. */
static void resume(actstore_store *store, actstore_stream **stream)
{
    const char *token = NULL;
    actstore_stream *old = *stream;
    assert_int_equal(actstore_stream_token(old, &token, NULL), ACTSTORE_OK);
    assert_ok(try_follow(store, "", token, stream));
    actstore_stream_free(old);
}

static void it_begins_where_it_was_created(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    world_put(world, store, 1, 0);
    world_run(world, 10 * SECOND_MS);
    actstore_stream *stream = follow(store, "");
    world_put(world, store, 2, HOUR_MS);
    world_run(world, 5 * MINUTE_MS);
    assert_numbers(ask_stream(stream), "2");
    world_run(world, 2 * SECOND_MS);
    sim_reset_meters(world->sim);
    assert_answer(ask_stream(stream), "", "view_complete");
    assert_int_equal(sim_meters_of(world->sim, VIEW)->total.requests, 1);
    assert_int_equal(sim_meters_of(world->sim, PRIMARY)->total.requests, 0);
    actstore_stream_free(stream);
}

static void a_burst_comes_in_order_even_across_resumes(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    actstore_stream *stream = follow(store, "");
    assert_numbers(ask_stream(stream), "");
    for (uint64_t number = 450; number > 0; number--) {
        world_put(world, store, number, 10 * MINUTE_MS - (int64_t)number * 100);
    }
    sim_reset_meters(world->sim);
    for (uint64_t first = 1; first < 450; first += 200) {
        struct answer batch = ask_stream(stream);
        assert_int_equal(strtoull(batch.numbers, NULL, 10), first);
        assert_int_equal(batch.count, first < 400 ? 200 : 50);
        assert_int_equal(batch.more, first < 400 ? ACTSTORE_MORE_YES : ACTSTORE_MORE_NO);
        resume(store, &stream);
    }
    assert_numbers(ask_stream(stream), "");
    assert_in_range(sim_meters_of(world->sim, PRIMARY)->total.requests, 0, 3);
    actstore_stream_free(stream);
}

static void outages_and_long_absences_lose_and_repeat_nothing(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    actstore_stream *stream = follow(store, "");
    world_put(world, store, 1, 0);
    assert_answer(ask_stream(stream), "1", "view_complete");
    world_put(world, store, 2, DAY_MS);
    sim_controls_of(world->sim, VIEW)->outage = SIM_OUTAGE_503;
    sim_controls_of(world->sim, PRIMARY)->outage = SIM_OUTAGE_503;
    assert_int_not_equal(actstore_stream_next(stream, NULL, NULL), ACTSTORE_OK);
    sim_controls_of(world->sim, PRIMARY)->outage = SIM_UP;
    assert_answer(ask_stream(stream), "2", "view_failed");
    sim_controls_of(world->sim, VIEW)->outage = SIM_UP;
    world_put(world, store, 3, 0);
    world_run(world, DAY_MS);
    store = world_open(world, "");
    resume(store, &stream);
    assert_answer(ask_stream(stream), "3", "before_view");
    assert_answer(ask_stream(stream), "", "view_complete");
    actstore_stream_free(stream);
}

static void a_token_fits_only_its_own_filter(void **state)
{
    actstore_store *store = world_init(*state, DIRECT);
    actstore_stream *stream = follow(store, "status=failure");
    actstore_stream *other = NULL;
    const char *token = NULL;
    assert_int_equal(actstore_stream_token(stream, &token, NULL), ACTSTORE_OK);
    assert_fails(try_follow(store, "", token, &other), ACTSTORE_INVALID, "another namespace");
    for (size_t length = 0; length < strlen(token); length++) {
        char *cut = strndup(token, length);
        assert_fails(try_follow(store, "status=failure", cut, &other), ACTSTORE_INVALID,
                     "cut short");
        free(cut);
    }
    actstore_stream_free(stream);
}

static void a_harness_may_set_the_clock_back(void **state)
{
    (void)state;
    actstore_store *store = open_store(":memory:", "clock.now=2024-01-01T00:00:00Z");
    actstore_stream *stream = follow(store, "");
    assert_numbers(ask_stream(stream), "");
    assert_int_equal(actstore_set_clock(store, SIM_EPOCH_MS, NULL), ACTSTORE_OK);
    assert_ok(try_put(store, (struct activation){.number = 1, .start_ms = SIM_EPOCH_MS}));
    assert_numbers(ask_stream(stream), "1");
    assert_numbers(ask_stream(stream), "");
    actstore_stream_free(stream);
    actstore_close(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        world_test(it_begins_where_it_was_created),
        world_test(a_burst_comes_in_order_even_across_resumes),
        world_test(outages_and_long_absences_lose_and_repeat_nothing),
        world_test(a_token_fits_only_its_own_filter),
        cmocka_unit_test(a_harness_may_set_the_clock_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
