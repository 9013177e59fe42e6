/* The packing store over the multiplexer and the Cosmos DB tiers, against the simulator. */
#include "packing/packing.h"

#include "packing/format.h"
#include "support/check.h"
#include "support/sample.h"
#include "support/world.h"

#include <stdio.h>
#include <stdlib.h>

#define MIB ((size_t)1 << 20)
#define LONGEST_HASH_V1_KEY 101
#define HUGE_INTEGER "18446744073709551615"

static struct {
    struct world *world;
    sim *sim;
    actstore_store *store;
    struct store *packing;

    struct job job;
    bool done;
    actstore_error *error;
    struct record *records[24]; /* released after each test */
    size_t record_count;
} rig;

static void on_done(struct call *call, actstore_error *error)
{
    (void)call;
    assert_false(rig.done);
    rig.done = true;
    rig.error = error;
}

static struct call new_call(void)
{
    rig.job = job_new(&rig.store->runtime, MINUTE_MS);
    rig.done = false;
    return call_new(&rig.job, on_done, NULL);
}

static actstore_error *await(void)
{
    assert_false(rig.done);
    while (!rig.done) {
        loop_turn(rig.store->runtime.loop, FOREVER_MS);
    }
    return rig.error;
}

static int set_up(void **state)
{
    (void)state;
    rig.world = world_new(1, 1);
    rig.sim = rig.world->sim;
    rig.store = world_init(rig.world, DIRECT);
    rig.packing = rig.store->front;
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    world_free(rig.world);
    while (rig.record_count > 0) {
        record_release(rig.records[--rig.record_count]);
    }
    return 0;
}

/* ---- Records ---- */

/* A higher number is listed earlier. `value` is one member of the result. */
static struct record *make(unsigned number, const char *value, size_t log_bytes,
                           const char *annotations)
{
    char id[ACTIVATION_ID_SIZE + 2];
    snprintf(id, sizeof id, "\"%032x\"", number);
    struct buffer logs = {0};
    struct buffer response = {0};
    struct buffer text = {0};
    buffer_append_text(&logs, "[");
    for (size_t i = 0; logs.length < log_bytes; i++) {
        buffer_printf(&logs, "\"line %zu: %1000s\",", i, "\xe6\xa2\xa8");
    }
    buffer_append_text(&logs, "\"last\"]");
    buffer_printf(&response, "{\"statusCode\":0,\"result\":{\"value\":%s,\"plain\":1}}", value);
    sample_text(&text, "activationId", id, "logs", logs.data, "response", response.data,
                annotations ? "annotations" : NULL, annotations, NULL);
    struct record *record = rig.records[rig.record_count++] = sample_import(buffer_span(&text));
    buffer_free(&logs);
    buffer_free(&response);
    buffer_free(&text);
    return record;
}

/* The cheapest record that has a part. */
static struct record *make_with_part(unsigned number)
{
    return make(number, HUGE_INTEGER, MIB / 4, NULL);
}

static void assert_same_text(const struct record *a, const struct record *b, enum record_form form)
{
    struct buffer first = {0};
    struct buffer second = {0};
    record_render(a, form, &first);
    record_render(b, form, &second);
    assert_true(span_equal(buffer_span(&first), buffer_span(&second)));
    buffer_free(&first);
    buffer_free(&second);
}

/* ---- Operations ---- */

static actstore_error *put(struct record *record)
{
    struct store_put request = {.call = new_call(), .record = record};
    rig.packing->ops->put(rig.packing, &request);
    return await();
}

/* On success, checks that it came back byte for byte. */
static actstore_error *get(const struct record *record)
{
    struct store_get request = {.call = new_call(), .ns = record->ns, .id = record->id};
    rig.packing->ops->get(rig.packing, &request);
    actstore_error *error = await();
    if (!error) {
        assert_same_text(request.row.record, record, FORM_STORED);
    }
    store_get_free(&request);
    return error;
}

static actstore_error *delete_record(const struct record *record)
{
    struct store_delete request = {.call = new_call(), .ns = record->ns, .id = record->id};
    rig.packing->ops->del(rig.packing, &request);
    actstore_error *error = await();
    buffer_free(&request.kept);
    return error;
}

