/* Lists and counts: the view's one query, and the primary's fan-out. */
#include "support/cosmos_rig.h"
#include "support/sample.h"

#include <stdio.h>

#define SAMPLES 240

static size_t range_position(struct rig *rig, unsigned number)
{
    char key[64] = "ns|";
    activation_id(number, key + 3);
    int id = sim_range_of(rig->sim, PRIMARY_NAME, key);
    size_t position = 0;
    while (sim_range_at(rig->sim, PRIMARY_NAME, position) != id) {
        position++;
    }
    return position;
}

static struct store_list newest(size_t limit)
{
    struct store_list list = embedded_new_list();
    list.query.limit = limit;
    return list;
}

static void merges_ranges_that_the_gateway_will_not(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 3);
    unsigned number = 0;
    for (int64_t start_ms = 1; start_ms <= 5; start_ms++) {
        while (range_position(rig, ++number) != (size_t)(start_ms - 1) % 3) {
        }
        assert_ok(embedded_put(&rig->base, TIER_PRIMARY,
                               (struct sample){.number = number, .start_ms = start_ms}));
    }
    struct store_list list = newest(3);
    assert_ok(embedded_list(&rig->base, TIER_PRIMARY, &list));
    assert_int_equal(list.rows.count, 3);
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(list.rows.items[i].key.start_ms, 5 - i);
    }
    rows_free(&list.rows);
    assert_int_equal(embedded_total(&rig->base, TIER_PRIMARY), 5);
}

#define TENTH "{\"activationId\":\"0000000000000000000000000000000a\",\"start\":1}"

static void reads_on_past_empty_pages(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 1);
    for (enum tier_id tier = 0; tier < TIER_COUNT; tier++) {
        rig_script(rig, (struct scripted[]){
                            {200, "x-ms-continuation: one\r\n", "{\"Documents\":[]}", "isquery"},
                            {200, "x-ms-continuation: two\r\n", "{\"Documents\":[]}", "tion: one"},
                            {200, "",
                             tier == TIER_VIEW ? "{\"Documents\":[" TENTH "]}"
                                               : "{\"Documents\":[{\"payload\":" TENTH "}]}",
                             "tion: two"},
                            {0}});
        rig_expect(rig, tier, newest(1), "10");
    }
}

static unsigned draw(struct rig *rig, unsigned bound)
{
    return (unsigned)(runtime_random(&rig->base.runtime) % bound);
}

static bool matches(struct rig *rig, const struct sample *sample, const struct query *query,
                    struct sort_key *key)
{
    struct record *record = embedded_new_put(&rig->base, *sample, NULL).record;
    bool passes = filter_matches(query->filter, record);
    record_release(record);
    key->start_ms = sample->start_ms;
    activation_id(sample->number, key->id);
    return !sample->ns && passes && key->start_ms >= query->since_ms &&
           key->start_ms <= query->upto_ms &&
           (!query->after || sort_key_compare(query->after, key) < 0);
}

static void check_query(struct rig *rig, const struct sample *samples, struct store_list list)
{
    struct rows expected = {0};
    for (size_t i = 0; i < SAMPLES; i++) {
        struct row row = {0};
        if (matches(rig, &samples[i], &list.query, &row.key)) {
            assert_ok(rows_add(&expected, row));
        }
    }
    rows_sort(&expected);
    for (enum tier_id tier = 0; tier < TIER_COUNT; tier++) {
        rig_pass(rig, 1);
        assert_ok(embedded_count(&rig->base, tier, &list));
        assert_int_equal(list.count, expected.count);
        assert_ok(embedded_list(&rig->base, tier, &list));
        assert_int_equal(list.rows.count,
                         min_size(expected.count, list.query.limit ? list.query.limit : SAMPLES));
        for (size_t i = 0; i < list.rows.count && i < expected.count; i++) {
            const struct row *row = &list.rows.items[i];
            assert_int_equal(sort_key_compare(&row->key, &expected.items[i].key), 0);
            assert_true(row->written_ms > 0);
            assert_true(list.query.detail == DETAIL_KEYS ||
                        (row->record->status_code == samples[row_number(row)].status_code &&
                         row->record->end_ms == row->key.start_ms + 5 &&
                         (row->record->logs.data != NULL) == (list.query.detail == DETAIL_FULL)));
        }
        rows_free(&list.rows);
    }
    rows_free(&expected);
}

