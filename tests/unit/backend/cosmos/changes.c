/* Containers that are created, deleted, created anew or altered while a handle is open. */
#include "support/cosmos_rig.h"

#define READS_DEFINITION "/colls/" PRIMARY_NAME "\n"

static bool defined(struct rig *rig, enum tier_id id, struct tier_definition *out)
{
    struct tier *tier = rig_tier(rig, id);
    return tier->ops->definition(tier, out);
}

static struct tier_definition describe(struct rig *rig, enum tier_id id)
{
    struct ending ending;
    struct tier_describe request = {.call = embedded_call(&rig->base, &ending)};
    rig_tier(rig, id)->ops->describe(rig_tier(rig, id), &request);
    assert_ok(embedded_await(&rig->base, &ending));
    return request.definition;
}

static actstore_error *put(struct rig *rig, enum tier_id tier, unsigned number)
{
    return embedded_put(&rig->base, tier, (struct sample){.number = number});
}

static void recreate(struct rig *rig, enum tier_id tier)
{
    assert_true(sim_recreate_container(rig->sim, tier == TIER_VIEW ? VIEW_NAME : PRIMARY_NAME,
                                       rig_now_ms(rig)));
}

static void init_elsewhere(struct rig *rig)
{
    struct rig *admin = rig_beside(rig);
    rig_start(admin, 2);
    rig_free(admin);
}

static void a_definition_is_leased_and_renewed_without_the_ranges(void **state)
{
    struct rig *rig = *state;
    struct tier_definition found;
    init_elsewhere(rig);
    assert_ok(rig_open(rig));
    assert_false(defined(rig, TIER_PRIMARY, &found));
    struct tier_definition first = describe(rig, TIER_PRIMARY);
    assert_true(first.incarnation > 0 && first.ttl_ms == DAY_MS);
    assert_int_not_equal(describe(rig, TIER_VIEW).incarnation, first.incarnation);
    assert_int_equal(rig_sent(rig, READS_DEFINITION), 1);

    sim_set_ttl(rig->sim, PRIMARY_NAME, 60, rig_now_ms(rig));
    for (int second = 1; second <= 60; second++) {
        rig_pass(rig, SECOND_MS);
        assert_true(defined(rig, TIER_PRIMARY, &found));
        assert_int_equal(found.incarnation, first.incarnation);
        assert_int_equal(found.ttl_ms, second <= 6 ? DAY_MS : MINUTE_MS);
    }
    assert_in_range(rig_sent(rig, READS_DEFINITION), 9, 11);
    assert_int_equal(rig_sent(rig, "pkranges"), 0);
    rig_pass(rig, 2 * DEFINITION_CACHE_MS);
    assert_false(defined(rig, TIER_PRIMARY, &found));
}

static void its_own_setup_shows_at_once(void **state)
{
    struct rig *rig = *state;
    struct tier_definition found;
    assert_ok(rig_open(rig));
    assert_int_equal(describe(rig, TIER_PRIMARY).incarnation, 0);
    assert_ok(embedded_setup(&rig->base, TIER_PRIMARY, &(struct tier_setup){.create = true}));
    assert_true(defined(rig, TIER_PRIMARY, &found) && found.incarnation > 0 && found.ttl_ms == 0);

    /* A slow read from before the change must not undo it. */
    rig_pass(rig, DEFINITION_CACHE_MS - SECOND_MS);
    rig->link->latency_ms = 400;
    assert_true(defined(rig, TIER_PRIMARY, &found));
    rig_pass(rig, 250);
    rig->link->latency_ms = 4;
    assert_ok(embedded_setup(&rig->base, TIER_PRIMARY,
                             &(struct tier_setup){.change_ttl = true, .ttl_ms = HOUR_MS}));
    for (int i = 0; i < 100; i++) {
        assert_true(defined(rig, TIER_PRIMARY, &found) && found.ttl_ms == HOUR_MS);
        rig_pass(rig, 10);
    }
}

enum touch {
    TOUCH_PUT,
    TOUCH_GET,
    TOUCH_LIST,
    TOUCH_COUNT
};

static void touch_empty(struct rig *rig, enum tier_id tier, enum touch touch)
{
    if (touch == TOUCH_PUT) {
        if (tier == TIER_VIEW) {
            assert_fails(put(rig, tier, 1), ACTSTORE_UNAVAILABLE, "created anew");
        }
        assert_ok(put(rig, tier, 1));
    } else if (touch == TOUCH_GET) {
        assert_fails(rig_get(rig, tier, 1), ACTSTORE_NOT_FOUND, "");
    } else {
        rig_expect(rig, tier, embedded_new_list(), "");
    }
}

