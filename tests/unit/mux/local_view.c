/* The local view, beside stock OpenWhisk. */
#include "mux/internal.h"
#include "support/crowd.h"
#include "support/embedded.h"
#include "support/following.h"
#include "support/openwhisk.h"
#include "support/persisting.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define LOCAL "view.connection=view.db"

static void *folder;

static int set_up(void **state)
{
    enter_scratch_folder(&folder);
    struct world *world = *state = world_new(1, 50);
    openwhisk_create_container(world, 7 * DAY_MS);
    world_run(world, MINUTE_MS);
    return 0;
}

static int tear_down(void **state)
{
    world_free(*state);
    return leave_scratch_folder(&folder);
}

static void run_action(struct world *world, uint64_t number, int64_t age_ms)
{
    openwhisk_put(world, (struct activation){.ns = "guest",
                                             .number = number,
                                             .start_ms = world_now_ms(world) - age_ms,
                                             .log_bytes = 720});
}

static actstore_store *open_filled(struct world *world, const char *settings)
{
    actstore_store *store = world_open(world, settings);
    persist_until_idle(store, "view");
    return store;
}

/* Polls every 2 s, and returns the last answer. */
static struct answer poll_for(struct world *world, actstore_store *store, int64_t for_ms)
{
    for (int64_t until_ms = world_now_ms(world) + for_ms;; world_run(world, 2 * SECOND_MS)) {
        struct answer answer = ask_list(store, "guest", "since=30m");
        if (world_now_ms(world) >= until_ms) {
            return answer;
        }
    }
}

static const sim_meters *primary_meters(struct world *world)
{
    return sim_meters_of(world->sim, PRIMARY);
}

static void pollers_need_nothing_but_the_feed(void **state)
{
    struct world *world = *state;
    actstore_store *server = world_open(world, LOCAL);
    sim_reset_meters(world->sim);
    struct crowd *crowd =
        crowd_start(world, server, (struct crowd_plan){.pollers = 100, .writes_per_s = 20});
    world_run(world, 20 * SECOND_MS);
    assert_in_range(crowd_take_figures(crowd).fan_outs, 100, 110);
    double before = server->runtime.metrics.tiers[TIER_PRIMARY].charge;
    world_run(world, MINUTE_MS);
    struct crowd_figures figures = crowd_take_figures(crowd);
    assert_int_equal(figures.fan_outs + figures.failures, 0);
    assert_in_range(figures.records, 1100, 1300);
    assert_true(server->runtime.metrics.tiers[TIER_PRIMARY].charge - before < 60 * 60);
    assert_int_equal(server->runtime.metrics.tiers[TIER_VIEW].charge, 0);
    crowd_stop(crowd);

    struct stat file;
    assert_int_equal(stat("view.db", &file), 0);
    assert_int_equal(file.st_mode & 0777, 0600);

    world_run(world, 6 * MINUTE_MS);
    sim_reset_meters(world->sim);
    world_run(world, 10 * MINUTE_MS);
    assert_int_equal(primary_meters(world)->total.requests, 0);
}

static void a_fresh_list_waits_for_a_round_and_four_a_second_is_the_most(void **state)
{
    struct world *world = *state;
    actstore_store *store = open_filled(world, LOCAL);
    sim_reset_meters(world->sim);
    int64_t began_ms = world_now_ms(world);
    for (uint64_t number = 1; number <= 40; number++) {
        run_action(world, number, 0);
        int64_t asked_ms = world_now_ms(world);
        struct answer answer = ask_list(store, "guest", "limit=1");
        assert_int_equal(strtoull(answer.numbers, NULL, 10), number);
        assert_string_equal(answer.reason, "view_filled");
        assert_in_range(world_now_ms(world) - asked_ms, 0, 300);
    }
    assert_true(world_now_ms(world) - began_ms >= 39 * 250);
    assert_int_equal(primary_meters(world)->range_queries.requests, 0);
}

