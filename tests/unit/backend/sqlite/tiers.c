/* What the SQLite tiers answer: keys, tier_docs, queries and walks. */
#include "support/embedded.h"
#include "support/sample.h"

#include <stdlib.h>

static struct embedded db;

static int open_memory(void **state)
{
    (void)state;
    assert_ok(embedded_open(&db, ":memory:"));
    return 0;
}

static int close_memory(void **state)
{
    (void)state;
    embedded_close(&db);
    return 0;
}

static void a_key_is_taken_by_a_record_or_a_tombstone(void **state)
{
    (void)state;
    for (enum tier_id tier = 0; tier < TIER_COUNT; tier++) {
        struct sample sample = {.number = 1, .start_ms = 5, .status_code = 2};
        struct store_get get;
        assert_fails(embedded_get(&db, tier, 1, &get), ACTSTORE_NOT_FOUND, "");
        assert_false(get.deleted);
        assert_ok(embedded_put(&db, tier, sample));
        assert_fails(embedded_put(&db, tier, sample), ACTSTORE_CONFLICT, "");
        assert_ok(embedded_get(&db, tier, 1, &get));
        assert_int_equal(get.row.written_ms, EMBEDDED_EPOCH_MS);
        assert_int_equal(get.row.key.start_ms, 5);
        assert_int_equal(get.row.record->status_code, 2);
        row_free(&get.row);

        assert_ok(embedded_delete(&db, tier, 1, span_of("{\"parts\":2}")));
        assert_fails(embedded_get(&db, tier, 1, &get), ACTSTORE_NOT_FOUND, "");
        assert_true(get.deleted);
        assert_string_equal(buffer_text(&get.remains), "{\"parts\":2}");
        buffer_free(&get.remains);
        assert_fails(embedded_put(&db, tier, sample), ACTSTORE_CONFLICT, "");
        assert_int_equal(embedded_total(&db, tier), 0);

        struct tier_metrics *metrics = &db.runtime.metrics.tiers[tier];
        assert_int_equal(metrics->requests, 8);
        assert_int_equal(metrics->queries, 1);
        assert_int_equal(metrics->failures, 0);
        assert_int_equal(db.job.cost.queries[tier], 1);
    }
}

static void the_view_replaces_on_request_and_keeps_partitions_apart(void **state)
{
    (void)state;
    assert_ok(embedded_delete(&db, TIER_VIEW, 1, (struct span){0}));
    struct store_put put = embedded_new_put(&db, (struct sample){.number = 1}, NULL);
    put.replace = true;
    assert_ok(embedded_send_put(&db, TIER_VIEW, put));
    put = embedded_new_put(&db, (struct sample){.number = 1}, NULL);
    put.partition = "ns#1";
    assert_ok(embedded_send_put(&db, TIER_VIEW, put));
    assert_int_equal(embedded_total(&db, TIER_VIEW), 1);
    assert_int_equal(embedded_total(&db, TIER_PRIMARY), 0);
}

static void a_conflict_spares_the_rest_of_its_group(void **state)
{
    (void)state;
    static const unsigned numbers[] = {1, 1, 2};
    struct store *primary = &db.tiers[TIER_PRIMARY]->store;
    struct store_put puts[COUNT_OF(numbers)];
    struct ending endings[COUNT_OF(numbers)];
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        puts[i] = embedded_new_put(&db, (struct sample){.number = numbers[i]}, &endings[i]);
        puts[i].written_ms = 0;
        primary->ops->put(primary, &puts[i]);
    }
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        assert_fails(embedded_await(&db, &endings[i]), i == 1 ? ACTSTORE_CONFLICT : ACTSTORE_OK,
                     "");
        record_release(puts[i].record);
    }
    assert_int_equal(puts[2].written_ms, EMBEDDED_EPOCH_MS);
    assert_int_equal(embedded_total(&db, TIER_PRIMARY), 2);
}

