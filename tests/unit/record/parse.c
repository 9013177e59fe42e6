#include "record/record.h"

#include "support/check.h"
#include "support/sample.h"

#define COMMON                                                                                     \
    "{\"namespace\":\"orchard\",\"name\":\"prune\",\"activationId\":\"" SAMPLE_ID "\","            \
    "\"version\":\"0.0.2\",\"publish\":false,"                                                     \
    "\"annotations\":[{\"key\":\"path\",\"value\":\"tools/trees/prune\"}],\"start\":1700000000000"
#define DETAILS ",\"subject\":\"orchard-ci\",\"logs\":[\"snip\"],\"response\":"
#define RESPONSE                                                                                   \
    "{\"status\":\"application error\",\"success\":false,\"result\":{\"error\":\"blunt\"}}"

/* Scratch space, which the helpers below lend out until their next call. */
static struct buffer input;
static struct buffer output;

#define SAMPLE(...)                                                                                \
    (buffer_clear(&input), sample_text(&input, __VA_ARGS__, NULL), buffer_span(&input))

static const char *render(const struct record *record, enum record_form form)
{
    buffer_clear(&output);
    record_render(record, form, &output);
    assert_ok(json_validate(buffer_span(&output), NULL));
    return output.data;
}

static const char *imported_as(struct span text, enum record_form form)
{
    struct record *record = sample_import(text);
    const char *rendered = render(record, form);
    record_release(record);
    return rendered;
}

static void assert_refused(struct span text, actstore_status status, const char *words)
{
    struct record *record = NULL;
    assert_fails(record_import(text, &record), status, words);
    assert_null(record);
}

static actstore_error *load(struct span text, struct record **record,
                            struct document_fields *fields)
{
    struct json_cursor cursor = json_cursor_of(text);
    return record_load(&cursor, record, fields);
}

static void renders_every_form(void **state)
{
    (void)state;
    struct record *record = sample_import(SAMPLE("unknown", "[1]", "updated", "1700000000055"));
    assert_int_equal(record->updated_ms, 1700000000055);
    assert_string_equal(render(record, FORM_STORED),
                        COMMON ",\"end\":1700000000040,\"duration\":35" DETAILS
                               "{\"statusCode\":1,\"result\":{\"error\":\"blunt\"}}}");
    assert_string_equal(render(record, FORM_EXTENDED),
                        COMMON ",\"end\":1700000000040,\"duration\":35" DETAILS RESPONSE "}");
    assert_string_equal(render(record, FORM_SUMMARY),
                        COMMON ",\"end\":1700000000040,\"duration\":40,\"statusCode\":1}");
    assert_string_equal(render(record, FORM_RESULT), RESPONSE);
    assert_string_equal(render(record, FORM_LOGS), "{\"logs\":[\"snip\"]}");
    record_release(record);
}

static void shows_end_and_duration_as_openwhisk_does(void **state)
{
    (void)state;
    assert_contains(imported_as(SAMPLE("duration", NULL), FORM_EXTENDED), "\"duration\":40,");
    assert_null(strstr(imported_as(SAMPLE("duration", "null"), FORM_STORED), "duration"));
    struct record *trigger = sample_import(SAMPLE("end", "0", "duration", "0"));
    assert_contains(render(trigger, FORM_STORED), COMMON ",\"end\":0" DETAILS);
    assert_string_equal(render(trigger, FORM_EXTENDED), COMMON DETAILS RESPONSE "}");
    assert_string_equal(render(trigger, FORM_SUMMARY), COMMON ",\"statusCode\":1}");
    record_release(trigger);
}

static void keeps_values_byte_for_byte_on_one_line(void **state)
{
    (void)state;
    const char *response =
        "{\"statusCode\":0,\n\"result\": { \"a b\" :\r\n[ 1.0, 1e400, \"\\u0000 \\\" \" ] }}";
    assert_contains(imported_as(SAMPLE("response", response), FORM_RESULT),
                    "\"result\":{\"a b\":[1.0,1e400,\"\\u0000 \\\" \"]}");
}

static void derives_the_name_that_filters_match(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"\"o\\/p\\/a\"", "orchard/p/prune"},
                                           {"\"o/a\"", "orchard/prune"},
                                           {"\"o/p/q/a\"", "orchard/prune"},
                                           {"\"o/p/\"", "orchard/prune"},
                                           {"7", "orchard/prune"},
                                           {"\"o/p\\u0000/a\"", "orchard/?/prune"}};
    struct buffer annotations = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        buffer_clear(&annotations);
        buffer_printf(&annotations,
                      "[{\"key\":\"binding\",\"value\":\"orchard/alias\"},{\"value\":%s,\"key\":"
                      "\"path\"},{\"key\":\"kind\",\"value\":\"sequence\"}]",
                      cases[i][0]);
        struct record *record = sample_import(SAMPLE("annotations", annotations.data, "_c",
                                                     "{\"nspath\":\"x/y\",\"deleteLogs\":true}"));
        assert_string_equal(record->nspath, cases[i][1]);
        assert_true(record->is_sequence);
        record_release(record);
    }
    buffer_free(&annotations);
}

