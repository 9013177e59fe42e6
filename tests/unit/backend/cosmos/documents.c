/* Single documents in both containers: records, tombstones, tier_docs, and reading one's own
 * writes. */
#include "support/cosmos_rig.h"

#include <stdio.h>

#define ID_7 "00000000000000000000000000000007"

static const char *stored(struct rig *rig, const char *container, const char *key, const char *id)
{
    const char *document = sim_document(rig->sim, container, key, id, rig_now_ms(rig));
    return document ? document : "";
}

static void the_primary_holds_what_openwhisk_would_write(void **state)
{
    struct rig *rig = *state;
    rig->base.settings.cluster_id = "east";
    rig_start(rig, 3);
    struct store_put put = {.stamped = true};
    assert_ok(record_import(
        span_of(
            "{\"namespace\":\"a b@c\",\"name\":\"resize\",\"activationId\":\"" ID_7 "\","
            "\"subject\":\"tester\",\"version\":\"0.0.2\",\"publish\":false,\"start\":5,"
            "\"end\":9,\"duration\":4,\"updated\":11,\"logs\":[],\"response\":{\"statusCode\":1},"
            "\"annotations\":[{\"key\":\"path\",\"value\":\"shared/img/resize\"},"
            "{\"key\":\"kind\",\"value\":\"sequence\"}]}"),
        &put.record));
    assert_ok(embedded_send_put(&rig->base, TIER_PRIMARY, put));
    assert_contains(stored(rig, PRIMARY_NAME, "a b@c|" ID_7, "a b@c|" ID_7),
                    "\"entityType\":\"activation\",\"updated\":11,\"_c\":{\"nspath\":\"a b@c/img/"
                    "resize\",\"deleteLogs\":false},\"_clusterId\":\"east\",\"_by\":\"actstore\"");
}

static void a_put_learns_when_it_was_written(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 1);
    struct store *store = &rig_tier(rig, TIER_PRIMARY)->store;
    for (unsigned stamped = 0; stamped < 2; stamped++) {
        struct ending ending;
        struct store_get get;
        rig_pass(rig, 1700);
        buffer_clear(&rig->sent);
        struct store_put put =
            embedded_new_put(&rig->base, (struct sample){.number = stamped}, &ending);
        put.stamped = stamped;
        store->ops->put(store, &put);
        assert_ok(embedded_await(&rig->base, &ending));
        assert_int_equal(rig_sent(rig, "return=minimal"), !stamped);
        assert_ok(embedded_get(&rig->base, TIER_PRIMARY, stamped, &get));
        assert_in_range(put.written_ms - get.row.written_ms, 0, stamped ? 0 : SECOND_MS);
        record_release(put.record);
        row_free(&get.row);
    }
}

static void a_copy_has_its_sort_keys_and_its_own_ttl(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 3);
    struct sample sample = {.number = 7, .start_ms = 42};
    struct store_put put = embedded_new_put(&rig->base, sample, NULL);
    put.written_ms = 1234;
    put.ttl_ms = 2999;
    assert_ok(embedded_send_put(&rig->base, TIER_VIEW, put));
    assert_contains(stored(rig, VIEW_NAME, "ns", ID_7),
                    "\"_k\":\"ns//0000000000000042" ID_7
                    "\",\"_n\":\"ns//action//0000000000000042" ID_7 "\",\"_w\":1234,\"ttl\":2");
    assert_fails(embedded_put(&rig->base, TIER_VIEW, sample), ACTSTORE_CONFLICT, "");

    sample.status_code = 2;
    put = embedded_new_put(&rig->base, sample, NULL);
    put.replace = put.stamped = true;
    put.written_ms = 99;
    put.ttl_ms = 1;
    assert_ok(embedded_send_put(&rig->base, TIER_VIEW, put));
    assert_contains(stored(rig, VIEW_NAME, "ns", ID_7), "\"_f\":2,\"_s\":99,\"_w\":99,\"ttl\":1");
    struct store_get get;
    assert_ok(embedded_get(&rig->base, TIER_VIEW, 7, &get));
    assert_int_equal(get.row.written_ms, 99);
    row_free(&get.row);
    rig_pass(rig, SECOND_MS);
    assert_fails(rig_get(rig, TIER_VIEW, 7), ACTSTORE_NOT_FOUND, "");
}