static void a_poll_shows_the_handles_own_put_and_delete_at_once(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_open(world, LOCAL);
    sim_account_of(world->sim)->lag_ms = 3 * SECOND_MS;
    assert_answer(poll_for(world, store, 20 * SECOND_MS), "", "view_complete");
    for (int i = 0; i < 10; i++) {
        world_put(world, store, 1 + (uint64_t)i, 0);
        struct answer answer = poll_for(world, store, 0);
        assert_int_equal(answer.count, 1);
        assert_string_equal(answer.reason, "view_complete");
        assert_ok(try_delete(store, "guest", 1 + (uint64_t)i));
        assert_answer(poll_for(world, store, 0), "", "view_complete");
    }
    assert_int_equal(sim_range_count(world->sim, VIEW), 0);
}

static void a_shared_round_hides_no_put_from_its_own_handle(void **state)
{
    struct world *world = *state;
    actstore_store *store = open_filled(world, LOCAL);
    actstore_store *other = world_open(world, LOCAL);
    sim_account_of(world->sim)->lag_ms = 5 * SECOND_MS;
    for (uint64_t number = 1; number <= 30; number++) {
        poll_for(world, store, 6 * SECOND_MS);
        world_run(world, SECOND_MS);
        world_put(world, store, number, 0);
        world_run(world, 4 * SECOND_MS);
        ask_count(other, "guest", "since=30m"); /* its round may not see the record yet */
        world_run(world, 300);
        assert_int_equal(poll_for(world, store, 0).count, number);
    }
}

static void the_lag_of_a_rounds_replica_counts_towards_its_age(void **state)
{
    struct world *world = *state;
    actstore_store *store = open_filled(world, LOCAL);
    sim_account_of(world->sim)->lag_ms = 5 * SECOND_MS;
    for (uint64_t number = 1; number <= 30; number++) {
        run_action(world, number, 0);
        world_run(world, 3 * SECOND_MS);
        ask_list(store, "guest", "since=30m"); /* its round may not see the record yet */
        world_run(world, 8 * SECOND_MS);
        assert_int_equal(ask_list(store, "guest", "since=30m").count, number);
    }
}

static void a_put_still_fills_a_view_that_others_rely_on(void **state)
{
    struct world *world = *state;
    actstore_store *other = world_init(world, DIRECT);
    world_run(world, 5 * MINUTE_MS);
    world_put(world, world_open(world, LOCAL), 1, 0);
    assert_answer(ask_list(other, "guest", "since=1m"), "1", "view_complete");
}

static void a_put_fills_that_view_whoever_else_writes(void **state)
{
    struct world *world = *state;
    world_init(world, "writers=any view.fill=all");
    size_t before = sim_document_count(world->sim, VIEW, world_now_ms(world));
    world_put(world, world_open(world, LOCAL), 1, 0);
    assert_int_equal(sim_document_count(world->sim, VIEW, world_now_ms(world)), before + 1);
}

static void a_new_view_is_not_trusted_until_every_writer_knows_of_it(void **state)
{
    struct world *world = *state;
    actstore_store *writer = world_open(world, LOCAL);
    world_put(world, writer, 1, 0);
    actstore_store *other = world_init(world, DIRECT " clock.margin=1");
    world_run(world, 25 * SECOND_MS);
    world_put(world, writer, 2, 0);
    assert_string_equal(ask_list(other, "guest", "since=1s").numbers, "2");

    world_put(world, writer, 3, -HOUR_MS);
    world_run(world, 5 * MINUTE_MS);
    assert_answer(ask_list(other, "guest", "since=1s"), "3", "view_complete");
}

static void a_writer_that_started_before_the_store_was_made_fills_its_view(void **state)
{
    struct world *world = *state;
    sim_delete_container(world->sim, PRIMARY);
    actstore_store *writer = world_open(world, LOCAL);
    assert_fails(try_put(writer, (struct activation){.number = 1}), ACTSTORE_SETUP, "");
    actstore_store *other = world_init(world, DIRECT);
    world_run(world, 15 * SECOND_MS);
    world_put(world, writer, 1, 0);
    assert_answer(ask_list(other, "guest", "since=1m"), "1", "view_complete");
}

static void a_view_of_a_primary_with_only_tombstones_is_not_trusted_at_once(void **state)
{
    struct world *world = *state;
    actstore_store *writer = world_open(world, LOCAL);
    world_put(world, writer, 1, 0);
    assert_ok(try_delete(writer, "guest", 1));
    actstore_store *other = world_init(world, DIRECT);
    world_put(world, writer, 2, 0);
    assert_numbers(ask_list(other, "guest", "since=1m"), "2");
}

