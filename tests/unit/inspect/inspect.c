/* actstore_inspect and actstore_probe. */
#include "support/embedded.h"
#include "support/openwhisk.h"
#include "support/persisting.h"

#include <inttypes.h>
#include <stdio.h>

static struct world *world;
static struct buffer report;

static int set_up(void **state)
{
    world = world_new(1, 4);
    return enter_scratch_folder(state);
}

static int tear_down(void **state)
{
    world_free(world);
    buffer_free(&report);
    return leave_scratch_folder(state);
}

#define inspect_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

/* Fills `report`, and returns the codes of its problems until the next call. */
static const char *inspect(actstore_store *store, const char *archive)
{
    static char codes[256];
    actstore_result *result = NULL;
    actstore_error *error = NULL;
    actstore_inspect(store, archive, &result, &error);
    assert_ok(error);
    buffer_clear(&report);
    buffer_append_text(&report, actstore_result_json(result, NULL));
    assert_ok(json_validate(buffer_span(&report), NULL));

    struct json_cursor cursor = json_cursor_of(json_member(buffer_span(&report), "problems"));
    uint64_t count = 0;
    size_t length = 0;
    codes[0] = '\0';
    for (json_enter(&cursor, '['); json_next_element(&cursor); count++) {
        struct span code = json_inside(json_member(json_take(&cursor), "code"));
        length += (size_t)snprintf(codes + length, sizeof codes - length, "%s%.*s",
                                   count ? " " : "", (int)code.length, code.data);
    }
    assert_int_equal(actstore_result_count(result), count);
    assert_contains(report.data, count ? "\"healthy\":false" : "\"healthy\":true");
    actstore_result_free(result);
    return codes;
}

static const char *problems(void)
{
    return inspect(world_open(world, ""), NULL);
}

static void write_records(const char *ns, uint64_t first, uint64_t count)
{
    for (uint64_t number = first; number < first + count; number++) {
        openwhisk_put(world, (struct activation){
                                 .ns = ns, .number = number, .start_ms = world_now_ms(world)});
    }
}

static void it_follows_a_store_from_adoption_to_a_dead_persister(void **state)
{
    (void)state;
    openwhisk_create_container(world, DAY_MS);
    world_run(world, MINUTE_MS);
    assert_string_equal(problems(), "not_initialised");
    assert_contains(report.data, "\"settings\":null,\"primary_ranges\":4,");

    world_init(world, FED);
    assert_string_equal(problems(), "no_persister");
    assert_contains(report.data, "\"writers\":\"any\",\"primary.ttl\":\"1d\"");

    struct persisting persister;
    persisting_start(&persister, world_open(world, ""), "view");
    world_run(world, 2 * MINUTE_MS);
    assert_string_equal(problems(), "");
    assert_contains(report.data, "\"trusted\":true,\"watermark_age_ms\":");
    assert_contains(report.data,
                    "{\"source\":\"changes\",\"sink\":\"view\",\"active\":true,\"lag_");

    persisting_kill(world, &persister);
    world_run(world, 10 * MINUTE_MS);
    sim_reset_meters(world->sim);
    assert_string_equal(problems(), "no_persister");
    assert_contains(report.data, "\"reason\":\"stale_watermark\"");
    assert_contains(report.data, "\"active\":false,\"lag_ms\":60");
    assert_int_equal(sim_meters_of(world->sim, VIEW)->writes.requests, 0);
}

static void a_persister_that_cannot_read_is_behind(void **state)
{
    (void)state;
    struct persisting persister;
    persisting_start(&persister, world_init(world, FED " persist.max_ru=1"), "view");
    world_run(world, 2 * MINUTE_MS);
    write_records("guest", 1, 1000);
    world_run(world, 3 * MINUTE_MS);
    assert_contains(problems(), "persister_behind");
    persisting_kill(world, &persister);
}

static void write_state(actstore_store *store, const char *ns, int64_t paused, int64_t hot_until_ms,
                        int64_t route_until_ms)
{
    char id[64];
    char json[256];
    snprintf(id, sizeof id, "|ns|%s|", ns);
    snprintf(json, sizeof json,
             "{\"epoch\":1,\"paused\":%" PRId64 ",\"writes_from\":0,\"hot_until\":%" PRId64
             ",\"wanted_until\":0,\"route2\":{\"salt\":1,\"epoch\":1,\"until\":%" PRId64 "}}",
             paused, hot_until_ms, route_until_ms);
    write_view_doc(world, store, id, json);
}