static void refuses_bad_fields_by_name(void **state)
{
    (void)state;
    static const char *const required[] = {"namespace", "name",    "activationId", "version",
                                           "start",     "subject", "logs",         "response"};
    for (size_t i = 0; i < COUNT_OF(required); i++) {
        assert_refused(SAMPLE(required[i], NULL), ACTSTORE_INVALID, "is missing");
        assert_refused(SAMPLE(required[i], "-7"), ACTSTORE_INVALID, required[i]);
    }
    static const char *const cases[][3] = {
        {"namespace", "\"a|b\"", "namespace 'a|b' is not valid"},
        {"namespace", "\"a\\u0000b\"", "namespace 'a?b' is not valid"},
        {"namespace", "\"a\\u0000b\"", "only ASCII letters"},
        {"name", "\"\"", "1 to 256"},
        {"name", "\"-a\"", "must begin with"},
        {"name", "\"a \"", "end with a space"},
        {"activationId", "\"abc\"", "32 characters"},
        {"activationId", "\"0123456789ABCDEF0123456789abcdef\"", "only 0-9 and a-f"},
        {"cause", "\"x\"", "'cause'"},
        {"start", "1.5", "'start' must be whole"},
        {"start", "9007199254740991", "'start'"},
        {"end", "\"2023-11-14T22:13:20\"", "'end'"},
        {"duration", "\"35\"", "'duration' must be a whole number"},
        {"version", "\"1.2.3.4\"", "'version'"},
        {"publish", "7", "'publish'"},
        {"annotations", "[{\"key\":\"shortened\",\"value\":\"actstore holds the whole record\"}]",
         "shortened copy"},
        {"logs", "[1]", "array of strings"},
        {"annotations", "[{\"key\":\"a\"}]", "'annotations'"},
        {"annotations", "\"[\"", "must hold JSON"},
        {"response", "{}", "no 'statusCode'"},
        {"response", "{\"statusCode\":4}", "0, 1, 2 or 3"},
        {"response", "{\"status\":\"fine\"}", "'response.status'"},
        {"response", "{\"statusCode\":0,\"statusCode\":1}", "'response.statusCode' is given twice"},
        {"st\\u0061rt", "5", "'start' is given twice"},
        {"entityType", "\"action\"", "no activation"},
        {"_packed", "{}", "actstore export"},
        {"subject", "\"caf\xe9\"", "not UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_refused(SAMPLE(cases[i][0], cases[i][1]), ACTSTORE_INVALID, cases[i][2]);
    }
    assert_refused(SAMPLE("subject", NULL, "logs", NULL, "response", NULL), ACTSTORE_INVALID,
                   "summary");
    assert_refused(span_of("[]"), ACTSTORE_INVALID, "must be a JSON object");
    assert_refused(span_of("{\"id\":\"a/b\",\"key\":\"a/b\"}"), ACTSTORE_INVALID, "include_docs");
    assert_refused(span_of("{\"a\":1}"), ACTSTORE_INVALID, "is missing");
    assert_refused(span_of("{\"id\":1,\"a\":[{\"activationId\":1}]}"), ACTSTORE_INVALID,
                   "actstore_reader");
    assert_refused(span_of("{'a': 1}"), ACTSTORE_INVALID, "json.dumps");
}

static void takes_a_record_up_to_the_size_limit(void **state)
{
    (void)state;
    struct span text = SAMPLE("logs", "[]");
    append_repeated(&input, " ", RECORD_MAX_BYTES - text.length);
    record_release(sample_import(buffer_span(&input)));
    buffer_append_text(&input, " ");
    assert_refused(buffer_span(&input), ACTSTORE_TOO_LARGE, "16 MiB");
}

static void takes_what_wsk_prints(void **state)
{
    (void)state;
    static const char *const preambles[] = {"\xef\xbb\xbfok: got activation " SAMPLE_ID "\r\n",
                                            "ok: got it\r", "$ wsk\n\x1b[32mok:\x1b[0m got it\n"};
    for (size_t i = 0; i < COUNT_OF(preambles); i++) {
        buffer_clear(&input);
        buffer_append_text(&input, preambles[i]);
        sample_text(&input, "response", "{\"status\":\"whisk internal error\",\"statusCode\":0}",
                    NULL);
        assert_contains(imported_as(buffer_span(&input), FORM_STORED), "{\"statusCode\":3}");
    }
    assert_contains(imported_as(SAMPLE("publish", NULL, "annotations", NULL), FORM_STORED),
                    "\"publish\":false,\"annotations\":[],");
    assert_contains(imported_as(SAMPLE("start", "\"2023-11-14 23:13:20.5+01:00\""), FORM_STORED),
                    "\"start\":1700000000500,");
}

static void unwraps_numbers_only_in_what_mongoexport_wrote(void **state)
{
    (void)state;
    const char *response = "{\"statusCode\":0,\"result\":[{ \"$numberInt\": \"3\" },"
                           "{\"$numberDouble\":\"-1.5\"},{\"$numberDouble\":\"NaN\"},"
                           "{\"$numberInt\":\"3\",\"a\":\"{ }\"}]}";
    const char *stored = imported_as(
        SAMPLE("start", "{\"$numberLong\":\"1700000000001\"}", "response", response), FORM_STORED);
    assert_contains(stored, "\"start\":1700000000001,");
    assert_contains(stored,
                    "[3,-1.5,{\"$numberDouble\":\"NaN\"},{\"$numberInt\":\"3\",\"a\":\"{ }\"}]");
    assert_contains(imported_as(SAMPLE("response", response), FORM_STORED),
                    "[{\"$numberInt\":\"3\"},");
}

static void finds_the_record_in_a_row_and_none_in_a_bare_id(void **state)
{
    (void)state;
    buffer_clear(&input);
    buffer_append_text(&input, "{\"id\":1,\"key\":2,\"payload\":{\"transid\":[],\"response\":");
    sample_text(&input, NULL);
    buffer_append_text(&input, "}}");
    assert_contains(imported_as(buffer_span(&input), FORM_STORED), COMMON);
    struct record *record = NULL;
    assert_ok(record_import(span_of("{\"id\":\"orchard|" SAMPLE_ID "\"}"), &record));
    assert_null(record);
}

static void ignores_the_traits_of_what_it_drops(void **state)
{
    (void)state;
    struct record *record = sample_import(SAMPLE("_lsn", "18446744073709551615"));
    assert_false(record->traits.fragile);
    record_release(record);
    record = sample_import(
        SAMPLE("annotations", "{}", "response", "{\"statusCode\":0,\"result\":\"[1e400]\"}"));
    assert_true(record->traits.fragile);
    record_release(record);
}

static void compares_values_and_not_spellings(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        const char *json;
        bool equal;
    } cases[] = {
        {"updated", "5", true},
        {"duration", "4e1", true},
        {"start", "\"2023-11-14T22:13:20Z\"", true},
        {"response", "{\"result\":{\"error\":\"\\u0062lunt\"},\"status\":\"application error\"}",
         true},
        {"duration", "41", false},
        {"logs", "[]", false},
        {"cause", "\"" SAMPLE_ID "\"", false},
        {"response", "{\"statusCode\":2,\"result\":{\"error\":\"blunt\"}}", false},
    };
    struct record *original = sample_import(SAMPLE("duration", NULL));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct record *other =
            sample_import(SAMPLE("duration", NULL, cases[i].name, cases[i].json));
        bool equal = !cases[i].equal;
        assert_ok(record_equal(original, other, &equal));
        assert_int_equal(equal, cases[i].equal);
        record_release(other);
    }
    record_release(original);
}

