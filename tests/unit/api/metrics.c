/* actstore_metrics, on the simulator. */
#include "base/json.h"
#include "support/openwhisk.h"
#include "support/persisting.h"

#include <stdio.h>
#include <stdlib.h>

/* The value of one line of the Prometheus text. */
static double sample(actstore_store *store, const char *series)
{
    actstore_result *result = NULL;
    struct buffer wanted = {0};
    assert_int_equal(actstore_metrics(store, ACTSTORE_METRICS_PROMETHEUS, &result, NULL),
                     ACTSTORE_OK);
    buffer_printf(&wanted, "\nactstore_%s ", series);
    const char *line = strstr(actstore_result_json(result, NULL), buffer_text(&wanted));
    double value = line ? strtod(line + wanted.length, NULL) : -1;
    buffer_free(&wanted);
    actstore_result_free(result);
    return value;
}

#define assert_sample(store, series, expected)                                                     \
    assert_float_equal(sample(store, series), expected, 0.001)

static void answers_and_ages_are_counted(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT " view.ttl=2h");
    world_put(world, store, 1, 10 * MINUTE_MS);
    ask_list(store, "guest", "since=20m");
    ask_list(store, "guest", "limit=1");
    ask_list(store, "other", "since=5h");

    assert_sample(store, "view_ttl_seconds", 7200);
    assert_sample(store, "records_total", 1);
    assert_sample(store, "copies_written_total", 1);
    assert_sample(store, "answers_total{source=\"view\",reason=\"view_complete\"}", 1);
    assert_sample(store, "answers_total{source=\"view\",reason=\"view_filled\"}", 1);
    assert_sample(store, "answers_total{source=\"both\",reason=\"remainder\"}", 1);
    assert_sample(store, "since_age_seconds_bucket{le=\"900\"}", 0);
    assert_sample(store, "since_age_seconds_bucket{le=\"1800\"}", 1);
    assert_sample(store, "since_age_seconds_count", 2);
    assert_sample(store, "oldest_age_seconds_bucket{le=\"900\"}", 2);
    assert_sample(store, "reach_seconds_bucket{le=\"900\"}", 1);
    assert_sample(store, "reach_seconds_bucket{le=\"14400\"}", 2);
    assert_sample(store, "reach_seconds_bucket{le=\"+Inf\"}", 3);
}

static void charges_and_throttling_match_the_service(void **state)
{
    struct world *world = *state;
    world_init(world, DIRECT);
    actstore_store *store = world_open(world, "");
    world_put(world, store, 1, 0);
    const char *charge = "request_units_total{container=\"primary\"}";
    double before = sample(store, charge);
    sim_reset_meters(world->sim);
    world_put(world, store, 2, 0);
    assert_sample(store, charge, before + sim_meters_of(world->sim, PRIMARY)->total.ru);

    sim_controls_of(world->sim, PRIMARY)->faults.throttle_every = 2;
    world_put(world, store, 3, 0);
    world_put(world, store, 4, 0);
    assert_true(sample(store, "throttled_total{container=\"primary\"}") >= 1);
    assert_sample(store, "throttled_total{container=\"view\"}", 0);
    assert_sample(store, "failures_total{container=\"primary\"}", 0);
}

static void json_nests_what_the_text_labels(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    ask_list(store, "guest", "since=1m");
    actstore_result *result = NULL;
    assert_int_equal(actstore_metrics(store, ACTSTORE_METRICS_JSON, &result, NULL), ACTSTORE_OK);
    const char *json = actstore_result_json(result, NULL);
    assert_ok(json_validate(span_of(json), NULL));
    assert_non_null(strstr(json, "\"namespace_request_units_total\":{\"guest\":"));
    assert_non_null(strstr(json, "\"view_ttl_seconds\":3600,"));
    assert_non_null(
        strstr(json, "\"answers_total\":{\"view\":{\"view_filled\":0,\"view_complete\":1}"));
    assert_non_null(strstr(json, "\"reach_seconds\":{\"buckets\":{\"60\":0,\"300\":1,"));
    assert_non_null(strstr(json, "\"+Inf\":1},\"sum\":120."));
    assert_non_null(
        strstr(json, "\"request_duration_seconds\":{\"primary\":{\"buckets\":{\"0.001\""));
    actstore_result_free(result);
}

static void discard(actstore_status status, actstore_result *result, actstore_error *error,
                    void *user)
{
    (void)status;
    (void)user;
    actstore_result_free(result);
    actstore_error_free(error);
}

static void a_full_queue_does_not_refuse_metrics(void **state)
{
    actstore_store *store = world_init(*state, DIRECT " queue.max=1");
    actstore_query *query = query_of("guest", "");
    assert_int_equal(actstore_list_async(store, query, discard, NULL, NULL, NULL), ACTSTORE_OK);
    assert_int_equal(actstore_list_async(store, query, discard, NULL, NULL, NULL), ACTSTORE_BUSY);
    assert_int_equal(actstore_metrics_async(store, 0, discard, NULL, NULL, NULL), ACTSTORE_OK);
    assert_int_equal(actstore_metrics(store, 2, NULL, NULL), ACTSTORE_INVALID);
    assert_sample(store, "operation_failures_total{status=\"busy\"}", 1);
    actstore_query_free(query);
}