/* On success, checks that the newest `count` are the `expected`. */
static actstore_error *list(enum detail detail, struct record *const expected[], size_t count)
{
    struct store_list request = {.call = new_call(), .query = query_all("orchard")};
    static const struct filter prune = {.terms[TERM_NAME] = "orchard/trees/prune"};
    request.query.filter = &prune;
    request.query.limit = count;
    request.query.detail = detail;
    rig.packing->ops->list(rig.packing, &request);
    actstore_error *error = await();
    assert_true(error || request.rows.count == count);
    for (size_t i = 0; !error && i < count; i++) {
        assert_same_text(request.rows.items[i].record, expected[i],
                         detail == DETAIL_FULL ? FORM_STORED : FORM_SUMMARY);
    }
    rows_free(&request.rows);
    return error;
}

/* Deletes the first part behind the store's back, or overwrites it with `body`. */
static void spoil_part(const struct record *record, const char *body)
{
    struct buffer bytes = {0};
    struct manifest manifest;
    char id[PART_ID_SIZE];
    record_render(record, FORM_STORED, &bytes);
    assert_ok(manifest_of(buffer_span(&bytes), &manifest));
    buffer_free(&bytes);
    part_id(&manifest, 0, id);
    assert_in_range(strlen(id), 1, LONGEST_HASH_V1_KEY);
    struct tier *primary = rig.store->tiers[TIER_PRIMARY];
    struct tier_doc doc = {
        .call = new_call(), .id = id, .body = span_of(body ? body : ""), .overwrite = true};
    (body ? primary->ops->doc_write : primary->ops->doc_delete)(primary, &doc);
    assert_ok(await());
}

static size_t document_count(void)
{
    return sim_document_count(rig.sim, PRIMARY, world_now_ms(rig.world));
}

static const char *document_of(const struct record *record)
{
    char key[NAME_SIZE + ACTIVATION_ID_SIZE];
    snprintf(key, sizeof key, "%s|%s", record->ns, record->id);
    return sim_document(rig.sim, PRIMARY, key, key, world_now_ms(rig.world));
}

static uint64_t primary_reads(void)
{
    return sim_meters_of(rig.sim, PRIMARY)->reads.requests;
}

/* ---- Tests ---- */

static void an_ordinary_record_costs_nothing(void **state)
{
    (void)state;
    struct record *record = make(1, "0.5", 2 * MIB - MIB / 32, NULL);
    assert_ok(put(record));
    assert_null(strstr(document_of(record), "_packed"));
    assert_int_equal(sim_meters_of(rig.sim, PRIMARY)->writes.requests, 1);
    assert_ok(get(record));
    assert_int_equal(primary_reads(), 1);
}

/* The fewest digits that read back as `value`, as most languages print it. */
static void append_shortest(struct buffer *out, double value)
{
    char text[32] = "";
    for (int digits = 1; strtod(text, NULL) != value; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
    }
    buffer_append_text(out, text);
}

static void fractions_come_back_as_given_without_packing(void **state)
{
    (void)state;
    uint64_t seed = 1;
    struct buffer values = {0};
    buffer_append_text(&values, "[0.3333333333333333,5e-324,1e-7,-1.5e+21,\"0.33333333333333331\"");
    for (int i = 0; i < 2000; i++) {
        double unit = (double)(random_next(&seed) >> 11) / 0x1p53;
        buffer_append_text(&values, ",");
        append_shortest(&values, (unit + 0.001) * (i % 2 ? 1 : -1000));
    }
    buffer_append_text(&values, "]");
    struct record *record = make(1, values.data, 0,
                                 "[{\"key\":\"path\",\"value\":\"a/trees/b\"},"
                                 "{\"key\":\"load\",\"value\":0.6666666666666666}]");
    sim_controls_of(rig.sim, PRIMARY)->faults.drop_reply_rate = 1;
    struct store_put request = {.call = new_call(), .record = record};
    rig.packing->ops->put(rig.packing, &request);
    while (document_count() == 0) {
        world_run(rig.world, 1);
    }
    sim_controls_of(rig.sim, PRIMARY)->faults.drop_reply_rate = 0;
    assert_ok(await());
    assert_null(strstr(document_of(record), "_packed"));
    assert_contains(document_of(record), "[0.33333333333333331,");
    assert_ok(get(record));
    assert_ok(list(DETAIL_FULL, &record, 1));
    assert_ok(list(DETAIL_SUMMARY, &record, 1));
    assert_non_null(sim_document(rig.sim, VIEW, record->ns, record->id, world_now_ms(rig.world)));
    buffer_free(&values);
}

