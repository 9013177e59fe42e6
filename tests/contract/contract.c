/* What every store promises, whatever it is built on and whoever answers. */
#include "contract/subject.h"

#include <inttypes.h>
#include <stdio.h>

#define ID(digit) "0000000000000000000000000000000" #digit

static struct subject *subject;
static actstore_store *store;
static char ns[64];
static int64_t now_ms;

static int enter_namespace(void **state)
{
    static int tests;
    (void)state;
    snprintf(ns, sizeof ns, "user%d@example.com_My Space", ++tests);
    now_ms = subject->now_ms(subject);
    return 0;
}

static struct activation aged(uint64_t number, int64_t age_ms)
{
    return (struct activation){.ns = ns, .number = number, .start_ms = now_ms - age_ms};
}

static void put_aged(uint64_t number, int64_t age_ms)
{
    assert_ok(try_put(store, aged(number, age_ms)));
}

static void advance(int64_t by_ms)
{
    if (subject->advance) {
        subject->advance(subject, by_ms);
    } else {
        skip();
    }
    now_ms = subject->now_ms(subject);
}

/* Frees the result. */
static void assert_json(actstore_result *result, const char *member, const char *expected)
{
    struct span json = {0};
    assert_non_null(result);
    json.data = actstore_result_json(result, &json.length);
    if (json.data[0] == '[') {
        json.data = actstore_result_item(result, 0, &json.length);
    }
    struct span actual = member ? json_member(json, member) : json;
    bool equal = false;
    assert_ok(json_equal(actual.data ? actual : span_of("null"), span_of(expected), &equal));
    if (!equal) {
        fail_msg("expected %.300s in %.*s", expected, (int)min_size(json.length, 900), json.data);
    }
    actstore_result_free(result);
}

static actstore_result *got(uint64_t number, int32_t part)
{
    char id[ACTIVATION_ID_SIZE];
    actstore_result *result = NULL;
    actstore_error *error = NULL;
    actstore_get(store, ns, activation_id(number, id), part, &result, &error);
    assert_ok(error);
    return result;
}

static actstore_result *listed(const char *terms)
{
    actstore_query *query = query_of(ns, terms);
    actstore_result *result = NULL;
    actstore_error *error = NULL;
    actstore_list(store, query, &result, &error);
    actstore_query_free(query);
    assert_ok(error);
    return result;
}

static void a_record_comes_back_in_each_form(void **state)
{
    (void)state;
    struct activation activation = aged(1, SECOND_MS);
    activation.status_code = 1;
    activation.result = "{\"error\":\"no\",\"statusCode\":200}";
    activation.log_bytes = 2;
    assert_ok(try_put(store, activation));
    const char *response = "{\"status\":\"application error\",\"success\":false,"
                           "\"result\":{\"error\":\"no\",\"statusCode\":200}}";
    assert_json(got(1, ACTSTORE_GET_RECORD), "response", response);
    assert_json(got(1, ACTSTORE_GET_RESULT), NULL, response);
    assert_json(got(1, ACTSTORE_GET_LOGS), NULL, "{\"logs\":[\"xx\"]}");
    assert_json(listed("since=5m docs=true"), "response", response);
    const char *stored = "{\"statusCode\":1,\"result\":{\"error\":\"no\",\"statusCode\":200}}";
    assert_json(got(1, ACTSTORE_GET_STORED), "response", stored);
    assert_json(listed("since=5m docs=stored"), "response", stored);
    assert_json(listed("since=5m docs=stored"), "logs", "[\"xx\"]");
    assert_json(listed("since=5m"), "statusCode", "1");
    assert_json(listed("since=5m"), "logs", "null");
    assert_json(listed("since=5m"), "duration", "5");
    assert_fails(try_get(store, ns, 2), ACTSTORE_NOT_FOUND, "no activation");
    assert_fails(try_get(store, "someone else", 1), ACTSTORE_NOT_FOUND, "someone else");
}

