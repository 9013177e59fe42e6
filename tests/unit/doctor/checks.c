/* actstore_doctor against a sound account, and against one that breaks each assumption. */
#include "support/openwhisk.h"

#include <stdio.h>
#include <stdlib.h>

#define TENANT "acme-corp"
#define WRITE ACTSTORE_DOCTOR_WRITE

/* What was not a pass, as "verdict name, ...", and the report. */
struct diagnosis {
    char trouble[256];
    size_t checks;
    struct buffer json;
};

static struct diagnosis diagnosis;

static const char *examine(actstore_store *store, uint32_t flags)
{
    actstore_result *result = NULL;
    actstore_error *error = NULL;
    actstore_doctor(store, flags, &result, &error);
    assert_ok(error);
    buffer_free(&diagnosis.json);
    diagnosis = (struct diagnosis){0};
    buffer_append_text(&diagnosis.json, actstore_result_json(result, NULL));
    assert_ok(json_validate(buffer_span(&diagnosis.json), NULL));

    uint64_t failures = 0;
    struct json_cursor cursor = json_cursor_of(json_member(buffer_span(&diagnosis.json), "checks"));
    for (json_enter(&cursor, '['); json_next_element(&cursor); diagnosis.checks++) {
        struct span check = json_take(&cursor);
        struct span verdict = json_inside(json_member(check, "verdict"));
        struct span name = json_inside(json_member(check, "name"));
        size_t length = strlen(diagnosis.trouble);
        failures += span_is(verdict, "fail");
        assert_int_equal(span_is(verdict, "pass"), !json_member(check, "advice").data);
        if (!span_is(verdict, "pass")) {
            snprintf(diagnosis.trouble + length, sizeof diagnosis.trouble - length, "%s%.4s %.*s",
                     length ? ", " : "", verdict.data, (int)name.length, name.data);
        }
    }
    assert_int_equal(actstore_result_count(result), failures);
    actstore_result_free(result);
    return diagnosis.trouble;
}

static double measured(const char *name)
{
    return strtod(json_member(json_member(buffer_span(&diagnosis.json), "measured"), name).data,
                  NULL);
}

/* Records of 1 KB, evenly over that time. */
static void write_for(struct world *world, int64_t for_ms, int64_t gap_ms)
{
    for (int64_t end_ms = world_now_ms(world) + for_ms; world_now_ms(world) < end_ms;) {
        int64_t now_ms = world_now_ms(world);
        openwhisk_put(world, (struct activation){.ns = TENANT,
                                                 .number = (uint64_t)now_ms,
                                                 .start_ms = now_ms,
                                                 .log_bytes = 580});
        world_run(world, gap_ms);
    }
}

static struct world *busy_world(uint64_t seed, sim_flaw flaw)
{
    struct world *world = world_new(seed, 4);
    sim_account_of(world->sim)->flaw = flaw;
    sim_account_of(world->sim)->sort_surcharge = false;
    openwhisk_create_container(world, 7 * DAY_MS);
    write_for(world, MINUTE_MS, 200);
    return world;
}

static int set_up(void **state)
{
    *state = busy_world(1, SIM_NO_FLAW);
    return 0;
}

static int tear_down(void **state)
{
    buffer_free(&diagnosis.json);
    return world_tear_down(state);
}

#define busy_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

static void a_read_key_is_enough_and_nothing_is_written(void **state)
{
    struct world *world = *state;
    sim_account_of(world->sim)->read_only = true;
    actstore_store *store = world_open(world, "");
    int64_t began_ms = world_now_ms(world);
    sim_reset_meters(world->sim);
    assert_string_equal(examine(store, 0), "");
    assert_int_equal(diagnosis.checks, 17);
    assert_true(world_now_ms(world) - began_ms < SECOND_MS);
    assert_true(sim_meters_of(world->sim, PRIMARY)->total.ru < 400);

    assert_string_equal(examine(store, WRITE), "fail scratch");
    assert_contains(diagnosis.json.data, "needs a read-write key");
}

