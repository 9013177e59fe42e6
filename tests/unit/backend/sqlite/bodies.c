/* Summaries, which are read from the beginning of a body. */
#include "backend/sqlite/database.h"
#include "support/embedded.h"

static struct embedded db;

static struct rows list_summaries(void)
{
    struct store_list list = embedded_new_list();
    list.query.detail = DETAIL_SUMMARY;
    assert_ok(embedded_list(&db, TIER_VIEW, &list));
    return list.rows;
}

static void assert_same(const struct record *a, const struct record *b, enum record_form form)
{
    struct buffer texts[2] = {0};
    record_render(a, form, &texts[0]);
    record_render(b, form, &texts[1]);
    assert_string_equal(buffer_text(&texts[0]), buffer_text(&texts[1]));
    buffer_free(&texts[0]);
    buffer_free(&texts[1]);
}

/* Replaces the view's only record by `draft`, and returns its summary. */
static struct rows summarise(struct record draft)
{
    struct store_put put = {.partition = "ns", .ttl_ms = HOUR_MS, .replace = true};
    assert_ok(record_copy(&draft, &put.record));
    record_retain(put.record);
    assert_ok(embedded_send_put(&db, TIER_VIEW, put));
    struct rows rows = list_summaries();
    assert_int_equal(rows.count, 1);
    assert_same(rows.items[0].record, put.record, FORM_SUMMARY);
    record_release(put.record);
    assert_null(rows.items[0].record->logs.data);
    return rows;
}

/* The growing annotation moves each later member across the end of the first and second read. */
static void a_summary_is_right_wherever_it_ends(void **state)
{
    (void)state;
    assert_ok(embedded_open(&db, ":memory:"));
    struct record *record =
        embedded_new_put(&db, (struct sample){.start_ms = 123456, .padding = 9000}, NULL).record;
    struct buffer annotations = {0};
    for (int length = 1000; length < 3200; length++) {
        buffer_clear(&annotations);
        buffer_printf(&annotations,
                      "[{\"key\":\"\\\",\\\"logs\\\":\",\"value\":{\"subject\":\"%0*d\"}}]", length,
                      0);
        struct record draft = *record;
        draft.annotations = buffer_span(&annotations);
        draft.status_code = length % 4;
        draft.subject = length % 3 ? draft.subject : (struct span){0};
        struct rows rows = summarise(draft);
        rows_free(&rows);
    }
    buffer_free(&annotations);
    record_release(record);
    embedded_close(&db);
}

static void the_summary_of_a_shortened_record_says_so(void **state)
{
    (void)state;
    assert_ok(embedded_open(&db, ":memory:"));
    struct record *record = embedded_new_put(&db, (struct sample){.padding = 9000}, NULL).record;
    struct record draft = *record;
    draft.packed = span_of("{\"parts\":3}");
    draft.packed_bytes = span_of("\"AAAA\"");
    draft.size += draft.packed.length + draft.packed_bytes.length;
    struct rows rows = summarise(draft);
    assert_true(span_is(rows.items[0].record->packed, "{\"parts\":3}"));
    struct store_get get;
    assert_ok(embedded_get(&db, TIER_VIEW, 0, &get));
    assert_same(get.row.record, &draft, FORM_STORED);
    store_get_free(&get);
    rows_free(&rows);
    record_release(record);
    embedded_close(&db);
}

static void summaries_read_a_few_pages_of_each_large_record(void **state)
{
    (void)state;
    enum {
        RECORDS = 10
    };
    assert_ok(embedded_open(&db, "store.db"));
    embedded_put_many(&db, TIER_VIEW, (struct sample){.padding = 1000000}, RECORDS);
    embedded_close(&db);

    assert_ok(embedded_open(&db, "store.db"));
    sqlite3_memory_highwater(true);
    int64_t memory = sqlite3_memory_used();
    struct rows rows = list_summaries();
    assert_int_equal(rows.count, RECORDS);
    assert_in_range(rows.bytes, 1, RECORDS * 1000);
    /* What is read takes memory, in the cache or as a value, and one record has a megabyte. */
    assert_true(memory > 0);
    assert_in_range(sqlite3_memory_highwater(false) - memory, 0, 300000);
    rows_free(&rows);
    embedded_close(&db);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_summary_is_right_wherever_it_ends),
        cmocka_unit_test(the_summary_of_a_shortened_record_says_so),
        scratch_test(summaries_read_a_few_pages_of_each_large_record),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
