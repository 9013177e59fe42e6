/* Somebody deletes, recreates or alters a container while handles are at work. */
#include "support/embedded.h"
#include "support/following.h"
#include "support/openwhisk.h"
#include "support/persisting.h"

/* Polls every 2 s, and returns the last answer. Each must be right. */
static struct answer poll_for(struct world *world, actstore_store *store, int64_t for_ms,
                              const char *expected)
{
    struct answer answer;
    for (int64_t until_ms = world_now_ms(world) + for_ms;; world_run(world, 2 * SECOND_MS)) {
        answer = ask_list(store, "guest", "since=30m");
        assert_string_equal(answer.numbers, expected);
        if (world_now_ms(world) >= until_ms) {
            return answer;
        }
    }
}

static void put_by_openwhisk(struct world *world, uint64_t number)
{
    openwhisk_put(world, (struct activation){
                             .ns = "guest", .number = number, .start_ms = world_now_ms(world)});
}

static void a_persister_and_its_readers_follow_a_new_primary(void **state)
{
    struct world *world = *state;
    openwhisk_create_container(world, 7 * DAY_MS);
    actstore_store *reader = world_init(world, "");
    struct persisting persister;
    persisting_start(&persister, world_open(world, ""), "view");
    for (uint64_t number = 1; number <= 3; number++) {
        put_by_openwhisk(world, number);
    }
    assert_string_equal(poll_for(world, reader, MINUTE_MS, "3 2 1").reason, "view_complete");
    actstore_stream *stream = follow(reader, "");
    assert_numbers(ask_stream(stream), "");

    sim_recreate_container(world->sim, PRIMARY, world_now_ms(world));
    put_by_openwhisk(world, 2); /* its old copy must not stand in for it */
    put_by_openwhisk(world, 4);
    world_run(world, 15 * SECOND_MS);
    assert_string_equal(poll_for(world, reader, 30 * SECOND_MS, "4 2").reason, "view_complete");
    assert_numbers(ask_stream(stream), "2 4");
    actstore_stream_free(stream);
    persisting_stop(world, &persister);
}

static void direct_writers_and_their_readers_follow_a_new_primary(void **state)
{
    struct world *world = *state;
    actstore_store *writer = world_init(world, DIRECT);
    actstore_store *reader = world_open(world, "");
    world_put(world, writer, 1, -HOUR_MS);
    poll_for(world, reader, MINUTE_MS, "1");

    sim_recreate_container(world->sim, PRIMARY, world_now_ms(world));
    world_put(world, writer, 2, -HOUR_MS);
    world_run(world, 15 * SECOND_MS);
    poll_for(world, reader, 10 * SECOND_MS, "2");
    world_put(world, writer, 3, -2 * HOUR_MS); /* the writer may not know yet */
    assert_string_equal(poll_for(world, reader, 35 * MINUTE_MS, "3 2").reason, "view_complete");
}

static void a_new_view_is_never_taken_for_an_empty_one(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    world_put(world, store, 1, 0);
    assert_answer(ask_list(store, "guest", "since=30m"), "1", "view_complete");
    sim_recreate_container(world->sim, VIEW, world_now_ms(world));
    poll_for(world, store, 20 * SECOND_MS, "1");

    world_init(world, DIRECT);
    world_put(world, store, 2, 0);
    assert_string_equal(poll_for(world, store, 10 * MINUTE_MS, "2 1").reason, "remainder");
}

static void a_writer_does_not_keep_an_old_views_generation(void **state)
{
    struct world *world = *state;
    world_init(world, DIRECT);
    actstore_store *writer = world_init(world, "primary.ttl=9d");
    world_put(world, writer, 1, 0);
    sim_delete_container(world->sim, PRIMARY);
    sim_delete_container(world->sim, VIEW);

    actstore_store *reader = world_init(world, DIRECT);
    world_put(world, writer, 2, 0);
    assert_answer(ask_list(reader, "guest", "since=1m"), "2", "view_complete");
}