static void values_come_back_unchanged(void **state)
{
    (void)state;
    static const char *const results[] = {
        "{\"text\":\"a\\u0000b \\\\ \\\" Zoë 日本 😀\",\"none\":null}",
        "{\"most\":9223372036854775807,\"odd\":9007199254740993,\"sum\":0.30000000000000004}",
        "[1e400,\"\\ud83d\",18446744073709551615]"};
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        struct activation activation = aged(i + 1, MINUTE_MS - (int64_t)i);
        activation.result = results[i];
        char response[256];
        snprintf(response, sizeof response,
                 "{\"status\":\"success\",\"success\":true,\"result\":%s}", results[i]);
        assert_ok(try_put(store, activation));
        assert_ok(try_put(store, activation));
        assert_json(got(i + 1, ACTSTORE_GET_RESULT), NULL, response);
        assert_json(listed("docs=true limit=1"), "response", response);
    }
}

static void a_record_over_two_megabytes_is_stored_whole(void **state)
{
    (void)state;
    struct activation large = aged(2, 2 * SECOND_MS);
    large.log_bytes = 3000000;
    put_aged(1, 3 * SECOND_MS);
    assert_ok(try_put(store, large));
    put_aged(3, SECOND_MS);
    assert_numbers(ask_list(store, ns, "limit=0"), "3 2 1");
    assert_int_equal(ask_count(store, ns, "skip=0").count, 3);
    struct buffer logs = {0};
    buffer_printf(&logs, "[\"%*s\"]", (int)large.log_bytes, "");
    memset(logs.data + 2, 'x', large.log_bytes);
    assert_json(got(2, ACTSTORE_GET_RECORD), "logs", logs.data);
    assert_json(listed("since=5m docs=true skip=1"), "logs", logs.data);
    buffer_free(&logs);
    assert_ok(try_delete(store, ns, 2));
    assert_numbers(ask_list(store, ns, "docs=true"), "3 1");
}

static void the_same_record_again_is_fine_and_another_conflicts(void **state)
{
    (void)state;
    struct activation activation = aged(1, 0);
    activation.result = "{\"a\":1,\"b\":\"x\"}";
    assert_ok(try_put(store, activation));
    activation.result = "{ \"b\": \"\\u0078\", \"a\": 1.0 }";
    assert_ok(try_put(store, activation));
    activation.result = "{\"a\":2,\"b\":\"x\"}";
    assert_fails(try_put(store, activation), ACTSTORE_CONFLICT, "different activation");
    assert_json(listed("since=5m docs=true"), "response",
                "{\"status\":\"success\",\"success\":true,\"result\":{\"a\":1,\"b\":\"x\"}}");
    assert_int_equal(ask_count(store, ns, "since=5m").count, 1);
}

static void deleted_stays_deleted(void **state)
{
    (void)state;
    put_aged(1, 0);
    assert_ok(try_delete(store, ns, 1));
    assert_fails(try_put(store, aged(1, 0)), ACTSTORE_CONFLICT, "deleted");
    assert_fails(try_get(store, ns, 1), ACTSTORE_NOT_FOUND, "");
    assert_fails(try_delete(store, ns, 1), ACTSTORE_NOT_FOUND, "");
    assert_numbers(ask_list(store, ns, "since=5m"), "");
    assert_int_equal(ask_count(store, ns, "skip=0").count, 0);

    /* Deleting what was never there does not take its key. */
    assert_fails(try_delete(store, ns, 2), ACTSTORE_NOT_FOUND, "");
    put_aged(2, 0);
}

static void ties_are_ordered_by_id_on_every_page(void **state)
{
    (void)state;
    static const uint64_t shuffled[] = {4, 9, 1, 7, 2, 8, 5, 3, 6};
    for (size_t i = 0; i < COUNT_OF(shuffled); i++) {
        put_aged(shuffled[i], MINUTE_MS);
        put_aged(10 + shuffled[i], DAY_MS);
    }
    assert_numbers(ask_list(store, ns, "limit=2"), "9 8");
    assert_numbers(ask_list(store, ns, "limit=4 skip=7"), "2 1 19 18");
    assert_numbers(ask_list(store, ns, "limit=3 skip=12"), "16 15 14");
    assert_numbers(ask_list(store, ns, "skip=18"), "");
    assert_int_equal(ask_count(store, ns, "skip=5 limit=1").count, 13);
    assert_int_equal(ask_count(store, ns, "skip=50").count, 0);
}