/* As a backup of the container spells it. */
static void a_fraction_in_17_digits_is_kept_and_repeats_its_shortest_form(void **state)
{
    (void)state;
    struct record *longer = make(1, "0.33333333333333331", 0, NULL);
    assert_ok(put(longer));
    assert_ok(get(longer));
    assert_ok(put(make(2, "0.3333333333333333", 0, NULL)));
    assert_ok(put(make(2, "0.33333333333333331", 0, NULL)));
    assert_fails(put(make(2, "0.33333333333333337", 0, NULL)), ACTSTORE_CONFLICT, "");
}

static void awkward_values_ride_inside_a_marked_record(void **state)
{
    (void)state;
    struct buffer deep = {0};
    append_repeated(&deep, "[", JSON_MAX_DEPTH - 3);
    append_repeated(&deep, "]", JSON_MAX_DEPTH - 3);
    const char *values[] = {
        HUGE_INTEGER,           "1e400",  "-0.0", "\"\\ud83c\"", "{\"a\":1,\"a\":2}",
        "5.000000000000001e16", deep.data};
    for (unsigned i = 0; i < COUNT_OF(values); i++) {
        struct record *record = make(i, values[i], 0, NULL);
        assert_ok(put(record));
        assert_ok(put(record));
        assert_ok(get(record));
        assert_ok(list(DETAIL_FULL, &record, 1));
        assert_contains(document_of(record), "{\"key\":\"shortened\"");
        assert_contains(document_of(record), "\"result\":{\"plain\":1,\"_shortened\":");
        assert_contains(document_of(record), "\"logs\":[\"last\"]");
    }
    assert_int_equal(document_count(), COUNT_OF(values));
    buffer_free(&deep);
}

static void a_large_record_travels_in_parts(void **state)
{
    (void)state;
    struct record *records[] = {make(3, "1", 0, NULL), make(2, "1", 2 * MIB, NULL),
                                make(1, "1", 0, NULL)};
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        assert_ok(put(records[i]));
    }
    assert_int_equal(document_count(), 3 + 3);
    assert_contains(document_of(records[1]), "\"logs\":[\"line 0:");
    assert_contains(document_of(records[1]), "Logs were shortened by ");
    assert_contains(document_of(records[1]), "\"result\":{\"value\":1,\"plain\":1}");
    assert_ok(list(DETAIL_SUMMARY, records, 3));
    assert_int_equal(primary_reads(), 0);
    assert_ok(list(DETAIL_FULL, records, 3));
    assert_ok(get(records[1]));
}

static void numbers_that_the_service_lengthens_count_as_lengthened(void **state)
{
    (void)state;
    static const char *const pieces[] = {"1e14,", "0.3333333333333333,"};
    for (unsigned i = 0; i < COUNT_OF(pieces); i++) {
        struct buffer numbers = {0};
        buffer_append_text(&numbers, "[");
        append_repeated(&numbers, pieces[i], i == 0 ? MIB / 7 : 2 * MIB / 20);
        buffer_append_text(&numbers, "0]");
        struct record *record = make(i, numbers.data, 0, NULL);
        assert_ok(put(record));
        assert_contains(document_of(record), "_packed");
        assert_ok(get(record));
        buffer_free(&numbers);
    }
}