static void nor_is_that_of_a_primary_that_a_purge_has_emptied(void **state)
{
    struct world *world = *state;
    actstore_store *writer = world_open(world, LOCAL);
    actstore_store *purger = world_open(world, "view.connection=:memory:");
    world_put(world, writer, 1, 0);
    assert_int_equal(actstore_purge(purger, "guest", NULL, ACTSTORE_PURGE_ERASE, NULL, NULL),
                     ACTSTORE_OK);
    actstore_store *other = world_init(world, DIRECT);
    assert_ok(try_put(
        writer, (struct activation){.ns = "other", .number = 2, .start_ms = world_now_ms(world)}));
    assert_numbers(ask_list(other, "other", "since=1m"), "2");
}

static void a_put_leaves_alone_a_container_that_only_has_the_views_name(void **state)
{
    struct world *world = *state;
    world_init(world, "view.connection=:memory: primary.container=" VIEW " view.container=none");
    world_put(world, world_open(world, LOCAL), 1, 0);
    assert_int_equal(sim_document_count(world->sim, VIEW, world_now_ms(world)), 0);
}

static void a_delete_reaches_a_view_that_has_just_been_made(void **state)
{
    struct world *world = *state;
    actstore_store *writer = world_open(world, LOCAL);
    world_put(world, writer, 1, -HOUR_MS);
    actstore_store *other = world_init(world, DIRECT);
    assert_ok(try_delete(writer, "guest", 1));
    world_run(world, 5 * MINUTE_MS);
    assert_answer(ask_list(other, "guest", "since=1s"), "", "view_complete");
}

static void a_single_question_catches_up_only_if_that_is_cheaper(void **state)
{
    struct world *world = *state;
    run_action(world, 1, 0);
    assert_answer(ask_list(world_open(world, LOCAL), "guest", "since=10m"), "1", "no_watermark");
    world_run(world, MINUTE_MS);
    assert_int_equal(primary_meters(world)->feed_reads.requests, 0);

    for (uint64_t number = 100; number < 400; number++) {
        openwhisk_put(world, (struct activation){
                                 .ns = "busy", .number = number, .start_ms = world_now_ms(world)});
        world_run(world, 100);
    }
    world_close(world, open_filled(world, LOCAL));
    run_action(world, 2, 0);
    world_run(world, 20 * SECOND_MS);
    assert_answer(ask_list(world_open(world, LOCAL), "guest", "since=10m"), "2 1", "view_complete");
    world_run(world, 5 * MINUTE_MS);
    assert_answer(ask_list(world_open(world, LOCAL), "guest", "since=10m"), "2 1",
                  "stale_watermark");
}

static void keep_status(actstore_status status, actstore_result *result, actstore_error *error,
                        void *user)
{
    *(actstore_status *)user = status;
    actstore_result_free(result);
    actstore_error_free(error);
}

/* The init is far away, so that a whole put fits between any two of its requests. */
static bool put_during_init(bool primary_exists, int64_t after_ms)
{
    struct world *world = world_new(1, 4);
    if (primary_exists) {
        openwhisk_create_container(world, 7 * DAY_MS);
    }
    actstore_store *writer = world_open(world, "view.connection=:memory:");
    actstore_store *other = world_open(world, DIRECT " replica.max_lag=1s");
    world_handle_of(other)->transport->latency_ms = 200;
    actstore_status status = ACTSTORE_BUSY;
    actstore_init_async(other, keep_status, &status, NULL, NULL);
    world_run(world, after_ms);
    bool during = status == ACTSTORE_BUSY;

    struct activation first = {.number = 1, .start_ms = world_now_ms(world)};
    actstore_error *refusal = try_put(writer, first);
    world_run(world, 10 * SECOND_MS);
    assert_int_equal(status, ACTSTORE_OK);
    if (refusal) {
        assert_fails(refusal, ACTSTORE_SETUP, "");
        assert_ok(try_put(writer, first));
    }
    world_put(world, writer, 2, 0);
    assert_numbers(ask_list(world_open(world, ""), "guest", "since=1m"), "2 1");
    world_free(world);
    return during;
}