static void a_doc_is_written_only_at_its_version(void **state)
{
    (void)state;
    const struct tier_ops *ops = db.tiers[TIER_VIEW]->ops;
    struct tier_doc doc = {.id = "|control", .body = span_of("1")};
    assert_fails(embedded_doc(&db, TIER_VIEW, ops->doc_read, &doc), ACTSTORE_NOT_FOUND, "");
    struct tier_doc rival = doc;
    assert_ok(embedded_doc(&db, TIER_VIEW, ops->doc_write, &doc));
    assert_fails(embedded_doc(&db, TIER_VIEW, ops->doc_write, &rival), ACTSTORE_CONFLICT, "");

    rival = doc;
    doc.body = span_of("2");
    assert_ok(embedded_doc(&db, TIER_VIEW, ops->doc_write, &doc));
    assert_fails(embedded_doc(&db, TIER_VIEW, ops->doc_write, &rival), ACTSTORE_CONFLICT, "");
    assert_ok(embedded_doc(&db, TIER_VIEW, ops->doc_read, &rival));
    assert_string_equal(buffer_text(&rival.found), "2");
    assert_string_equal(rival.version, doc.version);
    assert_int_equal(rival.modified_ms, EMBEDDED_EPOCH_MS);
    buffer_free(&rival.found);

    /* A tier_doc that is made anew must not get an old version back. */
    assert_ok(embedded_doc(&db, TIER_VIEW, ops->doc_delete, &doc));
    assert_ok(embedded_doc(&db, TIER_VIEW, ops->doc_delete, &doc));
    assert_fails(embedded_doc(&db, TIER_VIEW, ops->doc_write, &doc), ACTSTORE_CONFLICT, "");
    doc.overwrite = true;
    assert_ok(embedded_doc(&db, TIER_VIEW, ops->doc_write, &doc));
    assert_fails(embedded_doc(&db, TIER_VIEW, ops->doc_write, &rival), ACTSTORE_CONFLICT, "");
}

enum {
    MODEL_RECORDS = 300,
    MODEL_STARTS = 40
};

static unsigned below(unsigned bound)
{
    return (unsigned)(runtime_random(&db.runtime) % bound);
}

static bool model_matches(const struct query *query, const struct row *row)
{
    const struct record *record = row->record;
    return strcmp(record->ns, query->ns) == 0 && filter_matches(query->filter, record) &&
           record->start_ms >= query->since_ms && record->start_ms <= query->upto_ms &&
           (!query->after || sort_key_compare(&row->key, query->after) > 0) &&
           (!query->written_before_ms || row->written_ms < query->written_before_ms) &&
           row->written_ms >= query->arrived_from_ms;
}

static void compare_with_model(enum tier_id tier, struct store_list list, const struct rows *model)
{
    assert_ok(embedded_count(&db, tier, &list));
    assert_ok(embedded_list(&db, tier, &list));
    size_t limit = list.query.limit ? list.query.limit : SIZE_MAX;
    if (list.query.limit == 0) {
        rows_sort(&list.rows);
    }
    size_t matches = 0;
    for (const struct row *row = model->items; row < model->items + model->count; row++) {
        if (model_matches(&list.query, row) && matches++ < limit) {
            assert_true(matches <= list.rows.count);
            const struct row *listed = &list.rows.items[matches - 1];
            assert_int_equal(sort_key_compare(&listed->key, &row->key), 0);
            assert_int_equal(listed->written_ms, row->written_ms);
            assert_int_equal(listed->record == NULL, list.query.detail == DETAIL_KEYS);
        }
    }
    assert_int_equal(list.count, matches);
    assert_int_equal(list.rows.count, min_size(matches, limit));
    rows_free(&list.rows);
}

static void queries_agree_with_a_plain_filter(void **state)
{
    (void)state;
    struct rows model = {0};
    for (unsigned i = 0; i < MODEL_RECORDS; i++) {
        struct sample sample = {.ns = below(4) ? "ns" : "other",
                                .name = below(2) ? "a" : "a 0",
                                .number = i * 7919 % 1009,
                                .start_ms = below(MODEL_STARTS),
                                .status_code = (int)below(4)};
        db.runtime.stopped_clock_ms = EMBEDDED_EPOCH_MS + i;
        assert_ok(embedded_put(&db, TIER_PRIMARY, sample));
        assert_ok(embedded_put(&db, TIER_VIEW, sample));
        struct store_put put = embedded_new_put(&db, sample, NULL);
        assert_ok(rows_add(&model, row_of(put.record, put.written_ms)));
    }
    rows_sort(&model);
    for (unsigned i = 0; i < 1000; i++) {
        struct store_list list = embedded_new_list();
        struct query *query = &list.query;
        struct filter filter = sample_filter(&db.runtime);
        query->filter = &filter;
        query->since_ms = below(2) ? 0 : below(MODEL_STARTS);
        query->upto_ms = below(2) ? FOREVER_MS : below(MODEL_STARTS);
        query->after = below(2) ? NULL : &model.items[below(MODEL_RECORDS)].key;
        query->written_before_ms = below(2) ? 0 : EMBEDDED_EPOCH_MS + below(MODEL_RECORDS);
        query->arrived_from_ms = below(2) ? 0 : EMBEDDED_EPOCH_MS + below(MODEL_RECORDS);
        query->limit = below(20);
        query->detail = below(3);
        compare_with_model(i % TIER_COUNT, list, &model);
    }
    rows_free(&model);
}

static void a_copy_arrives_later_than_it_was_written(void **state)
{
    (void)state;
    struct store_put put = embedded_new_put(&db, (struct sample){0}, NULL);
    put.written_ms -= MINUTE_MS;
    assert_ok(embedded_send_put(&db, TIER_VIEW, put));
    struct store_list list = embedded_new_list();
    list.query.arrived_from_ms = EMBEDDED_EPOCH_MS;
    list.query.written_before_ms = put.written_ms + 1;
    assert_ok(embedded_count(&db, TIER_VIEW, &list));
    assert_int_equal(list.count, 1);
}

