/* Charges, budgets, lag and faults. */
#include "client.h"

static void assert_charge(const char *expected)
{
    assert_string_equal(sim_response_header(reply, "x-ms-request-charge"), expected);
}

static void charges_follow_the_model(void **state)
{
    (void)state;
    put("a", "1", 0, ",`unindexed`:1");
    assert_charge("7.04"); /* ns, start, the composite, and the name that it lacks */
    put("a", "1", 0, "");
    assert_charge("14.08");
    SEND("GET", DOCS "/1", "", KEY("a"));
    assert_charge("1.00");
    assert_float_equal(sim_meters_of(account, "c")->total.ru, 22.12, 0.001);
    for (int i = 0; i < 200; i++) {
        put("b", text("%d", i), i, "");
    }
    const char *sorted = "SELECT c._rid, [{item: c.start}] AS orderByItems, c AS payload FROM c "
                         "WHERE c.ns = 'a' AND c.start >= 100 ORDER BY c.start";
    QUERY(sorted, CROSS, RANGE("0"));
    assert_charge("3.30");
    QUERY(sorted, KEY("a"));
    assert_charge("2.80");
    sim_account_of(account)->sort_surcharge = false;
    QUERY(sorted, CROSS, RANGE("0"));
    assert_charge("2.80");
    QUERY("SELECT VALUE COUNT(1) FROM c", KEY("b"));
    assert_charge("2.88");
    QUERY("SELECT * FROM c WHERE c.unindexed = 1", KEY("b"));
    assert_charge("4.02");
    sim_account_of(account)->consistency = SIM_STRONG;
    SEND("GET", DOCS "/1", "", KEY("a"));
    assert_charge("2.00");
    assert_int_equal(sim_meters_of(account, "c")->range_queries.requests, 2);
    assert_int_equal(sim_meters_of(account, "c")->partition_queries.requests, 3);
    sim_reset_meters(account);
    assert_int_equal(sim_meters_of(account, "c")->total.requests, 0);
}

static void each_range_has_its_own_budget(void **state)
{
    (void)state;
    sim_split(account, "c", 0);
    assert_int_not_equal(sim_range_of(account, "c", "redmond"),
                         sim_range_of(account, "c", "partitionKey"));
    sim_controls_of(account, "c")->range_ru_per_s = 10;
    now_ms += 300;
    assert_int_equal(put("redmond", "1", 0, ""), 201);
    assert_int_equal(put("redmond", "2", 0, ""), 201);
    assert_int_equal(put("redmond", "3", 0, ""), 4293200);
    assert_string_equal(sim_response_header(reply, "x-ms-retry-after-ms"), "700");
    assert_int_equal(put("partitionKey", "1", 0, ""), 201);
    now_ms += 699;
    assert_int_equal(put("redmond", "3", 0, ""), 4293200);
    now_ms += 1;
    assert_int_equal(put("redmond", "3", 0, ""), 201);
    assert_int_equal(sim_meters_of(account, "c")->throttled.requests, 2);
    assert_int_equal(sim_meters_of(account, "c")->early_retries, 1);
}

static void a_partition_fills_up_and_empties(void **state)
{
    (void)state;
    sim_limit_partition(account, "c", "a", 40);
    assert_int_equal(put("a", "1", 0, ""), 201);
    assert_int_equal(put("a", "2", 0, ""), 4031014);
    assert_int_equal(put("a", "1", 1, ""), 200);
    assert_int_equal(put("b", "1", 0, ""), 201);
    assert_int_equal(put("b", "2", 0, ""), 201);
    now_ms += 100000;
    assert_int_equal(put("a", "2", 0, ""), 201);
}

/* Of 400 tries, how many got this status. */
static int reads_answered(int status, const char *header)
{
    int count = 0;
    for (int i = 0; i < 400; i++) {
        count += SEND("GET", DOCS "/1", "", KEY("a"), header) == status;
    }
    return count;
}

static void one_replica_in_four_lags(void **state)
{
    (void)state;
    sim_account_of(account)->lag_ms = 1000;
    put("a", "1", 0, "");
    const char *token = echo("x-ms-session-token", "x-ms-session-token");
    assert_in_range(reads_answered(404, NULL), 70, 130);
    assert_int_equal(reads_answered(200, token), 400);
    assert_in_range(reads_answered(404, "x-ms-session-token: 7:-1#1#2=5"), 70, 130);
    assert_int_equal(reads_answered(4041002, "x-ms-session-token: 7:-1#1,0:-1#2"), 400);
    assert_int_equal(reads_answered(400, "x-ms-session-token: 0#1"), 400);
    assert_int_equal(reads_answered(400, "x-ms-consistency-level: Strong"), 400);
    sim_account_of(account)->behind_token_rate = 1;
    assert_in_range(reads_answered(4041002, token), 70, 130);
    now_ms += 1000;
    assert_int_equal(reads_answered(200, NULL), 400);
}