static void summaries_are_exact_when_annotations_were_cut(void **state)
{
    (void)state;
    const char *annotations =
        "[{\"key\":\"n\",\"value\":1e400},{\"key\":\"path\",\"value\":\"a/trees/b\"}]";
    struct record *records[7];
    for (unsigned i = 0; i < COUNT_OF(records); i++) {
        records[i] = make(9 - i, "1", i == 2 ? MIB / 4 : 0, annotations);
        assert_ok(put(records[i]));
    }
    assert_contains(document_of(records[0]), "\"annotations\":[{\"key\":\"path\"");
    assert_ok(list(DETAIL_SUMMARY, records, COUNT_OF(records)));
}

static void another_spelling_is_the_same_record(void **state)
{
    (void)state;
    /* Only the integer is packed, so each order of packed and plain comes up. */
    static const char *const spellings[][2] = {
        {"1e19", "10000000000000000000"}, {"10000000000000000000", "1e19"}, {"1e400", "10e399"}};
    for (unsigned i = 0; i < COUNT_OF(spellings); i++) {
        struct record *first = make(i, spellings[i][0], MIB / 4, NULL);
        assert_ok(put(first));
        size_t documents = document_count();
        assert_ok(put(make(i, spellings[i][1], MIB / 4, NULL)));
        assert_int_equal(document_count(), documents);
        if (i > 0) {
            assert_ok(get(first));
        }
    }
}

static void a_conflict_leaves_only_the_stored_parts(void **state)
{
    (void)state;
    struct record *record = make_with_part(1);
    assert_ok(put(record));
    assert_fails(put(make(1, "18446744073709551614", MIB / 4, NULL)), ACTSTORE_CONFLICT,
                 "different");
    assert_fails(put(make(1, "1", 0, NULL)), ACTSTORE_CONFLICT, "different");
    assert_int_equal(document_count(), 2);
    assert_ok(get(record));
}

static void parts_are_deleted_with_their_record(void **state)
{
    (void)state;
    struct record *record = make_with_part(1);
    assert_ok(put(record));
    assert_ok(delete_record(record));
    assert_int_equal(document_count(), 1);
    assert_fails(get(record), ACTSTORE_NOT_FOUND, "");
    assert_fails(put(record), ACTSTORE_CONFLICT, "deleted");
    assert_int_equal(document_count(), 1);

    spoil_part(record, "\"as a delete that stopped half-way leaves it\"");
    assert_fails(delete_record(record), ACTSTORE_NOT_FOUND, "");
    assert_int_equal(document_count(), 1);
}

static void damage_is_an_error_that_a_repeated_put_repairs(void **state)
{
    (void)state;
    static const char *const damage[][2] = {
        {NULL, "part 1 of 1 is missing"}, {"\"AAAA\"", "SHA-256"}, {"\"?\"", "base64"}};
    struct record *record = make_with_part(1);
    assert_ok(put(record));
    for (size_t i = 0; i < COUNT_OF(damage); i++) {
        spoil_part(record, damage[i][0]);
        assert_fails(get(record), ACTSTORE_CORRUPT, damage[i][1]);
        assert_fails(list(DETAIL_FULL, &record, 1), ACTSTORE_CORRUPT, record->id);
        assert_ok(put(record));
        assert_ok(get(record));
    }
}

static void a_list_is_full_although_a_record_is_expiring(void **state)
{
    (void)state;
    struct record *expiring = make_with_part(3);
    struct record *others[] = {make(4, "1", 0, NULL), make_with_part(2), make(1, "1", 0, NULL)};
    assert_ok(put(expiring));
    world_run(rig.world, 7 * DAY_MS - MINUTE_MS);
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        assert_ok(put(others[i]));
    }
    spoil_part(expiring, NULL);
    assert_fails(get(expiring), ACTSTORE_NOT_FOUND, "");
    assert_ok(list(DETAIL_FULL, others, 2));
    assert_ok(list(DETAIL_FULL, others, 3));
}

