/* The fast pass stays in bounds on any bytes, and agrees with the strict pass on valid JSON. */
#include "fuzz_record.h"

#include "packing/format.h"

static void check_value(struct span text, bool valid, const struct json_traits *traits)
{
    struct json_cursor cursor = json_cursor_of(text);
    struct span value = json_take(&cursor);
    char *copy = malloc(text.length + 1);
    struct span compact = {copy, json_compact(text, copy)};
    bool equal = false;
    bool compared = succeeded(json_equal(text, compact, &equal));
    if (valid) {
        require(compared && equal && !cursor.failed && json_peek(&cursor) == '\0');
        require(cursor.spaced == traits->spaced &&
                (compact.length < value.length) == cursor.spaced);
    }
    int64_t integer = 0;
    json_integer(text, &integer);
    json_decode(text, copy, text.length / 2 + 1);
    free(copy);
}

static void check_record(const struct record *record, bool valid)
{
    struct buffer text = {0};
    for (enum record_form form = FORM_STORED; form <= FORM_LOGS; form++) {
        buffer_clear(&text);
        record_render(record, form, &text);
        require(!valid || succeeded(json_validate(buffer_span(&text), NULL)));
    }
    struct manifest manifest;
    struct record *summary = NULL;
    succeeded(manifest_parse(record->packed, &manifest));
    bytes_decode(record->packed_bytes, &text);
    require(succeeded(shortened_summary(record, &summary)));
    record_release(summary);
    buffer_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span text = {(const char *)data, size};
    struct json_traits traits;
    bool valid = succeeded(json_validate(text, &traits));
    check_value(text, valid, &traits);

    struct json_cursor cursor = json_cursor_of(text);
    struct record *record = NULL;
    struct document_fields fields;
    if (succeeded(record_load(&cursor, &record, &fields)) && record) {
        check_record(record, valid);
    }
    record_release(record);
    return 0;
}
