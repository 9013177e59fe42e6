#include "base/json.h"

#include "support/check.h"
#include "support/sample.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static struct json_traits traits_of(const char *text)
{
    struct json_traits traits;
    assert_ok(json_validate(span_of(text), &traits));
    return traits;
}

static bool are_equal(const char *a, const char *b)
{
    bool equal = false;
    assert_ok(json_equal(span_of(a), span_of(b), &equal));
    return equal;
}

static void refuses_malformed_text_with_cause_and_place(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "byte 1: the text ends too soon"},
        {"[1,", "byte 4: the text ends too soon"},
        {"\"abc", "ends too soon"},
        {"01", "number is malformed"},
        {"1.", "number is malformed"},
        {"-", "number is malformed"},
        {"1e+", "number is malformed"},
        {"tru", "expected a value"},
        {"NaN", "expected a value"},
        {"[1,]", "byte 4: expected a value"},
        {"[1 2]", "expected ',' or ']'"},
        {"{\"a\":1]", "expected ',' or '}'"},
        {"{\"a\" 1}", "expected ':'"},
        {"{'a':1}", "double quotes"},
        {"{} {}", "byte 4: more text follows"},
        {"\"a\nb\"", "control character"},
        {"\"\\x\"", "bad escape"},
        {"\"\\u12g4\"", "bad escape"},
        {"\"caf\xe9\"", "byte 5: the text is not UTF-8"},
        {"\"\xc0\x80\"", "not UTF-8"},
        {"\"\xed\xa0\x80\"", "not UTF-8"},
        {"\xff\xfe{", "UTF-16"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_fails(json_validate(span_of(cases[i][0]), NULL), ACTSTORE_INVALID, cases[i][1]);
    }
}

static void limits_depth(void **state)
{
    (void)state;
    struct buffer text = {0};
    append_repeated(&text, "[", JSON_MAX_DEPTH);
    append_repeated(&text, "]", JSON_MAX_DEPTH);
    assert_int_equal(traits_of(text.data).depth, JSON_MAX_DEPTH);
    buffer_clear(&text);
    append_repeated(&text, "{\"a\":", 100000);
    assert_fails(json_validate(buffer_span(&text), NULL), ACTSTORE_TOO_LARGE, "512 levels");
    bool equal = true;
    assert_fails(json_equal(buffer_span(&text), span_of("1"), &equal), ACTSTORE_CORRUPT, "deep");
    buffer_free(&text);
}

static void calls_fragile_only_what_a_service_would_change(void **state)
{
    (void)state;
    static const char *const sturdy[] = {"0",
                                         "1.0",
                                         "1e3",
                                         "0.30000000000000004",
                                         "0e999",
                                         "9007199254740992",
                                         "-9007199254740992",
                                         "1.7976931348623157e308",
                                         "5e-324",
                                         "1e300",
                                         "0.10000000000000000000",
                                         "\"\\ud83c\\udf50\\u0000\"",
                                         "{\"a\":{\"a\":1},\"b\":{\"a\":1}}"};
    static const char *const fragile[] = {"-0",
                                          "-0.0",
                                          "9007199254740993",
                                          "9007199254740993.0",
                                          "10000000000000000000",
                                          "0.10000000000000001",
                                          "3.141592653589793238",
                                          "5.000000000000001e16",
                                          "1e400",
                                          "1.8e308",
                                          "1e-400",
                                          "4e-324",
                                          "1e99999999999999999999",
                                          "\"\\ud83c\"",
                                          "\"\\udf50\\ud83c\"",
                                          "{\"a\":1,\"b\":2,\"\\u0061\":3}"};
    for (size_t i = 0; i < COUNT_OF(sturdy); i++) {
        assert_false(traits_of(sturdy[i]).fragile);
    }
    for (size_t i = 0; i < COUNT_OF(fragile); i++) {
        assert_true(traits_of(fragile[i]).fragile);
    }
}