static void unpacking_drops_what_was_deleted_and_refuses_too_much(void **state)
{
    (void)state;
    struct record *record = make_with_part(1);
    assert_ok(put(record));
    struct store_get stored = {.call = new_call(), .ns = record->ns, .id = record->id};
    mux_store(rig.store->mux)->ops->get(mux_store(rig.store->mux), &stored);
    assert_ok(await());
    assert_ok(delete_record(record));

    struct rows rows = {0};
    struct record *shortened = stored.row.record;
    struct record *oversized = NULL;
    struct record draft = *shortened;
    draft.logs = span_of("[]");
    assert_ok(record_copy(&draft, &oversized));
    while (rows.count * record->size <= ROWS_MAX_BYTES) {
        assert_ok(rows_add(&rows, row_of(record_retain(oversized), 0)));
    }
    struct unpack unpack = {.call = new_call(), .rows = &rows, .detail = DETAIL_FULL};
    packing_unpack(rig.packing, &unpack);
    assert_fails(await(), ACTSTORE_TOO_LARGE, "256 MiB");

    rows_slice(&rows, 0, 6);
    unpack.call = new_call();
    packing_unpack(rig.packing, &unpack);
    assert_ok(await());
    assert_int_equal(rows.count + rows.bytes, 0);
    rows_free(&rows);
    record_release(oversized);
    store_get_free(&stored);
}

static void records_survive_faults_and_lagging_replicas(void **state)
{
    (void)state;
    sim_account_of(rig.sim)->consistency = SIM_EVENTUAL;
    sim_account_of(rig.sim)->lag_ms = 500;
    sim_controls_of(rig.sim, PRIMARY)->faults =
        (sim_faults){.throttle_rate = 0.1, .unavailable_rate = 0.1, .drop_reply_rate = 0.1};
    for (unsigned i = 0; i < 12; i++) {
        struct record *record = make_with_part(i);
        assert_ok(put(record));
        /* A replica may lack the record itself, but one that is found is whole. */
        actstore_error *error = get(record);
        assert_true(!error || error_is(error, ACTSTORE_NOT_FOUND));
        actstore_error_free(error);
        world_run(rig.world, SECOND_MS);
        assert_ok(get(record));
    }
}

static void a_lagging_replica_does_not_shorten_a_list(void **state)
{
    (void)state;
    world_run(rig.world, 2 * HOUR_MS);
    sim_account_of(rig.sim)->consistency = SIM_EVENTUAL;
    sim_account_of(rig.sim)->lag_ms = HOUR_MS;
    struct record *record = make_with_part(1);
    struct store_get stored = {.ns = record->ns, .id = record->id};
    assert_ok(put(record));
    while (!stored.row.record) {
        stored.call = new_call();
        mux_store(rig.store->mux)->ops->get(mux_store(rig.store->mux), &stored);
        actstore_error_free(await());
    }
    /* One read in four is stale, so some of these meet neither the part nor the record. */
    struct rows rows = {0};
    for (int i = 0; i < 60; i++) {
        assert_ok(rows_add(&rows, row_of(record_retain(stored.row.record), 0)));
    }
    struct unpack unpack = {.call = new_call(), .rows = &rows, .detail = DETAIL_FULL};
    packing_unpack(rig.packing, &unpack);
    assert_ok(await());
    assert_int_equal(rows.count, 60);
    rows_free(&rows);
    store_get_free(&stored);
}

#define packing_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        packing_test(an_ordinary_record_costs_nothing),
        packing_test(fractions_come_back_as_given_without_packing),
        packing_test(a_fraction_in_17_digits_is_kept_and_repeats_its_shortest_form),
        packing_test(awkward_values_ride_inside_a_marked_record),
        packing_test(a_large_record_travels_in_parts),
        packing_test(numbers_that_the_service_lengthens_count_as_lengthened),
        packing_test(summaries_are_exact_when_annotations_were_cut),
        packing_test(another_spelling_is_the_same_record),
        packing_test(a_conflict_leaves_only_the_stored_parts),
        packing_test(parts_are_deleted_with_their_record),
        packing_test(damage_is_an_error_that_a_repeated_put_repairs),
        packing_test(a_list_is_full_although_a_record_is_expiring),
        packing_test(unpacking_drops_what_was_deleted_and_refuses_too_much),
        packing_test(records_survive_faults_and_lagging_replicas),
        packing_test(a_lagging_replica_does_not_shorten_a_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