static void a_lagging_replica_keeps_old_versions(void **state)
{
    (void)state;
    sim_account_of(account)->lag_ms = 1000;
    put("a", "1", -1, "");
    now_ms += 1000;
    for (int i = 0; i < 100; i++) {
        put("a", "1", i, "");
    }
    int stale = 0;
    for (int i = 0; i < 400; i++) {
        QUERY("SELECT VALUE c.start FROM c", KEY("a"));
        bool old = strcmp(member("Documents"), "[-1]") == 0;
        assert_string_equal(member("Documents"), old ? "[-1]" : "[99]");
        stale += old;
    }
    assert_in_range(stale, 70, 130);
}

static void faults_do_what_they_say(void **state)
{
    (void)state;
    sim_controls *controls = sim_controls_of(account, "c");
    controls->faults = (sim_faults){.drop_request_rate = 1};
    put("a", "1", 0, "");
    assert_int_equal(reply->delivery, SIM_DROP_BEFORE);
    controls->faults = (sim_faults){.retry_with_rate = 1};
    assert_int_equal(put("a", "1", 0, ""), 449);
    assert_int_equal(sim_document_count(account, "c", now_ms), 0);
    controls->faults = (sim_faults){.drop_reply_rate = 1};
    put("a", "1", 0, "");
    assert_int_equal(reply->delivery, SIM_DROP_AFTER);
    controls->faults = (sim_faults){.throttle_every = 4};
    assert_int_equal(reads_answered(200, NULL), 300);
    controls->faults = (sim_faults){.timeout_rate = 1};
    for (int i = 0; i < 100; i++) {
        assert_int_equal(put("b", text("%d", i), 0, ""), 408);
    }
    assert_in_range(sim_document_count(account, "c", now_ms), 30, 70);
    controls->outage = SIM_OUTAGE_503;
    assert_int_equal(SEND("GET", "/dbs/d/colls/c/pkranges", "", NULL), 503);
    controls->outage = SIM_OUTAGE_429;
    assert_int_equal(put("a", "2", 0, ""), 4293200);
    controls->outage = SIM_OUTAGE_HANG;
    put("a", "2", 0, "");
    assert_int_equal(reply->delivery, SIM_HANG);
}

static int64_t delay_of_a_read(void)
{
    SEND("GET", DOCS "/1", "", KEY("a"));
    return reply->delay_ms;
}

static void latencies_of_the_account_and_the_container_add_up(void **state)
{
    (void)state;
    assert_int_equal(delay_of_a_read(), 0);
    sim_account_of(account)->latency.latency_ms = 20;
    sim_controls_of(account, "other")->latency.latency_ms = 4000;
    assert_int_equal(delay_of_a_read(), 20);
    sim_controls_of(account, "c")->latency.latency_ms = 300;
    assert_int_equal(delay_of_a_read(), 320);
    SEND("GET", "/dbs/d/colls/c/pkranges", "", NULL);
    assert_int_equal(reply->delay_ms, 320);
    SEND("GET", "/", "", NULL);
    assert_int_equal(reply->delay_ms, 20);
}

static void jitter_is_even_and_the_tail_is_as_rare_as_asked(void **state)
{
    (void)state;
    sim_account_of(account)->latency =
        (sim_latency){.latency_ms = 20, .jitter_ms = 3, .slow_rate = 0.05, .slow_ms = 1000};
    int by_jitter[4] = {0};
    int slow = 0;
    for (int i = 0; i < 4000; i++) {
        int64_t delay_ms = delay_of_a_read();
        slow += delay_ms >= 1000;
        delay_ms -= delay_ms >= 1000 ? 1000 : 0;
        assert_in_range(delay_ms, 20, 23);
        by_jitter[delay_ms - 20]++;
    }
    assert_in_range(slow, 150, 250);
    for (size_t i = 0; i < SIM_COUNT(by_jitter); i++) {
        assert_in_range(by_jitter[i], 900, 1100);
    }
}

/* A digest of the delays that a new simulator gives to 100 requests. */
static uint64_t delays_of_seed(uint64_t seed)
{
    sim *s = sim_new(seed);
    sim_account_of(s)->latency = (sim_latency){.jitter_ms = 50, .slow_rate = 0.1, .slow_ms = 900};
    uint64_t digest = 0;
    for (int i = 0; i < 100; i++) {
        sim_request request = {.method = "GET", .path = "/"};
        digest = 1009 * digest + (uint64_t)sim_handle(s, now_ms, &request)->delay_ms;
    }
    sim_free(s);
    return digest;
}

static void the_seed_decides_the_delays(void **state)
{
    (void)state;
    assert_int_equal(delays_of_seed(7), delays_of_seed(7));
    assert_int_not_equal(delays_of_seed(7), delays_of_seed(8));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(charges_follow_the_model),
        TEST(each_range_has_its_own_budget),
        TEST(a_partition_fills_up_and_empties),
        TEST(one_replica_in_four_lags),
        TEST(a_lagging_replica_keeps_old_versions),
        TEST(faults_do_what_they_say),
        TEST(latencies_of_the_account_and_the_container_add_up),
        TEST(jitter_is_even_and_the_tail_is_as_rare_as_asked),
        TEST(the_seed_decides_the_delays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