static void writing_leaves_the_account_as_it_was(void **state)
{
    struct world *world = *state;
    size_t documents = sim_document_count(world->sim, PRIMARY, world_now_ms(world));
    assert_string_equal(examine(world_open(world, ""), WRITE), "");
    assert_int_equal(diagnosis.checks, 26);
    assert_int_equal(sim_document_count(world->sim, PRIMARY, world_now_ms(world)), documents);
    assert_int_equal(sim_range_count(world->sim, VIEW), 0);
}

static void each_broken_assumption_is_found(void **state)
{
    (void)state;
    static const char *const trouble[SIM_FLAW_COUNT] = {
        [SIM_NO_FLAW] = "",
        [SIM_NO_DATE] = "fail clock",
        [SIM_NO_SESSION] = "warn routing",
        [SIM_OTHER_HASH] = "fail routing, fail ids",
        [SIM_REFUSES_SORT] = "fail poll, fail queries, fail fractions, fail ties",
        [SIM_REFUSES_COMPOSITE] = "", /* OpenWhisk's container has none */
        [SIM_SORTS_ASCENDING] = "fail queries, fail ties",
        [SIM_IGNORES_PAGE_SIZE] = "", /* lists cope with that */
        [SIM_SKIPS_TIES] = "fail ties",
        [SIM_COUNTS_SHORT] = "fail ties",
        [SIM_REFUSES_FEED] = "fail feed, fail changes",
        [SIM_OPAQUE_ETAGS] = "warn feed",
        [SIM_FEED_SKIPS] = "fail changes",
        [SIM_BACKDATES] = "fail feed",
        [SIM_MANGLES_IDS] = "fail ids",
        [SIM_SHORT_KEYS] = "fail ids",
        [SIM_CREATES_TWICE] = "fail conflicts",
        [SIM_IGNORES_IF_MATCH] = "fail conflicts",
        [SIM_CUTS_FRACTIONS] = "fail fractions",
        [SIM_IGNORES_TTL] = "fail ttl",
        [SIM_KEEPS_DATABASES] = "fail removal"};
    for (sim_flaw flaw = 0; flaw < SIM_FLAW_COUNT; flaw++) {
        struct world *world = busy_world(1, flaw);
        assert_string_equal(examine(world_open(world, ""), WRITE), trouble[flaw]);
        world_free(world);
    }
}

static void passing_faults_fail_nothing(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 12; seed++) {
        struct world *world = busy_world(seed, SIM_NO_FLAW);
        sim_account_of(world->sim)->lag_ms = 200;
        sim_account_of(world->sim)->latency = (sim_latency){.latency_ms = 30, .jitter_ms = 30};
        sim_faults faults = {.throttle_rate = 0.05,
                             .unavailable_rate = 0.03,
                             .drop_reply_rate = 0.05,
                             .empty_page_rate = 0.1,
                             .short_page_rate = 0.2,
                             .partial_count_rate = 0.2,
                             .split_rate = 0.03};
        sim_controls_of(world->sim, PRIMARY)->faults = faults;
        sim_controls_of(world->sim, VIEW)->faults = faults;
        assert_string_equal(examine(world_open(world, ""), WRITE), "warn throttling");
        world_free(world);
    }
}

