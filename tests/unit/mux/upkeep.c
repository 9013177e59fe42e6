/* init on new, adopted and live stores, and check. */
#include "support/openwhisk.h"
#include "support/persisting.h"

#include <stdio.h>

#define VIEW_DOCUMENTS "/dbs/whisks/colls/" VIEW "/docs"

static const char *report_of(actstore_status status, actstore_result **result)
{
    static char json[2048];
    assert_int_equal(status, ACTSTORE_OK);
    snprintf(json, sizeof json, "%s", actstore_result_json(*result, NULL));
    actstore_result_free(*result);
    return json;
}

static const char *init_with(struct world *world, const char *settings)
{
    actstore_result *result = NULL;
    return report_of(actstore_init(world_open(world, settings), &result, NULL), &result);
}

static const char *check(actstore_store *store, uint32_t flags)
{
    actstore_result *result = NULL;
    return report_of(actstore_check(store, flags, &result, NULL), &result);
}

static struct activation aged(const struct world *world, uint64_t number, int64_t age_ms)
{
    return (struct activation){
        .ns = "guest", .number = number, .start_ms = world_now_ms(world) - age_ms};
}

static void a_new_store_will_not_guess_its_writers(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_open(world, "");
    assert_fails(try_init(store), ACTSTORE_INVALID, "writers=any if OpenWhisk");
    assert_int_equal(sim_range_count(world->sim, PRIMARY), 0);
    assert_fails(try_put(store, aged(world, 1, 0)), ACTSTORE_SETUP, "actstore init");
    assert_fails(try_get(store, "guest", 1), ACTSTORE_SETUP, "actstore init");
    assert_fails(try_init(world_open(world, DIRECT " view.ttl=2h primary.ttl=1h")),
                 ACTSTORE_INVALID, "must not be longer");
    assert_contains(init_with(world, "writers=actstore"),
                    "\"primary.ttl\":\"7d\",\"view.ttl\":\"1h\"");
    assert_ok(try_put(store, aged(world, 1, 0)));
}

static void init_again_changes_only_what_was_set(void **state)
{
    struct world *world = *state;
    init_with(world, DIRECT " view.ttl=20m primary.ttl=3d");
    assert_contains(init_with(world, "clock.margin=30s"),
                    "\"writers\":\"actstore\",\"primary.ttl\":\"3d\",\"view.ttl\":\"20m\","
                    "\"view.fill\":\"all\",\"clock.margin\":\"30s\"");
}

static void a_view_serves_one_primary(void **state)
{
    struct world *world = *state;
    assert_ok(try_put(world_init(world, DIRECT), aged(world, 1, 0)));
    actstore_store *other =
        world_init(world, DIRECT " primary.container=other view.container=other_query");
    assert_ok(try_put(other, aged(world, 2, 0)));

    actstore_store *mixed = world_open(world, "primary.container=other");
    assert_answer(ask_list(mixed, "guest", "since=1m"), "2", "view_failed");
    assert_contains(world_handle_of(mixed)->log.data, "view of another primary than other");
    assert_fails(try_put(mixed, aged(world, 3, 0)), ACTSTORE_SETUP, "view.container");
    assert_fails(try_delete(mixed, "guest", 2), ACTSTORE_SETUP, "view.container");
    assert_fails(try_init(world_open(world, DIRECT " primary.container=third")), ACTSTORE_SETUP,
                 "correct primary.container");
    assert_int_equal(sim_range_count(world->sim, "third"), 0);
}

static void init_warns_of_settings_that_will_not_work(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT " primary.throughput=400 view.throughput=400");
    const struct buffer *log = &world_handle_of(store)->log;
    assert_int_equal(log->length, 0);
    assert_ok(try_init(store));
    assert_contains(log->data, "primary.throughput is not applied");
    assert_contains(log->data, "view.throughput is not applied");
    assert_contains(world_handle_of(world_init(world, "view.ttl=30s"))->log.data,
                    "view.ttl (30s) is no longer than clock.margin (1m)");
}

static void openwhisks_container_is_read_before_and_after_adoption(void **state)
{
    struct world *world = *state;
    openwhisk_create_container(world, 7 * DAY_MS);
    openwhisk_put(world, aged(world, 1, 0));
    actstore_store *store = world_open(world, "");
    assert_answer(ask_list(store, "guest", "since=1m"), "1", "not_initialised");
    assert_ok(try_get(store, "guest", 1));
    assert_contains(init_with(world, ""), "\"writers\":\"any\"");
    world_run(world, 6 * SECOND_MS);
    assert_answer(ask_list(store, "guest", "since=1m"), "1", "no_watermark");
    assert_contains(check(store, 0), "\"trusted\":false");
}

