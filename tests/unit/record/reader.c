#include "record/splitter.h"

#include "support/check.h"
#include "support/sample.h"

#include <inttypes.h>
#include <stdio.h>

/* Appends what became of a record that the reader handed out. */
typedef void describe_fn(struct span json, struct buffer *out);

static void as_text(struct span json, struct buffer *out)
{
    if (json.length < 100) {
        buffer_append_span(out, json);
    } else {
        buffer_printf(out, "(%zu bytes)", json.length);
    }
}

/* Its name, its status code, and the first byte of its result. */
static void as_imported(struct span json, struct buffer *out)
{
    struct record *record = NULL;
    actstore_error *error = record_import(json, &record);
    if (record) {
        buffer_printf(out, "%s=%d%.*s", record->nspath, record->status_code,
                      record->result.length > 0, record->result.data ? record->result.data : "");
    } else {
        buffer_append_text(out, error ? "refused" : "none");
    }
    actstore_error_free(error);
    record_release(record);
}

/* The messages of the last reading. */
static struct buffer messages;

static void drain(actstore_reader *reader, describe_fn *describe, struct buffer *out)
{
    for (;;) {
        struct span json;
        uint64_t line = 0;
        uint64_t column = 0;
        actstore_error *error = NULL;
        actstore_status status =
            actstore_reader_next(reader, &json.data, &json.length, &line, &column, &error);
        if (status == ACTSTORE_OK && !json.data) {
            return;
        }
        buffer_printf(out, "%s%" PRIu64 ":%" PRIu64 " ", out->length ? " " : "", line, column);
        if (json.data) {
            describe(json, out);
        } else {
            buffer_append_text(out, actstore_status_name(status));
        }
        buffer_append_text(&messages, actstore_error_message(error));
        actstore_error_free(error);
    }
}

static void assert_chunks_give(struct span text, size_t chunk, describe_fn *describe,
                               const char *expected)
{
    actstore_reader *reader = NULL;
    struct buffer events = {0};
    buffer_clear(&messages);
    assert_int_equal(actstore_reader_new(&reader, NULL), ACTSTORE_OK);
    for (size_t at = 0, length = 1; length > 0; at += length) {
        length = min_size(chunk, text.length - at);
        assert_int_equal(actstore_reader_feed(reader, text.data + at, length, NULL), ACTSTORE_OK);
        drain(reader, describe, &events);
    }
    if (actstore_reader_skipped(reader) > 0) {
        buffer_printf(&events, "%sskipped %" PRIu64, events.length ? " " : "",
                      actstore_reader_skipped(reader));
    }
    assert_string_equal(buffer_text(&events), expected);
    actstore_reader_free(reader);
    buffer_free(&events);
}

static void assert_gives(struct span text, describe_fn *describe, const char *expected)
{
    static const size_t chunks[] = {1, 2, 7, 100, SIZE_MAX};
    for (size_t i = 0; i < COUNT_OF(chunks); i++) {
        assert_chunks_give(text, chunks[i], describe, expected);
    }
}

static void assert_cases(const char *const cases[][2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        assert_gives(span_of(cases[i][0]), as_text, cases[i][1]);
    }
}

/* The least that the reader hands out, and the least that marks a wrapper at once. */
#define R "{\"end\":0}"
#define ID "{\"activationId\":0}"

static void reads_every_layout(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", ""},
        {"[]\n \n", ""},
        {"\xef\xbb\xbf" R "\r\n\r\n\xef\xbb\xbf" R, "1:1 " R " 3:1 " R},
        {"ok: got it\r" R "\r\r" R "\r", "2:1 " R " 4:1 " R},
        {R "{\"end\":\"}\\\"\\\\\"} " R, "1:1 " R " 1:10 {\"end\":\"}\\\"\\\\\"} 1:26 " R},
        {"[" R ",\n " R "]\n[" R "]", "1:2 " R " 2:2 " R " 3:2 " R},
        {"activations\r\nok: got it\n" R, "3:1 " R},
        {"{\"logs\":[\n{},\n{}]}", "1:1 {\"logs\":[\n{},\n{}]}"},
    };
    assert_cases(cases, COUNT_OF(cases));
}