static void failed_operations_are_counted_by_status(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT " timeout=2s");
    assert_fails(try_get(store, "guest", 1), ACTSTORE_NOT_FOUND, "");
    sim_controls_of(world->sim, PRIMARY)->outage = SIM_OUTAGE_HANG;
    assert_fails(try_get(store, "guest", 1), ACTSTORE_TIMEOUT, "");
    assert_int_not_equal(actstore_probe(store, 0, NULL), ACTSTORE_OK);
    assert_sample(store, "operations_total", 3);
    assert_sample(store, "operation_failures_total{status=\"not_found\"}", 1);
    assert_sample(store, "operation_failures_total{status=\"timeout\"}", 1);
}

static double spent_by(actstore_store *store, const char *ns)
{
    char series[128];
    snprintf(series, sizeof series, "namespace_request_units_total{tenant=\"%s\"}", ns);
    return sample(store, series);
}

static void a_few_costly_namespaces_are_named_among_many(void **state)
{
    struct world *world = *state;
    world_init(world, DIRECT);
    actstore_store *store = world_open(world, "metrics.namespaces=2");
    for (int i = 0; i < 1000; i++) {
        char ns[16];
        snprintf(ns, sizeof ns, "small%d", i);
        assert_fails(try_get(store, i % 10 ? ns : "first", 1), ACTSTORE_NOT_FOUND, "");
        if (i % 20 == 5) {
            assert_fails(try_get(store, "second one", 1), ACTSTORE_NOT_FOUND, "");
        }
    }
    assert_float_equal(spent_by(store, "first"), 2 * spent_by(store, "second one"), 2);
    assert_true(spent_by(store, "first") >= 100);
    assert_true(spent_by(store, "small999") < 0);

    world_run(world, 10 * MINUTE_MS);
    ask_list(store, "later", "since=1m");
    assert_true(spent_by(store, "later") > 0);
    assert_true(spent_by(store, "second one") < 0);

    store = world_open(world, "metrics.namespaces=0");
    ask_list(store, "later", "since=1m");
    actstore_result *result = NULL;
    actstore_metrics(store, ACTSTORE_METRICS_JSON, &result, NULL);
    assert_contains(actstore_result_json(result, NULL), "\"namespace_request_units_total\":{},");
    actstore_result_free(result);
}

/* As a service does, though nobody lists. */
static void probe_for(struct world *world, actstore_store *store, int64_t for_ms)
{
    for (; for_ms > 0; for_ms -= 2 * SECOND_MS) {
        assert_int_equal(actstore_probe(store, 0, NULL), ACTSTORE_OK);
        world_run(world, 2 * SECOND_MS);
    }
}

#define assert_sample_within(store, series, low, high)                                             \
    assert_in_range((uint64_t)sample(store, series), low, high)

static void lag_shows_whether_or_not_anybody_persists(void **state)
{
    struct world *world = *state;
    world_init(world, FED);
    actstore_store *reader = world_open(world, "");
    probe_for(world, reader, MINUTE_MS);
    assert_sample_within(reader, "watermark_age_seconds", 60, 62);

    struct persisting leader;
    struct persisting standby;
    persisting_start(&leader, world_open(world, ""), "view");
    probe_for(world, reader, 10 * SECOND_MS);
    persisting_start(&standby, world_open(world, ""), "view");
    probe_for(world, reader, 10 * SECOND_MS);
    assert_sample_within(reader, "watermark_age_seconds", 1, 8);
    assert_sample(leader.store, "persist_active", 1);
    assert_sample(standby.store, "persist_active", 0);
    assert_sample_within(standby.store, "persist_lag_seconds", 1, 8);

    world_handle_of(leader.store)->transport->dead = true;
    probe_for(world, reader, MINUTE_MS);
    assert_sample(leader.store, "persist_active", 0);
    assert_sample(standby.store, "persist_active", 1);
    persisting_kill(world, &leader);
    persisting_stop(world, &standby);
    probe_for(world, reader, 2 * MINUTE_MS);
    assert_sample_within(reader, "watermark_age_seconds", 120, 130);
    assert_sample_within(reader, "persist_lag_seconds", 120, 130);
}

static void a_local_view_is_old_only_while_somebody_asks_it(void **state)
{
    struct world *world = *state;
    openwhisk_create_container(world, DAY_MS);
    actstore_store *store = world_open(world, "view.connection=:memory:");
    persist_until_idle(store, "view");
    ask_list(store, "guest", "since=1m");
    world_run(world, 30 * SECOND_MS);
    assert_sample_within(store, "watermark_age_seconds", 0, 2);

    sim_controls_of(world->sim, PRIMARY)->outage = SIM_OUTAGE_503;
    actstore_query *query = query_of("guest", "since=1m");
    assert_int_not_equal(actstore_list(store, query, NULL, NULL), ACTSTORE_OK);
    actstore_query_free(query);
    assert_sample_within(store, "watermark_age_seconds", 29, 33);
    world_run(world, 2 * MINUTE_MS);
    assert_sample(store, "watermark_age_seconds", 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        world_test(answers_and_ages_are_counted),
        world_test(charges_and_throttling_match_the_service),
        world_test(json_nests_what_the_text_labels),
        world_test(a_full_queue_does_not_refuse_metrics),
        world_test(failed_operations_are_counted_by_status),
        world_test(a_few_costly_namespaces_are_named_among_many),
        world_test(lag_shows_whether_or_not_anybody_persists),
        world_test(a_local_view_is_old_only_while_somebody_asks_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