static void taking_over_the_writes_copies_future_records_first(void **state)
{
    struct world *world = *state;
    openwhisk_create_container(world, 7 * DAY_MS);
    openwhisk_put(world, aged(world, 1, 0));
    openwhisk_put(world, aged(world, 2, -3 * HOUR_MS));
    actstore_store *store = world_init(world, DIRECT " init.confirm=true");
    assert_answer(ask_list(store, "guest", "since=1m"), "2 1", "remainder");
    world_run(world, 3 * HOUR_MS);
    assert_answer(ask_list(world_open(world, ""), "guest", "since=1m"), "2", "view_complete");
}

static void withdrawing_the_declaration_takes_effect_before_init_returns(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    assert_answer(ask_list(store, "guest", "since=1m"), "", "view_complete");
    init_with(world, "writers=any");
    openwhisk_put(world, aged(world, 1, 0));
    assert_answer(ask_list(store, "guest", "since=1m"), "1", "no_watermark");
    init_with(world, "writers=actstore init.confirm=true");
    for (int minute = 0; minute < 10; minute++) {
        assert_numbers(ask_list(store, "guest", "since=30m"), "1");
        world_run(world, MINUTE_MS);
    }
    assert_answer(ask_list(store, "guest", "since=1m"), "", "view_complete");
}

static void the_views_ttl_changes_without_a_wrong_answer(void **state)
{
    static const char *const changes[] = {"view.ttl=1h", "view.ttl=5m", "view.ttl=20m",
                                          "view.ttl=2h"};
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT " view.ttl=10m");
    for (uint64_t step = 0; step < 600; step++) {
        if (step % 10 == 5 && step / 10 < COUNT_OF(changes)) {
            init_with(world, changes[step / 10]);
        }
        world_put(world, store, step, 0);
        assert_int_equal(ask_count(store, "guest", "since=1d").count, step + 1);
        world_run(world, 20 * SECOND_MS);
    }
    assert_string_equal(ask_count(store, "guest", "since=110m").reason, "view_complete");
}

static void a_copy_does_not_outlive_a_shortened_primary_ttl(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    world_put(world, store, 1, -2 * DAY_MS);
    init_with(world, "primary.ttl=2h");
    world_run(world, 3 * HOUR_MS);
    assert_numbers(ask_list(store, "guest", "since=1m"), "");
    assert_int_equal(ask_count(store, "guest", "since=1m").count, 0);
}

static void a_newer_format_is_refused_by_name(void **state)
{
    struct world *world = *state;
    world_put(world, world_init(world, DIRECT), 1, 0);
    const char *stored = sim_document(world->sim, VIEW, POLICY_ID, POLICY_ID, world_now_ms(world));
    struct buffer newer = {0};
    buffer_append_text(&newer, stored);
    strstr(newer.data, "\"format\":1")[strlen("\"format\":")] = '7';
    stranger_upsert(world, VIEW_DOCUMENTS, POLICY_ID, buffer_span(&newer));
    buffer_free(&newer);

    assert_fails(try_put(world_open(world, ""), aged(world, 2, 0)), ACTSTORE_SETUP, "format 7");
    assert_fails(try_get(world_open(world, ""), "guest", 1), ACTSTORE_SETUP, "format 7");
    assert_fails(try_delete(world_open(world, ""), "guest", 1), ACTSTORE_SETUP, "format 7");
    assert_fails(try_init(world_open(world, DIRECT)), ACTSTORE_SETUP, "format 7");
    actstore_query *query = query_of("guest", "");
    actstore_error *error = NULL;
    actstore_list(world_open(world, ""), query, NULL, &error);
    assert_fails(error, ACTSTORE_SETUP, "format 7");
    actstore_query_free(query);
}

static void check_finds_and_repairs_each_kind_of_mismatch(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    for (uint64_t number = 1; number <= 3; number++) {
        world_put(world, store, number, 0);
    }
    assert_contains(check(store, 0), "\"records\":3,\"missing\":0,\"different\":0,\"extra\":0");

    struct activation replacement = aged(world, 2, 0);
    replacement.status_code = 1;
    openwhisk_delete(world, "guest", 1);
    openwhisk_delete(world, "guest", 2);
    openwhisk_put(world, replacement);
    openwhisk_put(world, aged(world, 4, -1));
    assert_contains(check(store, 0), "\"missing\":1,\"different\":1,\"extra\":1,\"repaired\":0");
    assert_numbers(ask_list(store, "guest", "since=5m"), "3 2 1");
    assert_contains(check(store, ACTSTORE_CHECK_REPAIR), "\"repaired\":3");
    assert_contains(check(store, 0), "\"examples\":[]");
    assert_answer(ask_list(store, "guest", "since=5m"), "4 2 3", "view_complete");
}

static void a_put_replaces_the_copy_that_a_hard_delete_left(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    world_put(world, store, 1, 0);
    openwhisk_delete(world, "guest", 1);
    struct activation failure = aged(world, 1, 0);
    failure.status_code = 2;
    assert_ok(try_put(store, failure));
    assert_answer(ask_list(store, "guest", "since=5m status=failure"), "1", "view_complete");
}