static void a_ttl_that_is_shortened_in_the_portal_is_noticed(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    world_put(world, store, 1, 0);
    poll_for(world, store, 10 * MINUTE_MS, "1");
    sim_set_ttl(world->sim, PRIMARY, 300, world_now_ms(world));
    world_run(world, 15 * SECOND_MS);
    assert_int_equal(ask_count(store, "guest", "since=30m").count, 0);
    poll_for(world, store, 5 * MINUTE_MS, "");
    world_put(world, store, 2, 0);
    assert_answer(ask_list(store, "guest", "since=1m"), "2", "view_complete");
}

static void a_ttl_that_was_shortened_and_restored_unseen_is_noticed(void **state)
{
    struct world *world = *state;
    actstore_store *writer = world_init(world, DIRECT);
    world_put(world, writer, 1, -HOUR_MS);
    world_close(world, writer);
    world_run(world, 5 * MINUTE_MS);
    sim_set_ttl(world->sim, PRIMARY, 60, world_now_ms(world));
    world_run(world, 10 * SECOND_MS);
    sim_set_ttl(world->sim, PRIMARY, 7 * DAY_MS / SECOND_MS, world_now_ms(world));

    actstore_store *reader = world_open(world, "");
    assert_fails(try_get(reader, "guest", 1), ACTSTORE_NOT_FOUND, "");
    assert_answer(ask_list(reader, "guest", "since=30m"), "", "primary_changed");
}

static void a_policy_of_format_1_does_not_fit_a_younger_primary(void **state)
{
    struct world *world = *state;
    actstore_store *writer = world_init(world, DIRECT);
    struct policy policy = mux_facts(writer->mux).policy;
    policy.incarnation = policy.defined_ms = 0;
    struct buffer json = {0};
    policy_encode(&policy, &json);
    write_view_doc(world, writer, POLICY_ID, buffer_text(&json));
    buffer_free(&json);
    world_put(world, writer, 1, 0);
    world_close(world, writer);
    assert_answer(ask_list(world_open(world, ""), "guest", "since=30m"), "1", "view_complete");

    world_run(world, MINUTE_MS);
    sim_recreate_container(world->sim, PRIMARY, world_now_ms(world));
    assert_answer(ask_list(world_open(world, ""), "guest", "since=30m"), "", "primary_changed");
}

static void a_longer_ttl_keeps_a_future_record_listed(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT " primary.ttl=2h");
    world_put(world, store, 1, -3 * HOUR_MS);
    world_init(world, "primary.ttl=7d");
    world_run(world, 5 * MINUTE_MS);
    poll_for(world, store, 10 * SECOND_MS, "1");
    world_run(world, 3 * HOUR_MS);
    assert_answer(ask_list(world_open(world, ""), "guest", "since=30m"), "1", "view_complete");
}

static void the_same_holds_on_sqlite(void **state)
{
    (void)state;
    actstore_store *store = open_store("store.db", "primary.ttl=2h clock.now=1700000000000");
    assert_ok(
        try_put(store, (struct activation){.number = 1, .start_ms = 1700000000000 + 3 * HOUR_MS}));
    actstore_store *changer = open_store("store.db", "primary.ttl=7d clock.now=1700000000000");
    assert_ok(try_init(changer));
    actstore_close(changer);

    actstore_set_clock(store, 1700000000000 + 3 * HOUR_MS, NULL);
    assert_ok(
        try_put(store, (struct activation){.number = 2, .start_ms = 1700000000000 + 3 * HOUR_MS}));
    assert_answer(ask_list(store, "guest", "since=30m"), "2 1", "view_complete");
    actstore_close(store);
}