static void unwraps_an_array_of_records_under_any_name(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{\"n\":[1],\"docs\":[" ID "],\"m\":[" R "]}" R, "1:18 " ID " 1:43 " R " 1:54 " R},
        {"{\"name\":1,\"logs\":[" R "," ID "]}", "1:19 " R " 1:29 " ID},
        {"{\"response\":{\"docs\":[" ID "]}}", "1:22 " ID},
        {"{\"result\":[{\"x\":" ID "}]}", "1:12 {\"x\":" ID "}"},
        {"{\"hits\":{\"t\":{},\"hits\":[" R "]},\"u\":{}}", "1:25 " R},
        {"[{\"a\":[" ID "]},\n{\"b\":[" ID "]}," R "]" R,
         "1:8 " ID " 2:7 " ID " 2:28 " R " 2:38 " R},
        {"[[" ID "],[" ID "]]", "1:3 " ID " 1:24 " ID},
        {"{\"a\":[" ID "],\"activationId\":0}", "1:7 " ID " 1:1 invalid"},
        {"{\"rows\":[]}", "skipped 1"},
    };
    assert_cases(cases, COUNT_OF(cases));
}

static void takes_no_record_for_a_wrapper(void **state)
{
    (void)state;
    static const char *const records[] = {
        "{\"activationId\":0,\"steps\":[" ID "]}",
        "{\"tags\":[{\"a\":1}],\"activationId\":0}",
        "{\"response\":{\"result\":{\"a\":[" ID "]}},\"activationId\":0}",
        "{\"annotations\":[{\"value\":" ID "}],\"activationId\":0}",
        "{activationId:0,a:[{}]}",
        "{\"doc\":{\"name\":1,\"annotations\":[{}]}}",
    };
    struct buffer expected = {0};
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        buffer_clear(&expected);
        buffer_printf(&expected, "1:1 %s", records[i]);
        assert_gives(span_of(records[i]), as_text, expected.data);
    }
    buffer_free(&expected);
}

static void skips_and_counts_what_is_around_records(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"[pat@host ~]$ wsk activation get ${ID}\n" R "[pat@host ~]$ ", "2:1 " R " skipped 2"},
        {"```json\n" R "\n```\n", "2:1 " R " skipped 2"},
        {"HTTP/1.1 200 OK\r\nETag: \"1-a\"\r\n\r\n" R, "4:1 " R " skipped 2"},
        {"\x1b[32mok:\x1b[0m got it\n\x1b[0m" R, "2:5 " R " skipped 2"},
        {"C:\\Jos\xe9>wsk\n" R, "2:1 " R " skipped 1"},
        {"[12:00:01] INFO " R "\n", "1:17 " R " skipped 1"},
        {"$ curl -d '{\"selector\":{}}' $DB\n" R, "2:1 " R " skipped 3"},
        {"{\"index\":{}}\n" R "{}", "2:1 " R " skipped 2"},
        {"$ list\n[]", "skipped 1"},
    };
    assert_cases(cases, COUNT_OF(cases));
}

static void hands_out_whatever_may_hide_a_record(void **state)
{
    (void)state;
    static const char *const objects[] = {"{\"ActivationID\":1}", "{\"a\":" ID ",\"b\":" ID "}",
                                          "{\"payload\":\"{\\\"activationId\\\":1}\"}",
                                          "{\"a\":oops}"};
    for (size_t i = 0; i < COUNT_OF(objects); i++) {
        assert_gives(span_of(objects[i]), as_imported, "1:1 refused");
    }
}