static void a_tombstone_hides_its_record_and_keeps_the_key(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 2);
    for (enum tier_id tier = 0; tier < TIER_COUNT; tier++) {
        struct store_get get;
        embedded_put_many(&rig->base, tier, (struct sample){.number = 1}, 3);
        assert_ok(embedded_delete(&rig->base, tier, 2, span_of("{\"parts\":3}")));
        assert_fails(embedded_get(&rig->base, tier, 2, &get), ACTSTORE_NOT_FOUND, "");
        assert_true(get.deleted);
        assert_string_equal(buffer_text(&get.remains), tier == TIER_VIEW ? "" : "{\"parts\":3}");
        buffer_free(&get.remains);
        assert_fails(embedded_get(&rig->base, tier, 9, &get), ACTSTORE_NOT_FOUND, "");
        assert_false(get.deleted);
        assert_fails(embedded_put(&rig->base, tier, (struct sample){.number = 2}),
                     ACTSTORE_CONFLICT, "");
        rig_expect(rig, tier, embedded_new_list(), "3 1");
        assert_int_equal(embedded_total(&rig->base, tier), 2);
    }
    /* OpenWhisk's soft delete leaves the whole record in place. */
    struct store_get get;
    rig_plant(rig, "ns|" ID_7,
              "\"namespace\":\"ns\",\"activationId\":\"" ID_7 "\",\"start\":1,\"_deleted\":true");
    assert_fails(embedded_get(&rig->base, TIER_PRIMARY, 7, &get), ACTSTORE_NOT_FOUND, "");
    assert_true(get.deleted);
    assert_int_equal(embedded_total(&rig->base, TIER_PRIMARY), 2);
}

static void docs_change_only_from_the_version_seen(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 2);
    for (enum tier_id tier = 0; tier < TIER_COUNT; tier++) {
        const struct tier_ops *ops = rig_tier(rig, tier)->ops;
        struct tier_doc doc = {.id = "|route|a b@c&d.e-f_",
                               .body = span_of("{\"namespace\":\"ns\",\"start\":1}")};
        struct tier_doc rival = doc;
        assert_fails(embedded_doc(&rig->base, tier, ops->doc_read, &doc), ACTSTORE_NOT_FOUND, "");
        assert_ok(embedded_doc(&rig->base, tier, ops->doc_write, &doc));
        assert_fails(embedded_doc(&rig->base, tier, ops->doc_write, &rival), ACTSTORE_CONFLICT, "");
        assert_int_equal(embedded_total(&rig->base, tier), 0);
        assert_ok(embedded_doc(&rig->base, tier, ops->doc_read, &rival));
        assert_string_equal(rival.found.data, doc.body.data);
        assert_string_equal(rival.version, doc.version);
        assert_in_range(rig_now_ms(rig) - rival.modified_ms, 0, 2 * SECOND_MS);
        assert_ok(embedded_doc(&rig->base, tier, ops->doc_write, &rival));
        assert_fails(embedded_doc(&rig->base, tier, ops->doc_write, &doc), ACTSTORE_CONFLICT, "");
        assert_ok(embedded_doc(&rig->base, tier, ops->doc_delete, &doc));
        assert_ok(embedded_doc(&rig->base, tier, ops->doc_delete, &doc));
        assert_fails(embedded_doc(&rig->base, tier, ops->doc_write, &rival), ACTSTORE_CONFLICT, "");
        doc.overwrite = true;
        assert_ok(embedded_doc(&rig->base, tier, ops->doc_write, &doc));
        rig_pass(rig, 2 * DAY_MS);
        assert_int_equal(*stored(rig, tier == TIER_VIEW ? VIEW_NAME : PRIMARY_NAME, doc.id, doc.id),
                         tier == TIER_VIEW ? '{' : '\0');
        doc.id = "|a/b";
        assert_fails(embedded_doc(&rig->base, tier, ops->doc_write, &doc), ACTSTORE_INVALID, "id");
        buffer_free(&rival.found);
    }
}

static void lag(struct rig *rig)
{
    sim_account_of(rig->sim)->lag_ms = HOUR_MS;
    sim_account_of(rig->sim)->behind_token_rate = 0.5;
}

static void reads_its_own_writes_through_lag_and_splits(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 3);
    lag(rig);
    for (unsigned i = 0; i < 120; i++) {
        enum tier_id tier = i % 2;
        const char *name = tier == TIER_VIEW ? VIEW_NAME : PRIMARY_NAME;
        assert_ok(embedded_put(&rig->base, tier, (struct sample){.number = i}));
        if (i % 5 == 0) {
            char key[64] = "ns|";
            activation_id(i, key + 3);
            sim_split(rig->sim, name, sim_range_of(rig->sim, name, tier == TIER_VIEW ? "ns" : key));
        }
        assert_ok(rig_get(rig, tier, i));
        assert_int_equal(embedded_total(&rig->base, tier), i / 2 + 1);
    }
    /* Only ever one range's token. */
    for (const char *at = rig->sent.data; (at = strstr(at, "x-ms-session-token")); at++) {
        assert_int_equal(at[strcspn(at, ",\r")], '\r');
    }
}

static void reads_again_if_a_split_voided_its_token(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 1);
    assert_ok(embedded_put(&rig->base, TIER_VIEW, (struct sample){.number = 1}));
    assert_ok(rig_get(rig, TIER_VIEW, 1));
    sim_split(rig->sim, VIEW_NAME, 0);
    int child = sim_range_of(rig->sim, VIEW_NAME, "ns");
    char lagging[128];
    char inherited[64];
    snprintf(lagging, sizeof lagging,
             "x-ms-session-token: %d:-1#0\r\nx-ms-documentdb-partitionkeyrangeid: %d\r\n", child,
             child);
    snprintf(inherited, sizeof inherited, "x-ms-session-token: %d:", child);
    rig_script(rig, (struct scripted[]){{404, lagging, .when = "x-ms-session-token: 0:"}, {0}});
    assert_ok(rig_get(rig, TIER_VIEW, 1));
    assert_int_equal(rig_script_left(rig), 0);
    assert_int_equal(rig_sent(rig, inherited), 1);
    assert_int_equal(rig_sent(rig, lagging), 0);
}