static void a_conflict_names_the_field_that_differs(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"logs", "[]", "field 'logs' differs"},
        {"end", "1700000000041", "field 'end' differs"},
        {"cause", "\"" SAMPLE_ID "\"", "field 'cause' differs"},
        {"response", "{\"statusCode\":2,\"result\":{\"error\":\"blunt\"}}", "'response.status'"},
        {"response", "{\"statusCode\":1}", "field 'response.result' differs"},
    };
    struct record *stored = sample_import(SAMPLE("updated", "5"));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct record *given = sample_import(SAMPLE(cases[i][0], cases[i][1]));
        assert_fails(record_check_repeat(given, stored), ACTSTORE_CONFLICT, cases[i][2]);
        record_release(given);
    }
    assert_fails(record_check_repeat(stored, NULL), ACTSTORE_CONFLICT, "orchard/" SAMPLE_ID);
    record_release(stored);
}

static void a_repeat_may_lack_the_size_but_not_change_it(void **state)
{
    (void)state;
    struct record *plain = sample_import(SAMPLE("response", "{\"statusCode\":0}"));
    struct record *sized = sample_import(SAMPLE("response", "{\"statusCode\":0,\"size\":12}"));
    struct record *other = sample_import(SAMPLE("response", "{\"statusCode\":0,\"size\":13}"));
    assert_ok(record_check_repeat(plain, sized));
    assert_ok(record_check_repeat(sized, plain));
    assert_fails(record_check_repeat(other, sized), ACTSTORE_CONFLICT, "'response.size'");
    bool equal = true;
    assert_ok(record_equal(plain, sized, &equal));
    assert_false(equal);
    record_release(plain);
    record_release(sized);
    record_release(other);
}