/* Few distinct starts make ties everywhere, and each name begins with the one before it. */
static void check_random_queries(struct rig *rig)
{
    static const char *const names[] = {"a", "a 0", "a 00"};
    struct sample samples[SAMPLES];
    for (unsigned i = 0; i < SAMPLES; i++) {
        samples[i] = (struct sample){.ns = i % 10 ? NULL : "ns2", .number = i};
        samples[i].name = names[draw(rig, COUNT_OF(names))];
        samples[i].start_ms = 90 + draw(rig, 20);
        samples[i].status_code = (int)draw(rig, 4);
        struct store_put copy = embedded_new_put(&rig->base, samples[i], NULL);
        copy.written_ms = 1;
        assert_ok(embedded_send_put(&rig->base, TIER_VIEW, copy));
        assert_ok(embedded_put(&rig->base, TIER_PRIMARY, samples[i]));
    }
    sim_faults faults = {.empty_page_rate = 0.15,
                         .short_page_rate = 0.3,
                         .partial_count_rate = 0.3,
                         .split_rate = 0.04,
                         .throttle_rate = 0.03,
                         .unavailable_rate = 0.03};
    sim_controls_of(rig->sim, VIEW_NAME)->faults = faults;
    sim_controls_of(rig->sim, PRIMARY_NAME)->faults = faults;
    sim_controls_of(rig->sim, PRIMARY_NAME)->max_ranges = 12;
    rig->link->jitter_ms = 20;
    for (int i = 0; i < 80; i++) {
        struct store_list list = newest(draw(rig, 40));
        struct query *query = &list.query;
        struct sort_key after = {.start_ms = 90 + draw(rig, 22)};
        activation_id(draw(rig, SAMPLES), after.id);
        query->after = draw(rig, 3) ? NULL : &after;
        struct filter filter = sample_filter(&rig->base.runtime);
        query->filter = &filter;
        query->since_ms = draw(rig, 2) ? 0 : 85 + draw(rig, 20);
        query->upto_ms = draw(rig, 2) ? FOREVER_MS : 95 + draw(rig, 20);
        query->detail = draw(rig, 3);
        check_query(rig, samples, list);
    }
    assert_true(sim_range_count(rig->sim, PRIMARY_NAME) > 3);
}

static void answers_exactly_through_ties_faults_and_splits(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 3);
    check_random_queries(rig);
    assert_int_equal(rig_sent(rig, "ORDER BY c.start"), 0);
}

static void answers_exactly_from_a_container_that_openwhisk_made(void **state)
{
    struct rig *rig = *state;
    sim_account_of(rig->sim)->ranges = 2;
    sim_account_of(rig->sim)->lag_ms = HOUR_MS;
    rig_send(rig, "POST", "/dbs", NULL, "{\"id\":\"whisks\"}");
    rig_send(rig, "POST", "/dbs/whisks/colls", NULL,
             "{\"id\":\"activations\",\"partitionKey\":{\"paths\":[\"/id\"],\"kind\":\"Hash\"},"
             "\"indexingPolicy\":{\"includedPaths\":[{\"path\":\"/namespace/?\"},{\"path\":"
             "\"/start/?\"}],\"excludedPaths\":[{\"path\":\"/*\"}]}}");
    rig_start(rig, 2);
    check_random_queries(rig);
    assert_int_equal(rig_sent(rig, "ORDER BY c.namespace"), 0);
}

