/* Provisioning, credentials, clocks and regions. */
#include "support/cosmos_rig.h"

#include <stdio.h>
#include <time.h>

#define OTHER_KEY "YW5vdGhlci10ZXN0LWtleQ=="
#define COLLS "/dbs/whisks/colls"

static actstore_error *put(struct rig *rig, unsigned number)
{
    return embedded_put(&rig->base, TIER_PRIMARY, (struct sample){.number = number});
}

static actstore_error *set_up(struct rig *rig, struct tier_setup *setup)
{
    return embedded_setup(&rig->base, TIER_PRIMARY, setup);
}

static void says_to_run_init_while_there_is_no_container(void **state)
{
    struct rig *rig = *state;
    assert_ok(rig_open(rig));
    rig_pass(rig, MINUTE_MS);
    assert_int_equal(rig->sent.length, 0);
    for (enum tier_id tier = 0; tier < TIER_COUNT; tier++) {
        struct store_list list = embedded_new_list();
        struct tier_setup setup = {0};
        assert_fails(embedded_put(&rig->base, tier, (struct sample){0}), ACTSTORE_SETUP, "init");
        assert_fails(rig_get(rig, tier, 1), ACTSTORE_SETUP, "init");
        assert_fails(embedded_list(&rig->base, tier, &list), ACTSTORE_SETUP, "init");
        assert_ok(embedded_setup(&rig->base, tier, &setup));
        assert_false(setup.existed);
    }
    assert_int_equal(rig_sent(rig, "8081/dbs\n"), 0);
}

static void provisions_manual_autoscale_and_serverless(void **state)
{
    (void)state;
    static const struct {
        int64_t throughput;
        bool autoscale, serverless;
        size_t ranges;
    } cases[] = {{18000, false, false, 3},
                 {20000, true, false, 2},
                 {0, false, true, 1},
                 {400, false, true, 0},
                 {100, false, false, 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig *rig = rig_new();
        struct tier_setup setup = {.create = true, .ttl_ms = DAY_MS};
        rig->base.settings.primary_throughput = cases[i].throughput;
        rig->base.settings.autoscale = cases[i].autoscale;
        sim_account_of(rig->sim)->serverless = cases[i].serverless;
        assert_ok(rig_open(rig));
        actstore_error *error = set_up(rig, &setup);
        if (cases[i].ranges == 0) {
            assert_fails(error, ACTSTORE_INVALID, "0 on a serverless account");
        } else {
            assert_ok(error);
            assert_true(!setup.existed && setup.ttl_ms == DAY_MS);
            assert_int_equal(sim_range_count(rig->sim, PRIMARY_NAME), cases[i].ranges);
        }
        rig_free(rig);
    }
}

static void adopts_a_container_and_changes_only_its_ttl_when_told(void **state)
{
    struct rig *rig = *state;
    rig_send(rig, "POST", "/dbs", NULL, "{\"id\":\"whisks\"}");
    rig_send(
        rig, "POST", COLLS, NULL,
        "{\"id\":\"activations\",\"partitionKey\":{\"paths\":[\"/id\"],\"kind\":\"Hash\"},"
        "\"indexingPolicy\":{\"includedPaths\":[{\"path\":\"/start/?\"},{\"path\":\"/own/?\"}],"
        "\"excludedPaths\":[{\"path\":\"/*\"}]}}");
    assert_ok(rig_open(rig));
    struct tier_setup setup = {.create = true, .ttl_ms = DAY_MS};
    assert_ok(set_up(rig, &setup));
    assert_true(setup.existed && setup.ttl_ms == 0);
    assert_int_equal(rig_sent(rig, "PUT ") + rig_sent(rig, "POST "), 0);
    for (int64_t ttl_ms = HOUR_MS; ttl_ms >= 0; ttl_ms -= HOUR_MS) {
        setup = (struct tier_setup){.change_ttl = true, .ttl_ms = ttl_ms};
        assert_ok(set_up(rig, &setup));
        assert_int_equal(setup.ttl_ms, ttl_ms);
        rig_send(rig, "GET", COLLS "/activations", NULL, "");
        assert_contains(rig->answer.data, ttl_ms ? "\"defaultTtl\":3600" : "\"defaultTtl\":-1");
        assert_contains(rig->answer.data, "/own/?");
    }
}

static void refuses_another_partition_key(void **state)
{
    struct rig *rig = *state;
    rig_send(rig, "POST", "/dbs", NULL, "{\"id\":\"whisks\"}");
    rig_send(rig, "POST", COLLS, NULL,
             "{\"id\":\"activations\",\"partitionKey\":{\"paths\":[\"/name\"],\"kind\":\"Hash\"}}");
    assert_ok(rig_open(rig));
    struct tier_setup setup = {.create = true, .change_ttl = true, .ttl_ms = DAY_MS};
    struct store_list list = embedded_new_list();
    assert_fails(set_up(rig, &setup), ACTSTORE_SETUP, "set primary.container");
    assert_fails(put(rig, 1), ACTSTORE_SETUP, "another partition key");
    assert_fails(embedded_list(&rig->base, TIER_PRIMARY, &list), ACTSTORE_SETUP, "partition key");
}

static void survives_losing_the_race_to_create(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 1);
    struct tier_setup setup = {.create = true, .ttl_ms = HOUR_MS};
    rig_script(rig, (struct scripted[]){{404, .when = "GET "}, {0}});
    assert_ok(set_up(rig, &setup));
    assert_int_equal(setup.ttl_ms, DAY_MS);
}