static void both_bounds_are_inclusive_milliseconds(void **state)
{
    (void)state;
    const int64_t starts[] = {INT64_C(1600000000000), now_ms - SECOND_MS};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        int64_t at = starts[i];
        put_aged(1 + i, now_ms - at);
        assert_int_equal(ask_list(store, ns, "since=%" PRId64 " upto=%" PRId64, at, at).count, 1);
        assert_int_equal(ask_count(store, ns, "since=%" PRId64 " upto=%" PRId64, at, at).count, 1);
        assert_int_equal(ask_list(store, ns, "since=%" PRId64, at + 1).count, 0);
        assert_int_equal(ask_list(store, ns, "upto=%" PRId64, at - 1).count, i);
    }
    assert_numbers(ask_list(store, ns, "upto=1600000000"), "");
    assert_numbers(ask_list(store, ns, "upto=2020-09-13T14:26:40+02:00"), "1");
    assert_numbers(ask_list(store, ns, "since=1m upto=2m"), "");
}

static void a_name_matches_the_package_as_on_cosmos_db(void **state)
{
    (void)state;
    static const char *const paths[] = {"guest/p/a", "whisk.system/p/a", "guest/a", "guest/p/ab"};
    for (size_t i = 0; i < 2 * COUNT_OF(paths); i++) {
        struct activation activation = aged(i + 1, i < COUNT_OF(paths) ? DAY_MS : 0);
        activation.path = paths[i % COUNT_OF(paths)];
        assert_ok(try_put(store, activation));
    }
    assert_numbers(ask_list(store, ns, "name=p/a"), "6 5 2 1");
    assert_numbers(ask_list(store, ns, "name=a"), "7 3");
    assert_numbers(ask_list(store, ns, "name=p"), "");
    assert_int_equal(ask_count(store, ns, "name=p/a").count, 4);
}

static void a_rare_failure_is_found_and_a_cursor_never_slips(void **state)
{
    (void)state;
    struct activation rare = aged(1, 10 * MINUTE_MS);
    rare.path = "guest/rare";
    rare.status_code = 2;
    assert_ok(try_put(store, rare));
    for (uint64_t number = 2; number <= 301; number++) {
        put_aged(number, 5 * MINUTE_MS - (int64_t)number / 7);
    }
    assert_numbers(ask_list(store, ns, "name=rare limit=1"), "1");
    assert_numbers(ask_list(store, ns, "status=failure limit=1"), "1");
    assert_numbers(ask_list(store, ns, "status=internal_error"), "");
    assert_int_equal(ask_count(store, ns, "status=success").count, 300);
    assert_int_equal(ask_list(store, ns, "skip=0").count, 30);
    assert_int_equal(ask_list(store, ns, "limit=0").count, 200);
    assert_int_equal(ask_list(store, ns, "limit=0").more, ACTSTORE_MORE_YES);
    assert_numbers(ask_list(store, ns, "skip=299 docs=true"), "2 1");

    struct answer page = {0};
    uint64_t expected = 301;
    do {
        page = ask_list(store, ns, "limit=50 cursor=%s", page.cursor);
        char first[32];
        snprintf(first, sizeof first, "%" PRIu64, expected);
        assert_memory_equal(page.numbers, first, strlen(first));
        put_aged(1000 + expected, 0);
        expected -= page.count;
    } while (page.cursor[0]);
    assert_int_equal(expected, 0);
}