static void reports_bad_text_and_goes_on(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{\"a\":\"x\\\n" R, "1:1 invalid 2:1 " R},
        {"{\"a\":\"x\r" R, "1:1 invalid 2:1 " R},
        {"{\"a\":\n" R "\n" R, "1:1 invalid 2:1 " R " 3:1 " R},
        {"{\"a\":[\n{\"b\":\n" R, "2:1 invalid 3:1 " R},
        {"{\"a\":[\n" ID "\n" ID, "2:1 " ID " 3:1 " ID " 1:1 invalid"},
        {"{\"a\":1\n\"b\"\n  " R, "1:1 invalid 2:1 invalid 3:3 " R},
        {R "}\nsome {text\n]\nme\" : 1\n" R,
         "1:1 " R " 1:10 invalid 2:1 invalid 3:1 invalid 4:1 invalid 5:1 " R},
        {"[null," R ",\"a\",[1]]", "1:2 invalid 1:7 " R " 1:17 \"a\" 1:21 [1]"},
        {"[" R ",", "1:2 " R " 1:1 invalid"},
        {"[" R ",\n[" R "]", "1:2 " R " 1:1 invalid 2:2 " R},
        {"[" R ",{\"a", "1:2 " R " 1:12 invalid"},
        {"{\"rows\":[" ID "]", "1:10 " ID " 1:1 invalid"},
        {"{\n  \"logs\": [\n    {}\n}\nok: next\n" R, "1:1 invalid 6:1 " R},
        {"[{\n  \"a\": \"x\n  \"b\": {}\n}, " R "]", "1:2 invalid 4:4 " R},
        {"{\n \"rows\": [\n  {\n   \"a\": \"x\n  },\n  " R "\n ]\n}", "3:3 invalid 6:3 " R},
        {"\nactivationId,name\n0123,prune\n", "2:1 invalid skipped 2"},
    };
    assert_cases(cases, COUNT_OF(cases));
}

static void says_once_what_a_mistaken_file_is(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"Activation: 'a' (1)\n[\n  \"x\"\n]\nActivation: 'a' (2)\n[]\n" R, "1:1 invalid 7:1 " R,
         "wsk activation poll"},
        {"[{'a': True}, {'a': None}]", "1:2 invalid", "json.dumps"},
        {"{\"type\":\"user_log\",\"message\":\"\"}\n{\"type\":\"activation_record\","
         "\"activationId\":0}",
         "1:1 invalid", "file storage"},
        {"[{\"subject\":\"\",\"logs\":null,\"statusCode\":0}]", "1:2 invalid", "doctl"},
        {"{\"rows\":[{\"id\":1,\"key\":1},{\"id\":2,\"key\":2}]}", "1:10 invalid", "include_docs"},
        {"{\"hits\":[{\"_index\":1,\"_id\":1,\"_score\":1}]}", "1:10 invalid", "_source"},
        {"\x1b[1m{\x1b[0m\n  \x1b[34m\"a\"\x1b[0m: 1\n\x1b[1m}\n", "1:1 invalid", "colour codes"},
        {"{\n  \x1b[34m\"a\": 1\n}\n", "1:1 invalid", "colour codes"},
        {"{\n\xc2\xa0\"a\": [{}]\n}\n{\"a\":\xc2\xa0{}}", "1:1 invalid", "non-breaking"},
        {"{'a': [{}], 'b': '\"'}\n{'b': '\"'}\n", "1:1 invalid", "json.dumps"},
        {"\x1b[1m{\x1b[34m\"a\"\x1b[0m:1}\n" R, "1:1 invalid 2:1 " R, "colour codes"},
        {"{'a'}\n" R "\n{'b'}", "1:1 invalid 2:1 " R " 3:1 invalid", "json.dumps"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_gives(span_of(cases[i][0]), as_text, cases[i][1]);
        assert_contains(messages.data, cases[i][2]);
    }
}

static void says_once_that_text_is_not_utf8(void **state)
{
    (void)state;
    static const char utf16[] = "\xff\xfe{\0}\0\n\0{\0}\0\n\0";
    for (size_t mark = 0; mark <= 2; mark += 2) {
        assert_gives((struct span){utf16 + mark, sizeof utf16 - 1 - mark}, as_text, "1:1 invalid");
        assert_contains(messages.data, "UTF-16");
    }
    static const char binary[] = "\x89PNG\n\0\x1a\n\xfe}\n" R "\n}";
    assert_gives((struct span){binary, sizeof binary - 1}, as_text,
                 "2:1 invalid 4:1 " R " 5:1 invalid skipped 1");
    assert_contains(messages.data, "not UTF-8");
}

