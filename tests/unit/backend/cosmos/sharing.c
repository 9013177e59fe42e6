/* A primary that other programs use too: what they leave in it, and what they can read of ours. */
#include "support/openwhisk.h"
#include "support/persisting.h"
#include "support/sample.h"

#include <stdio.h>

#define DOCUMENTS "/dbs/whisks/colls/" PRIMARY "/docs"
#define DOCUMENT_LIMIT_BYTES ((size_t)2 << 20)
#define KEY_1 "guest|00000000000000000000000000000001"

static const char *stored(struct world *world, const char *key)
{
    return sim_document(world->sim, PRIMARY, key, key, world_now_ms(world));
}

static void assert_lists(actstore_store *store, const char *ns, const char *terms, const char *text)
{
    actstore_query *query = query_of(ns, terms);
    actstore_result *result = NULL;
    assert_int_equal(actstore_list(store, query, &result, NULL), ACTSTORE_OK);
    assert_non_null(strstr(actstore_result_json(result, NULL), text));
    actstore_result_free(result);
    actstore_query_free(query);
}

/* Puts the sample with one member replaced, and returns its document. */
static const char *put_sample(struct world *world, actstore_store *store, uint64_t number,
                              const char *name, const char *value)
{
    char id[ACTIVATION_ID_SIZE];
    char quoted[ACTIVATION_ID_SIZE + 2];
    char key[NAME_SIZE];
    struct buffer text = {0};
    snprintf(quoted, sizeof quoted, "\"%s\"", activation_id(number, id));
    snprintf(key, sizeof key, "orchard|%s", id);
    sample_text(&text, "activationId", quoted, name, value, NULL);
    for (int repeat = 0; repeat < 2; repeat++) {
        assert_int_equal(actstore_put(store, text.data, text.length, 0, NULL, NULL), ACTSTORE_OK);
    }
    buffer_free(&text);
    return stored(world, key);
}

static void what_openwhisk_cannot_read_is_packed(void **state)
{
    struct world *world = *state;
    static const struct {
        const char *name, *value;
        const char *unreadable; /* our readers get it, and the document does not hold it */
        bool in_summary;
    } cases[] = {
        {"version", "\"0.0.0\"", "\"version\":\"0.0.0\"", true},
        {"version", "\"00\"", "\"version\":\"00\"", true},
        {"version", "\"1.2147483648\"", "2147483648", true},
        {"subject", "\"abc\"", "\"abc\"", false},
        {"subject", "\" abcd\\t \"", "abcd\\t", false},
        {"subject", "\"\xc3\xa9\xc3\xa9\xc3\xa9\"", "\xc3\xa9", false},
        {"response", "{\"statusCode\":0,\"size\":2147483648}", "2147483648", false},
        {"annotations", "[{\"key\":\"a\",\"value\":1,\"init\":\"yes\"}]", "\"init\"", true},
        {"annotations", "[{\"key\":\"a\",\"value\":1,\"\\u0065ncryption\":7}]", "ncryption", true},
        {"logs", "[\"a\xef\xbf\xbf\"]", "\xef\xbf\xbf", false},
        {"logs", "[\"~\\uFFFF\"]", "~", false}};
    actstore_store *store = world_init(world, DIRECT);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *document = put_sample(world, store, i, cases[i].name, cases[i].value);
        assert_contains(document, "\"_packed\"");
        assert_null(strstr(document, cases[i].unreadable));
        assert_lists(store, "orchard", "limit=1 docs=true", cases[i].unreadable);
        if (cases[i].in_summary) {
            assert_lists(store, "orchard", "limit=1", cases[i].unreadable);
        }
    }
}

static void what_openwhisk_can_just_read_is_not_packed(void **state)
{
    struct world *world = *state;
    static const char *const cases[][2] = {
        {"version", "\"0.1\""},
        {"version", "\"2147483647.0.0\""},
        {"subject", "\"a b c\""},
        {"subject", "\"a\xf0\x9f\x8d\x90\xf0\x9f\x8d\x90\""},
        {"response", "{\"statusCode\":0,\"size\":2147483647}"},
        {"annotations", "[{\"key\":\"init\",\"value\":{\"init\":1},\"init\":true,"
                        "\"encryption\":\"aes-128\"}]"}};
    actstore_store *store = world_init(world, DIRECT);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(strstr(put_sample(world, store, i, cases[i][0], cases[i][1]), "_packed"));
    }
}