static void on_sqlite_a_record_and_its_copy_are_one_commit(void **state)
{
    (void)state;
    actstore_store *store = open_store("store.db", "");
    assert_ok(try_put(store, (struct activation){.number = 1}));
    run_sql("store.db", "CREATE TRIGGER refuse BEFORE INSERT ON view_rows "
                        "BEGIN SELECT raise(ABORT, 'no room'); END");
    assert_fails(try_put(store, (struct activation){.number = 2}), ACTSTORE_CORRUPT, "no room");
    assert_fails(try_get(store, "guest", 2), ACTSTORE_NOT_FOUND, "no activation");
    assert_fails(try_delete(store, "guest", 1), ACTSTORE_CORRUPT, "no room");
    assert_ok(try_get(store, "guest", 1));
    actstore_close(store);
}

static void no_watermark_vouches_for_writes_in_other_regions(void **state)
{
    struct world *world = *state;
    sim_account_of(world->sim)->multi_write = true;
    sim_add_region(world->sim, "http://127.0.0.1:8081/");
    sim_add_region(world->sim, "http://127.0.0.1:8082/");
    actstore_store *store = world_init(world, FED);
    put_by_openwhisk(world, 1);
    persist_until_idle(store, "view");
    assert_answer(ask_poll(store, "guest", "since=1m"), "1", "multi_region");
}

static void ignore_outcome(actstore_status status, actstore_result *result, actstore_error *error,
                           void *user)
{
    (void)status;
    (void)user;
    actstore_result_free(result);
    actstore_error_free(error);
}

static void a_reader_of_the_old_generation_misses_no_write(void **state)
{
    struct world *world = *state;
    actstore_store *reader = world_init(world, DIRECT);
    world_put(world, reader, 1, 0);
    world_run(world, MINUTE_MS);
    assert_answer(ask_list(reader, "guest", "since=5m"), "1", "view_complete");
    actstore_init_async(world_open(world, "primary.ttl=9d"), ignore_outcome, NULL, NULL, NULL);
    world_run(world, 500);

    actstore_store *writer = world_open(world, "");
    world_put(world, writer, 2, 0);
    assert_ok(try_delete(writer, "guest", 1));
    assert_numbers(ask_list(reader, "guest", "since=5m"), "2");
}

/* The record is stored, and its copy keeps waiting for room in the view's partition. Returns the
 * writer. */
static actstore_store *put_without_room(struct world *world, uint64_t number)
{
    struct buffer json = {0};
    activation_render(
        (struct activation){.number = number, .start_ms = world_now_ms(world) + HOUR_MS}, &json);
    sim_limit_partition(world->sim, VIEW, "guest", 1);
    actstore_store *writer = world_open(world, "lanes=false timeout=5m");
    ask_list(writer, "guest", "limit=1"); /* now it knows which view this is */
    actstore_put_async(writer, json.data, json.length, 0, ignore_outcome, NULL, NULL, NULL);
    buffer_free(&json);
    world_run(world, SECOND_MS);
    return writer;
}

static void a_waiting_copy_does_not_outlive_its_primary(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    world_put(world, store, 1, 0);
    put_without_room(world, 2);
    sim_recreate_container(world->sim, PRIMARY, world_now_ms(world));
    world_run(world, 15 * SECOND_MS);
    assert_string_equal(poll_for(world, store, 3 * MINUTE_MS, "").reason, "view_complete");
}

static void a_waiting_copy_does_not_reach_a_store_that_was_made_anew(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    world_put(world, store, 1, 0);
    struct sim_transport *writers = world_handle_of(put_without_room(world, 2))->transport;
    writers->dead = true;
    world_run(world, SECOND_MS);
    sim_recreate_container(world->sim, PRIMARY, world_now_ms(world));
    sim_recreate_container(world->sim, VIEW, world_now_ms(world));
    sim_limit_partition(world->sim, VIEW, "guest", 0);
    world_init(world, DIRECT);
    writers->dead = false;
    char id[ACTIVATION_ID_SIZE];
    for (int ms = 0; ms < 30 * SECOND_MS; ms++) {
        world_run(world, 1);
        assert_null(
            sim_document(world->sim, VIEW, "guest", activation_id(2, id), world_now_ms(world)));
    }
}

