/* Text is found however JSON spells it, and wherever a long string is cut into windows. */
#include "base/json.h"
#include "support/check.h"
#include "support/sample.h"

static void only_strings_that_are_values_count(void **state)
{
    (void)state;
    static const struct {
        const char *json, *text;
        bool holds;
    } cases[] = {
        {"{\"key\" : [1,{\"a\":\"the value\"}]}", "value", true},
        {"{\"key\" : [1,{\"a\":\"the value\"}]}", "key", false},
        {"[123,true,null]", "123", false},
        {"[\"a\",\"b\"]", "a\",\"b", false},
        {"[\"a\\nb\"]", "nb", false},
        {"[\"a\\nb\"]", "a\nb", true},
        {"[\"a\\\\nb\"]", "\\n", true},
        {"[\"\\u0000after\"]", "after", true},
        {"[\"\\u00e9\"]", "00e9", false},
        {"[\"\\ud83d\\ude00\"]", "😀", true},
        {"[\"a.c\"]", ".*", false},
        {"[\"unended", "un", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct span json = span_of(cases[i].json);
        assert_int_equal(json_holds_text(json, span_of(cases[i].text)), cases[i].holds);
        assert_true(!cases[i].holds || json_may_hold_text(json, cases[i].text));
    }
    assert_false(json_holds_text((struct span){0}, span_of("a")));
}

static void a_search_agrees_with_decoding_first(void **state)
{
    (void)state;
    static const char *const pieces[] = {"a",    "b",   "\\u0061", "\\/",           "/",
                                         "\\\\", "\\n", "😀",       "\\ud83d\\ude00"};
    uint64_t seed = 3;
    size_t found = 0;
    for (int run = 0; run < 600; run++) {
        struct buffer json = {0};
        struct buffer plain = {0};
        buffer_append_text(&json, "\"");
        for (size_t left = 20 + random_below(&seed, run % 2 ? 30 : 3000); left > 0; left--) {
            buffer_append_text(&json, pieces[random_below(&seed, COUNT_OF(pieces))]);
        }
        buffer_append_text(&json, "\"");
        json_unquote(buffer_span(&json), &plain);
        char text[JSON_SOUGHT_MAX_BYTES + 1] = "";
        size_t length = 1 + random_below(&seed, min_size(plain.length, JSON_SOUGHT_MAX_BYTES));
        memcpy(text, plain.data + random_below(&seed, plain.length - length + 1), length);
        if (run % 3 == 0) {
            text[length / 2] = 'b';
        }
        bool holds = strstr(plain.data, text);
        found += holds;
        assert_int_equal(json_holds_text(buffer_span(&json), span_of(text)), holds);
        assert_true(!holds || json_may_hold_text(buffer_span(&json), text));
        buffer_free(&json);
        buffer_free(&plain);
    }
    assert_in_range(found, 400, 550);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_strings_that_are_values_count),
        cmocka_unit_test(a_search_agrees_with_decoding_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
