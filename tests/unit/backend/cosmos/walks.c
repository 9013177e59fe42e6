/* Walks through whole containers, by query and by change feed. */
#include "support/cosmos_rig.h"

#define RECORDS 1500

struct walker {
    enum tier_id tier;
    struct tier_walk walk;
    struct buffer position;
    unsigned char seen[RECORDS];
    size_t rows;
    size_t tombstones;
};

static void step(struct rig *rig, struct walker *walker)
{
    struct tier_walk *walk = &walker->walk;
    walk->position = &walker->position;
    rig_pass(rig, 1);
    assert_ok(embedded_walk(&rig->base, walker->tier, walk));
    assert_ok(json_validate(buffer_span(&walker->position), NULL));
    assert_true(walk->rows.count <= (walk->kind == WALK_RECORDS ? 800 : 12800));
    walk->begins_round = false;
    for (size_t i = 0; i < walk->rows.count; i++) {
        const struct row *row = &walk->rows.items[i];
        assert_string_equal(row->record ? row->record->ns : row->deleted_ns, "ns");
        assert_in_range(row_number(row), 0, RECORDS - 1);
        walker->seen[row_number(row)]++;
        walker->rows++;
        walker->tombstones += !row->record;
    }
    rows_free(&walk->rows);
}

static void catch_up(struct rig *rig, struct walker *walker)
{
    struct tier *tier = rig_tier(rig, walker->tier);
    walker->walk.target_ms = tier->ops->now_ms(tier);
    walker->walk.begins_round = walker->walk.kind != WALK_RECORDS;
    do {
        step(rig, walker);
    } while (!walker->walk.finished);
}

static void add_noise(struct rig *rig, enum tier_id tier)
{
    struct tier_doc doc = {.id = "|part|1", .body = span_of("{\"start\":999999}")};
    assert_ok(embedded_doc(&rig->base, tier, rig_tier(rig, tier)->ops->doc_write, &doc));
    assert_ok(embedded_delete(&rig->base, tier, 700, (struct span){0}));
    if (tier == TIER_PRIMARY) {
        rig_plant(rig, "ns|action", "\"entityType\":\"action\",\"start\":999999");
        rig_plant(rig, "ns|gone", "\"_deleted\":true");
        rig_plant(rig, "ns|odd", "\"activationId\":7,\"start\":999999");
    }
    sim_controls *controls =
        sim_controls_of(rig->sim, tier == TIER_VIEW ? VIEW_NAME : PRIMARY_NAME);
    controls->max_ranges = 14;
    controls->faults = (sim_faults){.empty_page_rate = 0.2,
                                    .short_page_rate = 0.3,
                                    .split_rate = 0.3,
                                    .unavailable_rate = 0.05};
}

static void gives_every_record_once_across_splits(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 2);
    for (enum tier_id tier = 0; tier < TIER_COUNT; tier++) {
        struct query recent = query_all(NULL);
        recent.since_ms = 100;
        struct walker walker = {.tier = tier, .walk = {.kind = WALK_RECORDS, .query = &recent}};
        embedded_put_many(&rig->base, tier, (struct sample){0}, RECORDS);
        add_noise(rig, tier);
        catch_up(rig, &walker);
        for (size_t i = 0; i < RECORDS; i++) {
            assert_int_equal(walker.seen[i], i >= 100 && i != 700);
        }
        buffer_free(&walker.position);
    }
    assert_true(sim_range_count(rig->sim, PRIMARY_NAME) > 2);
    assert_contains(rig->log.data, "passing over document \"ns|odd\"");
}

