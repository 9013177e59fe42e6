/* How a request fares with each kind of reply, and with none. */
#include "support/cosmos_rig.h"

#define SUB(code) "x-ms-substatus: " #code "\r\n"
#define TO_DOCS .when = "/docs"

static actstore_error *put(struct rig *rig, unsigned number)
{
    return embedded_put(&rig->base, TIER_PRIMARY, (struct sample){.number = number});
}

static void retries_what_may_pass(void **state)
{
    struct rig *rig = *state;
    static const struct scripted passing[] = {
        {408, TO_DOCS},
        {449, TO_DOCS},
        {500, TO_DOCS},
        {502, TO_DOCS},
        {503, TO_DOCS},
        {504, TO_DOCS},
        {429, TO_DOCS},
        {429, SUB(3088) "x-ms-retry-after-ms: 5\r\n", TO_DOCS},
        {403, SUB(3), TO_DOCS},
        {403, SUB(1008), TO_DOCS},
        {404, SUB(1002), TO_DOCS},
        {404, SUB(1013), TO_DOCS},
        {410, SUB(1000), TO_DOCS},
        {410, SUB(1002), TO_DOCS},
        {410, SUB(1007), TO_DOCS},
        {410, SUB(1008), TO_DOCS},
        {REPLY_LOST, TO_DOCS},
        {REPLY_UNREACHABLE, TO_DOCS}};
    rig_start(rig, 2);
    for (unsigned i = 0; i < COUNT_OF(passing); i++) {
        const struct scripted twice[] = {passing[i], passing[i], {0}};
        rig_script(rig, twice);
        assert_ok(put(rig, i));
        assert_int_equal(rig_script_left(rig), 0);
        rig_script(rig, twice);
        assert_ok(rig_get(rig, TIER_PRIMARY, i));
        rig_script(rig, twice);
        assert_int_equal(embedded_total(&rig->base, TIER_PRIMARY), i + 1);
        assert_int_equal(rig_script_left(rig), 0);
    }
}

static void fails_at_once_on_the_rest(void **state)
{
    struct rig *rig = *state;
    static const struct {
        struct scripted reply;
        actstore_status status;
        const char *words;
    } finals[] = {
        {{400, .body = "{\"message\":\"Bad \\u001b[31m\\r\\nActivityId\"}"},
         ACTSTORE_INVALID,
         "0: Bad"},
        {{400, .headers = SUB(1001)}, ACTSTORE_SETUP, "another partition key than /id"},
        {{401, .body = "<html>"}, ACTSTORE_DENIED, "refused the master key"},
        {{403, .body = "<html>"}, ACTSTORE_DENIED, "firewall"},
        {{403, .headers = SUB(1014)}, ACTSTORE_FULL, "partition is full"},
        {{403, .headers = SUB(5301)}, ACTSTORE_DENIED, "Data Contributor"},
        {{404, .body = ""}, ACTSTORE_SETUP, "run `actstore init`"},
        {{404, .headers = SUB(1003)},
         ACTSTORE_SETUP,
         "no container activations in database whisks"},
        {{409, .body = ""}, ACTSTORE_CONFLICT, "taken"},
        {{412, .body = ""}, ACTSTORE_CONFLICT, "changed"},
        {{413, .body = ""}, ACTSTORE_TOO_LARGE, "2 MB"},
        {{207, .body = "[]"}, ACTSTORE_UNAVAILABLE, "unexpected"},
        {{302, .headers = "location: /\r\n"}, ACTSTORE_UNAVAILABLE, "check that AccountEndpoint"},
        {{404, .headers = "x-ms-substatus: ?\r\n"}, ACTSTORE_CORRUPT, "a header"},
        {{201, .headers = "x-ms-session-token: ?\r\n"}, ACTSTORE_CORRUPT, "a session token"}};
    rig_start(rig, 1);
    for (size_t i = 0; i < COUNT_OF(finals); i++) {
        rig_script(rig, (struct scripted[]){finals[i].reply, {0}});
        assert_fails(put(rig, 1), finals[i].status, finals[i].words);
        assert_int_equal(rig_sent(rig, "POST "), i + 1);
    }
}