static actstore_error *set_key(struct rig *rig, const char *key)
{
    struct tier *primary = rig_tier(rig, TIER_PRIMARY);
    return primary->ops->set_key(primary, key);
}

static void rotates_the_key_by_call(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 1);
    sim_set_key(rig->sim, SIM_PRIMARY_KEY, OTHER_KEY);
    actstore_error *error = put(rig, 1);
    assert_null(strstr(error->message, SIM_TEST_KEY));
    assert_fails(error, ACTSTORE_DENIED, "Keys page");
    assert_fails(set_key(rig, "?"), ACTSTORE_INVALID, "base64");
    assert_ok(set_key(rig, OTHER_KEY));
    assert_ok(put(rig, 1));
}

static void rotates_the_key_by_file(void **state)
{
    struct rig *rig = *state;
    rig->base.settings.connection = "AccountEndpoint=http://127.0.0.1:8081/";
    assert_fails(rig_open(rig), ACTSTORE_INVALID, "no AccountKey");
    rig->base.settings.key_file = "key";
    assert_fails(rig_open(rig), ACTSTORE_INVALID, "key.file: cannot read");
    rig_write_file("key", SIM_TEST_KEY "\n");
    rig_start(rig, 1);
    sim_set_key(rig->sim, SIM_PRIMARY_KEY, OTHER_KEY);
    rig_write_file("key", "half writ");
    assert_fails(put(rig, 1), ACTSTORE_DENIED, "key.file");
    assert_contains(rig->log.data, "not base64");
    rig_write_file("key", OTHER_KEY "\r\n");
    embedded_put_many(&rig->base, TIER_PRIMARY, (struct sample){0}, 5);
}

static void signs_in_with_a_token_file(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 1);
    struct rig *app = rig_beside(rig);
    app->base.settings.token_file = "token";
    rig_write_file("token", "one\r\nx-injected: 1");
    assert_fails(rig_open(app), ACTSTORE_INVALID, "token.file");
    rig_write_file("token", "one+1\n");
    sim_set_token(rig->sim, "one+1", FOREVER_MS);
    sim_set_token(rig->sim, "two", FOREVER_MS);
    assert_ok(rig_open(app));
    assert_ok(put(app, 1));
    assert_fails(set_key(app, OTHER_KEY), ACTSTORE_INVALID, "Entra");
    struct tier_setup setup = {.change_ttl = true, .ttl_ms = HOUR_MS};
    assert_fails(set_up(app, &setup), ACTSTORE_DENIED, "init --print");

    rig_write_file("token", "two");
    rig_pass(app, 10 * SECOND_MS);
    assert_ok(put(app, 2));
    assert_int_equal(rig_sent(app, "sig%3Dtwo"), 1);
    sim_set_token(rig->sim, "two", 0);
    assert_fails(put(app, 3), ACTSTORE_DENIED, "refused the Entra ID token");
    rig_write_file("token", "one+1");
    assert_ok(put(app, 3));
    rig_free(app);
}