static void gives_every_change_once_across_splits(void **state)
{
    struct rig *rig = *state;
    struct walker walker = {.walk.kind = WALK_CHANGES};
    rig_start(rig, 2);
    embedded_put_many(&rig->base, TIER_PRIMARY, (struct sample){0}, RECORDS);
    add_noise(rig, TIER_PRIMARY);
    rig_pass(rig, 2 * SECOND_MS);
    catch_up(rig, &walker);
    for (size_t i = 0; i < RECORDS; i++) {
        assert_int_equal(walker.seen[i], 1);
    }
    assert_int_equal(walker.tombstones, 1);
    assert_true(sim_range_count(rig->sim, PRIMARY_NAME) > 2);
    assert_in_range(walker.walk.as_of_ms, walker.walk.target_ms, rig_now_ms(rig));

    /* Ranges that have reached the target are left alone. */
    uint64_t sent = rig->link->sent;
    step(rig, &walker);
    assert_true(walker.walk.finished && rig->link->sent == sent);
    buffer_free(&walker.position);
}

static void from_now_pins_every_range_in_its_first_step(void **state)
{
    struct rig *rig = *state;
    struct walker walker = {.walk.kind = WALK_CHANGES_FROM_NOW};
    rig_start(rig, 20);
    embedded_put_many(&rig->base, TIER_PRIMARY, (struct sample){0}, 100);
    step(rig, &walker);
    assert_true(walker.walk.finished && walker.rows == 0);
    embedded_put_many(&rig->base, TIER_PRIMARY, (struct sample){.number = 100}, 100);
    rig_pass(rig, 2 * SECOND_MS);
    catch_up(rig, &walker);
    assert_true(walker.rows == 100 && walker.seen[99] == 0 && walker.seen[100] == 1);
    buffer_free(&walker.position);
}

static void keeps_advancing_under_steady_writes(void **state)
{
    struct rig *rig = *state;
    struct walker walker = {.walk = {.kind = WALK_CHANGES, .target_ms = FOREVER_MS}};
    rig_start(rig, 12);
    for (unsigned i = 0; i < 15; i++) {
        rig_pass(rig, SECOND_MS);
        embedded_put_many(&rig->base, TIER_PRIMARY, (struct sample){.number = 100 * i}, 100);
        step(rig, &walker);
        if (i > 0) {
            assert_in_range(rig_now_ms(rig) - walker.walk.as_of_ms, 0, 3 * SECOND_MS);
        }
    }
    buffer_free(&walker.position);
}

static void reads_each_idle_range_once_and_all_together(void **state)
{
    struct rig *rig = *state;
    struct walker walker = {.walk.kind = WALK_CHANGES};
    rig->base.settings.connections = 256;
    rig_start(rig, 200);
    catch_up(rig, &walker);
    rig->link->latency_ms = 50;
    uint64_t sent = rig->link->sent;
    int64_t began_ms = rig_now_ms(rig);
    catch_up(rig, &walker);
    assert_int_equal(rig->link->sent - sent, 200);
    assert_in_range(rig_now_ms(rig) - began_ms, 50, 2 * 50 + 5);
    buffer_free(&walker.position);
}

/* Records are dated in whole seconds, and a page may end anywhere. */
static void a_round_has_all_that_was_acknowledged_before_it(void **state)
{
    struct rig *rig = *state;
    struct walker walker = {.walk.kind = WALK_CHANGES};
    rig_start(rig, 4);
    rig->link->latency_ms = 0;
    sim_controls_of(rig->sim, PRIMARY_NAME)->faults = (sim_faults){.short_page_rate = 0.8};
    for (unsigned round = 0; round < 30; round++) {
        embedded_put_many(&rig->base, TIER_PRIMARY, (struct sample){.number = 40 * round}, 40);
        catch_up(rig, &walker);
        assert_int_equal(walker.rows, 40 * (round + 1));
        rig_pass(rig, round % 2 ? 0 : 330);
    }
    buffer_free(&walker.position);
}

static bool is_for_range_2(void *user, const sim_request *request)
{
    (void)user;
    for (size_t i = 0; i < request->header_count; i++) {
        if (strstr(request->headers[i], "rangeid: 2")) {
            return true;
        }
    }
    return false;
}