static void a_put_at_any_moment_of_the_first_init_is_listed(void **state)
{
    (void)state;
    for (int primary_exists = 0; primary_exists <= 1; primary_exists++) {
        int64_t after_ms = 0;
        while (put_during_init(primary_exists, after_ms)) {
            after_ms += 50;
        }
        assert_true(after_ms > SECOND_MS);
    }
}

static void a_fill_on_demand_goes_on_when_its_file_is_deleted(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_open(world, LOCAL " persist.max_ru=10");
    actstore_status status = ACTSTORE_BUSY;
    actstore_init_async(store, keep_status, &status, NULL, NULL);
    world_run(world, 2 * SECOND_MS);
    assert_int_equal(status, ACTSTORE_BUSY);
    assert_int_equal(remove("view.db"), 0);
    world_run(world, 5 * MINUTE_MS);
    assert_int_equal(status, ACTSTORE_OK);
}

static void a_process_that_joins_in_a_fill_misses_nothing_that_a_replica_hides(void **state)
{
    struct world *world = *state;
    sim_account_of(world->sim)->lag_ms = 5 * SECOND_MS;
    for (uint64_t number = 1; number <= 100; number++) {
        run_action(world, number, 0);
    }
    actstore_store *first = world_open(world, LOCAL);
    actstore_status status = ACTSTORE_BUSY;
    actstore_init_async(first, keep_status, &status, NULL, NULL);
    for (int ms = 0; mux_facts(first->mux).watermark_ms == 0; ms++) { /* until it has a position */
        assert_true(ms < SECOND_MS);
        world_run(world, 1);
    }
    world_handle_of(first)->transport->dead = true;
    actstore_store *second = open_filled(world, LOCAL);
    world_run(world, MINUTE_MS);
    struct answer answer = ask_count(second, "guest", "since=10m");
    assert_string_equal(answer.reason, "view_complete");
    assert_int_equal(answer.count, 100);
}

static void an_answer_proves_only_what_its_round_saw(void **state)
{
    struct world *world = *state;
    actstore_store *store = open_filled(world, LOCAL " view.ttl=1m clock.margin=1 timeout=1m");
    run_action(world, 1, 0);
    const struct local_view *local = store->mux->local;
    uint64_t rounds = local->rounds_finished;
    actstore_query *query = query_of("guest", "limit=1");
    actstore_status status = ACTSTORE_BUSY;
    actstore_list_async(store, query, keep_status, &status, NULL, NULL);
    actstore_query_free(query);
    world_run(world, 1);
    while (local->rounds_finished == rounds) {
        assert_int_equal(status, ACTSTORE_BUSY);
        loop_advance(world->loop,
                     max_i64(loop_next_due_tick(world->loop), runtime_tick(&store->runtime)));
        loop_fire_next(world->loop);
    }
    /* The process stalls between the round and the answer. */
    int64_t start_ms = world_now_ms(world);
    run_action(world, 2, 0);
    loop_advance(world->loop, runtime_tick(&store->runtime) + 25 * SECOND_MS);
    world_run(world, 37 * SECOND_MS);
    assert_int_equal(status, ACTSTORE_OK);
    assert_answer(ask_list(store, "guest", "since=%" PRId64, start_ms), "2", "remainder");
}

static void a_full_copy_answers_for_every_start(void **state)
{
    struct world *world = *state;
    run_action(world, 1, 30 * DAY_MS);
    world_run(world, 2 * DAY_MS);
    run_action(world, 2, 0);
    world_close(world, open_filled(world, LOCAL " view.ttl=7d"));
    actstore_store *store = world_open(world, LOCAL);
    assert_answer(ask_list(store, "guest", "limit=30"), "2 1", "view_complete");
    for (int hours = 0; hours < 5 * 24 + 1; hours++) {
        world_run(world, HOUR_MS);
        persist_until_idle(store, "view");
    }
    assert_answer(ask_list(store, "guest", "limit=30"), "2", "view_complete");
}

static void a_small_view_drops_its_oldest_copies_and_stays_exact(void **state)
{
    struct world *world = *state;
    actstore_store *store = open_filled(world, LOCAL " view.max_size=1MB");
    for (uint64_t number = 1; number <= 2000; number++) {
        run_action(world, number, 0);
        world_run(world, SECOND_MS / 2);
        if (number % 50 == 0) {
            assert_int_equal(ask_count(store, "guest", "since=50m").count, number);
        }
    }
    assert_string_equal(ask_count(store, "guest", "since=50m").reason, "remainder");
    assert_string_equal(ask_count(store, "guest", "since=1m").reason, "view_complete");
    world_close(world, store);
    struct stat file;
    assert_int_equal(stat("view.db", &file), 0);
    assert_in_range(file.st_size, 1 << 19, 1 << 20);
}

