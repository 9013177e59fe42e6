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
static void send_probe(struct rig *rig, size_t index, int64_t timeout_ms)
{
    struct probe *probe = &rig->probes[index];
    *probe = (struct probe){.exchange = {.method = "GET",
                                         .url = "http://127.0.0.1:8081/",
                                         .headers = span_of("x-ms-version: 2020-07-15\r\n"),
                                         .timeout_ms = timeout_ms,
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
    send_probe(rig, 0, SECOND_MS);
    send_probe(rig, 1, 400);
    world_run(rig->world, 100);
    sim_account_of(rig->world->sim)->latency.latency_ms = 0;
    send_probe(rig, 2, SECOND_MS);
    world_run(rig->world, SECOND_MS);
    expect_reply(rig, 0, 500 + ROUND_TRIP_MS);
    assert_fails(rig->probes[1].error, ACTSTORE_TIMEOUT, "no reply came");
    assert_int_equal(took_ms(rig, 1), 400);
    expect_reply(rig, 2, 100 + ROUND_TRIP_MS);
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

static void a_fan_out_keeps_to_its_connections(void **state)
{
    struct world *world = ((struct rig *)*state)->world;
    sim_account_of(world->sim)->ranges = 32;
    world_init(world, "writers=any");
    assert_true(fan_out_ms(world, "connections=1") >= 32 * 4);
    assert_true(fan_out_ms(world, "connections=64") < 4 * 4);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_simulators_delay_adds_to_the_round_trip),
        TEST(a_fan_out_keeps_to_its_connections),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