static void a_poll_spares_the_primary_where_the_view_is_trusted(void **state)
{
    (void)state;
    put_aged(1, 10 * SECOND_MS);
    put_aged(2, 2 * HOUR_MS);
    struct answer poll = ask_list(store, ns, "docs=true limit=0 since=1m");
    assert_numbers(poll, "1");
    assert_int_equal(poll.primary_queries == 0, subject->view_answers);
    assert_int_equal(poll.view_queries, subject->view_answers);
    assert_numbers(ask_list(store, ns, "docs=true limit=0 since=3h"), "1 2");
}

static void a_follower_gets_late_records_once_and_can_resume(void **state)
{
    (void)state;
    put_aged(1, 3 * MINUTE_MS);
    put_aged(2, 2 * MINUTE_MS);
    actstore_query *query = query_of(ns, "since=5m");
    actstore_stream *stream = NULL;
    assert_int_equal(actstore_follow(store, query, NULL, &stream, NULL), ACTSTORE_OK);
    assert_numbers(ask_stream(stream), "1 2");
    put_aged(3, SECOND_MS);
    assert_numbers(ask_stream(stream), "3");
    put_aged(4, 30 * MINUTE_MS);
    assert_numbers(ask_stream(stream), "4");
    struct answer idle = ask_stream(stream);
    assert_numbers(idle, "");
    bool by_sequence = strcmp(idle.reason, "direct") == 0; /* SQLite needs no view for this */
    assert_int_equal(idle.view_queries, subject->view_answers && !by_sequence);

    const char *token = NULL;
    actstore_stream *resumed = NULL;
    assert_int_equal(actstore_stream_token(stream, &token, NULL), ACTSTORE_OK);
    put_aged(5, MINUTE_MS);
    assert_int_equal(actstore_follow(store, query, token, &resumed, NULL), ACTSTORE_OK);
    assert_numbers(ask_stream(resumed), "5");
    actstore_stream_free(resumed);
    actstore_stream_free(stream);
    actstore_query_free(query);
}

static void an_export_holds_each_live_record(void **state)
{
    (void)state;
    for (uint64_t number = 1; number <= 3; number++) {
        put_aged(number, (int64_t)number * DAY_MS);
    }
    assert_ok(try_delete(store, ns, 2));
    actstore_stream *stream = NULL;
    assert_int_equal(actstore_export(store, ns, &stream, NULL), ACTSTORE_OK);
    struct answer all = ask_stream(stream);
    assert_numbers(all, "1 3");
    assert_int_equal(all.more, ACTSTORE_MORE_NO);
    actstore_stream_free(stream);
}

static void store_levels_skip_and_succeed(void **state)
{
    (void)state;
    static const struct {
        uint32_t flags;
        unsigned stored; /* bit N: a record of code N */
    } cases[] = {{0, 0xe},
                 {ACTSTORE_PUT_BLOCKING, 0xc},
                 {ACTSTORE_PUT_EXTRA_LOGGING, 0xf},
                 {ACTSTORE_PUT_EXTRA_LOGGING | ACTSTORE_PUT_OPTED_OUT, 0}};
    actstore_store *picky = subject->open(
        subject, "level=STORE_FAILURES level.blocking=STORE_FAILURES_NOT_APPLICATION_ERRORS");
    for (uint64_t i = 0; i < 4 * COUNT_OF(cases); i++) {
        struct activation activation = aged(i, 0);
        activation.status_code = (int)(i % 4);
        struct buffer json = {0};
        activation_render(activation, &json);
        actstore_result *result = NULL;
        assert_int_equal(
            actstore_put(picky, json.data, json.length, cases[i / 4].flags, &result, NULL),
            ACTSTORE_OK);
        assert_int_equal(answer_of(result).count, cases[i / 4].stored >> i % 4 & 1);
        buffer_free(&json);
    }
    assert_int_equal(ask_count(picky, ns, "skip=0").count, 3 + 2 + 4);
    subject->close(subject, picky);
}