static void reads_whole_numbers_however_they_are_written(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t value;
    } whole[] = {{"0", 0},
                 {"-0.0", 0},
                 {"120e-1", 12},
                 {"1.7e+012", 1700000000000},
                 {"9223372036854775807", INT64_MAX},
                 {"-9223372036854775808", INT64_MIN}};
    static const char *const others[] = {"", "1.5", "9223372036854775808", "1e19", "\"1\"", "1x"};
    int64_t value = 1;
    for (size_t i = 0; i < COUNT_OF(whole); i++) {
        assert_true(json_integer(span_of(whole[i].text), &value));
        assert_true(value == whole[i].value);
    }
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        assert_false(json_integer(span_of(others[i]), &value));
    }
}

static void decodes_strings_and_names(void **state)
{
    (void)state;
    struct buffer text = {0};
    assert_true(json_unquote(span_of("\"a\\n\\/\\u00e9\\ud83c\\udf50\\ud83c!\""), &text));
    assert_string_equal(text.data, "a\n/\xc3\xa9\xf0\x9f\x8d\x90\xef\xbf\xbd!");
    assert_false(json_unquote(span_of("12"), &text));
    buffer_free(&text);

    char small[3];
    assert_true(span_is(json_decode(span_of("\\u0061b"), small, sizeof small), "ab"));
    assert_null(json_decode(span_of("abc"), small, sizeof small).data);

    struct span object = span_of(" { \"x\" : {\"b\":0} , \"\\u0062\" : [ \"]\" ] } ");
    assert_true(span_is(json_member(object, "b"), "[ \"]\" ]"));
    assert_null(json_member(object, "c").data);
    assert_null(json_member(span_of("[1]"), "b").data);
}

static void cursor_reports_broken_structure(void **state)
{
    (void)state;
    static const char *const broken[] = {"[1]",         "{",
                                         "{\"a\"}",     "{\"a\":}",
                                         "{\"a\":1,}",  "{\"a\":1 \"b\":2}",
                                         "{\"a\":[1}}", "{\"a\":\"x\\\"}",
                                         "{,}"};
    for (size_t i = 0; i < COUNT_OF(broken); i++) {
        struct json_cursor cursor = json_cursor_of(span_of(broken[i]));
        json_enter(&cursor, '{');
        for (struct span name; json_next_member(&cursor, &name);) {
            json_take(&cursor);
        }
        assert_true(cursor.failed);
    }
}

static void compares_values_exactly(void **state)
{
    (void)state;
    static const char *const same[][2] = {
        {"{\"a\":1,\"b\":[2]}", "{ \"b\": [2.0], \"\\u0061\": 10e-1 }"},
        {"12345678901234567890123", "1.2345678901234567890123e+22"},
        {"\"\xf0\x9f\x8d\x90/\"", "\"\\uD83C\\uDF50\\/\""},
        {"0.33333333333333331", "0.3333333333333333"},
        {"0.10000000000000001", "0.1"},
        {"4.94065645841247e-324", "5e-324"},
        {"0", "0.0e7"}};
    static const char *const different[][2] = {{"9007199254740993", "9007199254740992"},
                                               {"1e400", "1e401"},
                                               {"0.10000000000000002", "0.1"},
                                               {"0.33333333333333332", "0.3333333333333333"},
                                               {"50000000000000008", "5.000000000000001e16"},
                                               {"-0", "0"},
                                               {"1e99999999999999999998", "1e99999999999999999999"},
                                               {"[1,2]", "[2,1]"},
                                               {"[[1],2]", "[[1,2]]"},
                                               {"\"\\ud83c\"", "\"\\ufffd\""},
                                               {"\"a\\u0000b\"", "\"a\\u0000c\""},
                                               {"\"1\"", "1"},
                                               {"{\"a\":1,\"a\":2}", "{\"a\":2,\"a\":1}"},
                                               {"{\"a\":null}", "{}"},
                                               {"[]", "{}"}};
    for (size_t i = 0; i < COUNT_OF(same); i++) {
        assert_true(are_equal(same[i][0], same[i][1]));
    }
    for (size_t i = 0; i < COUNT_OF(different); i++) {
        assert_false(are_equal(different[i][0], different[i][1]));
    }
}

