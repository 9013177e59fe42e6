/* Rare timings that the seeded fault runs (tests/faults) found, each in its smallest form. */
#include "support/following.h"
#include "support/openwhisk.h"
#include "support/persisting.h"

#include <stdlib.h>

static actstore_store *open_with_skew(struct world *world, int64_t skew_ms)
{
    actstore_store *store = world_open(world, "");
    world_handle_of(store)->skew_ms = skew_ms;
    return store;
}

static void set_view_outage(struct world *world, sim_outage outage)
{
    sim_controls_of(world->sim, VIEW)->outage = outage;
}

static void a_future_record_outlasts_a_raised_ttl(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT " view.ttl=5m");
    world_put(world, store, 1, -HOUR_MS);
    world_init(world, "view.ttl=1h");
    world_run(world, HOUR_MS + 20 * MINUTE_MS);
    assert_answer(ask_list(store, "guest", "since=30m"), "1", "view_complete");
}

static void a_follower_does_not_go_by_its_machines_clock(void **state)
{
    struct world *world = *state;
    actstore_store *writer = world_init(world, DIRECT);
    actstore_store *reader = open_with_skew(world, 40 * SECOND_MS);
    actstore_stream *stream = follow(reader, "");
    world_put(world, writer, 1, 0);
    set_view_outage(world, SIM_OUTAGE_HANG);
    assert_answer(ask_stream(stream), "1", "view_failed");
    actstore_stream_free(stream);
}

static void a_token_from_before_the_first_round_loses_nothing(void **state)
{
    struct world *world = *state;
    actstore_store *writer = world_init(world, DIRECT);
    actstore_stream *stream = follow(open_with_skew(world, 40 * SECOND_MS), "");
    world_put(world, writer, 1, 0);
    resume(writer, &stream);
    assert_numbers(ask_stream(stream), "1");
    actstore_stream_free(stream);
}

/* The two tiers date a record differently, so the token's edge can fall between the dates. */
static void a_resume_from_the_primary_to_the_view_repeats_nothing(void **state)
{
    struct world *world = *state;
    actstore_store *writer = world_init(world, DIRECT);
    for (int64_t wait_ms = 6000; wait_ms < 11000; wait_ms += 250) {
        world_run(world, 3 * MINUTE_MS + 100);
        actstore_store *reader = world_open(world, "");
        actstore_stream *stream = follow(reader, "");
        assert_numbers(ask_stream(stream), "");
        world_put(world, writer, (uint64_t)wait_ms, 0);
        set_view_outage(world, SIM_OUTAGE_429);
        assert_int_equal(ask_stream(stream).count, 1);
        world_run(world, wait_ms);
        assert_answer(ask_stream(stream), "", "view_failed");
        set_view_outage(world, SIM_UP);
        resume(writer, &stream);
        assert_answer(ask_stream(stream), "", "view_complete");
        actstore_stream_free(stream);
    }
}

static void a_watermark_waits_for_a_trailing_replica(void **state)
{
    struct world *world = *state;
    actstore_store *writer = world_init(world, FED " replica.max_lag=5s");
    actstore_store *reader = world_open(world, "limit.max=400");
    struct persisting persisting;
    persisting_start(&persisting, world_open(world, ""), "view");
    world_run(world, MINUTE_MS);
    sim_account_of(world->sim)->lag_ms = 5 * SECOND_MS;
    unsigned from_view = 0;
    for (uint64_t number = 1; number <= 300; number++) {
        put_in_primary(world, writer,
                       (struct activation){.number = number, .start_ms = world_now_ms(world)});
        world_run(world, 300);
        struct answer answer = ask_list(reader, "guest", "since=30m limit=1");
        if (answer.primary_queries == 0 && answer.count == 1) {
            struct answer older = ask_list(reader, "guest", "since=30m limit=400");
            assert_true(older.count >= strtoull(answer.numbers, NULL, 10));
            from_view++;
        }
    }
    assert_in_range(from_view, 200, 300);
    persisting_stop(world, &persisting);
}

static void a_long_skip_is_not_split_over_two_moments(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, FED);
    for (uint64_t number = 1; number <= 300; number++) {
        world_put(world, store, number, DAY_MS);
    }
    persist_until_idle(store, "view");
    world_put(world, store, 301, DAY_MS);
    assert_answer(ask_list(store, "guest", "skip=290 limit=1"), "11", "fresh");
}