static void hands_out_a_record_with_its_last_byte(void **state)
{
    (void)state;
    static const char *const openings[] = {ID, "[" ID, "{\"Documents\":[" ID, "{\"a\":1\n" ID,
                                           "$ get\n" ID};
    for (size_t i = 0; i < COUNT_OF(openings); i++) {
        actstore_reader *reader = NULL;
        struct buffer events = {0};
        actstore_reader_new(&reader, NULL);
        actstore_reader_feed(reader, openings[i], strlen(openings[i]), NULL);
        drain(reader, as_text, &events);
        assert_contains(events.data, " " ID);
        actstore_reader_feed(reader, NULL, 0, NULL);
        assert_int_equal(actstore_reader_feed(reader, "{}", 2, NULL), ACTSTORE_MISUSE);
        actstore_reader_free(reader);
        buffer_free(&events);
    }
}

static void passes_over_what_is_too_large_or_deep(void **state)
{
    (void)state;
    struct buffer text = {0};
    for (size_t extra = 0; extra <= 1; extra++) {
        buffer_clear(&text);
        buffer_append_text(&text, "[{\"end\":\"012345");
        append_repeated(&text, "01234567", RECORD_MAX_BYTES / 8 - 2);
        buffer_append(&text, "x", extra);
        buffer_append_text(&text, "\"},\n" R "]");
        assert_chunks_give(buffer_span(&text), 4096, as_text,
                           extra ? "1:2 too_large 2:1 " R : "1:2 (16777216 bytes) 2:1 " R);
    }
    buffer_clear(&text);
    append_repeated(&text, "{\"a\":", 10000);
    buffer_append_text(&text, "\n" R);
    assert_gives(buffer_span(&text), as_text, "1:1 too_large 2:1 " R);
    assert_contains(messages.data, "512 levels");
    buffer_free(&text);
}

static void finds_records_after_more_than_a_records_worth_of_other_rows(void **state)
{
    (void)state;
    struct buffer text = {0};
    buffer_append_text(&text, "{\"docs\":[");
    for (int row = 0; row < 17; row++) {
        buffer_append_text(&text, "{\"a\":\"");
        append_repeated(&text, "01234567", (1 << 20) / 8);
        buffer_append_text(&text, "\"},");
    }
    buffer_append_text(&text, "\n" R "]}");
    assert_chunks_give(buffer_span(&text), 4096, as_text, "2:1 " R " skipped 17");
    buffer_free(&text);
}

/* Feeds `opening` and then `piece` many times, and checks what the splitter held and redid. */
static void assert_bounded(const char *opening, const char *piece, size_t capacity_max)
{
    struct splitter splitter = {0};
    assert_true(splitter_feed(&splitter, span_of(opening)));
    for (int i = 0; i < 20000; i++) {
        assert_true(splitter_feed(&splitter, span_of(piece)));
        struct span record = {0};
        struct place place;
        for (bool more = true; more;) {
            actstore_error *error = splitter_next(&splitter, &record, &place);
            more = error || record.data;
            actstore_error_free(error);
        }
    }
    assert_in_range(splitter.input.capacity, 1, capacity_max);
    assert_in_range(splitter.rescanned, 0, 10 * splitter.at.offset);
    splitter_free(&splitter);
}

static void needs_bounded_memory_and_linear_work(void **state)
{
    (void)state;
    assert_bounded("{\"rows\":[", "{\"doc\":" ID "},", 1024);
    assert_bounded("[", "{\"a\":[{\"a\":[{\"a\":[{\"a\":[{\"a\":[" ID "]}]}]}]}]},", 1024);
    assert_bounded("stray", " text without end", 1024);
    assert_bounded("{}\n", "{\"a\":\n", 16384);
}

static void a_line_cut_anywhere_costs_only_itself(void **state)
{
    (void)state;
    struct buffer line = {0};
    struct buffer text = {0};
    sample_text(&line, "logs", "[\"a\\\"\",\"b\"]", NULL);
    for (size_t length = 1; length < line.length; length++) {
        buffer_clear(&text);
        buffer_printf(&text, "%.*s\n%s\n%.*s\r\n%s", (int)length, line.data, line.data, (int)length,
                      line.data, line.data);
        assert_gives(
            buffer_span(&text), as_imported,
            "1:1 invalid 2:1 orchard/trees/prune=1{ 3:1 invalid 4:1 orchard/trees/prune=1{");
    }
    buffer_free(&line);
    buffer_free(&text);
}