static void a_backfilled_record_sorts_by_its_start(void **state)
{
    (void)state;
    put_aged(1, 0);
    advance(2 * HOUR_MS);
    put_aged(2, 3 * HOUR_MS);
    assert_numbers(ask_list(store, ns, "limit=1"), "1");
    assert_numbers(ask_list(store, ns, "limit=2"), "1 2");
    assert_int_equal(ask_count(store, ns, "skip=0").count, 2);
}

static void records_expire_by_their_time_of_writing(void **state)
{
    (void)state;
    put_aged(1, 400 * DAY_MS);
    put_aged(2, -400 * DAY_MS);
    struct activation repeated = aged(3, 0);
    assert_ok(try_put(store, repeated));
    advance(7 * DAY_MS - MINUTE_MS);
    assert_ok(try_put(store, repeated));
    assert_numbers(ask_list(store, ns, "limit=0"), "2 3 1");
    advance(2 * MINUTE_MS);
    assert_numbers(ask_list(store, ns, "limit=0"), "");
    assert_int_equal(ask_count(store, ns, "since=1m").count, 0);
    assert_fails(try_get(store, ns, 1), ACTSTORE_NOT_FOUND, "");
    put_aged(3, 0);
    assert_numbers(ask_list(store, ns, "since=1m"), "3");
}

static void put_for_search(void)
{
    static const struct activation records[] = {
        {.path = "o/shop/charge", .logs = "[\"a\",\"read ECONNRESET\"]"},
        {.path = "o/shop/ship",
         .result = "{\"error\":{\"at\":[\"ECONN\\u0052ESET\"]}}",
         .cause = 1},
        {.path = "o/shop", .result = "{\"ECONNRESET\":1}", .cause = 1, .status_code = 1},
        {.path = "o/shop 2/charge", .annotation = "{\"key\":\"a\",\"value\":\"ECONNRESET\"}"},
        {.path = "o/shops/charge", .logs = "[\"ECONN\",\"RESET\",\"\\\"C:\\\\x\\\"\"]", .cause = 2},
        /* Cosmos DB would change the number, so the whole result is packed away. */
        {.path = "o/shop/charge", .result = "[9007199254740993,\"ECONNRESET\"]", .status_code = 1},
    };
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        struct activation activation = records[i];
        activation.ns = ns;
        activation.number = i + 1;
        activation.start_ms = now_ms - 100 + (int64_t)i;
        assert_ok(try_put(store, activation));
    }
}

static void every_read_takes_the_scanned_filters(void **state)
{
    (void)state;
    static const struct {
        const char *terms, *newest_first, *oldest_first;
        uint64_t count;
    } cases[] = {
        {"grep=ECONNRESET", "6 2 1", "1 2 6", 3},
        {"grep=econnreset", "", "", 0},
        {"grep=\"C:\\x\"", "5", "5", 1},
        {"grep=shortened", "", "", 0},
        {"package=shop", "6 2 1", "1 2 6", 3},
        {"package=shop name=shop/ship", "2", "2", 1},
        {"cause=00000000000000000000000000000001", "3 2", "2 3", 2},
        {"cause=00000000000000000000000000000001 status=failure", "3", "3", 1},
        {"package=shop grep=RESET status=success", "2 1", "1 2", 2},
    };
    put_for_search();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_numbers(ask_list(store, ns, "%s", cases[i].terms), cases[i].newest_first);
        assert_numbers(ask_list(store, ns, "since=5m %s", cases[i].terms), cases[i].newest_first);
        assert_int_equal(ask_count(store, ns, "%s", cases[i].terms).count, cases[i].count);

        actstore_query *query = query_of(ns, cases[i].terms);
        actstore_stream *stream = NULL;
        assert_int_equal(actstore_list_all(store, query, &stream, NULL), ACTSTORE_OK);
        assert_numbers(ask_to_the_end(stream), cases[i].newest_first);
        actstore_stream_free(stream);
        assert_int_equal(actstore_query_set(query, "since", "0", NULL), ACTSTORE_OK);
        assert_int_equal(actstore_follow(store, query, NULL, &stream, NULL), ACTSTORE_OK);
        assert_numbers(ask_to_the_end(stream), cases[i].oldest_first);
        actstore_stream_free(stream);
        actstore_query_free(query);
    }
    struct answer page = ask_list(store, ns, "grep=ECONNRESET skip=1 limit=1");
    assert_string_equal(page.numbers, "2");
    assert_int_equal(page.more, ACTSTORE_MORE_YES);
    page = ask_list(store, ns, "grep=ECONNRESET limit=1 cursor=%s", page.cursor);
    assert_string_equal(page.numbers, "1");
    assert_int_equal(page.more, ACTSTORE_MORE_NO);
}