static void filters_by_the_time_of_writing(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 2);
    rig_pass(rig, SECOND_MS - rig_now_ms(rig) % SECOND_MS);
    int64_t first_ms = rig_now_ms(rig);
    for (unsigned i = 0; i < 3; i++) {
        struct sample sample = {.number = i, .start_ms = i};
        struct store_put copy = embedded_new_put(&rig->base, sample, NULL);
        copy.stamped = true;
        copy.written_ms = first_ms + i * SECOND_MS;
        assert_ok(embedded_put(&rig->base, TIER_PRIMARY, sample));
        assert_ok(embedded_send_put(&rig->base, TIER_VIEW, copy));
        rig_pass(rig, SECOND_MS);
    }
    for (enum tier_id tier = 0; tier < TIER_COUNT; tier++) {
        struct store_list list = newest(10);
        list.query.written_before_ms = first_ms + SECOND_MS;
        rig_expect(rig, tier, list, "0");
        list.query.written_before_ms++;
        rig_expect(rig, tier, list, "1 0");
        list.query.arrived_from_ms = first_ms + SECOND_MS + 1;
        rig_expect(rig, tier, list, "1");
    }
    struct store_list list = newest(10);
    list.query.written_before_ms = 1;
    assert_ok(embedded_put(&rig->base, TIER_VIEW, (struct sample){.number = 9}));
    rig_expect(rig, TIER_VIEW, list, "9");
}

static void a_view_list_is_one_request(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 8);
    embedded_put_many(&rig->base, TIER_VIEW, (struct sample){0}, 20);
    struct rig *reader = rig_beside(rig);
    assert_ok(rig_open(reader));
    rig_expect(reader, TIER_VIEW, newest(3), "19 18 17");
    /* The account and the definition are read beside it, in the same round trip. */
    assert_int_equal(reader->link->sent, 3);
    assert_int_equal(job_remaining_ms(&reader->base.job), MINUTE_MS - reader->link->latency_ms);
    assert_int_equal(sim_meters_of(rig->sim, VIEW_NAME)->documents_returned, 3);
    rig_expect(reader, TIER_VIEW, newest(3), "19 18 17");
    assert_int_equal(rig_sent(reader, "isquery"), 2);
    assert_int_equal(rig_sent(reader, VIEW_NAME "\n"), 1);
    rig_free(reader);
}

/* The newest rows lie in the first `hot` ranges: evenly, or all of one range before the next's. */
static void check_load(size_t ranges, size_t hot, bool layered)
{
    struct rig *rig = rig_new();
    rig_start(rig, (int)ranges);
    for (unsigned i = 0; i < 1500; i++) {
        size_t position = range_position(rig, i);
        size_t layer = position >= hot ? 0 : layered ? position + 1 : 1;
        struct sample sample = {.number = i, .start_ms = (int64_t)layer * 10000 + i};
        assert_ok(embedded_put(&rig->base, TIER_PRIMARY, sample));
    }
    static const size_t limits[] = {1, 30, 200};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        const sim_meters *meters = sim_meters_of(rig->sim, PRIMARY_NAME);
        struct store_list list = newest(limits[i]);
        sim_reset_meters(rig->sim);
        assert_ok(embedded_list(&rig->base, TIER_PRIMARY, &list));
        assert_int_equal(list.rows.count, limits[i]);
        assert_in_range(meters->documents_returned, limits[i], 3 * limits[i] + 3 * ranges);
        if (hot == ranges && !layered) {
            assert_in_range(meters->range_queries.requests, ranges, ranges + ranges / 10);
        }
        rows_free(&list.rows);
    }
    rig_free(rig);
}

static void the_fan_out_loads_little_more_than_it_returns(void **state)
{
    (void)state;
    check_load(1, 1, false);
    check_load(4, 4, false);
    check_load(50, 50, false);
    check_load(20, 1, false);
    check_load(20, 5, false);
    check_load(20, 20, true);
}