static void the_account_is_judged(void **state)
{
    struct world *world = *state;
    sim_account *account = sim_account_of(world->sim);
    actstore_store *store = world_open(world, "");
    world_handle_of(store)->skew_ms = -MINUTE_MS;
    assert_string_equal(examine(store, 0), "warn clock");
    world_handle_of(store)->skew_ms = 10 * MINUTE_MS;
    assert_string_equal(examine(store, 0), "fail clock");
    assert_contains(diagnosis.json.data, "s fast");

    account->consistency = SIM_EVENTUAL;
    assert_string_equal(examine(world_open(world, ""), 0), "warn consistency");
    account->consistency = SIM_STRONG;
    assert_string_equal(examine(world_open(world, ""), 0), "");
    assert_contains(diagnosis.json.data, "\"query\":{\"modelled\":5.6000,\"measured\":5.6000}");

    sim_add_region(world->sim, "http://127.0.0.1:8081/");
    sim_add_region(world->sim, "http://127.0.0.1:8082/");
    account->multi_write = true;
    assert_string_equal(examine(world_open(world, ""), 0), "warn regions");
    assert_float_equal(measured("regions"), 2, 0);

    account->keys_disabled = true;
    assert_string_equal(examine(world_open(world, ""), WRITE), "fail credentials");
    assert_contains(diagnosis.json.data, "keys are disabled");

    store = world_open(world, "");
    world_handle_of(store)->transport->dead = true;
    int64_t began_ms = world_now_ms(world);
    assert_string_equal(examine(store, WRITE), "fail name");
    assert_true(world_now_ms(world) - began_ms <= 11 * SECOND_MS);
}

static const char *examine_with_policy(struct world *world, const char *included,
                                       const char *excluded)
{
    char changes[512];
    snprintf(changes, sizeof changes,
             "{\"indexingPolicy\":{\"includedPaths\":[%s],\"excludedPaths\":[%s]}}", included,
             excluded);
    assert_true(sim_alter_container(world->sim, PRIMARY, changes, world_now_ms(world)));
    return examine(world_open(world, ""), 0);
}

#define RULE(path) "{\"path\":\"" path "\"}"

static void the_containers_are_judged(void **state)
{
    struct world *world = *state;
    assert_string_equal(examine(world_open(world, "database=other"), 0), "fail primary");
    assert_string_equal(examine_with_policy(world, RULE("/*"), ""), "warn indexes");
    assert_string_equal(examine_with_policy(world, RULE("/*"), RULE("/response/*")), "");
    assert_string_equal(examine_with_policy(world, RULE("/*"), RULE("/start/?")),
                        "fail indexes, fail poll, fail queries");
    assert_string_equal(
        examine_with_policy(world, RULE("/start/?") "," RULE("/name/?"), RULE("/*")),
        "fail indexes");
    assert_contains(diagnosis.json.data, "/namespace is not indexed");
    assert_string_equal(examine_with_policy(world, RULE("/*"), RULE("/response/*")), "");

    actstore_store *store = world_init(world, "writers=any");
    assert_string_equal(examine(store, 0), "");
    assert_contains(diagnosis.json.data, "answers a list");
    assert_string_equal(examine(world_open(world, "view.container=" PRIMARY "x"), 0), "");
    sim_set_ttl(world->sim, VIEW, 0, world_now_ms(world));
    sim_set_ttl(world->sim, PRIMARY, 0, world_now_ms(world));
    assert_string_equal(examine(world_open(world, ""), 0), "warn primary, warn view");

    sim_controls_of(world->sim, PRIMARY)->outage = SIM_OUTAGE_503;
    assert_string_equal(examine(world_open(world, ""), 0), "fail primary");
}

static void a_new_store_has_nothing_to_measure(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    assert_string_equal(examine(store, 0), "warn records, warn load");
    sim_account_of(world->sim)->flaw = SIM_REFUSES_COMPOSITE;
    assert_string_equal(examine(store, 0), "warn records, warn poll, warn load");
    stranger_upsert(world, "/dbs/whisks/colls/" PRIMARY "/docs", "a", span_of("{\"id\":\"a\"}"));
    assert_contains(examine(store, 0), "fail records");
    buffer_free(&diagnosis.json);
}