static void statistics_count_each_action(void **state)
{
    (void)state;
    put_for_search();
    actstore_query *query = query_of(ns, "since=5m package=shop");
    static const char *const members[][2] = {
        {"name", "\"shop/charge\""}, {"count", "2"}, {"failures", "1"}, {"p99", "5"}};
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        actstore_result *result = NULL;
        assert_int_equal(actstore_stats(store, query, &result, NULL), ACTSTORE_OK);
        assert_int_equal(actstore_result_count(result), 2);
        assert_json(result, members[i][0], members[i][1]);
    }
    actstore_query_free(query);
}

static void a_tree_is_the_same_from_any_member(void **state)
{
    (void)state;
    static const struct activation records[] = {
        {.number = 1, .duration_ms = -1, .logs = "[\"{\\\"activationId\\\":\\\"" ID(2) "\\\"}\"]"},
        {.number = 2,
         .annotation = SEQUENCE,
         .logs = "[\"" ID(4) "\",\"" ID(5) "\",\"" ID(3) "\"]"},
        {.number = 4, .cause = 2},
        {.number = 6, .cause = 5},
        {.number = 3, .cause = 2, .result = "[9007199254740993]"},
        {.number = 7},
    };
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        struct activation activation = records[i];
        activation.ns = ns;
        activation.start_ms = now_ms - 100 + (int64_t)i;
        assert_ok(try_put(store, activation));
    }
    for (uint64_t number = 1; number <= 6; number++) {
        assert_numbers(ask_tree(store, ns, number), "1(2(4 5?(6) 3))");
    }
    assert_numbers(ask_tree(store, ns, 7), "7");
}

int run_contract(struct subject *given)
{
#define CONTRACT_TEST(test) cmocka_unit_test_setup(test, enter_namespace)
    const struct CMUnitTest tests[] = {
        CONTRACT_TEST(a_record_comes_back_in_each_form),
        CONTRACT_TEST(values_come_back_unchanged),
        CONTRACT_TEST(a_record_over_two_megabytes_is_stored_whole),
        CONTRACT_TEST(the_same_record_again_is_fine_and_another_conflicts),
        CONTRACT_TEST(deleted_stays_deleted),
        CONTRACT_TEST(ties_are_ordered_by_id_on_every_page),
        CONTRACT_TEST(both_bounds_are_inclusive_milliseconds),
        CONTRACT_TEST(a_name_matches_the_package_as_on_cosmos_db),
        CONTRACT_TEST(a_rare_failure_is_found_and_a_cursor_never_slips),
        CONTRACT_TEST(a_poll_spares_the_primary_where_the_view_is_trusted),
        CONTRACT_TEST(a_follower_gets_late_records_once_and_can_resume),
        CONTRACT_TEST(an_export_holds_each_live_record),
        CONTRACT_TEST(every_read_takes_the_scanned_filters),
        CONTRACT_TEST(statistics_count_each_action),
        CONTRACT_TEST(a_tree_is_the_same_from_any_member),
        CONTRACT_TEST(store_levels_skip_and_succeed),
        CONTRACT_TEST(a_backfilled_record_sorts_by_its_start),
        CONTRACT_TEST(records_expire_by_their_time_of_writing),
    };
    subject = given;
    store = given->store;
    print_message("\n%s\n", subject->name);
    return cmocka_run_group_tests_name(subject->name, tests, NULL, NULL);
}