static void it_says_why_namespaces_are_paused_or_rerouted(void **state)
{
    (void)state;
    actstore_store *store = world_init(world, "writers=actstore");
    for (uint64_t number = 1; number <= 100; number++) {
        world_put(world, store, number, 0);
        world_run(world, 200);
    }
    int64_t now_ms = world_now_ms(world);
    write_state(store, "spread out", 0, 0, now_ms + MINUTE_MS);
    write_state(store, "calm again", 0, 0, now_ms - MINUTE_MS);
    assert_string_equal(problems(), "");
    assert_contains(report.data,
                    "{\"namespace\":\"guest\",\"state\":\"paused\",\"why\":\"unpolled\"}");
    assert_contains(report.data,
                    "\"spread out\",\"state\":\"rerouted\",\"why\":\"overload\",\"keys\":16}");
    assert_null(strstr(report.data, "calm again"));

    write_state(store, "hot", 1, now_ms + MINUTE_MS, 0);
    assert_string_equal(problems(), "namespace_overloaded");
    world_run(world, 2 * MINUTE_MS);
    assert_string_equal(problems(), "");
}

static void an_interrupted_purge_is_a_problem_until_it_is_repeated(void **state)
{
    (void)state;
    actstore_store *store = world_init(world, DIRECT " timeout=2s");
    sim_controls_of(world->sim, PRIMARY)->outage = SIM_OUTAGE_503;
    assert_int_not_equal(actstore_purge(store, "guest", NULL, ACTSTORE_PURGE_ERASE, NULL, NULL), 0);
    sim_controls_of(world->sim, PRIMARY)->outage = SIM_UP;
    assert_string_equal(problems(), "purge_unfinished");
    assert_int_equal(
        actstore_purge(world_open(world, ""), "guest", NULL, ACTSTORE_PURGE_ERASE, NULL, NULL), 0);
    assert_string_equal(problems(), "");
}

static void it_reads_kafka_progress_and_lagging_namespaces(void **state)
{
    (void)state;
    actstore_store *store = world_init(world, FED);
    world_run(world, 10 * MINUTE_MS);
    int64_t now_ms = world_now_ms(world);
    char json[512];
    snprintf(
        json, sizeof json,
        "{\"at\":%" PRId64 ",\"behind\":{\"slow\":%" PRId64 "},\"starts_from\":0,"
        "\"writes_from\":0,\"kafka\":{\"partitions\":{\"events 3 9ae16a3b\":{\"until\":%" PRId64
        ",\"stored\":41,\"viewed\":40,\"copied\":1,\"at\":%" PRId64 "}}}}",
        now_ms - 2000, now_ms - 5 * MINUTE_MS, now_ms + MINUTE_MS, now_ms - 2000);
    write_view_doc(world, store, WATERMARK_ID, json);
    assert_string_equal(problems(), "namespace_behind");
    assert_contains(
        report.data,
        "{\"source\":\"kafka events 3\",\"sink\":\"primary\",\"active\":true,\"offset\":41}");
    assert_contains(report.data, "\"sink\":\"view\",\"active\":true,\"lag_ms\":");
    world_run(world, 2 * MINUTE_MS);
    assert_contains(problems(), "no_persister");
}

static void it_finds_the_busiest_at_a_bounded_price(void **state)
{
    (void)state;
    world_init(world, DIRECT);
    write_records("long ago", 1, 100);
    world_run(world, 10 * MINUTE_MS);
    write_records("some", 1, 3);
    write_records("most", 1, 7);
    problems();
    assert_contains(report.data,
                    "\"window_ms\":300000,\"records\":10,\"complete\":true,\"namespaces\":"
                    "[{\"namespace\":\"most\",\"records\":7,");

    for (uint64_t second = 0; second < 300; second++, world_run(world, SECOND_MS)) {
        write_records("steady", 100 * second, 30);
    }
    sim_reset_meters(world->sim);
    problems();
    assert_contains(report.data, "[{\"namespace\":\"steady\",");
    assert_in_range(sim_meters_of(world->sim, PRIMARY)->documents_returned, 1500, 2500);
}