/* Walks until finished, and returns how many steps that took. */
static int walk_all(enum tier_id tier, struct tier_walk *walk, struct rows *rows)
{
    int steps = 0;
    do {
        assert_ok(embedded_walk(&db, tier, walk));
        assert_ok(rows_move(rows, &walk->rows));
        steps++;
    } while (!walk->finished);
    return steps;
}

static void a_walk_meets_each_live_record_once(void **state)
{
    (void)state;
    embedded_put_many(&db, TIER_VIEW, (struct sample){0}, 1300);
    assert_ok(embedded_delete(&db, TIER_VIEW, 1299, (struct span){0}));
    struct buffer position = {0};
    struct query recent = query_all(NULL);
    recent.since_ms = 100;
    struct tier_walk walk = {.kind = WALK_RECORDS, .query = &recent, .position = &position};
    struct rows rows = {0};
    assert_ok(embedded_walk(&db, TIER_VIEW, &walk));
    assert_ok(rows_move(&rows, &walk.rows));
    assert_false(walk.finished);

    struct sample seen = {.number = 100, .start_ms = 100};
    struct store_put put = embedded_new_put(&db, seen, NULL);
    put.replace = true;
    assert_ok(embedded_send_put(&db, TIER_VIEW, put));
    walk_all(TIER_VIEW, &walk, &rows);
    assert_int_equal(rows.count, 1199);
    rows_sort(&rows);
    assert_int_equal(rows.count, 1199);
    rows_free(&rows);
    buffer_free(&position);
}

static void changes_come_in_bounded_batches_with_tombstones(void **state)
{
    (void)state;
    embedded_put_many(&db, TIER_PRIMARY, (struct sample){.padding = 1 << 20}, 9);
    struct tier_doc doc = {.id = "|part", .body = span_of("{}")};
    assert_ok(embedded_doc(&db, TIER_PRIMARY, db.tiers[TIER_PRIMARY]->ops->doc_write, &doc));
    struct buffer positions[2] = {{0}};
    struct tier_walk walks[] = {
        {.kind = WALK_CHANGES, .target_ms = EMBEDDED_EPOCH_MS, .position = &positions[0]},
        {.kind = WALK_CHANGES_FROM_NOW, .target_ms = EMBEDDED_EPOCH_MS, .position = &positions[1]}};
    struct rows rows = {0};
    assert_int_equal(walk_all(TIER_PRIMARY, &walks[0], &rows), 3);
    assert_int_equal(walk_all(TIER_PRIMARY, &walks[1], &rows), 1);
    assert_int_equal(rows.count, 9);
    rows_free(&rows);

    db.runtime.stopped_clock_ms += 5;
    assert_ok(embedded_delete(&db, TIER_PRIMARY, 3, span_of("{}")));
    for (size_t i = 0; i < COUNT_OF(walks); i++) {
        walk_all(TIER_PRIMARY, &walks[i], &rows);
        assert_int_equal(walks[i].as_of_ms, EMBEDDED_EPOCH_MS + 5);
        assert_int_equal(rows.count, 1);
        assert_string_equal(rows.items[0].deleted_ns, "ns");
        assert_int_equal(strtol(rows.items[0].key.id, NULL, 16), 3);
        rows_free(&rows);
        buffer_free(&positions[i]);
    }
}

static void a_foreign_position_is_refused(void **state)
{
    (void)state;
    static const char *const texts[] = {"junk", "{\"ranges\":[]}", "{\"sequence\":7}"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct buffer position = {0};
        buffer_append_text(&position, texts[i]);
        struct tier_walk walk = {.kind = WALK_CHANGES, .position = &position};
        assert_fails(embedded_walk(&db, TIER_PRIMARY, &walk), ACTSTORE_INVALID, "position");
        assert_string_equal(position.data, texts[i]);
        buffer_free(&position);
    }
}

#define memory_test(test) cmocka_unit_test_setup_teardown(test, open_memory, close_memory)

int main(void)
{
    const struct CMUnitTest tests[] = {
        memory_test(a_key_is_taken_by_a_record_or_a_tombstone),
        memory_test(the_view_replaces_on_request_and_keeps_partitions_apart),
        memory_test(a_conflict_spares_the_rest_of_its_group),
        memory_test(a_doc_is_written_only_at_its_version),
        memory_test(queries_agree_with_a_plain_filter),
        memory_test(a_copy_arrives_later_than_it_was_written),
        memory_test(a_walk_meets_each_live_record_once),
        memory_test(changes_come_in_bounded_batches_with_tombstones),
        memory_test(a_foreign_position_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