static void a_damaged_page_is_an_error_and_never_a_short_answer(void **state)
{
    struct rig *rig = *state;
    static const char *const bodies[] = {
        "",
        "<html>",
        "{}",
        "{\"Documents\":7}",
        "{\"Documents\":[",
        "{\"Documents\":[]",
        "{\"Documents\":[\"x\"]}",
        "{\"Documents\":[-1]}",
        "{\"Documents\":[{\"activationId\":\"short\"}]}",
        "{\"Documents\":[{\"payload\":{\"activationId\":\"short\"}}]}",
        "{\"Documents\":[{\"payload\":{},]}",
    };
    rig_start(rig, 3);
    for (size_t i = 0; i < 2 * COUNT_OF(bodies); i++) {
        struct store_list list = embedded_new_list();
        rig_script(rig, (struct scripted[]){{200, .body = bodies[i / 2], TO_DOCS}, {0}});
        assert_fails((i % 2 ? embedded_count : embedded_list)(&rig->base, TIER_PRIMARY, &list),
                     ACTSTORE_CORRUPT, "");
        assert_int_equal(list.rows.count, 0);
    }
    rig_script(rig, (struct scripted[]){{200, .body = "{\"id\":", TO_DOCS}, {0}});
    assert_fails(rig_get(rig, TIER_VIEW, 1), ACTSTORE_CORRUPT, "");
}

static void waits_out_throttling_until_the_deadline(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 1);
    sim_controls *controls = sim_controls_of(rig->sim, PRIMARY_NAME);
    const sim_meters *meters = sim_meters_of(rig->sim, PRIMARY_NAME);
    controls->outage = SIM_OUTAGE_429;
    controls->faults.retry_after_ms = 700;
    actstore_error *error = put(rig, 1);
    assert_int_equal(error->retry_after_ms, 700);
    assert_fails(error, ACTSTORE_THROTTLED, "raise the throughput");
    assert_in_range(job_remaining_ms(&rig->base.job), 1, 800);
    assert_true(meters->throttled.requests > 70);
    assert_int_equal(meters->early_retries, 0);
    assert_int_equal(rig->base.runtime.metrics.tiers[TIER_PRIMARY].throttled,
                     meters->throttled.requests);

    /* A job with no_throttle_retry does not wait, not even for the layout that others share. */
    rig_pass(rig, SECOND_MS);
    rig->base.job.no_throttle_retry = true;
    struct store_list list = embedded_new_list();
    assert_fails(put(rig, 1), ACTSTORE_THROTTLED, "429");
    assert_fails(embedded_list(&rig->base, TIER_PRIMARY, &list), ACTSTORE_THROTTLED, "429");
    assert_true(job_remaining_ms(&rig->base.job) > MINUTE_MS - 20);
    controls->outage = SIM_UP;
    rig->base.job.no_throttle_retry = false;
    assert_int_equal(embedded_total(&rig->base, TIER_PRIMARY), 0);
}

static void the_deadline_names_the_last_cause(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 1);
    sim_controls_of(rig->sim, PRIMARY_NAME)->outage = SIM_OUTAGE_503;
    assert_fails(put(rig, 1), ACTSTORE_TIMEOUT, "unavailable (503");
    assert_int_equal(job_remaining_ms(&rig->base.job), 0);

    struct store_list list = embedded_new_list();
    rig->base.job = job_new(&rig->base.runtime, SECOND_MS);
    assert_fails(embedded_list(&rig->base, TIER_PRIMARY, &list), ACTSTORE_TIMEOUT, "(503");

    sim_controls_of(rig->sim, PRIMARY_NAME)->outage = SIM_UP;
    rig_pass(rig, MINUTE_MS);
    buffer_clear(&rig->sent);
    sim_controls_of(rig->sim, PRIMARY_NAME)->outage = SIM_OUTAGE_HANG;
    assert_fails(put(rig, 1), ACTSTORE_TIMEOUT, "no reply came");
    assert_int_equal(rig_sent(rig, "POST "), 2); /* and then the breaker opens */
}