struct issuer {
    _Atomic(const char *) token;
    _Atomic int64_t expires_ms;
    _Atomic int calls;
};

static int issue(char *token, size_t capacity, int64_t *expires_ms, void *user)
{
    struct issuer *issuer = user;
    const char *text = issuer->token;
    snprintf(token, capacity, "%s", text ? text : "");
    *expires_ms = issuer->expires_ms;
    issuer->calls++;
    return text == NULL;
}

/* The callback runs in real time, so the virtual clock must not run on while it is awaited. */
static actstore_error *put_slowly(struct rig *rig, unsigned number)
{
    struct ending ending;
    struct store_put request =
        embedded_new_put(&rig->base, (struct sample){.number = number}, &ending);
    struct store *store = &rig_tier(rig, TIER_PRIMARY)->store;
    rig->base.job = job_new(&rig->base.runtime, MINUTE_MS);
    store->ops->put(store, &request);
    while (!ending.done) {
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        loop_turn(rig->link->loop, loop_tick(rig->link->loop) + 1);
    }
    record_release(request.record);
    return ending.error;
}

static void signs_in_with_the_token_callback(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 1);
    struct rig *app = rig_beside(rig);
    struct issuer issuer = {"one", rig_now_ms(rig) + HOUR_MS, 0};
    app->base.settings.token = issue;
    app->base.settings.token_user = &issuer;
    sim_set_token(rig->sim, "one", issuer.expires_ms);
    sim_set_token(rig->sim, "two", FOREVER_MS);
    sim_set_token(rig->sim, "three", FOREVER_MS);
    assert_ok(rig_open(app));
    assert_ok(put_slowly(app, 1));
    assert_ok(put_slowly(app, 2));
    assert_int_equal(issuer.calls, 1);

    /* Ahead of expiry, with no request refused. */
    rig_pass(app, 56 * MINUTE_MS);
    issuer.token = "two";
    issuer.expires_ms += HOUR_MS;
    for (unsigned number = 10; rig_sent(app, "sig%3Dtwo") == 0; number++) {
        assert_ok(put_slowly(app, number));
    }
    assert_int_equal(app->base.runtime.metrics.tiers[TIER_PRIMARY].failures, 0);

    sim_set_token(rig->sim, "two", 0);
    issuer.token = "three";
    assert_ok(put_slowly(app, 3));

    static const char *const useless[] = {NULL, "a\r\nx-injected: 1"};
    for (size_t i = 0; i < COUNT_OF(useless); i++) {
        issuer.token = useless[i];
        rig_pass(app, DAY_MS);
        issuer.expires_ms = rig_now_ms(rig) + HOUR_MS;
        assert_fails(put_slowly(app, 4), ACTSTORE_DENIED, "token callback");
    }
    assert_int_equal(rig_sent(app, "injected"), 0);
    rig_free(app);
}

static void says_how_far_off_the_clock_is(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 1);
    rig->skew_ms = 10 * MINUTE_MS;
    assert_fails(put(rig, 1), ACTSTORE_DENIED, "about 10 minutes fast");
    rig->skew_ms = -HOUR_MS;
    assert_fails(put(rig, 1), ACTSTORE_DENIED, "about 60 minutes slow");
}

static void keeps_the_clock_of_the_service(void **state)
{
    struct rig *rig = *state;
    rig->skew_ms = MINUTE_MS;
    rig->link->jitter_ms = 300;
    assert_ok(rig_open(rig));
    struct tier *tier = rig_tier(rig, TIER_VIEW);
    assert_int_equal(tier->ops->now_ms(tier), rig_now_ms(rig) + MINUTE_MS);
    for (int i = 0; i < 60; i++) {
        /* Now and then the service's clock leaps ahead, or the loop's has run fast. */
        rig_pass(rig, 10 * SECOND_MS + 37);
        rig->link->epoch_ms += i % 20 == 5 ? 5000 : i % 20 == 15 ? -5000 : 0;
        assert_ok(set_up(rig, &(struct tier_setup){0}));
        assert_in_range(rig_now_ms(rig) - tier->ops->now_ms(tier), 0, tier->clock_error_ms);
    }
}

