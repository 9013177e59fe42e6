/* Following, beyond the contract: bursts, outages, the cost of a round, and tokens. */
#include "support/embedded.h"
#include "support/following.h"
#include "support/openwhisk.h"

#include <stdlib.h>
#include <unistd.h>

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

static void a_row_dated_in_the_future_does_not_replay_those_after_it(void **state)
{
    (void)state;
    actstore_store *store = open_store(":memory:", "");
    static const int64_t clocks_ms[] = {SIM_EPOCH_MS + HOUR_MS, SIM_EPOCH_MS, SIM_EPOCH_MS + 1};
    for (uint64_t i = 0; i < COUNT_OF(clocks_ms); i++) {
        actstore_set_clock(store, clocks_ms[i], NULL);
        assert_ok(try_put(store, (struct activation){.number = i, .start_ms = SIM_EPOCH_MS}));
    }
    actstore_set_clock(store, SIM_EPOCH_MS + MINUTE_MS, NULL);
    actstore_stream *stream = follow(store, "");
    assert_ok(try_put(store, (struct activation){.number = 9, .start_ms = SIM_EPOCH_MS}));
    assert_numbers(ask_stream(stream), "9");
    actstore_stream_free(stream);
    actstore_close(store);
}

/* `poll --exit 0` gives a batch five seconds. */
static void a_slow_primary_still_gives_a_batch_every_few_seconds(void **state)
{
    struct world *world = *state;
    openwhisk_create_container(world, 7 * DAY_MS);
    actstore_store *store = world_open(world, "");
    actstore_stream *stream = follow(store, "");
    assert_numbers(ask_stream(stream), "");
    for (uint64_t number = 1; number <= 3000; number++) {
        openwhisk_put(world, (struct activation){
                                 .ns = "guest", .number = number, .start_ms = world_now_ms(world)});
        world_run(world, 100);
    }
    world_run(world, MINUTE_MS);
    sim_controls_of(world->sim, PRIMARY)->faults.short_page_rate = 1;
    world_handle_of(store)->transport->latency_ms = 900;

    uint64_t delivered = 0;
    for (int batch = 0; batch < 3; batch++) {
        int64_t asked_ms = world_now_ms(world);
        delivered += ask_stream(stream).count;
        assert_in_range(world_now_ms(world) - asked_ms, 0, 5 * SECOND_MS);
        resume(store, &stream);
    }
    assert_true(delivered > 0);
    actstore_stream_free(stream);
}

static void a_put_that_is_finished_much_later_is_delivered_once(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT " timeout=3s");
    actstore_stream *stream = follow(world_open(world, ""), "");
    uint64_t delivered = 0;
    uint64_t number = 0;
    for (int64_t minutes = 1; minutes <= 81; minutes *= 3) {
        struct activation halved = {.number = ++number, .start_ms = world_now_ms(world)};
        sim_controls_of(world->sim, VIEW)->outage = SIM_OUTAGE_429;
        assert_fails(try_put(store, halved), ACTSTORE_THROTTLED, "not yet in the view");
        sim_controls_of(world->sim, VIEW)->outage = SIM_UP;
        for (int64_t round = 0; round < 6 * minutes; round++) {
            world_put(world, store, ++number, 0);
            world_run(world, 10 * SECOND_MS);
            delivered += ask_stream(stream).count;
        }
        assert_ok(try_put(store, halved));
        delivered += ask_stream(stream).count;
        assert_int_equal(delivered, number);
        resume(store, &stream);
    }
    actstore_stream_free(stream);
}

/* Reads a round, from a new token after each of the first `resumes` batches. Record numbers must
 * be below `total`, and each must come once. Returns the number of batches. */
static size_t drain(actstore_store *store, actstore_stream **stream, size_t total, size_t resumes)
{
    bool *got = calloc(total, sizeof *got);
    size_t count = 0;
    size_t batches = 0;
    for (bool more = true; more; batches++) {
        actstore_result *batch = NULL;
        actstore_error *error = NULL;
        actstore_stream_next(*stream, &batch, &error);
        assert_ok(error);
        size_t length = 0;
        for (const char *item; (item = actstore_result_item(batch, length++, NULL)); count++) {
            size_t number = strtoull(strstr(item, "\"activationId\":\"") + 16, NULL, 16);
            assert_true(number < total && !got[number]);
            got[number] = true;
        }
        more = actstore_result_more(batch) != ACTSTORE_MORE_NO;
        actstore_result_free(batch);
        if (batches % 20 == 0 && batches / 20 < resumes) {
            resume(store, stream);
        }
    }
    assert_int_equal(count, total);
    free(got);
    return batches;
}

static void a_follower_far_behind_a_slow_primary_catches_up(void **state)
{
    enum {
        RECORDS = 40000
    };
    struct world *world = *state;
    openwhisk_create_container(world, 7 * DAY_MS);
    actstore_store *store = world_init(world, "");
    actstore_stream *stream = follow(store, "");
    assert_numbers(ask_stream(stream), "");
    int64_t start_ms = world_now_ms(world);
    for (uint64_t number = 0; number < RECORDS; number++) {
        openwhisk_put(world,
                      (struct activation){.ns = "guest", .number = number, .start_ms = start_ms});
        world_run(world, number < RECORDS / 2 ? 0 : 10); /* half of them within one second */
    }
    world_run(world, HOUR_MS);
    sim_controls_of(world->sim, PRIMARY)->range_ru_per_s = 50;

    sim_reset_meters(world->sim);
    drain(store, &stream, RECORDS, 0);
    assert_in_range(sim_meters_of(world->sim, PRIMARY)->documents_returned, RECORDS, 2 * RECORDS);
    actstore_stream_free(stream);

    /* The same as stored records, all of which start at once. */
    stream = follow(store, "since=2h");
    drain(store, &stream, RECORDS, 100);
    actstore_stream_free(stream);
}