static void it_starts_over_when_the_primary_changes(void **state)
{
    struct world *world = *state;
    actstore_store *store = open_filled(world, LOCAL);
    run_action(world, 1, -HOUR_MS);
    assert_answer(poll_for(world, store, 2 * MINUTE_MS), "1", "view_complete");
    sim_set_ttl(world->sim, PRIMARY, 60, world_now_ms(world));
    assert_numbers(poll_for(world, store, 14 * SECOND_MS), "");

    sim_set_ttl(world->sim, PRIMARY, 86400, world_now_ms(world));
    run_action(world, 2, 0);
    assert_answer(poll_for(world, store, 30 * SECOND_MS), "2", "view_complete");
    sim_recreate_container(world->sim, PRIMARY, world_now_ms(world));
    run_action(world, 3, 0);
    assert_answer(poll_for(world, store, 30 * SECOND_MS), "3", "view_complete");
}

static void processes_on_one_file_share_their_rounds(void **state)
{
    struct world *world = *state;
    actstore_store *stores[] = {world_open(world, LOCAL), world_open(world, LOCAL)};
    struct crowd *crowds[COUNT_OF(stores)];
    for (size_t i = 0; i < COUNT_OF(stores); i++) {
        crowds[i] = crowd_start(world, stores[i],
                                (struct crowd_plan){.pollers = 20, .writes_per_s = i ? 0 : 5});
        world_run(world, 37);
    }
    world_run(world, 20 * SECOND_MS);
    sim_reset_meters(world->sim);
    world_run(world, MINUTE_MS);
    assert_in_range(primary_meters(world)->feed_reads.requests, 25 * 50, 40 * 50);
    assert_int_equal(primary_meters(world)->range_queries.requests, 0);
    for (size_t i = 0; i < COUNT_OF(stores); i++) {
        assert_in_range(crowd_take_figures(crowds[i]).records, 360, 400);
        crowd_stop(crowds[i]);
    }
}

static void a_follower_moves_between_views_and_misses_nothing(void **state)
{
    struct world *world = *state;
    actstore_store *stores[] = {open_filled(world, LOCAL),
                                open_filled(world, "view.connection=:memory:")};
    actstore_stream *stream = follow(stores[0], "");
    assert_numbers(ask_stream(stream), "");
    uint64_t delivered = 0;
    for (uint64_t number = 1; number <= 60; number++) {
        if (number <= 50) {
            run_action(world, number, DAY_MS);
        }
        world_run(world, 1500);
        resume(stores[number / 3 % 2], &stream);
        struct answer batch = ask_stream(stream);
        assert_string_equal(batch.reason, "view_complete");
        delivered += batch.count;
    }
    assert_int_equal(delivered, 50);
    actstore_stream_free(stream);
}

static bool drop_first_read_of_account(void *user, const sim_request *request)
{
    int *reads = user;
    return strcmp(request->path, "/") == 0 && ++*reads == 1;
}

static void a_follower_learns_of_other_regions_before_it_moves_on(void **state)
{
    struct world *world = *state;
    sim_account_of(world->sim)->multi_write = true;
    sim_account_of(world->sim)->replication_ms = 30 * SECOND_MS;
    sim_add_region(world->sim, "http://127.0.0.1:8081/");
    sim_add_region(world->sim, "http://127.0.0.1:8082/");
    world->openwhisk_region = "http://127.0.0.1:8082/";
    actstore_store *store = world_open(world, LOCAL);
    int reads = 0;
    world_handle_of(store)->transport->intercept = drop_first_read_of_account;
    world_handle_of(store)->transport->intercept_user = &reads;
    actstore_stream *stream = follow(store, "since=10m");
    assert_numbers(ask_stream(stream), "");
    run_action(world, 1, 0);
    world_run(world, 10 * SECOND_MS);
    assert_numbers(ask_stream(stream), "1");
    actstore_stream_free(stream);
    world_close(world, store);
}