static void waits_for_a_listing_that_trails_a_split(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 1);
    embedded_put_many(&rig->base, TIER_PRIMARY, (struct sample){0}, 9);
    assert_int_equal(embedded_total(&rig->base, TIER_PRIMARY), 9);
    rig_send(rig, "GET", "/dbs/whisks/colls/activations/pkranges", NULL, "");
    sim_split(rig->sim, PRIMARY_NAME, sim_range_at(rig->sim, PRIMARY_NAME, 0));
    rig_script(rig, (struct scripted[]){{200, "", rig->answer.data, "pkranges"},
                                        {200, "x-ms-continuation: c\r\n",
                                         "{\"PartitionKeyRanges\":[]}", "pkranges"},
                                        {200, "", "{\"PartitionKeyRanges\":[]}", "continuation: c"},
                                        {0}});
    rig_expect(rig, TIER_PRIMARY, newest(4), "8 7 6 5");
    assert_int_equal(rig_script_left(rig), 0);
}

static void does_without_a_composite_index_that_is_not_ready(void **state)
{
    struct rig *rig = *state;
    static const struct scripted refusal = {400, .body = "", .when = "isquery"};
    rig_start(rig, 1);
    embedded_put_many(&rig->base, TIER_PRIMARY, (struct sample){0}, 3);
    rig_script(rig, (struct scripted[]){refusal, {0}});
    rig_expect(rig, TIER_PRIMARY, newest(2), "2 1");
    rig_expect(rig, TIER_PRIMARY, newest(2), "2 1");
    assert_int_equal(rig_sent(rig, "ORDER BY c.namespace"), 1);

    struct store_list list = newest(2);
    rig_script(rig, (struct scripted[]){refusal, {0}});
    assert_fails(embedded_list(&rig->base, TIER_PRIMARY, &list), ACTSTORE_INVALID, "refused");

    rig_pass(rig, 6 * MINUTE_MS);
    rig_expect(rig, TIER_PRIMARY, newest(2), "2 1");
    assert_int_equal(rig_sent(rig, "ORDER BY c.namespace"), 2);
}

static void pages_through_the_longest_keys(void **state)
{
    struct rig *rig = *state;
    char name[NAME_SIZE] = "";
    struct buffer nspath = {0};
    memset(name, 'n', NAME_SIZE - 1);
    buffer_printf(&nspath, "%s/%s/%s", name, name, name);
    rig_start(rig, 1);
    for (unsigned number = 1; number <= 8; number++) {
        struct buffer text = {0};
        struct store_put put = {.partition = name, .ttl_ms = HOUR_MS};
        activation_render((struct activation){.ns = name, .path = nspath.data, .number = number},
                          &text);
        assert_ok(record_import(buffer_span(&text), &put.record));
        assert_ok(embedded_send_put(&rig->base, TIER_VIEW, put));
        buffer_free(&text);
    }
    sim_controls_of(rig->sim, VIEW_NAME)->faults.short_page_rate = 1;
    struct store_list list = newest(8);
    list.partition = list.query.ns = name;
    struct filter filter = {0};
    snprintf(filter.terms[TERM_NAME], TERM_SIZE, "%s", nspath.data);
    list.query.filter = &filter;
    for (int i = 0; i < 5; i++) {
        rig_expect(rig, TIER_VIEW, list, "8 7 6 5 4 3 2 1");
    }
    assert_true(rig_sent(rig, "x-ms-continuation") > 0);
    buffer_free(&nspath);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(merges_ranges_that_the_gateway_will_not),
        rig_test(reads_on_past_empty_pages),
        rig_test(answers_exactly_through_ties_faults_and_splits),
        rig_test(answers_exactly_from_a_container_that_openwhisk_made),
        rig_test(filters_by_the_time_of_writing),
        rig_test(a_view_list_is_one_request),
        rig_test(pages_through_the_longest_keys),
        cmocka_unit_test(the_fan_out_loads_little_more_than_it_returns),
        rig_test(waits_for_a_listing_that_trails_a_split),
        rig_test(does_without_a_composite_index_that_is_not_ready),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