static void a_long_history_comes_oldest_first(void **state)
{
    (void)state;
    actstore_store *store = open_store(":memory:", "");
    for (uint64_t number = 25000; number-- > 0;) {
        assert_ok(
            try_put(store, (struct activation){.number = number, .start_ms = 1 + (int64_t)number}));
    }
    actstore_stream *stream = follow(store, "since=0");
    for (uint64_t next = 0; next < 25000;) {
        struct answer batch = ask_stream(stream);
        assert_true(batch.count == 0 || strtoull(batch.numbers, NULL, 10) == next);
        next += batch.count;
        assert_true(next == 25000 || batch.more == ACTSTORE_MORE_YES);
    }
    actstore_stream_free(stream);
    actstore_close(store);
}

/* A writer that stalls inside its commit looks like one whose clock is slow. */
static void on_sqlite_no_writers_clock_matters(void **state)
{
    (void)state;
    actstore_store *reader = open_store("store.db", "");
    actstore_store *writer = open_store("store.db", "");
    int64_t now_ms = runtime_wall_ms(&reader->runtime);
    actstore_stream *stream = follow(reader, "");
    assert_numbers(ask_stream(stream), "");

    static const int64_t offsets_ms[] = {-14 * SECOND_MS, HOUR_MS, -DAY_MS, 0};
    for (uint64_t i = 0; i < COUNT_OF(offsets_ms); i++) {
        actstore_set_clock(writer, now_ms + offsets_ms[i], NULL);
        assert_ok(try_put(writer, (struct activation){.number = i, .start_ms = now_ms}));
        resume(reader, &stream);
        struct answer batch = ask_stream(stream);
        assert_int_equal(batch.count, 1);
        assert_int_equal(strtoull(batch.numbers, NULL, 10), i);
    }
    actstore_stream_free(stream);
    actstore_close(writer);
    actstore_close(reader);
}

static void a_token_outlasts_its_sqlite_file(void **state)
{
    (void)state;
    actstore_store *old = open_store("store.db", "clock.now=2024-01-01T00:00:00Z");
    actstore_stream *stream = follow(old, "");
    assert_ok(try_put(old, (struct activation){.number = 1}));
    assert_numbers(ask_stream(stream), "1");
    actstore_close(old);
    unlink("store.db");

    actstore_store *store = open_store("store.db", "clock.now=2024-01-01T01:00:00Z");
    assert_ok(try_put(store, (struct activation){.number = 2}));
    assert_ok(try_put(store, (struct activation){.number = 3}));
    resume(store, &stream);
    assert_numbers(ask_stream(stream), "2 3");
    actstore_stream_free(stream);
    actstore_close(store);
}

static void a_history_includes_a_put_that_is_finished_later(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT " timeout=3s");
    struct activation halved = {.number = 1, .start_ms = world_now_ms(world) + HOUR_MS};
    sim_controls_of(world->sim, VIEW)->outage = SIM_OUTAGE_429;
    assert_fails(try_put(store, halved), ACTSTORE_THROTTLED, "not yet in the view");
    sim_controls_of(world->sim, VIEW)->outage = SIM_UP;
    world_run(world, 10 * MINUTE_MS);

    actstore_stream *stream = follow(world_open(world, ""), "since=1m");
    uint64_t delivered = ask_stream(stream).count;
    assert_ok(try_put(store, halved));
    assert_int_equal(delivered + ask_stream(stream).count, 1);
    actstore_stream_free(stream);
}

static void a_history_that_is_resumed_in_smaller_slices_repeats_nothing(void **state)
{
    struct world *world = *state;
    sim_account_of(world->sim)->ranges = 1;
    actstore_store *store = world_init(world, DIRECT);
    for (uint64_t number = 1; number <= 450; number++) {
        world_put(world, store, number, DAY_MS);
    }
    world_run(world, 5 * MINUTE_MS);
    actstore_stream *stream = follow(store, "since=2d");
    struct answer batch = ask_stream(stream);
    uint64_t delivered = batch.count;

    actstore_store *slow = world_open(world, "timeout=6s");
    ask_list(slow, "guest", "limit=1");
    ask_count(slow, "guest", "since=2d");
    world_handle_of(slow)->transport->latency_ms = 2 * SECOND_MS;
    resume(slow, &stream);
    while (batch.more == ACTSTORE_MORE_YES) {
        batch = ask_stream(stream);
        delivered += batch.count;
    }
    assert_int_equal(delivered, 450);
    actstore_stream_free(stream);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        world_test(it_begins_where_it_was_created),
        world_test(a_burst_comes_in_order_even_across_resumes),
        world_test(outages_and_long_absences_lose_and_repeat_nothing),
        world_test(a_token_fits_only_its_own_filter),
        cmocka_unit_test(a_row_dated_in_the_future_does_not_replay_those_after_it),
        world_test(a_slow_primary_still_gives_a_batch_every_few_seconds),
        world_test(a_put_that_is_finished_much_later_is_delivered_once),
        world_test(a_follower_far_behind_a_slow_primary_catches_up),
        cmocka_unit_test(a_harness_may_set_the_clock_back),
        cmocka_unit_test(a_long_history_comes_oldest_first),
        scratch_test(on_sqlite_no_writers_clock_matters),
        scratch_test(a_token_outlasts_its_sqlite_file),
        world_test(a_history_includes_a_put_that_is_finished_later),
        world_test(a_history_that_is_resumed_in_smaller_slices_repeats_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