static void loads_what_other_writers_stored(void **state)
{
    (void)state;
    struct record *record = NULL;
    struct document_fields fields;
    assert_ok(load(SAMPLE("namespace", "\"a\\u0026b\"", "start", "\"2023-11-14T22:13:20.005Z\"",
                          "logs", "[ \"a b\",\n \"c\" ]", "subject", NULL, "_ts", "17", "_w", "18",
                          "_c", "{\"nspath\":\"a&b\\/x\",\"deleteLogs\":false}"),
                   &record, &fields));
    assert_string_equal(record->ns, "a&b");
    assert_string_equal(record->nspath, "a&b/x");
    assert_true(record->is_sequence);
    assert_int_equal(record->start_ms, 1700000000005);
    assert_true(span_is(fields.ts, "17") && span_is(fields.stamp, "18") && !fields.deleted);
    assert_contains(render(record, FORM_EXTENDED), "\"logs\":[\"a b\",\"c\"]");
    record_release(record);

    assert_ok(
        load(SAMPLE("logs", NULL, "response", "{\"statusCode\":2}", "_packed", "{\"size\":1}"),
             &record, NULL));
    assert_string_equal(record->nspath, "orchard/trees/prune");
    assert_contains(render(record, FORM_SUMMARY), "\"statusCode\":2}");
    assert_contains(render(record, FORM_STORED), ",\"_packed\":{\"size\":1}}");
    record_release(record);
}

static void loads_no_record_from_other_documents(void **state)
{
    (void)state;
    struct record *record = NULL;
    struct document_fields fields;
    assert_ok(load(SAMPLE("_deleted", "true", "_packed", "{}"), &record, &fields));
    assert_true(!record && fields.deleted && span_is(fields.packed, "{}"));
    assert_ok(load(SAMPLE("entityType", "\"action\""), &record, &fields));
    assert_null(record);
    assert_ok(load(span_of("{\"id\":\"|state\"}"), &record, &fields));
    assert_true(!record && span_is(fields.id, "\"|state\""));
    assert_fails(load(span_of("{\"logs\":[}"), &record, &fields), ACTSTORE_CORRUPT, "JSON");
    assert_fails(load(SAMPLE("start", "true"), &record, &fields), ACTSTORE_CORRUPT, "'start'");
}

static void a_changed_byte_gives_an_error_or_a_record_that_round_trips(void **state)
{
    (void)state;
    static const char bytes[] = "\"\\{}[],: 01a-.e";
    uint64_t seed = 7;
    int accepted = 0;
    for (int round = 0; round < 5000; round++) {
        struct span text = SAMPLE("cause", "\"" SAMPLE_ID "\"");
        input.data[random_below(&seed, text.length)] = bytes[random_below(&seed, sizeof bytes)];
        struct record *record = NULL;
        actstore_error_free(record_import(text, &record));
        for (enum record_form form = FORM_STORED; record && form <= FORM_EXTENDED; form++) {
            struct record *again = sample_import(span_of(render(record, form)));
            bool equal = false;
            assert_ok(record_equal(record, again, &equal));
            assert_true(equal);
            record_release(again);
        }
        accepted += record != NULL;
        record_release(record);
    }
    assert_in_range(accepted, 500, 4500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(renders_every_form),
        cmocka_unit_test(shows_end_and_duration_as_openwhisk_does),
        cmocka_unit_test(keeps_values_byte_for_byte_on_one_line),
        cmocka_unit_test(derives_the_name_that_filters_match),
        cmocka_unit_test(refuses_bad_fields_by_name),
        cmocka_unit_test(takes_a_record_up_to_the_size_limit),
        cmocka_unit_test(takes_what_wsk_prints),
        cmocka_unit_test(unwraps_numbers_only_in_what_mongoexport_wrote),
        cmocka_unit_test(finds_the_record_in_a_row_and_none_in_a_bare_id),
        cmocka_unit_test(ignores_the_traits_of_what_it_drops),
        cmocka_unit_test(compares_values_and_not_spellings),
        cmocka_unit_test(a_conflict_names_the_field_that_differs),
        cmocka_unit_test(a_repeat_may_lack_the_size_but_not_change_it),
        cmocka_unit_test(loads_what_other_writers_stored),
        cmocka_unit_test(loads_no_record_from_other_documents),
        cmocka_unit_test(a_changed_byte_gives_an_error_or_a_record_that_round_trips),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    buffer_free(&input);
    buffer_free(&output);
    return failures;
}