static void a_first_persister_deletes_old_copies_too(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, FED);
    world_put(world, store, 1, DAY_MS);
    delete_in_primary(world, store, 1);
    persist_until_idle(store, "view");
    struct persisting persisting;
    persisting_start(&persisting, world_open(world, ""), "view");
    world_run(world, MINUTE_MS);
    assert_answer(ask_poll(store, "guest", "since=2d"), "", "remainder");
    assert_answer(ask_poll(store, "guest", "since=2d"), "", "view_complete");
    persisting_stop(world, &persisting);
}

static void init_is_not_fooled_by_a_trailing_replica(void **state)
{
    struct world *world = *state;
    world_init(world, FED " replica.max_lag=5s");
    sim_account_of(world->sim)->lag_ms = 5 * SECOND_MS;
    for (int round = 0; round < 20; round++) {
        world_run(world, MINUTE_MS);
        world_init(world, "writers=actstore");
        world_init(world, "writers=any");
        world_run(world, MINUTE_MS);
        assert_answer(ask_list(world_open(world, ""), "guest", "limit=1"), "", "no_watermark");
    }
}

/* `ended` may be NULL. */
static void on_put_ended(actstore_status status, actstore_result *result, actstore_error *error,
                         void *ended)
{
    (void)status;
    if (ended) {
        *(bool *)ended = true;
    }
    actstore_result_free(result);
    actstore_error_free(error);
}

static void a_copy_that_waits_for_room_does_not_undo_a_delete(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    actstore_store *writer = world_open(world, "lanes=false"); /* never reroutes */
    world_put(world, store, 1, 0);
    sim_limit_partition(world->sim, VIEW, "guest", 1);
    struct buffer json = {0};
    activation_render((struct activation){.number = 2, .start_ms = world_now_ms(world)}, &json);
    actstore_put_async(writer, json.data, json.length, 0, on_put_ended, NULL, NULL, NULL);
    buffer_free(&json);
    world_run(world, SECOND_MS);
    assert_ok(try_delete(store, "guest", 2));
    sim_limit_partition(world->sim, VIEW, "guest", 0);
    for (int round = 0; round < 200; round++) {
        assert_numbers(ask_list(store, "guest", "since=1m"), "1");
    }
    world_run(world, MINUTE_MS);
    world_put(world, store, 3, 0);
    assert_answer(ask_list(store, "guest", "since=30s"), "3", "view_complete");
}

static void a_record_in_a_full_partition_can_be_deleted(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    actstore_store *reader = world_open(world, "");
    world_put(world, store, 1, -HOUR_MS);
    assert_answer(ask_list(reader, "guest", "since=1m"), "1", "view_complete");
    sim_limit_partition(world->sim, VIEW, "guest", 1);
    assert_ok(try_delete(store, "guest", 1));
    assert_numbers(ask_list(reader, "guest", "since=1m"), "");
    assert_int_equal(ask_count(reader, "guest", "since=1m").count, 0);
}

static void a_copy_that_landed_late_is_not_listed_after_its_record(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT " primary.ttl=10m view.ttl=5m");
    world_put(world, store, 1, 0);
    set_view_outage(world, SIM_OUTAGE_HANG);
    struct buffer json = {0};
    activation_render((struct activation){.number = 2, .start_ms = world_now_ms(world) + HOUR_MS},
                      &json);
    actstore_put_async(store, json.data, json.length, 0, on_put_ended, NULL, NULL, NULL);
    buffer_free(&json);
    world_run(world, 5 * SECOND_MS);
    set_view_outage(world, SIM_UP);
    world_run(world, 10 * MINUTE_MS - 3 * SECOND_MS);
    assert_numbers(ask_list(store, "guest", "since=1m"), "");
    assert_int_equal(ask_count(store, "guest", "since=1m").count, 0);
}