static void a_writer_does_not_keep_an_old_views_route(void **state)
{
    struct world *world = *state;
    actstore_store *writer = world_init(world, DIRECT);
    world_put(world, writer, 1, 0);
    sim_limit_partition(world->sim, VIEW, "guest", 1);
    world_put(world, writer, 2, 0);
    assert_int_equal(writer->runtime.metrics.reroutes, 1);

    sim_recreate_container(world->sim, VIEW, world_now_ms(world));
    sim_limit_partition(world->sim, VIEW, "guest", 0);
    actstore_store *reader = world_init(world, DIRECT);
    world_run(world, 3 * MINUTE_MS);
    assert_fails(try_delete(writer, "other", 1), ACTSTORE_NOT_FOUND, ""); /* reads the new policy */
    world_put(world, writer, 3, 0);
    assert_answer(ask_list(reader, "guest", "since=10s"), "3", "view_complete");
}

static void init_starts_over_when_it_undoes_a_change_that_nobody_noticed(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    world_put(world, store, 1, 0);
    sim_set_ttl(world->sim, PRIMARY, 60, world_now_ms(world));
    world_run(world, 5 * MINUTE_MS);
    world_init(world, "primary.ttl=7d");
    poll_for(world, store, 10 * SECOND_MS, "");
}

static bool recreate_before_record(void *world, const sim_request *request)
{
    static bool done;
    if (!done && memmem(request->body, request->body_len, "_packed", strlen("_packed"))) {
        done = sim_recreate_container(((struct world *)world)->sim, PRIMARY, world_now_ms(world));
    }
    return false;
}

static void an_oversized_record_does_not_leave_its_parts_in_an_old_primary(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    world_handle_of(store)->transport->intercept = recreate_before_record;
    world_handle_of(store)->transport->intercept_user = world;
    assert_ok(try_put(store, (struct activation){.number = 1, .log_bytes = 3000000}));
    assert_ok(try_get(store, "guest", 1));
}

static void a_handle_that_has_only_missed_follows_a_new_primary(void **state)
{
    struct world *world = *state;
    actstore_store *writer = world_init(world, DIRECT);
    for (uint64_t number = 1; number <= 50; number++) {
        world_put(world, writer, number, 0);
    }
    actstore_store *reader = world_open(world, "");
    assert_fails(try_get(reader, "guest", 99), ACTSTORE_NOT_FOUND, "");
    sim_recreate_container(world->sim, PRIMARY, world_now_ms(world));
    assert_numbers(ask_list(reader, "guest", "limit=1"), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        world_test(a_persister_and_its_readers_follow_a_new_primary),
        world_test(direct_writers_and_their_readers_follow_a_new_primary),
        world_test(a_new_view_is_never_taken_for_an_empty_one),
        world_test(a_writer_does_not_keep_an_old_views_generation),
        world_test(a_ttl_that_is_shortened_in_the_portal_is_noticed),
        world_test(a_ttl_that_was_shortened_and_restored_unseen_is_noticed),
        world_test(a_policy_of_format_1_does_not_fit_a_younger_primary),
        world_test(a_longer_ttl_keeps_a_future_record_listed),
        world_test(no_watermark_vouches_for_writes_in_other_regions),
        scratch_test(the_same_holds_on_sqlite),
        scratch_test(on_sqlite_a_record_and_its_copy_are_one_commit),
        world_test(a_reader_of_the_old_generation_misses_no_write),
        world_test(a_waiting_copy_does_not_outlive_its_primary),
        world_test(a_waiting_copy_does_not_reach_a_store_that_was_made_anew),
        world_test(a_writer_does_not_keep_an_old_views_route),
        world_test(an_oversized_record_does_not_leave_its_parts_in_an_old_primary),
        world_test(a_handle_that_has_only_missed_follows_a_new_primary),
        world_test(init_starts_over_when_it_undoes_a_change_that_nobody_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
