/* The arithmetic of watermarks, and the document that holds one. */
#include "mux/control/watermark.h"
#include "support/check.h"
#include "support/sample.h"

#include <stdio.h>

static void assert_encodes(const char *name, const struct low_watermark *watermark,
                           const char *expected)
{
    struct buffer json = {0};
    low_watermark_encode(watermark, &json);
    if (strcmp(buffer_text(&json), expected) != 0) {
        fail_msg("%s: %s", name, buffer_text(&json));
    }
    buffer_free(&json);
}

static void a_watermark_trails_the_replicas_in_whole_seconds(void **state)
{
    (void)state;
    static const struct {
        int64_t read_ms, lag_ms, expected_ms;
    } cases[] = {
        {10000, 5000, 5000}, {10999, 5000, 5000}, /* rounded down */
        {10000, 1500, 8000}, {10000, 0, 9000},    /* a commit takes a moment even without lag */
        {3000, 5000, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(replicated_watermark_ms(cases[i].read_ms, cases[i].lag_ms),
                         cases[i].expected_ms);
    }
}

static void an_unfinished_record_holds_back_its_namespace(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        struct {
            const char *ns;
            int64_t at_ms;
        } holds[2];
        const char *expected;
        int64_t lowest_ms;
    } cases[] = {
        {"nothing unfinished", {{0}}, "\"at\":100", 100},
        {"a hold at the watermark", {{"a", 100}}, "\"at\":100", 100},
        {"one behind", {{"a", 70}}, "\"at\":100,\"behind\":{\"a\":70}", 70},
        {"the older comes first", {{"a", 70}, {"a", 80}}, "\"at\":100,\"behind\":{\"a\":70}", 70},
        {"the older comes last", {{"a", 80}, {"a", 70}}, "\"at\":100,\"behind\":{\"a\":70}", 70},
        {"two behind", {{"a", 80}, {"b", 0}}, "\"at\":100,\"behind\":{\"a\":80,\"b\":0}", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct low_watermark watermark = {.at_ms = 100};
        for (size_t j = 0; j < COUNT_OF(cases[i].holds) && cases[i].holds[j].ns; j++) {
            low_watermark_hold(&watermark, cases[i].holds[j].ns, cases[i].holds[j].at_ms);
        }
        assert_encodes(cases[i].name, &watermark, cases[i].expected);
        assert_int_equal(low_watermark_lowest_ms(&watermark), cases[i].lowest_ms);
    }
}

/* The list is full, with namespaces at 51 to 66, when one more falls behind. */
static void a_full_list_gives_up_the_namespace_that_is_least_behind(void **state)
{
    (void)state;
    static const struct {
        int64_t newcomer_ms, store_ms, lowest_ms;
    } cases[] = {
        {90, 90, 51}, /* that is the newcomer */
        {60, 66, 51},
        {10, 66, 10},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct low_watermark watermark = {.at_ms = 100};
        for (int n = 1; n <= BEHIND_MAX; n++) {
            char ns[16];
            snprintf(ns, sizeof ns, "n%d", n);
            low_watermark_hold(&watermark, ns, 50 + n);
        }
        assert_int_equal(watermark.at_ms, 100);
        low_watermark_hold(&watermark, "newcomer", cases[i].newcomer_ms);
        assert_int_equal(watermark.at_ms, cases[i].store_ms);
        assert_int_equal(low_watermark_lowest_ms(&watermark), cases[i].lowest_ms);
    }
}

static void a_merge_promises_no_more_than_either(void **state)
{
    (void)state;
    static const struct {
        const char *name, *first, *second, *expected;
    } cases[] = {
        {"the lower", "{\"at\":100}", "{\"at\":90}", "\"at\":90"},
        {"a missing one", "{\"at\":100}", "", "\"at\":0"},
        {"the same namespace", "{\"at\":90,\"behind\":{\"a\":50}}",
         "{\"at\":100,\"behind\":{\"a\":40}}", "\"at\":90,\"behind\":{\"a\":40}"},
        {"behind only in a later one", "{\"at\":60}", "{\"at\":100,\"behind\":{\"a\":70}}",
         "\"at\":60"},
        {"damage", "{\"at\":100}", "{\"at\":100,\"behind\":{\"a\":\"?\"}}", "\"at\":0"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct low_watermark first;
        struct low_watermark second;
        low_watermark_decode(span_of(cases[i].first), &first);
        low_watermark_decode(span_of(cases[i].second), &second);
        low_watermark_merge(&first, &second);
        assert_encodes(cases[i].name, &first, cases[i].expected);
    }
}

static void export_session(struct tier *tier, struct buffer *out)
{
    (void)tier;
    buffer_append_text(out, "new");
}

static void the_document_moves_forward_and_keeps_the_other_source(void **state)
{
    (void)state;
    static const char old[] = "{\"at\":100,\"starts_from\":1,\"writes_from\":2,\"session\":\"old\","
                              "\"changes\":{\"beat\":1},\"kafka\":{\"partitions\":{}}}";
    static const struct {
        const char *name;
        bool vouches;
        int64_t at_ms, latest_ms;
        int64_t expected_ms, expected_starts_from_ms;
    } cases[] = {
        {"later", true, 120, 200, 120, 7},
        {"the same", true, 100, 200, 100, 7},
        {"earlier", true, 80, 200, 100, 1},
        {"not vouched for", false, 120, 200, 100, 1},
        {"the clock was set back", true, 80, 90, 80, 7},
        {"and nobody vouches", false, 80, 90, 0, 1},
    };
    static const struct tier_ops ops = {.session_export = export_session};
    struct tier view = {.ops = &ops};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct watermark_update update = {
            .watermark.at_ms = cases[i].at_ms, .filled = {7, 8, 0}, .vouches = cases[i].vouches};
        struct buffer next = {0};
        struct watermark read;
        buffer_append_text(&update.state, "{\"beat\":2}");
        watermark_encode(span_of(old), WATERMARK_CHANGES, &update, cases[i].latest_ms, &view,
                         &next);
        assert_ok(watermark_decode(buffer_span(&next), &read));
        if (read.at_ms != cases[i].expected_ms ||
            read.starts_from_ms != cases[i].expected_starts_from_ms) {
            fail_msg("%s: %s", cases[i].name, buffer_text(&next));
        }
        assert_contains(
            buffer_text(&next),
            "\"session\":\"new\",\"kafka\":{\"partitions\":{}},\"changes\":{\"beat\":2}}");
        buffer_free(&update.state);
        buffer_free(&next);
    }
}

static void no_namespace_is_promised_more_than_it_has(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        struct low_watermark low = {.at_ms = 1000};
        struct buffer json = {0};
        int64_t floors[2 * BEHIND_MAX] = {0};
        char ns[16];
        for (size_t i = random_below(&seed, 60); i > 0; i--) {
            size_t which = random_below(&seed, COUNT_OF(floors));
            int64_t floor_ms = 1 + (int64_t)random_below(&seed, 1000);
            floors[which] = floors[which] ? min_i64(floors[which], floor_ms) : floor_ms;
            snprintf(ns, sizeof ns, "n %zu", which);
            low_watermark_hold(&low, ns, floor_ms);
        }
        buffer_append_text(&json, "{\"starts_from\":0,\"writes_from\":0,");
        low_watermark_encode(&low, &json);
        buffer_append_text(&json, "}");
        struct watermark watermark;
        assert_ok(watermark_decode(buffer_span(&json), &watermark));
        for (size_t i = 0; i < COUNT_OF(floors); i++) {
            snprintf(ns, sizeof ns, "n %zu", i);
            assert_in_range(watermark_of(&watermark, ns), 1, floors[i] ? floors[i] : 1000);
        }
        assert_true(low.at_ms == 1000 || low.behind_count == BEHIND_MAX);
        buffer_free(&json);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_watermark_trails_the_replicas_in_whole_seconds),
        cmocka_unit_test(an_unfinished_record_holds_back_its_namespace),
        cmocka_unit_test(a_full_list_gives_up_the_namespace_that_is_least_behind),
        cmocka_unit_test(a_merge_promises_no_more_than_either),
        cmocka_unit_test(the_document_moves_forward_and_keeps_the_other_source),
        cmocka_unit_test(no_namespace_is_promised_more_than_it_has),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