static uint64_t check(actstore_store *store, uint32_t flags)
{
    actstore_result *result = NULL;
    assert_int_equal(actstore_check(store, flags, &result, NULL), ACTSTORE_OK);
    assert_non_null(strstr(actstore_result_json(result, NULL), "\"trusted\":true"));
    return answer_of(result).count;
}

static void check_finds_a_hard_delete_and_repairs_it(void **state)
{
    struct world *world = *state;
    actstore_store *store = open_filled(world, LOCAL);
    run_action(world, 1, 0);
    run_action(world, 2, 0);
    world_run(world, 10 * SECOND_MS);
    assert_int_equal(check(store, 0), 0);
    openwhisk_delete(world, "guest", 1);
    assert_int_equal(check(store, 0), 1);
    assert_int_equal(check(store, ACTSTORE_CHECK_REPAIR), 1);
    assert_answer(ask_list(store, "guest", "since=10m"), "2", "view_complete");
}

static void a_check_says_so_if_the_view_starts_over_under_it(void **state)
{
    struct world *world = *state;
    for (uint64_t number = 1; number <= 1500; number++) {
        run_action(world, number, 0);
    }
    actstore_store *store = open_filled(world, LOCAL);
    for (uint64_t number = 1; number <= 1500; number += 100) {
        openwhisk_delete(world, "guest",
                         number); /* the check stops at the first for some seconds */
    }
    world_run(world, 10 * MINUTE_MS);
    actstore_status status = ACTSTORE_BUSY;
    actstore_check_async(store, 0, keep_status, &status, NULL, NULL);
    world_run(world, 3 * SECOND_MS);
    open_filled(world, LOCAL " view.ttl=2m");
    world_run(world, MINUTE_MS);
    assert_int_equal(status, ACTSTORE_UNAVAILABLE);
}

static void init_creates_only_the_primary(void **state)
{
    struct world *world = *state;
    sim_delete_container(world->sim, PRIMARY);
    actstore_store *store = world_init(world, LOCAL " view.ttl=2h");
    world_put(world, store, 1, 90 * MINUTE_MS);
    assert_answer(ask_list(world_open(world, LOCAL), "guest", "since=100m"), "1", "view_complete");
    assert_int_equal(sim_range_count(world->sim, VIEW), 0);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(pollers_need_nothing_but_the_feed),
        TEST(a_fresh_list_waits_for_a_round_and_four_a_second_is_the_most),
        TEST(a_poll_shows_the_handles_own_put_and_delete_at_once),
        TEST(a_shared_round_hides_no_put_from_its_own_handle),
        TEST(the_lag_of_a_rounds_replica_counts_towards_its_age),
        TEST(a_put_still_fills_a_view_that_others_rely_on),
        TEST(a_put_fills_that_view_whoever_else_writes),
        TEST(a_new_view_is_not_trusted_until_every_writer_knows_of_it),
        TEST(a_writer_that_started_before_the_store_was_made_fills_its_view),
        TEST(a_put_at_any_moment_of_the_first_init_is_listed),
        TEST(a_view_of_a_primary_with_only_tombstones_is_not_trusted_at_once),
        TEST(nor_is_that_of_a_primary_that_a_purge_has_emptied),
        TEST(a_put_leaves_alone_a_container_that_only_has_the_views_name),
        TEST(a_delete_reaches_a_view_that_has_just_been_made),
        TEST(a_single_question_catches_up_only_if_that_is_cheaper),
        TEST(a_fill_on_demand_goes_on_when_its_file_is_deleted),
        TEST(a_process_that_joins_in_a_fill_misses_nothing_that_a_replica_hides),
        TEST(an_answer_proves_only_what_its_round_saw),
        TEST(a_full_copy_answers_for_every_start),
        TEST(a_small_view_drops_its_oldest_copies_and_stays_exact),
        TEST(it_starts_over_when_the_primary_changes),
        TEST(processes_on_one_file_share_their_rounds),
        TEST(a_follower_moves_between_views_and_misses_nothing),
        TEST(a_follower_learns_of_other_regions_before_it_moves_on),
        TEST(check_finds_a_hard_delete_and_repairs_it),
        TEST(a_check_says_so_if_the_view_starts_over_under_it),
        TEST(init_creates_only_the_primary),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
