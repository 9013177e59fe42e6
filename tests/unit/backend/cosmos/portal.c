/* A view that somebody made, or later changed, by hand. */
#include "support/cosmos_rig.h"
#include "support/world.h"

#define COLLS "/dbs/whisks/colls"
#define HAND_MADE(members)                                                                         \
    "{\"id\":\"" VIEW "\",\"partitionKey\":{\"paths\":[\"/_pk\"],\"kind\":\"Hash\"}" members "}"

static actstore_error *set_up_view(struct rig *rig, bool create)
{
    return embedded_setup(&rig->base, TIER_VIEW,
                          &(struct tier_setup){.create = create, .ttl_ms = HOUR_MS});
}

static double charge_of_a_copy(struct rig *rig)
{
    sim_reset_meters(rig->sim);
    assert_ok(embedded_put(&rig->base, TIER_VIEW, (struct sample){.number = 1}));
    return sim_meters_of(rig->sim, VIEW)->writes.ru;
}

static void setup_makes_a_hand_made_view_right(void **state)
{
    struct rig *model = *state;
    static const char *const definitions[] = {
        HAND_MADE(""), HAND_MADE(",\"defaultTtl\":-1"),
        HAND_MADE(",\"indexingPolicy\":{\"indexingMode\":\"none\"}"),
        HAND_MADE(",\"defaultTtl\":60,\"indexingPolicy\":{\"includedPaths\":[{\"path\":\"/_k/?\"}],"
                  "\"excludedPaths\":[{\"path\":\"/*\"}]}")};
    rig_start(model, 1);
    double charge = charge_of_a_copy(model);
    for (size_t i = 0; i < COUNT_OF(definitions); i++) {
        struct rig *rig = rig_new();
        rig_send(rig, "POST", "/dbs", NULL, "{\"id\":\"whisks\"}");
        assert_int_equal(rig_send(rig, "POST", COLLS, NULL, definitions[i]), 201);
        assert_ok(rig_open(rig));
        assert_ok(set_up_view(rig, false));
        assert_int_equal(rig_sent(rig, "PUT "), 0);
        assert_ok(set_up_view(rig, true));
        assert_ok(set_up_view(rig, true));
        assert_int_equal(rig_sent(rig, "PUT "), 1);
        assert_float_equal(charge_of_a_copy(rig), charge, 0.001);
        rig_expect(rig, TIER_VIEW, embedded_new_list(), "1");
        assert_int_equal(sim_document_count(rig->sim, VIEW, rig_now_ms(rig) + 2 * HOUR_MS), 0);
        rig_free(rig);
    }
}

static void setup_says_what_to_change_if_it_may_not(void **state)
{
    struct rig *rig = *state;
    rig_send(rig, "POST", "/dbs", NULL, "{\"id\":\"whisks\"}");
    rig_send(rig, "POST", COLLS, NULL, HAND_MADE(""));
    rig_write_file("token", "one");
    sim_set_token(rig->sim, "one", FOREVER_MS);
    rig->base.settings.token_file = "token";
    assert_ok(rig_open(rig));
    actstore_error *error = set_up_view(rig, true);
    assert_contains(error->message, "turn Time to Live on");
    assert_contains(error->message, "{\"path\":\"/_s/?\"}]}");
    assert_fails(error, ACTSTORE_DENIED, "init --print");

    /* Doing as it says is enough. */
    struct buffer changes = {0};
    error = set_up_view(rig, true);
    const char *policy = strchr(error->message, '{');
    buffer_printf(&changes, "{\"defaultTtl\":-1,\"indexingPolicy\":%.*s}",
                  (int)(strrchr(policy, '}') + 1 - policy), policy);
    assert_true(sim_alter_container(rig->sim, VIEW, changes.data, rig_now_ms(rig)));
    assert_ok(set_up_view(rig, true));
    actstore_error_free(error);
    buffer_free(&changes);
}

/* A record that starts in the future stays within what readers trust after it has expired. */
static void a_view_that_stopped_expiring_is_not_believed(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT " primary.ttl=10m view.ttl=10m");
    world_put(world, store, 2, -HOUR_MS);
    assert_true(sim_set_ttl(world->sim, VIEW, 0, world_now_ms(world)));
    world_run(world, 11 * MINUTE_MS);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(ask_count(store, "guest", "since=1m").count, 0);
        assert_numbers(ask_list(store, "guest", "since=1m"), "");
        world_run(world, 5 * SECOND_MS);
    }
    assert_contains(buffer_text(&world_handle_of(store)->log), "run `actstore init`");

    assert_ok(try_init(store));
    world_put(world, store, 3, 0);
    ask_list(store, "guest", "since=1m");
    world_run(world, 5 * SECOND_MS);
    ask_list(store, "guest", "since=1m");
    world_run(world, 5 * SECOND_MS);
    assert_answer(ask_list(store, "guest", "since=1m"), "3", "view_complete");
}

static void a_view_without_its_indexes_gives_way_to_the_primary(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    world_put(world, store, 1, 0);
    assert_true(sim_alter_container(world->sim, VIEW,
                                    "{\"indexingPolicy\":{\"excludedPaths\":[{\"path\":\"/*\"}]}}",
                                    world_now_ms(world)));
    world_run(world, MINUTE_MS);
    assert_int_equal(ask_count(store, "guest", "since=2m").count, 1);
    assert_answer(ask_list(store, "guest", "since=2m"), "1", "view_failed");
    assert_contains(buffer_text(&world_handle_of(store)->log), "run `actstore init`");
}

/* The simulator has no lazy mode, in which queries miss what is not indexed yet. */
static void a_lazy_index_is_not_believed(void **state)
{
    struct rig *rig = *state;
    struct store_list list = embedded_new_list();
    rig_start(rig, 1);
    rig_pass(rig, MINUTE_MS);
    rig_send(rig, "GET", COLLS "/" VIEW, NULL, "");
    memcpy(strstr(rig->answer.data, "\"consistent\""), "\"lazy\"      ", strlen("\"consistent\""));
    rig_script(rig, (struct scripted[]){{200, .body = rig->answer.data, .when = VIEW "\n"}, {0}});
    assert_fails(embedded_list(&rig->base, TIER_VIEW, &list), ACTSTORE_SETUP, "actstore init");
    assert_int_equal(list.rows.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(setup_makes_a_hand_made_view_right),
        rig_test(setup_says_what_to_change_if_it_may_not),
        world_test(a_view_that_stopped_expiring_is_not_believed),
        world_test(a_view_without_its_indexes_gives_way_to_the_primary),
        rig_test(a_lazy_index_is_not_believed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