static void any_reply_reveals_a_new_incarnation(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 2);
    for (int i = 0; i < TIER_COUNT * TOUCH_COUNT; i++) {
        enum tier_id tier = i % TIER_COUNT;
        struct tier_definition found;
        embedded_put_many(&rig->base, tier, (struct sample){.number = 100 * (unsigned)i + 2}, 20);
        embedded_total(&rig->base, tier);
        int64_t before = describe(rig, tier).incarnation;
        sim_account_of(rig->sim)->ranges = 3 + i;
        recreate(rig, tier);
        rig_pass(rig, SECOND_MS);
        touch_empty(rig, tier, i / TIER_COUNT);
        assert_true(job_remaining_ms(&rig->base.job) > MINUTE_MS - 50);
        assert_true(!defined(rig, tier, &found) || found.incarnation != before);
        assert_int_not_equal(describe(rig, tier).incarnation, before);
        /* Neither the old ranges nor their tokens are in the way. */
        embedded_put_many(&rig->base, tier, (struct sample){.number = 5000 + 100 * (unsigned)i},
                          30);
        assert_int_equal(embedded_total(&rig->base, tier), 30 + (i / TIER_COUNT == TOUCH_PUT));
    }
}

/* It knew no definition, so its requests expected no particular container. */
static void a_handle_that_only_wrote_drops_its_old_tokens(void **state)
{
    struct rig *rig = *state;
    init_elsewhere(rig);
    assert_ok(rig_open(rig));
    embedded_put_many(&rig->base, TIER_PRIMARY, (struct sample){0}, 20);
    recreate(rig, TIER_PRIMARY);
    assert_fails(rig_get(rig, TIER_PRIMARY, 1), ACTSTORE_NOT_FOUND, "");
}

static void a_session_from_another_incarnation_is_ignored(void **state)
{
    struct rig *rig = *state;
    struct buffer session = {0};
    rig_start(rig, 1);
    embedded_put_many(&rig->base, TIER_PRIMARY, (struct sample){0}, 20);
    const struct tier_ops *ops = rig_tier(rig, TIER_PRIMARY)->ops;
    ops->session_export(rig_tier(rig, TIER_PRIMARY), &session);
    recreate(rig, TIER_PRIMARY);
    struct rig *reader = rig_beside(rig);
    assert_ok(rig_open(reader));
    for (int i = 0; i < 2; i++) {
        assert_true(ops->session_import(rig_tier(reader, TIER_PRIMARY), buffer_span(&session)));
        assert_fails(rig_get(reader, TIER_PRIMARY, 1), ACTSTORE_NOT_FOUND, "");
    }
    assert_int_equal(rig_sent(reader, "#20\r"), 0);
    buffer_free(&session);
    rig_free(reader);
}

/* 0.1.0 stored sessions that do not name their incarnation. */
static void an_unlabelled_session_that_no_replica_can_serve_is_dropped(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 1);
    struct tier *tier = rig_tier(rig, TIER_PRIMARY);
    assert_true(tier->ops->session_import(tier, span_of("0:-1#999")));
    assert_fails(rig_get(rig, TIER_PRIMARY, 1), ACTSTORE_NOT_FOUND, "");
    assert_in_range(MINUTE_MS - job_remaining_ms(&rig->base.job), 5 * SECOND_MS, 15 * SECOND_MS);
}

static void recovers_once_the_containers_exist(void **state)
{
    struct rig *rig = *state;
    assert_ok(rig_open(rig));
    for (enum tier_id tier = 0; tier < TIER_COUNT; tier++) {
        assert_fails(rig_get(rig, tier, 1), ACTSTORE_SETUP, "no container");
        assert_fails(put(rig, tier, 1), ACTSTORE_SETUP, "no container");
    }
    init_elsewhere(rig);
    for (enum tier_id tier = 0; tier < TIER_COUNT; tier++) {
        assert_fails(rig_get(rig, tier, 1), ACTSTORE_NOT_FOUND, "");
        assert_ok(put(rig, tier, 1));
        assert_ok(rig_get(rig, tier, 1));
        assert_true(describe(rig, tier).incarnation > 0);
    }
    sim_delete_container(rig->sim, PRIMARY_NAME);
    assert_fails(rig_get(rig, TIER_PRIMARY, 1), ACTSTORE_SETUP, "no container");
    assert_int_equal(describe(rig, TIER_PRIMARY).incarnation, 0);
}

static actstore_error *read_feed(struct rig *rig, struct buffer *position)
{
    struct tier_walk walk = {.kind = WALK_CHANGES, .target_ms = FOREVER_MS, .position = position};
    rig_pass(rig, SECOND_MS);
    actstore_error *error = embedded_walk(&rig->base, TIER_PRIMARY, &walk);
    rows_free(&walk.rows);
    return error;
}

