/* actstore_metrics, on the simulator. */
#include "base/json.h"
#include "support/world.h"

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
    assert_null(strstr(json, "guest"));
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
    actstore_query_free(query);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        world_test(answers_and_ages_are_counted),
        world_test(charges_and_throttling_match_the_service),
        world_test(json_nests_what_the_text_labels),
        world_test(a_full_queue_does_not_refuse_metrics),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