static void a_key_that_holds_another_document_is_one_conflict(void **state)
{
    struct world *world = *state;
    static const char *const documents[] = {"{\"id\":\"" KEY_1 "\",\"entityType\":\"action\"}",
                                            "{\"id\":\"" KEY_1 "\"}"};
    actstore_store *store = world_init(world, DIRECT);
    for (size_t i = 0; i < 2 * COUNT_OF(documents); i++) {
        stranger_upsert(world, DOCUMENTS, KEY_1, span_of(documents[i / 2]));
        sim_reset_meters(world->sim);
        struct activation activation = {.number = 1, .log_bytes = i % 2 * DOCUMENT_LIMIT_BYTES};
        assert_fails(try_put(store, activation), ACTSTORE_CONFLICT, "other than an activation");
        assert_in_range(sim_meters_of(world->sim, PRIMARY)->reads.requests, 1, 2);
        assert_int_equal(sim_document_count(world->sim, PRIMARY, world_now_ms(world)), 1);
    }
}

/* OpenWhisk's document for it is a few bytes short of the limit. */
static void put_largest(struct world *world, uint64_t number)
{
    struct activation activation = {.ns = "guest",
                                    .number = number,
                                    .start_ms = world_now_ms(world),
                                    .result = "{\"last\":true}"};
    struct buffer text = {0};
    activation_render(activation, &text);
    activation.log_bytes = DOCUMENT_LIMIT_BYTES - text.length - 150;
    buffer_free(&text);
    openwhisk_put(world, activation);
}

static void a_record_whose_copy_would_not_fit_is_listed_whole(void **state)
{
    struct world *world = *state;
    openwhisk_create_container(world, DAY_MS);
    actstore_store *store = world_init(world, FED);
    world_run(world, HOUR_MS);
    struct persisting persister;
    persisting_start(&persister, world_open(world, ""), "view");
    put_largest(world, 1);
    world_run(world, 10 * SECOND_MS);
    assert_lists(store, "guest", "since=1m", "\"value\":\"guest/hello\"");
    world_run(world, 10 * SECOND_MS);

    sim_reset_meters(world->sim);
    assert_lists(store, "guest", "since=1m", "\"value\":\"guest/hello\"}]");
    assert_int_equal(sim_meters_of(world->sim, PRIMARY)->reads.requests, 0);
    assert_lists(store, "guest", "since=1m docs=true", "xxx\"]");
    assert_lists(store, "guest", "since=1m docs=true", "{\"last\":true}");
    assert_int_equal(sim_meters_of(world->sim, PRIMARY)->range_queries.requests, 0);

    actstore_result *result = NULL;
    assert_int_equal(actstore_check(store, 0, &result, NULL), ACTSTORE_OK);
    assert_int_equal(actstore_result_count(result), 0);
    actstore_result_free(result);
    assert_ok(try_delete(store, "guest", 1));
    assert_numbers(ask_list(store, "guest", "since=1m docs=true"), "");
    persisting_stop(world, &persister);
}

static void a_handle_that_was_used_before_init_recovers(void **state)
{
    struct world *world = *state;
    actstore_store *early = world_open(world, "");
    assert_fails(try_get(early, "guest", 1), ACTSTORE_SETUP, "no container");
    assert_fails(try_put(early, (struct activation){.number = 1}), ACTSTORE_SETUP, "init");
    world_init(world, DIRECT);
    world_put(world, early, 1, 0);
    assert_numbers(ask_list(early, "guest", "limit=5"), "1");
    assert_fails(
        try_get(world_open(world, "primary.container=typo view.container=other"), "guest", 1),
        ACTSTORE_SETUP, "no container typo");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        world_test(what_openwhisk_cannot_read_is_packed),
        world_test(what_openwhisk_can_just_read_is_not_packed),
        world_test(a_key_that_holds_another_document_is_one_conflict),
        world_test(a_record_whose_copy_would_not_fit_is_listed_whole),
        world_test(a_handle_that_was_used_before_init_recovers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