/* How many of 40 fresh clients fail to get record 1, after `prepare`. */
static int misses(struct rig *rig, void (*prepare)(struct rig *writer, struct rig *reader))
{
    int count = 0;
    for (int i = 0; i < 40; i++) {
        struct rig *reader = rig_beside(rig);
        assert_ok(rig_open(reader));
        if (prepare) {
            prepare(rig, reader);
        }
        actstore_error *error = rig_get(reader, TIER_VIEW, 1);
        count += error != NULL;
        actstore_error_free(error);
        if (!prepare) {
            assert_int_equal(rig_sent(reader, "/colls/"), 1);
        }
        rig_free(reader);
    }
    return count;
}

static void hand_over_session(struct rig *writer, struct rig *reader)
{
    const struct tier_ops *ops = rig_tier(writer, TIER_VIEW)->ops;
    struct buffer session = {0};
    ops->session_export(rig_tier(writer, TIER_VIEW), &session);
    assert_true(ops->session_import(rig_tier(reader, TIER_VIEW), buffer_span(&session)));
    assert_false(ops->session_import(rig_tier(reader, TIER_VIEW), span_of("damaged")));
    buffer_free(&session);
}

static void meet_a_conflict(struct rig *writer, struct rig *reader)
{
    (void)writer;
    assert_fails(embedded_put(&reader->base, TIER_VIEW, (struct sample){.number = 1}),
                 ACTSTORE_CONFLICT, "");
}

static void a_session_comes_from_a_conflict_or_another_handle(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 4);
    lag(rig);
    assert_ok(embedded_put(&rig->base, TIER_VIEW, (struct sample){.number = 1}));
    assert_true(misses(rig, NULL) > 0);
    assert_int_equal(misses(rig, hand_over_session), 0);
    assert_int_equal(misses(rig, meet_a_conflict), 0);
}

static void drops_the_session_of_a_container_that_was_created_anew(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 1);
    embedded_put_many(&rig->base, TIER_PRIMARY, (struct sample){0}, 5);
    assert_int_equal(embedded_total(&rig->base, TIER_PRIMARY), 5);
    assert_int_equal(rig_send(rig, "DELETE", "/dbs/whisks/colls/" PRIMARY_NAME, NULL, ""), 204);
    struct rig *admin = rig_beside(rig);
    rig_start(admin, 1);
    rig_free(admin);
    assert_int_equal(embedded_total(&rig->base, TIER_PRIMARY), 0);
}

static void learns_its_ranges_in_the_background(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 4);
    struct tier *view = rig_tier(rig, TIER_VIEW);
    assert_int_equal(view->ops->range_count(view), 0);
    assert_int_equal(view->ops->range_of(view, "a"), 0);
    assert_int_equal(rig->base.runtime.background, 1);
    rig_pass(rig, 2 * SECOND_MS);
    assert_int_equal(view->ops->range_count(view), 4);
    for (char name[] = "b"; *name <= 'z'; ++*name) {
        assert_int_equal(view->ops->range_of(view, name) == view->ops->range_of(view, "a"),
                         sim_range_of(rig->sim, VIEW_NAME, name) ==
                             sim_range_of(rig->sim, VIEW_NAME, "a"));
    }
    /* A write's reply reveals a split of its own range, and time any other. */
    sim_split(rig->sim, VIEW_NAME, sim_range_of(rig->sim, VIEW_NAME, "ns"));
    assert_ok(embedded_put(&rig->base, TIER_VIEW, (struct sample){0}));
    rig_pass(rig, SECOND_MS);
    assert_int_equal(view->ops->range_count(view), 5);
    sim_split(rig->sim, VIEW_NAME, sim_range_at(rig->sim, VIEW_NAME, 0));
    rig_pass(rig, 6 * MINUTE_MS);
    assert_int_equal(view->ops->range_count(view), 5);
    rig_pass(rig, SECOND_MS);
    assert_int_equal(view->ops->range_count(view), 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(the_primary_holds_what_openwhisk_would_write),
        rig_test(a_put_learns_when_it_was_written),
        rig_test(a_copy_has_its_sort_keys_and_its_own_ttl),
        rig_test(a_tombstone_hides_its_record_and_keeps_the_key),
        rig_test(docs_change_only_from_the_version_seen),
        rig_test(reads_its_own_writes_through_lag_and_splits),
        rig_test(reads_again_if_a_split_voided_its_token),
        rig_test(a_session_comes_from_a_conflict_or_another_handle),
        rig_test(drops_the_session_of_a_container_that_was_created_anew),
        rig_test(learns_its_ranges_in_the_background),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