static void a_trailing_replica_does_not_make_a_primary_look_empty(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct world *world = world_new(seed, 1);
        sim_account_of(world->sim)->lag_ms = 5 * SECOND_MS;
        openwhisk_create_container(world, 7 * DAY_MS);
        openwhisk_put(world, (struct activation){
                                 .ns = "guest", .number = 1, .start_ms = world_now_ms(world)});
        actstore_store *store = world_init(world, DIRECT " init.confirm=true");
        world_run(world, 10 * SECOND_MS);
        assert_numbers(ask_list(store, "guest", "since=5m"), "1");
        world_free(world);
    }
}

static void a_repeated_put_never_undoes_a_delete_even_briefly(void **state)
{
    struct world *world = *state;
    actstore_store *deleter = world_init(world, DIRECT);
    actstore_store *slow = world_open(world, "");
    world_handle_of(slow)->transport->latency_ms = 100;
    for (uint64_t number = 1; number <= 20; number++) {
        struct activation activation = {.number = number, .start_ms = world_now_ms(world)};
        struct buffer json = {0};
        bool ended = false;
        assert_ok(try_put(slow, activation));
        activation_render(activation, &json);
        actstore_put_async(slow, json.data, json.length, 0, on_put_ended, &ended, NULL, NULL);
        buffer_free(&json);
        world_run(world, (int64_t)number * 35);
        assert_ok(try_delete(deleter, "guest", number));
        while (!ended) {
            assert_numbers(ask_list(deleter, "guest", "since=5m"), "");
            world_run(world, 40);
        }
    }
}

/* The copy is in flight while the record is deleted and a first persister starts. */
static void a_stalled_copy_does_not_undo_another_programs_delete(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, FED);
    actstore_store *stalled = world_open(world, "timeout=1m");
    world_put(world, stalled, 2, 0);
    world_run(world, 5 * SECOND_MS);
    struct buffer json = {0};
    activation_render((struct activation){.number = 1, .start_ms = world_now_ms(world)}, &json);
    actstore_put_async(stalled, json.data, json.length, 0, on_put_ended, NULL, NULL, NULL);
    buffer_free(&json);
    world_run(world, 3);
    world_handle_of(stalled)->transport->latency_ms = 18 * SECOND_MS; /* lands after 9 s */
    world_run(world, SECOND_MS);
    world_handle_of(stalled)->transport->latency_ms = 4;

    delete_in_primary(world, store, 1);
    struct persisting persisting;
    persisting_start(&persisting, world_open(world, ""), "view");
    for (int round = 0; round < 100; round++) {
        world_run(world, 200);
        assert_numbers(ask_poll(store, "guest", "since=5m"), "2");
    }
    assert_string_equal(ask_poll(store, "guest", "since=5m").reason, "view_complete");
    persisting_stop(world, &persisting);
}

static void readers_trust_a_view_only_once_every_replica_has_caught_up(void **state)
{
    struct world *world = *state;
    sim_account_of(world->sim)->lag_ms = 5 * SECOND_MS;
    openwhisk_create_container(world, 7 * DAY_MS);
    openwhisk_put(world, (struct activation){
                             .ns = "guest", .number = 1, .start_ms = world_now_ms(world) + DAY_MS});
    world_init(world, DIRECT " init.confirm=true");
    for (int round = 0; round < 40; round++) {
        assert_numbers(ask_list(world_open(world, ""), "guest", "since=5m"), "1");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        world_test(a_future_record_outlasts_a_raised_ttl),
        world_test(a_follower_does_not_go_by_its_machines_clock),
        world_test(a_token_from_before_the_first_round_loses_nothing),
        world_test(a_resume_from_the_primary_to_the_view_repeats_nothing),
        world_test(a_watermark_waits_for_a_trailing_replica),
        world_test(a_long_skip_is_not_split_over_two_moments),
        world_test(a_first_persister_deletes_old_copies_too),
        world_test(init_is_not_fooled_by_a_trailing_replica),
        cmocka_unit_test(a_trailing_replica_does_not_make_a_primary_look_empty),
        world_test(a_repeated_put_never_undoes_a_delete_even_briefly),
        world_test(a_stalled_copy_does_not_undo_another_programs_delete),
        world_test(a_copy_that_waits_for_room_does_not_undo_a_delete),
        world_test(a_record_in_a_full_partition_can_be_deleted),
        world_test(a_copy_that_landed_late_is_not_listed_after_its_record),
        world_test(readers_trust_a_view_only_once_every_replica_has_caught_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