static void a_silent_range_costs_the_others_no_second_read(void **state)
{
    struct rig *rig = *state;
    struct walker walker = {.walk = {.kind = WALK_CHANGES, .target_ms = 1}};
    rig_start(rig, 4);
    embedded_put_many(&rig->base, TIER_PRIMARY, (struct sample){0}, 100);
    rig->link->intercept = is_for_range_2;
    step(rig, &walker);
    assert_false(walker.walk.finished);
    assert_in_range(walker.rows, 1, 99);
    rig->link->intercept = NULL;
    step(rig, &walker);
    assert_true(walker.walk.finished);
    assert_int_equal(walker.rows, 100);
    assert_int_equal(rig_sent(rig, "rangeid: 1\r\n"), 1);
    buffer_free(&walker.position);
}

static void large_records_come_in_steps_of_bounded_size(void **state)
{
    struct rig *rig = *state;
    struct buffer position = {0};
    struct tier_walk walk = {.kind = WALK_CHANGES, .position = &position};
    rig_start(rig, 20);
    embedded_put_many(&rig->base, TIER_PRIMARY, (struct sample){.padding = 200000}, 300);
    walk.target_ms = rig_now_ms(rig);
    size_t rows = 0;
    for (int steps = 0; !walk.finished; steps++) {
        rig_pass(rig, SECOND_MS);
        assert_ok(embedded_walk(&rig->base, TIER_PRIMARY, &walk));
        assert_in_range(walk.rows.bytes, 0, (size_t)(steps == 0 ? 37 : 20) << 20);
        rows += walk.rows.count;
        rows_free(&walk.rows);
    }
    assert_int_equal(rows, 300);
    buffer_free(&position);
}

static void a_failed_step_changes_nothing(void **state)
{
    struct rig *rig = *state;
    struct buffer position = {0};
    struct tier_walk walk = {.kind = WALK_CHANGES, .target_ms = FOREVER_MS, .position = &position};
    rig_start(rig, 3);
    embedded_put_many(&rig->base, TIER_PRIMARY, (struct sample){0}, 30);
    const char *when = "rangeid: 2";
    rig_script(rig, (struct scripted[]){{503, .when = when}, {304, .when = when}, {0}});
    assert_fails(embedded_walk(&rig->base, TIER_PRIMARY, &walk), ACTSTORE_CORRUPT, "etag");
    assert_int_equal(walk.rows.count + position.length, 0);
    buffer_append_text(&position, "{\"turn\":0,\"records\":[]}");
    assert_fails(embedded_walk(&rig->base, TIER_PRIMARY, &walk), ACTSTORE_CORRUPT, "position");
    buffer_free(&position);
}

/* The simulator does not merge ranges, so this only checks what is sent. */
static void reads_a_merged_range_in_its_old_parts(void **state)
{
    struct rig *rig = *state;
    struct walker walker = {.walk.kind = WALK_CHANGES};
    rig_start(rig, 1);
    buffer_append_text(&walker.position,
                       "{\"turn\":0,\"changes\":[{\"max\":\"20\",\"progress\":0,\"token\":\"5\"},"
                       "{\"max\":\"FF\",\"progress\":0,\"token\":\"6\"}]}");
    rig_script(rig,
               (struct scripted[]){{304, "etag: 7\r\n", "", "start-epk: 00\r\nx-ms-end-epk: 20"},
                                   {304, "etag: 8\r\n", "", "start-epk: 20\r\nx-ms-end-epk: FF"},
                                   {0}});
    catch_up(rig, &walker);
    assert_int_equal(rig_script_left(rig), 0);
    assert_int_equal(rig_sent(rig, "none-match: 5") + rig_sent(rig, "none-match: 6"), 2);
    assert_contains(walker.position.data, "\"token\":\"8\"}]");
    buffer_free(&walker.position);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(gives_every_record_once_across_splits),
        rig_test(gives_every_change_once_across_splits),
        rig_test(from_now_pins_every_range_in_its_first_step),
        rig_test(keeps_advancing_under_steady_writes),
        rig_test(reads_each_idle_range_once_and_all_together),
        rig_test(a_round_has_all_that_was_acknowledged_before_it),
        rig_test(a_silent_range_costs_the_others_no_second_read),
        rig_test(large_records_come_in_steps_of_bounded_size),
        rig_test(a_failed_step_changes_nothing),
        rig_test(reads_a_merged_range_in_its_old_parts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