static void the_end_of_a_line_is_never_taken_for_a_prompt(void **state)
{
    (void)state;
    struct buffer line = {0};
    sample_text(&line, NULL);
    for (size_t cut = 1; cut < line.length; cut++) {
        actstore_reader *reader = NULL;
        struct buffer events = {0};
        actstore_reader_new(&reader, NULL);
        actstore_reader_feed(reader, line.data + cut, line.length - cut, NULL);
        actstore_reader_feed(reader, "\n" R, strlen("\n" R), NULL);
        drain(reader, as_text, &events);
        assert_contains(events.data, " invalid ");
        assert_contains(events.data, "2:1 " R);
        actstore_reader_free(reader);
        buffer_free(&events);
    }
    buffer_free(&line);
}

#define THUMBNAIL "orchard/media/thumbnail"

static void imports_files_as_people_have_them(void **state)
{
    (void)state;
    static const char *const files[][2] = {
        {"stored.json", "1:1 " THUMBNAIL "=0{"},
        {"extended.json", "1:1 " THUMBNAIL "=2{"},
        {"iso-times.json", "1:1 " THUMBNAIL "=0{"},
        {"awkward-values.json", "1:1 " THUMBNAIL "=0{"},
        {"wsk-get.txt", "2:1 " THUMBNAIL "=3{"},
        {"wsk-get-trigger.txt", "2:1 pat@example.org_Test Space/nightly=0"},
        {"wsk-list-full.txt", "2:1 orchard/publish=0{ 47:1 " THUMBNAIL "=1{"},
        {"summaries.json", "2:3 refused 36:3 refused"},
        {"cosmos-document.json", "1:1 " THUMBNAIL "=0{"},
        {"cosmos-page.json", "1:29 " THUMBNAIL "=0{ 1:769 none 1:846 " THUMBNAIL "=0{"},
        {"couchdb-all-docs.json", "2:1 none 3:1 " THUMBNAIL "=0{ 4:1 " THUMBNAIL "=0{"},
        {"mongodb-document.json", "1:1 " THUMBNAIL "=0{"},
        {"elasticsearch-search.json", "11:7 " THUMBNAIL "=0{ 47:7 " THUMBNAIL "=0"},
        {"kafka.jsonl", "1:1 none 2:1 " THUMBNAIL "=0{ 3:1 none 4:1 " THUMBNAIL "=3{"},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        char text[8192];
        snprintf(text, sizeof text, TESTS_DIR "/fixtures/%s", files[i][0]);
        FILE *file = fopen(text, "rb");
        assert_non_null(file);
        size_t length = fread(text, 1, sizeof text, file);
        fclose(file);
        assert_gives((struct span){text, length}, as_imported, files[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_every_layout),
        cmocka_unit_test(unwraps_an_array_of_records_under_any_name),
        cmocka_unit_test(takes_no_record_for_a_wrapper),
        cmocka_unit_test(skips_and_counts_what_is_around_records),
        cmocka_unit_test(hands_out_whatever_may_hide_a_record),
        cmocka_unit_test(reports_bad_text_and_goes_on),
        cmocka_unit_test(says_once_what_a_mistaken_file_is),
        cmocka_unit_test(finds_records_after_more_than_a_records_worth_of_other_rows),
        cmocka_unit_test(the_end_of_a_line_is_never_taken_for_a_prompt),
        cmocka_unit_test(says_once_that_text_is_not_utf8),
        cmocka_unit_test(hands_out_a_record_with_its_last_byte),
        cmocka_unit_test(passes_over_what_is_too_large_or_deep),
        cmocka_unit_test(needs_bounded_memory_and_linear_work),
        cmocka_unit_test(a_line_cut_anywhere_costs_only_itself),
        cmocka_unit_test(imports_files_as_people_have_them),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    buffer_free(&messages);
    return failures;
}