#define HOME "http://127.0.0.1:8081/"
#define ABROAD "http://127.0.0.1:8082/"
#define READS_ACCOUNT "8081/\n"

/* The endpoint that took a put which met no trouble. */
static void assert_writes_to(struct rig *rig, unsigned number, const char *endpoint)
{
    rig_pass(rig, SECOND_MS);
    buffer_clear(&rig->sent);
    assert_ok(put(rig, number));
    assert_int_equal(rig_sent(rig, "POST "), 1);
    assert_true(rig_sent(rig, endpoint) > 0);
}

static void follows_the_write_region_and_comes_back(void **state)
{
    struct rig *rig = *state;
    sim_add_region(rig->sim, HOME);
    sim_add_region(rig->sim, ABROAD);
    rig_start(rig, 1);
    rig_pass(rig, SECOND_MS);
    sim_account_of(rig->sim)->write_region = 1;
    embedded_put_many(&rig->base, TIER_PRIMARY, (struct sample){.number = 10}, 10);
    assert_int_equal(rig_sent(rig, READS_ACCOUNT), 1);
    assert_contains(rig->log.data, "write region to http://127.0.0.1:8082");
    assert_writes_to(rig, 1, ABROAD);

    /* The region goes dark instead of refusing. */
    sim_account_of(rig->sim)->write_region = 0;
    rig->link->unreachable = ABROAD;
    assert_ok(put(rig, 2));
    assert_writes_to(rig, 3, HOME);
}

static void lost_connections_alone_do_not_move_it(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 1);
    rig_pass(rig, SECOND_MS);
    const struct scripted lost = {REPLY_LOST, .when = "/docs"};
    rig_script(rig, (struct scripted[]){lost, lost, lost, {0}});
    assert_ok(put(rig, 1));
    assert_int_equal(rig_sent(rig, SIM_REGIONAL_ENDPOINT), 0);
    assert_writes_to(rig, 2, HOME);
}

static void lost_connections_move_it_once_the_write_region_has_changed(void **state)
{
    struct rig *rig = *state;
    sim_add_region(rig->sim, HOME);
    sim_add_region(rig->sim, ABROAD);
    rig_start(rig, 1);
    rig_pass(rig, SECOND_MS);
    sim_account_of(rig->sim)->write_region = 1;
    rig->link->unreachable = HOME "dbs";
    assert_ok(put(rig, 1));
    assert_writes_to(rig, 2, ABROAD);
}

static void comes_back_from_a_write_region_that_it_cannot_reach(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 1);
    rig_pass(rig, SECOND_MS);
    rig_script(rig, (struct scripted[]){{403, "x-ms-substatus: 3\r\n", .when = "/docs"}, {0}});
    assert_ok(put(rig, 1));
    assert_true(rig_sent(rig, SIM_REGIONAL_ENDPOINT) > 0);
    assert_writes_to(rig, 2, HOME);
}

static void says_when_keys_are_disabled(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 1);
    sim_account_of(rig->sim)->keys_disabled = true;
    assert_fails(put(rig, 1), ACTSTORE_DENIED, "keys are disabled on this account; sign in");
}

static size_t logged(const struct rig *rig, const char *text)
{
    size_t count = 0;
    for (const char *at = buffer_text(&rig->log); (at = strstr(at, text)); at++) {
        count++;
    }
    return count;
}

static void reads_its_own_writes_below_session_consistency(void **state)
{
    (void)state;
    for (sim_consistency level = SIM_EVENTUAL; level <= SIM_SESSION; level++) {
        struct rig *rig = rig_new();
        sim_account_of(rig->sim)->consistency = level;
        sim_account_of(rig->sim)->lag_ms = 50;
        rig_start(rig, 3);
        for (unsigned i = 0; i < 200; i++) {
            enum tier_id tier = i % 2;
            rig_pass(rig, 5 * SECOND_MS);
            assert_ok(embedded_put(&rig->base, tier, (struct sample){.number = i}));
            assert_ok(rig_get(rig, tier, i));
            assert_int_equal(embedded_total(&rig->base, tier), i / 2 + 1);
        }
        assert_int_equal(logged(rig, "consistency"), level < SIM_SESSION);
        rig_free(rig);
    }
}