static void assert_shortens(const char *text, const char *expected)
{
    struct buffer out = {0};
    bool rewritten = json_shorten_numbers(span_of(text), &out);
    assert_string_equal(rewritten ? out.data : text, expected);
    buffer_free(&out);
}

static void shortens_only_what_a_service_lengthened(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"0.33333333333333331", "0.3333333333333333"},
        {"{\"a\\\"\":[-66.666666666666671,true]}", "{\"a\\\"\":[-66.66666666666667,true]}"},
        {"0.00033333333333333332", "0.0003333333333333333"},
        {"[1e-007,1.5e+021,1e+300,1e+000]", "[1e-7,1.5e+21,1e+300,1e+0]"},
        {"4.94065645841247e-324", "5e-324"},
        {"9.9999999999999992e+022", "1e+23"},
        {"99999999999999.984", "99999999999999.98"}};
    static const char *const kept[] = {"[0.30000000000000004,0.5,9007199254740993]",
                                       "[\"0.33333333333333331\",\"1e-007\"]",
                                       "0.333333333333333314829616256247", "[1e-0", "-"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_shortens(cases[i][0], cases[i][1]);
    }
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        assert_shortens(kept[i], kept[i]);
    }
}

/* Any double's shortest form is either called fragile, or comes back from the service's print. */
static void every_sturdy_double_comes_back(void **state)
{
    (void)state;
    uint64_t seed = 1;
    size_t fragile = 0;
    for (int i = 0; i < 20000; i++) {
        /* Some are powers of two, whose neighbours lie unevenly, and some are subnormal. */
        uint64_t bits = random_next(&seed) >> (i % 50 == 1 ? 12 + i % 41 : 0);
        bits = i % 50 == 2 ? bits >> 52 << 52 : bits;
        double value = 0;
        memcpy(&value, &bits, sizeof value);
        char given[32] = "";
        for (int digits = 0; isfinite(value) && strtod(given, NULL) != value; digits++) {
            snprintf(given, sizeof given, "%.*e", digits, value);
        }
        if (!*given || traits_of(given).fragile) {
            fragile++;
            continue;
        }
        char printed[64];
        int pad = i % 16;
        snprintf(printed, sizeof printed, "%*s%.15g", pad, "", value);
        if (strtod(printed, NULL) != value) {
            snprintf(printed, sizeof printed, "%*s%.17g", pad, "", value);
        }
        assert_true(are_equal(given, printed));
        struct buffer out = {0};
        const char *back = json_shorten_numbers(span_of(printed), &out) ? out.data : printed;
        if (!are_equal(given, back) || (strchr(back, '.') && traits_of(back).fragile)) {
            fail_msg("%s came back as %s", given, back);
        }
        buffer_free(&out);
    }
    assert_in_range(fragile, 1, 200);
}

static void handles_objects_of_many_members(void **state)
{
    (void)state;
    const int count = 50000;
    struct buffer rising = {0};
    struct buffer falling = {0};
    for (int i = 1; i <= count; i++) {
        buffer_printf(&rising, "%c\"k%d\":%d", i == 1 ? '{' : ',', i, i);
        buffer_printf(&falling, "%c\"k%d\":%d", i == 1 ? '{' : ',', count + 1 - i, count + 1 - i);
    }
    buffer_append_text(&rising, "}");
    buffer_append_text(&falling, "}");
    assert_true(are_equal(rising.data, falling.data));
    assert_false(traits_of(rising.data).fragile);
    rising.data[3] = '2';
    assert_false(are_equal(rising.data, falling.data));
    assert_true(traits_of(rising.data).fragile);
    buffer_free(&rising);
    buffer_free(&falling);
}

/* One random value, written compactly and with white space. */
struct twins {
    uint64_t seed;
    struct buffer compact;
    struct buffer spaced;
};