static void load_size_and_charges_are_measured(void **state)
{
    struct world *world = *state;
    sim_controls_of(world->sim, PRIMARY)->ranges = 20;
    openwhisk_create_container(world, 7 * DAY_MS);
    for (int hour = 0; hour < 3; hour++) {
        world_run(world, 55 * MINUTE_MS);
        write_for(world, 5 * MINUTE_MS, hour == 1 ? 100 : 400);
    }
    sim_account_of(world->sim)->feed_charge_factor = 10;
    assert_string_equal(examine(world_open(world, ""), WRITE), "warn charges");
    assert_float_equal(measured("ranges"), 20, 0);
    assert_float_equal(measured("records_per_s"), 5, 0.5);
    assert_float_equal(measured("busiest_records_per_s"), 10, 1);
    assert_float_equal(measured("record_kb"), 1, 0.1);
    assert_float_equal(measured("stored_kb"), 4500, 450);
    assert_contains(diagnosis.json.data, "1.00 RU for a KB of the feed (modelled: 0.10), 7.4");

    sim_account_of(world->sim)->feed_charge_factor = 0.5;
    sim_account_of(world->sim)->charge_factor = 2;
    assert_string_equal(examine(world_open(world, ""), WRITE), "warn charges");
    assert_contains(diagnosis.json.data, "RU for a write (modelled: 7.4");
    buffer_free(&diagnosis.json);
}

static void a_record_holds_no_key_and_nothing_of_a_tenant(void **state)
{
    (void)state;
    static const char *const secrets[] = {TENANT, "hello", "sig%3D", "018bcfe", SIM_TEST_KEY};
    for (sim_flaw flaw = 0; flaw < SIM_FLAW_COUNT; flaw++) {
        struct world *world = busy_world(1, flaw);
        examine(world_open(world, ""), WRITE | ACTSTORE_DOCTOR_RECORD);
        const char *record = strstr(diagnosis.json.data, "\"record\":{");
        assert_non_null(record);
        assert_contains(record, "AS orderByItems");
        assert_contains(record, "x-ms-request-charge: ");
        assert_true(flaw != SIM_REFUSES_SORT || strstr(record, "only known to sort a range"));
        for (size_t i = 0; i < COUNT_OF(secrets); i++) {
            assert_null(strstr(record, secrets[i]));
        }
        world_free(world);
    }
    buffer_free(&diagnosis.json);
}

static void keep_status(actstore_status status, actstore_result *result, actstore_error *error,
                        void *user)
{
    *(actstore_status *)user = status;
    actstore_result_free(result);
    actstore_error_free(error);
}

static void cancelling_at_any_moment_removes_the_scratch_containers(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_open(world, "");
    int met_scratch = 0;
    for (int64_t after_ms = 1; after_ms < 1000; after_ms += after_ms < 250 ? 3 : 100) {
        actstore_status status = ACTSTORE_OK;
        assert_int_equal(actstore_doctor_async(store, WRITE, keep_status, &status, NULL, NULL), 0);
        world_run(world, after_ms);
        met_scratch += sim_range_count(world->sim, VIEW) > 0;
        assert_int_equal(actstore_doctor(store, 0, NULL, NULL), ACTSTORE_BUSY);
        actstore_cancel(store, 0);
        world_run(world, SECOND_MS);
        assert_int_equal(status, ACTSTORE_CANCELLED);
        assert_int_equal(sim_range_count(world->sim, VIEW), 0);
        assert_true(sim_document_count(world->sim, PRIMARY, world_now_ms(world)) == 300);
    }
    assert_true(met_scratch > 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        busy_test(a_read_key_is_enough_and_nothing_is_written),
        busy_test(writing_leaves_the_account_as_it_was),
        cmocka_unit_test(each_broken_assumption_is_found),
        cmocka_unit_test(passing_faults_fail_nothing),
        busy_test(the_account_is_judged),
        busy_test(the_containers_are_judged),
        world_test(a_new_store_has_nothing_to_measure),
        world_test(load_size_and_charges_are_measured),
        cmocka_unit_test(a_record_holds_no_key_and_nothing_of_a_tenant),
        busy_test(cancelling_at_any_moment_removes_the_scratch_containers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