static void script_documents(struct rig *rig, int status)
{
    struct scripted script[SCRIPT_MAX] = {{0}};
    for (size_t i = 0; i + 1 < SCRIPT_MAX; i++) {
        script[i] = (struct scripted){status, TO_DOCS};
    }
    rig_pass(rig, MINUTE_MS);
    rig_script(rig, script);
}

static void gives_up_soon_on_a_broken_service(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 1);
    script_documents(rig, 500);
    assert_fails(put(rig, 1), ACTSTORE_UNAVAILABLE, "(500");
    assert_true(job_remaining_ms(&rig->base.job) >= MINUTE_MS - 2100);
}

static void waits_for_a_host_that_has_answered_before(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 1);
    script_documents(rig, REPLY_UNREACHABLE);
    assert_ok(put(rig, 1));
    assert_true(job_remaining_ms(&rig->base.job) < MINUTE_MS - 2100);
}

static void repeats_a_write_whose_reply_was_lost(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 1);
    sim_controls_of(rig->sim, PRIMARY_NAME)->faults.drop_reply_rate = 0.5;
    size_t conflicts = 0;
    for (unsigned i = 0; i < 20; i++) {
        actstore_error *error = put(rig, i);
        assert_true(!error || error->status == ACTSTORE_CONFLICT);
        conflicts += error != NULL;
        actstore_error_free(error);
    }
    assert_true(conflicts > 0);
    assert_int_equal(embedded_total(&rig->base, TIER_PRIMARY), 20);
}

static void cancelling_ends_a_list_wherever_it_stands(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 4);
    embedded_put_many(&rig->base, TIER_PRIMARY, (struct sample){0}, 30);
    sim_controls_of(rig->sim, PRIMARY_NAME)->faults.empty_page_rate = 1;
    for (int64_t after_ms = 0; after_ms < 14; after_ms++) {
        struct rig *reader = rig_beside(rig);
        struct store_list list = embedded_new_list();
        struct ending ending;
        assert_ok(rig_open(reader));
        list.call = embedded_call(&reader->base, &ending);
        struct store *store = &rig_tier(reader, TIER_PRIMARY)->store;
        store->ops->list(store, &list);
        rig_pass(rig, after_ms);
        int64_t cancelled_ms = rig_now_ms(rig);
        job_cancel(&reader->base.job);
        assert_fails(embedded_await(&reader->base, &ending), ACTSTORE_CANCELLED, "");
        assert_int_equal(rig_now_ms(rig), cancelled_ms);
        rig_free(reader);
    }
}

static void accounts_for_every_attempt(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 3);
    struct tier_metrics *metrics = &rig->base.runtime.metrics.tiers[TIER_PRIMARY];
    const sim_meters *meters = sim_meters_of(rig->sim, PRIMARY_NAME);
    *metrics = (struct tier_metrics){0};
    rig_pass(rig, 1);
    sim_controls_of(rig->sim, PRIMARY_NAME)->faults.throttle_every = 3;
    embedded_put_many(&rig->base, TIER_PRIMARY, (struct sample){0}, 10);
    assert_int_equal(embedded_total(&rig->base, TIER_PRIMARY), 10);
    assert_int_equal(metrics->requests, meters->total.requests);
    assert_int_equal(metrics->failures, 0);
    assert_int_equal(rig->base.job.cost.queries[TIER_PRIMARY], rig_sent(rig, "isquery"));
    assert_float_equal(metrics->charge, meters->total.ru, 0.1);
    assert_float_equal(rig->base.job.cost.charge, meters->total.ru - meters->metadata.ru, 0.1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(retries_what_may_pass),
        rig_test(fails_at_once_on_the_rest),
        rig_test(a_damaged_page_is_an_error_and_never_a_short_answer),
        rig_test(waits_out_throttling_until_the_deadline),
        rig_test(the_deadline_names_the_last_cause),
        rig_test(gives_up_soon_on_a_broken_service),
        rig_test(waits_for_a_host_that_has_answered_before),
        rig_test(repeats_a_write_whose_reply_was_lost),
        rig_test(cancelling_ends_a_list_wherever_it_stands),
        rig_test(accounts_for_every_attempt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