static void emit(struct twins *twins, const char *text)
{
    buffer_append_text(&twins->compact, text);
    buffer_append_text(&twins->spaced, text);
}

static void emit_token(struct twins *twins, const char *token)
{
    emit(twins, token);
    buffer_append(&twins->spaced, " \n\t\r", random_below(&twins->seed, 5));
}

static void emit_string(struct twins *twins)
{
    static const char *const pieces[] = {"\\\\", "\\\"", "{", "]", " ", "x", "\xc3\xa9", "\\u005c"};
    emit(twins, "\"");
    for (size_t left = random_below(&twins->seed, 24); left > 0; left--) {
        emit(twins, pieces[random_below(&twins->seed, COUNT_OF(pieces))]);
    }
    emit_token(twins, "\"");
}

static void emit_value(struct twins *twins, int depth)
{
    static const char *const words[] = {"true", "null", "-1.5E+3", "0"};
    size_t kind = depth == 0 ? 2 + random_below(&twins->seed, 2)
                             : random_below(&twins->seed, depth < 4 ? 4 : 2);
    if (kind == 0) {
        emit_token(twins, words[random_below(&twins->seed, COUNT_OF(words))]);
    } else if (kind == 1) {
        emit_string(twins);
    } else {
        emit_token(twins, kind == 2 ? "{" : "[");
        for (size_t left = random_below(&twins->seed, 5); left > 0; left--) {
            if (kind == 2) {
                emit_string(twins);
                emit_token(twins, ":");
            }
            emit_value(twins, depth + 1);
            emit_token(twins, left > 1 ? "," : "");
        }
        emit(twins, kind == 2 ? "}" : "]");
    }
}

/* From an allocation of the exact size, so that a sanitizer sees any read past the end. */
static size_t taken_from(struct span text, bool *spaced)
{
    char *copy = malloc(text.length);
    struct json_cursor cursor =
        json_cursor_of((struct span){memcpy(copy, text.data, text.length), text.length});
    size_t length = json_take(&cursor).length;
    *spaced = cursor.spaced;
    free(copy);
    return length;
}

static void both_passes_agree_on_random_values(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 3000; seed++) {
        struct twins twins = {.seed = seed};
        emit_value(&twins, 0);
        size_t length = twins.spaced.length;
        bool spaced = true;
        assert_int_equal(taken_from(buffer_span(&twins.compact), &spaced), twins.compact.length);
        assert_false(spaced);
        assert_int_equal(taken_from(buffer_span(&twins.spaced), &spaced), length);
        assert_int_equal(spaced, length > twins.compact.length);
        assert_int_equal(traits_of(twins.spaced.data).spaced, spaced);
        assert_true(are_equal(twins.compact.data, twins.spaced.data));

        struct span cut = {twins.spaced.data, 1 + random_below(&twins.seed, length - 1)};
        assert_int_equal(taken_from(cut, &spaced), 0);
        assert_fails(json_validate(cut, NULL), ACTSTORE_INVALID, "invalid JSON");

        char *compacted = malloc(length);
        assert_int_equal(json_compact(buffer_span(&twins.spaced), compacted), twins.compact.length);
        assert_memory_equal(compacted, twins.compact.data, twins.compact.length);
        free(compacted);
        buffer_free(&twins.compact);
        buffer_free(&twins.spaced);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_malformed_text_with_cause_and_place),
        cmocka_unit_test(limits_depth),
        cmocka_unit_test(calls_fragile_only_what_a_service_would_change),
        cmocka_unit_test(reads_whole_numbers_however_they_are_written),
        cmocka_unit_test(decodes_strings_and_names),
        cmocka_unit_test(cursor_reports_broken_structure),
        cmocka_unit_test(compares_values_exactly),
        cmocka_unit_test(shortens_only_what_a_service_lengthened),
        cmocka_unit_test(every_sturdy_double_comes_back),
        cmocka_unit_test(handles_objects_of_many_members),
        cmocka_unit_test(both_passes_agree_on_random_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
