/* The in-process transport: latency and the limit on connections, on virtual time. */
#include "support/world.h"

enum {
    ROUND_TRIP_MS = 10,
    PROBE_COUNT = 5
};

struct probe {
    struct exchange exchange;
    struct loop *loop;
    int64_t done_tick; /* 0 until then */
    actstore_error *error;
};

struct rig {
    struct world *world;
    struct sim_transport *link;
    struct probe probes[PROBE_COUNT];
    int64_t began_tick;
};

static int set_up(void **state)
{
    static struct rig rig;
    rig = (struct rig){.world = world_new(1, 1)};
    rig.link = sim_transport_new(rig.world->sim, rig.world->loop, 1);
    rig.link->latency_ms = ROUND_TRIP_MS;
    rig.began_tick = loop_tick(rig.world->loop);
    *state = &rig;
    return 0;
}

static int tear_down(void **state)
{
    struct rig *rig = *state;
    for (size_t i = 0; i < PROBE_COUNT; i++) {
        buffer_free(&rig->probes[i].exchange.reply);
        buffer_free(&rig->probes[i].exchange.reply_headers);
    }
    rig->link->transport.close(&rig->link->transport);
    world_free(rig->world);
    return 0;
}

static void on_done(struct exchange *exchange, actstore_error *error)
{
    struct probe *probe = CONTAINER_OF(exchange, struct probe, exchange);
    probe->done_tick = loop_tick(probe->loop);
    probe->error = error;
}

/* The request is not signed. A refusal takes as long as any other reply. */
static void send_probe(struct rig *rig, size_t index, int64_t timeout_ms, bool urgent)
{
    struct probe *probe = &rig->probes[index];
    *probe = (struct probe){.exchange = {.method = "GET",
                                         .url = "http://127.0.0.1:8081/",
                                         .headers = span_of("x-ms-version: 2020-07-15\r\n"),
                                         .timeout_ms = timeout_ms,
                                         .urgent = urgent,
                                         .done = on_done},
                            .loop = rig->world->loop};
    assert_ok(rig->link->transport.send(&rig->link->transport, &probe->exchange));
}

static int64_t took_ms(const struct rig *rig, size_t index)
{
    return rig->probes[index].done_tick - rig->began_tick;
}

static void expect_reply(const struct rig *rig, size_t index, int64_t after_ms)
{
    assert_ok(rig->probes[index].error);
    assert_int_equal(rig->probes[index].exchange.status, 401);
    assert_int_equal(took_ms(rig, index), after_ms);
}

static void the_simulators_delay_adds_to_the_round_trip(void **state)
{
    struct rig *rig = *state;
    sim_account_of(rig->world->sim)->latency.latency_ms = 500;
    send_probe(rig, 0, SECOND_MS, false);
    send_probe(rig, 1, 400, false);
    world_run(rig->world, 100);
    sim_account_of(rig->world->sim)->latency.latency_ms = 0;
    send_probe(rig, 2, SECOND_MS, false);
    world_run(rig->world, SECOND_MS);
    expect_reply(rig, 0, 500 + ROUND_TRIP_MS);
    assert_fails(rig->probes[1].error, ACTSTORE_TIMEOUT, "no reply came");
    assert_int_equal(took_ms(rig, 1), 400);
    expect_reply(rig, 2, 100 + ROUND_TRIP_MS);
}

static void exchanges_wait_in_turn_but_an_urgent_one_goes_first(void **state)
{
    struct rig *rig = *state;
    static const int64_t round_trips[PROBE_COUNT] = {1, 1, 2, 3, 2};
    rig->link->connections = 2;
    for (size_t i = 0; i < PROBE_COUNT; i++) {
        send_probe(rig, i, SECOND_MS, i == PROBE_COUNT - 1);
    }
    world_run(rig->world, SECOND_MS);
    for (size_t i = 0; i < PROBE_COUNT; i++) {
        expect_reply(rig, i, round_trips[i] * ROUND_TRIP_MS);
    }
}

static void the_timeout_covers_the_wait_for_a_connection(void **state)
{
    struct rig *rig = *state;
    rig->link->connections = 1;
    send_probe(rig, 0, SECOND_MS, false);
    send_probe(rig, 1, 7, false);
    send_probe(rig, 2, 13, false);
    send_probe(rig, 3, SECOND_MS, false);
    world_run(rig->world, SECOND_MS);
    assert_fails(rig->probes[1].error, ACTSTORE_TIMEOUT, "every connection was busy");
    assert_int_equal(took_ms(rig, 1), 7);
    assert_fails(rig->probes[2].error, ACTSTORE_TIMEOUT, "no reply came");
    expect_reply(rig, 3, 13 + ROUND_TRIP_MS);
}

static void an_abandoned_exchange_gives_up_its_connection_or_its_turn(void **state)
{
    struct rig *rig = *state;
    rig->link->connections = 1;
    for (size_t i = 0; i < 3; i++) {
        send_probe(rig, i, SECOND_MS, false);
    }
    world_run(rig->world, 2);
    rig->link->transport.abandon(&rig->link->transport, &rig->probes[1].exchange);
    rig->link->transport.abandon(&rig->link->transport, &rig->probes[0].exchange);
    world_run(rig->world, 2 * SECOND_MS);
    assert_int_equal(rig->probes[0].done_tick + rig->probes[1].done_tick, 0);
    expect_reply(rig, 2, 2 + ROUND_TRIP_MS);
}

/* How long a count takes that must ask each of 32 ranges. */
static int64_t fan_out_ms(struct world *world, const char *settings)
{
    actstore_store *store = world_open(world, settings);
    actstore_query *query = NULL;
    assert_int_equal(actstore_query_new("guest", &query, NULL), ACTSTORE_OK);
    int64_t began_tick = 0;
    for (int round = 0; round < 2; round++) { /* the first also loads the metadata */
        actstore_result *result = NULL;
        began_tick = loop_tick(world->loop);
        assert_int_equal(actstore_count(store, query, &result, NULL), ACTSTORE_OK);
        actstore_result_free(result);
    }
    actstore_query_free(query);
    return loop_tick(world->loop) - began_tick;
}

static void a_world_can_hold_handles_to_their_setting(void **state)
{
    struct world *world = ((struct rig *)*state)->world;
    sim_account_of(world->sim)->ranges = 32;
    world_init(world, "writers=any");
    int64_t unlimited_ms = fan_out_ms(world, "connections=1");
    world->limits_connections = true;
    assert_int_equal(fan_out_ms(world, "connections=64"), unlimited_ms);
    assert_true(fan_out_ms(world, "connections=1") >= 32 * 4);
    assert_true(unlimited_ms < 32 * 4);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_simulators_delay_adds_to_the_round_trip),
        TEST(exchanges_wait_in_turn_but_an_urgent_one_goes_first),
        TEST(the_timeout_covers_the_wait_for_a_connection),
        TEST(an_abandoned_exchange_gives_up_its_connection_or_its_turn),
        TEST(a_world_can_hold_handles_to_their_setting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