static void a_view_that_is_down_is_a_problem_and_a_primary_an_error(void **state)
{
    (void)state;
    world_init(world, DIRECT);
    sim_controls_of(world->sim, VIEW)->outage = SIM_OUTAGE_HANG;
    assert_string_equal(problems(), "view_failed");
    sim_controls_of(world->sim, PRIMARY)->outage = SIM_OUTAGE_503;
    assert_int_equal(actstore_inspect(world_open(world, "outage=fail"), NULL, NULL, NULL),
                     ACTSTORE_UNAVAILABLE);
}

static void a_local_view_needs_nobody(void **state)
{
    (void)state;
    openwhisk_create_container(world, DAY_MS);
    actstore_store *store = world_open(world, "view.connection=view.db");
    assert_string_equal(inspect(store, NULL), "");
    assert_contains(report.data, "{\"local\":true,\"trusted\":false,\"reason\":\"no_watermark\"}");
    persist_until_idle(store, "view");
    world_run(world, 10 * MINUTE_MS);
    assert_string_equal(inspect(store, NULL), "");
    assert_contains(report.data, "{\"local\":true,\"trusted\":true,\"watermark_age_ms\":60");
}

static void an_archive_is_a_problem_before_it_loses_records(void **state)
{
    (void)state;
    actstore_store *store = world_init(world, DIRECT " primary.ttl=1d");
    assert_string_equal(inspect(store, "kept"), "archive_failed");
    persist_until_idle(store, "archive:kept");
    world_run(world, 11 * HOUR_MS);
    assert_string_equal(inspect(store, "kept"), "");
    assert_contains(report.data, "\"sink\":\"archive\",\"active\":false,\"lag_ms\":396");
    world_run(world, 2 * HOUR_MS);
    assert_string_equal(inspect(store, "archive:kept"), "archive_behind");
}

static void a_probe_fails_while_what_it_asks_cannot_answer(void **state)
{
    (void)state;
    actstore_store *store = world_open(world, "");
    assert_int_equal(actstore_probe(store, 0, NULL), ACTSTORE_SETUP);
    world_init(world, DIRECT);
    world_run(world, MINUTE_MS);
    assert_int_equal(actstore_probe(store, ACTSTORE_PROBE_VIEW, NULL), ACTSTORE_OK);
    for (sim_outage outage = SIM_OUTAGE_503; outage <= SIM_OUTAGE_429; outage++) {
        sim_controls_of(world->sim, VIEW)->outage = outage;
        assert_int_equal(actstore_probe(store, 0, NULL), ACTSTORE_OK);
        assert_int_not_equal(actstore_probe(store, ACTSTORE_PROBE_VIEW, NULL), ACTSTORE_OK);
        sim_controls_of(world->sim, PRIMARY)->outage = outage;
        int64_t began_ms = world_now_ms(world);
        assert_int_not_equal(actstore_probe(store, 0, NULL), ACTSTORE_OK);
        assert_true(world_now_ms(world) - began_ms <= 3 * SECOND_MS);
        sim_controls_of(world->sim, PRIMARY)->outage = SIM_UP;
        sim_controls_of(world->sim, VIEW)->outage = SIM_UP;
        world_run(world, 15 * SECOND_MS);
        assert_int_equal(actstore_probe(store, ACTSTORE_PROBE_VIEW, NULL), ACTSTORE_OK);
    }
    sim_set_key(world->sim, SIM_PRIMARY_KEY, NULL);
    assert_int_equal(actstore_probe(store, 0, NULL), ACTSTORE_DENIED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        inspect_test(it_follows_a_store_from_adoption_to_a_dead_persister),
        inspect_test(a_persister_that_cannot_read_is_behind),
        inspect_test(it_says_why_namespaces_are_paused_or_rerouted),
        inspect_test(an_interrupted_purge_is_a_problem_until_it_is_repeated),
        inspect_test(it_reads_kafka_progress_and_lagging_namespaces),
        inspect_test(it_finds_the_busiest_at_a_bounded_price),
        inspect_test(a_view_that_is_down_is_a_problem_and_a_primary_an_error),
        inspect_test(a_local_view_needs_nobody),
        inspect_test(an_archive_is_a_problem_before_it_loses_records),
        inspect_test(a_probe_fails_while_what_it_asks_cannot_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