static void a_position_belongs_to_one_incarnation(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 2);
    for (int hidden = 0; hidden < 2; hidden++) {
        struct buffer position = {0};
        actstore_error *error = NULL;
        int seconds = 0;
        sim_account_of(rig->sim)->hides_rids = hidden;
        assert_ok(read_feed(rig, &position));
        recreate(rig, TIER_PRIMARY);
        while (!error && seconds++ < 60) {
            error = read_feed(rig, &position);
        }
        assert_fails(error, ACTSTORE_INVALID, "created anew");
        assert_in_range(seconds, 1, hidden ? 12 : 1);
        buffer_free(&position);
    }
}

static void a_position_without_an_incarnation_is_adopted(void **state)
{
    struct rig *rig = *state;
    struct buffer position = {0};
    rig_start(rig, 1);
    buffer_append_text(&position, "{\"turn\":1,\"changes\":[{\"max\":\"FF\",\"progress\":5,"
                                  "\"token\":\"\\\"0\\\"\"}]}");
    assert_ok(read_feed(rig, &position));
    assert_int_equal(rig_sent(rig, "if-none-match: \"0\""), 1);
    recreate(rig, TIER_PRIMARY);
    assert_fails(read_feed(rig, &position), ACTSTORE_INVALID, "created anew");
    buffer_free(&position);
}

static void script_always(struct rig *rig, struct scripted reply)
{
    struct scripted script[SCRIPT_MAX] = {{0}};
    for (size_t i = 0; i + 1 < SCRIPT_MAX; i++) {
        script[i] = reply;
    }
    rig_script(rig, script);
}

static void an_emulators_replies_cost_few_reads_of_the_definition(void **state)
{
    struct rig *rig = *state;
    struct tier_definition found;
    sim_account_of(rig->sim)->hides_rids = true;
    rig_start(rig, 1);
    script_always(rig, (struct scripted){200, "x-ms-content-path: AAAAAAAAAAA=\r\n",
                                         "{\"Documents\":[]}", "isquery"});
    for (int i = 0; i < 20; i++) {
        rig_expect(rig, TIER_PRIMARY, embedded_new_list(), "");
    }
    assert_true(defined(rig, TIER_PRIMARY, &found));
    assert_int_equal(rig_sent(rig, READS_DEFINITION), 1);

    script_always(rig, (struct scripted){404, .when = "/docs/"});
    for (int i = 0; i < 20; i++) {
        assert_fails(rig_get(rig, TIER_PRIMARY, 1), ACTSTORE_NOT_FOUND, "");
    }
    assert_int_equal(rig_sent(rig, READS_DEFINITION), 2);
}

static void a_list_that_keeps_starting_over_slows_down(void **state)
{
    struct rig *rig = *state;
    struct store_list list = embedded_new_list();
    rig_start(rig, 1);
    script_always(rig, (struct scripted){410, "x-ms-substatus: 1000\r\n", .when = "isquery"});
    rig->base.job = job_new(&rig->base.runtime, SECOND_MS);
    assert_fails(embedded_list(&rig->base, TIER_PRIMARY, &list), ACTSTORE_TIMEOUT, "");
    assert_in_range(rig_sent(rig, "isquery"), 2, 22);
}

static void a_put_is_dated_by_its_reply_however_late_that_is_read(void **state)
{
    struct rig *rig = *state;
    struct ending ending;
    struct store_get get;
    rig_start(rig, 1);
    rig->link->latency_ms = 9 * SECOND_MS;
    struct store *store = &rig_tier(rig, TIER_PRIMARY)->store;
    struct store_put request = embedded_new_put(&rig->base, (struct sample){0}, &ending);
    store->ops->put(store, &request);
    assert_ok(embedded_await(&rig->base, &ending));
    assert_ok(embedded_get(&rig->base, TIER_PRIMARY, 0, &get));
    assert_int_equal(request.written_ms, get.row.written_ms);
    record_release(request.record);
    store_get_free(&get);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_definition_is_leased_and_renewed_without_the_ranges),
        rig_test(its_own_setup_shows_at_once),
        rig_test(any_reply_reveals_a_new_incarnation),
        rig_test(a_handle_that_only_wrote_drops_its_old_tokens),
        rig_test(a_session_from_another_incarnation_is_ignored),
        rig_test(an_unlabelled_session_that_no_replica_can_serve_is_dropped),
        rig_test(recovers_once_the_containers_exist),
        rig_test(a_position_belongs_to_one_incarnation),
        rig_test(a_position_without_an_incarnation_is_adopted),
        rig_test(an_emulators_replies_cost_few_reads_of_the_definition),
        rig_test(a_list_that_keeps_starting_over_slows_down),
        rig_test(a_put_is_dated_by_its_reply_however_late_that_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
