/* Trees of every shape, on SQLite. The contract suite tries an ordinary one on each kind of store.
 */
#include "search/family.h"
#include "support/client.h"

#define ID(digit) "0000000000000000000000000000000" #digit
#define STEP(digit) "\"" ID(digit) "\""
#define RULE(digit) "\"{\\\"rule\\\": \\\"r\\\", \\\"activationId\\\":\\\"" ID(digit) "\\\"}\""
#define NOON_MS INT64_C(1700000000000)
#define NO_END (-1)

static actstore_store *store_of(const struct activation *records, const char *settings)
{
    actstore_store *store = open_store(":memory:", settings);
    for (; records->number; records++) {
        struct activation activation = *records;
        activation.start_ms += NOON_MS;
        assert_ok(try_put(store, activation));
    }
    return store;
}

static void each_shape_is_found_from_each_member(void **state)
{
    (void)state;
    static const struct {
        const char *shape;
        uint64_t members;
        struct activation records[6];
    } cases[] = {
        /* A sequence that is still running. */
        {"1?(3 2)",
         3,
         {{.number = 2, .cause = 1, .start_ms = 20 * MINUTE_MS}, {.number = 3, .cause = 1}}},
        /* The same below a trigger. */
        {"1(2?(3))",
         3,
         {{.number = 1, .duration_ms = NO_END, .logs = "[" RULE(2) "]"},
          {.number = 3, .cause = 2, .start_ms = 20 * MINUTE_MS}}},
        {"1(2?(3 4))",
         4,
         {{.number = 1, .duration_ms = NO_END, .logs = "[" RULE(2) "]"},
          {.number = 3, .cause = 2, .start_ms = 9},
          {.number = 4, .cause = 2, .start_ms = 20 * MINUTE_MS}}},
        /* And as a step. */
        {"1(2?(3 4))",
         4,
         {{.number = 1,
           .duration_ms = 30 * MINUTE_MS,
           .annotation = SEQUENCE,
           .logs = "[" STEP(2) "]"},
          {.number = 3, .cause = 2, .start_ms = 9},
          {.number = 4, .cause = 2, .start_ms = 20 * MINUTE_MS}}},
        /* Two rules, of which one waited in the queue. */
        {"1(3 2)",
         3,
         {{.number = 1, .duration_ms = NO_END, .logs = "[" RULE(2) "," RULE(3) "]"},
          {.number = 2,
           .start_ms = 30 * MINUTE_MS,
           .annotation = "{\"key\":\"waitTime\",\"value\":1799000}"},
          {.number = 3, .start_ms = 5}}},
        /* The controller's clock is ahead of the invoker's. */
        {"1(2)",
         2,
         {{.number = 1, .duration_ms = NO_END, .start_ms = 40000, .logs = "[" RULE(2) "]"},
          {.number = 2}}},
        /* Older versions store a record for each rule. */
        {"1(2)",
         2,
         {{.number = 1, .duration_ms = NO_END},
          {.number = 2, .duration_ms = NO_END, .cause = 1, .start_ms = 9}}},
        /* The logs lack a step, and name another twice. */
        {"1(2 3)",
         3,
         {{.number = 1, .annotation = SEQUENCE, .logs = "[" STEP(3) ",\"x\"," STEP(3) "]"},
          {.number = 2, .cause = 1},
          {.number = 3, .cause = 1, .start_ms = 1}}},
        {"1(2(4 5?) 3)",
         5,
         {{.number = 1, .annotation = SEQUENCE, .logs = "[" STEP(2) "," STEP(3) "]"},
          {.number = 2, .cause = 1, .annotation = SEQUENCE, .logs = "[" STEP(4) "," STEP(5) "]"},
          {.number = 3, .cause = 1, .start_ms = 2},
          {.number = 4, .cause = 2, .start_ms = 1}}},
        /* An action that prints an id, or a rule's entry, is not its parent. */
        {"1",
         1,
         {{.number = 1, .start_ms = 5}, {.number = 2, .logs = "[" STEP(1) "," RULE(1) "]"}}},
        /* Nothing crosses a namespace. */
        {"1(2?)",
         2,
         {{.number = 1, .annotation = SEQUENCE, .logs = "[" STEP(2) "]"},
          {.ns = "other", .number = 2, .cause = 1},
          {.ns = "other", .number = 3, .cause = 1}}},
        {"1", 1, {{.number = 1, .cause = 1, .annotation = SEQUENCE, .logs = "[" STEP(1) "]"}}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        actstore_store *store = store_of(cases[i].records, "");
        for (uint64_t number = 1; number <= cases[i].members; number++) {
            struct answer tree = ask_tree(store, "guest", number);
            assert_string_equal(tree.numbers, cases[i].shape);
            assert_int_equal(tree.count, cases[i].members);
            assert_int_equal(tree.more, ACTSTORE_MORE_NO);
        }
        actstore_close(store);
    }
}

static void a_cycle_shows_each_member_once(void **state)
{
    (void)state;
    actstore_store *store = store_of(
        (struct activation[]){
            {.number = 1, .cause = 2, .annotation = SEQUENCE, .logs = "[" STEP(2) "]"},
            {.number = 2, .cause = 3},
            {.number = 3, .cause = 1},
            {0}},
        "");
    assert_numbers(ask_tree(store, "guest", 1), "3(2(1))");
    assert_numbers(ask_tree(store, "guest", 2), "1(3(2))");
    actstore_close(store);
}

static void a_trigger_shows_its_rules_and_their_errors(void **state)
{
    (void)state;
    actstore_store *store = store_of(
        (struct activation[]){
            {.number = 1,
             .duration_ms = NO_END,
             .logs = "[" RULE(2) ",\"{\\\"error\\\":\\\"off\\\"}\",\"{\\\"error\\\":\"]"},
            {0}},
        "");
    actstore_query *query = query_of("guest", "");
    actstore_result *result = NULL;
    actstore_error *error = NULL;
    assert_int_equal(actstore_tree(store, query, ID(1), &result, NULL), ACTSTORE_OK);
    assert_contains(actstore_result_json(result, NULL),
                    "\"statusCode\":0,\"failedRules\":[{\"error\":\"off\"}],\"children\":[{"
                    "\"activationId\":" STEP(2) ",\"missing\":true,\"rule\":{\"rule\":\"r\","
                                                "\"activationId\":" STEP(2) "},\"children\":[]}]}");
    actstore_result_free(result);
    actstore_tree(store, query, ID(9), NULL, &error);
    assert_fails(error, ACTSTORE_NOT_FOUND, ID(9));
    actstore_tree(store, query, "9", NULL, &error);
    assert_fails(error, ACTSTORE_INVALID, "32 characters");
    actstore_query_free(query);
    actstore_close(store);
}

static void a_tree_that_is_cut_short_says_so(void **state)
{
    (void)state;
    actstore_store *store = store_of((struct activation[]){{0}}, "");
    for (uint64_t number = 1; number <= FAMILY_MAX_DEPTH + 5; number++) {
        assert_ok(try_put(store, (struct activation){.number = number,
                                                     .cause = number - 1,
                                                     .start_ms = (int64_t)number * HOUR_MS}));
    }
    struct answer tree = ask_tree(store, "guest", FAMILY_MAX_DEPTH + 5);
    assert_int_equal(tree.count, FAMILY_MAX_DEPTH + 1);
    assert_int_equal(tree.more, ACTSTORE_MORE_UNFINISHED);
    actstore_close(store);

    store = store_of(
        (struct activation[]){
            {.number = 1}, {.number = 2, .cause = 1}, {.number = 3, .cause = 1}, {0}},
        "scan.max=1");
    assert_int_equal(ask_tree(store, "guest", 2).more, ACTSTORE_MORE_UNFINISHED);
    assert_int_equal(ask_tree(store, "guest", 9).more, ACTSTORE_MORE_UNFINISHED);
    actstore_close(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_shape_is_found_from_each_member),
        cmocka_unit_test(a_cycle_shows_each_member_once),
        cmocka_unit_test(a_trigger_shows_its_rules_and_their_errors),
        cmocka_unit_test(a_tree_that_is_cut_short_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