static void the_account_is_read_beside_the_first_request(void **state)
{
    struct rig *rig = *state;
    sim_add_region(rig->sim, HOME);
    sim_account_of(rig->sim)->multi_write = true;
    rig_start(rig, 1);
    assert_false(rig_tier(rig, TIER_PRIMARY)->late_writes);

    sim_add_region(rig->sim, ABROAD);
    struct rig *cold = rig_beside(rig);
    cold->link->latency_ms = 100;
    assert_ok(rig_open(cold));
    assert_ok(put(cold, 1));
    assert_int_equal(job_remaining_ms(&cold->base.job), MINUTE_MS - 100);
    for (unsigned minute = 0; minute < 12; minute++) {
        rig_pass(cold, MINUTE_MS);
        assert_true(rig_tier(cold, TIER_PRIMARY)->late_writes);
        assert_ok(put(cold, 2 + minute));
    }
    assert_int_equal(rig_sent(cold, READS_ACCOUNT), 3);
    assert_int_equal(logged(cold, "several regions"), 1);
    rig_free(cold);
}

/* No socket is involved: the names only reach the in-process simulator. */
static void never_follows_to_plain_http(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {SIM_CONNECTION, "http://region.invalid/"},
        {"AccountEndpoint=https://127.0.0.1:8081/;AccountKey=" SIM_TEST_KEY,
         "http://127.0.0.1:9/"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig *rig = rig_new();
        rig->base.settings.connection = (char *)cases[i][0];
        sim_add_region(rig->sim, cases[i][1]);
        rig_start(rig, 1);
        rig_pass(rig, SECOND_MS);
        rig_script(rig, (struct scripted[]){{403, .headers = "x-ms-substatus: 3\r\n"}, {0}});
        assert_ok(put(rig, 1));
        rig_pass(rig, SECOND_MS);
        assert_ok(put(rig, 2));
        assert_int_equal(rig_sent(rig, cases[i][1]), 0);
        assert_contains(buffer_text(&rig->log), "use https");
        rig_free(rig);
    }
}

static void is_admitted_by_an_account_that_may_merge_ranges(void **state)
{
    struct rig *rig = *state;
    sim_account_of(rig->sim)->merge_enabled = true;
    rig_start(rig, 2);
    assert_ok(put(rig, 1));
    assert_int_equal(embedded_total(&rig->base, TIER_PRIMARY), 1);
    assert_int_equal(rig_send(rig, "GET", COLLS "/activations", NULL, ""), 400);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(says_to_run_init_while_there_is_no_container),
        cmocka_unit_test(provisions_manual_autoscale_and_serverless),
        rig_test(adopts_a_container_and_changes_only_its_ttl_when_told),
        rig_test(refuses_another_partition_key),
        rig_test(survives_losing_the_race_to_create),
        rig_test(rotates_the_key_by_call),
        rig_test(rotates_the_key_by_file),
        rig_test(signs_in_with_a_token_file),
        rig_test(signs_in_with_the_token_callback),
        rig_test(says_how_far_off_the_clock_is),
        rig_test(keeps_the_clock_of_the_service),
        rig_test(follows_the_write_region_and_comes_back),
        rig_test(lost_connections_alone_do_not_move_it),
        rig_test(lost_connections_move_it_once_the_write_region_has_changed),
        rig_test(comes_back_from_a_write_region_that_it_cannot_reach),
        rig_test(says_when_keys_are_disabled),
        rig_test(the_account_is_read_beside_the_first_request),
        cmocka_unit_test(reads_its_own_writes_below_session_consistency),
        cmocka_unit_test(never_follows_to_plain_http),
        rig_test(is_admitted_by_an_account_that_may_merge_ranges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