static void check_covers_what_a_mark_makes_trusted(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    assert_numbers(ask_list(store, "guest", "since=1d"), "");
    openwhisk_put(world, aged(world, 1, 2 * HOUR_MS));
    assert_contains(check(world_open(world, ""), ACTSTORE_CHECK_REPAIR), "\"missing\":1,");
    assert_answer(ask_list(store, "guest", "since=1d"), "1", "view_complete");
}

static void check_does_not_pass_a_view_whose_reach_is_yet_to_begin(void **state)
{
    struct world *world = *state;
    openwhisk_create_container(world, DAY_MS);
    actstore_store *store = world_init(world, DIRECT);
    assert_contains(check(store, 0), "\"trusted\":false");
    world_run(world, 5 * MINUTE_MS);
    assert_contains(check(store, 0), "\"trusted\":true");
}

static void check_says_what_it_left_out(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, "writers=actstore");
    for (uint64_t number = 1; number <= 100; number++) {
        world_put(world, store, number, 0);
        world_run(world, SECOND_MS);
    }
    uint64_t skipped = store->runtime.metrics.copies_skipped;
    assert_in_range(skipped, 1, 99);
    struct span report = span_of(check(store, 0));
    int64_t paused = 0;
    int64_t records = 0;
    json_integer(json_member(report, "paused"), &paused);
    json_integer(json_member(report, "records"), &records);
    assert_int_equal(paused, skipped);
    assert_int_equal(records, 100 - skipped);
}

static void init_does_not_expire_records_unasked(void **state)
{
    struct world *world = *state;
    openwhisk_create_container(world, 30 * DAY_MS);
    for (uint64_t day = 1; day <= 3; day++) {
        openwhisk_put(world, aged(world, day, 0));
        world_run(world, day < 3 ? DAY_MS : HOUR_MS);
    }
    assert_fails(try_init(world_open(world, "primary.ttl=3h")), ACTSTORE_INVALID,
                 "primary.ttl=3h would expire 2 records at once");
    assert_int_equal(sim_range_count(world->sim, VIEW), 0);
    assert_int_equal(ask_count(world_init(world, "primary.ttl=3d"), "guest", "limit=1").count, 3);
    assert_numbers(
        ask_list(world_init(world, "primary.ttl=3h init.confirm=true"), "guest", "limit=9"), "3");
}

static void init_does_not_declare_what_the_store_contradicts(void **state)
{
    struct world *world = *state;
    openwhisk_create_container(world, 7 * DAY_MS);
    actstore_store *store = world_init(world, "");
    struct persisting persister;
    persisting_start(&persister, world_open(world, ""), "view");
    openwhisk_put(world, aged(world, 1, 0));
    world_run(world, 5 * MINUTE_MS);
    world_put(world, store, 2, 0);
    assert_fails(try_init(world_open(world, DIRECT)), ACTSTORE_INVALID,
                 "wrote guest/00000000000000000000000000000001");

    /* That the persister has caught up and stopped says nothing of OpenWhisk. */
    persisting_stop(world, &persister);
    assert_fails(try_init(world_open(world, DIRECT)), ACTSTORE_INVALID, "--yes");
    world_run(world, 6 * MINUTE_MS);
    assert_ok(try_init(world_open(world, DIRECT)));
}

static void declaring_actstore_leaves_no_copy_of_what_others_deleted(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, FED);
    world_put(world, store, 1, -HOUR_MS);
    persist_until_idle(store, "view");
    delete_in_primary(world, store, 1);
    init_with(world, "writers=actstore");
    world_run(world, 10 * MINUTE_MS);
    assert_answer(ask_list(store, "guest", "since=1m"), "", "view_complete");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        world_test(a_new_store_will_not_guess_its_writers),
        world_test(init_again_changes_only_what_was_set),
        world_test(a_view_serves_one_primary),
        world_test(init_warns_of_settings_that_will_not_work),
        world_test(openwhisks_container_is_read_before_and_after_adoption),
        world_test(taking_over_the_writes_copies_future_records_first),
        world_test(withdrawing_the_declaration_takes_effect_before_init_returns),
        world_test(the_views_ttl_changes_without_a_wrong_answer),
        world_test(a_copy_does_not_outlive_a_shortened_primary_ttl),
        world_test(a_newer_format_is_refused_by_name),
        world_test(init_does_not_expire_records_unasked),
        world_test(init_does_not_declare_what_the_store_contradicts),
        world_test(declaring_actstore_leaves_no_copy_of_what_others_deleted),
        world_test(check_finds_and_repairs_each_kind_of_mismatch),
        world_test(check_covers_what_a_mark_makes_trusted),
        world_test(check_does_not_pass_a_view_whose_reach_is_yet_to_begin),
        world_test(check_says_what_it_left_out),
        world_test(a_put_replaces_the_copy_that_a_hard_delete_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
