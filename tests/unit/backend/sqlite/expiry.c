/* TTLs in the SQLite tiers, under a clock that the test moves. */
#include "support/embedded.h"

#define PATH "store.db"

static struct embedded db;

static void set_primary_ttl(struct embedded *embedded, int64_t ttl_ms)
{
    struct tier_setup setup = {.create = true, .change_ttl = true, .ttl_ms = ttl_ms};
    assert_ok(embedded_setup(embedded, TIER_PRIMARY, &setup));
    assert_int_equal(setup.ttl_ms, ttl_ms);
}

static void open_with_hour_ttl(void)
{
    assert_ok(embedded_open(&db, PATH));
    set_primary_ttl(&db, HOUR_MS);
}

static void setup_reports_and_keeps_the_ttl(void **state)
{
    (void)state;
    static const struct {
        struct tier_setup request;
        bool existed;
        int64_t ttl_ms;
    } steps[] = {
        {{.change_ttl = true, .ttl_ms = 1000}, false, 0},
        {{.create = true, .ttl_ms = 2000}, false, 2000},
        {{.create = true, .ttl_ms = 3000}, true, 2000},
        {{.change_ttl = true, .ttl_ms = 0}, true, 0},
        {{.create = true, .ttl_ms = 4000}, true, 0},
    };
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        assert_ok(embedded_open(&db, PATH));
        for (enum tier_id tier = 0; tier < TIER_COUNT; tier++) {
            struct tier_setup setup = steps[i].request;
            assert_ok(embedded_setup(&db, tier, &setup));
            assert_int_equal(setup.existed, steps[i].existed);
            assert_int_equal(setup.ttl_ms, steps[i].ttl_ms);
        }
        embedded_close(&db);
    }
}

static void expired_rows_vanish_at_once_and_free_their_keys(void **state)
{
    (void)state;
    open_with_hour_ttl();
    for (enum tier_id tier = 0; tier < TIER_COUNT; tier++) {
        const struct tier_ops *ops = db.tiers[tier]->ops;
        struct tier_doc doc = {.id = "|note", .body = span_of("1")};
        assert_ok(embedded_doc(&db, tier, ops->doc_write, &doc));
        embedded_put_many(&db, tier, (struct sample){0}, 500);
        assert_ok(embedded_delete(&db, tier, 499, (struct span){0}));
        db.runtime.stopped_clock_ms += HOUR_MS - 1;
        assert_int_equal(embedded_total(&db, tier), 499);

        db.runtime.stopped_clock_ms += 1;
        assert_int_equal(embedded_total(&db, tier), 0);
        struct store_get get;
        assert_fails(embedded_get(&db, tier, 0, &get), ACTSTORE_NOT_FOUND, "");
        assert_fails(embedded_get(&db, tier, 499, &get), ACTSTORE_NOT_FOUND, "");
        assert_false(get.deleted);
        assert_fails(embedded_doc(&db, tier, ops->doc_read, &doc),
                     tier == TIER_VIEW ? ACTSTORE_OK : ACTSTORE_NOT_FOUND, "");
        buffer_free(&doc.found);
        struct buffer position = {0};
        struct tier_walk walk = {.kind = WALK_CHANGES, .position = &position};
        assert_ok(embedded_walk(&db, tier, &walk));
        assert_int_equal(walk.rows.count, 0);
        buffer_free(&position);

        embedded_put_many(&db, tier, (struct sample){.number = 498}, 2);
        assert_int_equal(embedded_total(&db, tier), 2);
    }
    embedded_close(&db);
}

static void a_new_ttl_applies_everywhere_but_revives_nothing(void **state)
{
    (void)state;
    open_with_hour_ttl();
    embedded_put_many(&db, TIER_PRIMARY, (struct sample){0}, 9000);
    db.runtime.stopped_clock_ms += 30 * MINUTE_MS;
    assert_ok(embedded_put(&db, TIER_PRIMARY, (struct sample){.number = 9000}));

    struct embedded other;
    assert_ok(embedded_open(&other, PATH));
    other.runtime.stopped_clock_ms = db.runtime.stopped_clock_ms;
    set_primary_ttl(&other, 10 * MINUTE_MS);
    assert_int_equal(embedded_total(&db, TIER_PRIMARY), 1);
    set_primary_ttl(&other, DAY_MS);
    db.runtime.stopped_clock_ms += 2 * HOUR_MS;
    assert_int_equal(embedded_total(&db, TIER_PRIMARY), 1);
    embedded_close(&other);
    embedded_close(&db);
}

static void one_write_purges_a_bounded_amount(void **state)
{
    (void)state;
    open_with_hour_ttl();
    embedded_put_many(&db, TIER_VIEW, (struct sample){0}, 1000);
    db.runtime.stopped_clock_ms += HOUR_MS;
    assert_ok(embedded_put(&db, TIER_PRIMARY, (struct sample){0}));
    embedded_close(&db);
    assert_in_range(run_sql(PATH, "SELECT count(*) FROM view_rows"), 900, 998);
}

static void sequence_numbers_outlive_their_rows(void **state)
{
    (void)state;
    open_with_hour_ttl();
    struct buffer position = {0};
    struct tier_walk walk = {.kind = WALK_CHANGES, .position = &position};
    for (int round = 0; round < 2; round++) {
        assert_ok(embedded_put(&db, TIER_PRIMARY, (struct sample){0}));
        assert_ok(embedded_walk(&db, TIER_PRIMARY, &walk));
        assert_int_equal(walk.rows.count, 1);
        rows_free(&walk.rows);
        db.runtime.stopped_clock_ms += HOUR_MS;
        assert_ok(embedded_put(&db, TIER_VIEW, (struct sample){0}));
        assert_int_equal(run_sql(PATH, "SELECT count(*) FROM primary_rows"), 0);
    }
    buffer_free(&position);
    embedded_close(&db);
}

static void the_view_refuses_a_clock_set_back_past_its_purge(void **state)
{
    (void)state;
    assert_ok(embedded_open(&db, PATH));
    assert_ok(embedded_put(&db, TIER_VIEW, (struct sample){0}));
    db.runtime.stopped_clock_ms += HOUR_MS;
    assert_ok(embedded_put(&db, TIER_PRIMARY, (struct sample){0}));
    assert_int_equal(embedded_total(&db, TIER_VIEW), 0);
    embedded_close(&db);

    assert_ok(embedded_open(&db, PATH));
    struct store_list list = embedded_new_list();
    assert_fails(embedded_list(&db, TIER_VIEW, &list), ACTSTORE_UNAVAILABLE, "clock was set back");
    assert_fails(embedded_count(&db, TIER_VIEW, &list), ACTSTORE_UNAVAILABLE, "clock was set back");
    assert_int_equal(db.runtime.metrics.tiers[TIER_VIEW].failures, 2);
    assert_int_equal(embedded_total(&db, TIER_PRIMARY), 1);
    embedded_close(&db);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(setup_reports_and_keeps_the_ttl),
        scratch_test(expired_rows_vanish_at_once_and_free_their_keys),
        scratch_test(a_new_ttl_applies_everywhere_but_revives_nothing),
        scratch_test(one_write_purges_a_bounded_amount),
        scratch_test(sequence_numbers_outlive_their_rows),
        scratch_test(the_view_refuses_a_clock_set_back_past_its_purge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
