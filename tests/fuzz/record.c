/* Whatever record_import accepts renders as one line of valid JSON, and comes back the same from
 * its own forms and from being packed. */
#include "fuzz_record.h"

#include "packing/format.h"

static void check_form(const struct record *record, enum record_form form)
{
    struct buffer text = {0};
    struct json_traits traits;
    record_render(record, form, &text);
    require(succeeded(json_validate(buffer_span(&text), &traits)) && !traits.spaced);
    if (form == FORM_STORED) {
        require(traits.fragile == record->traits.fragile);
    }
    if (form == FORM_STORED || form == FORM_EXTENDED) {
        struct record *again = NULL;
        require(succeeded(record_import(buffer_span(&text), &again)) && again);
        require(are_equal_records(record, again) && strcmp(record->nspath, again->nspath) == 0);
        record_release(again);
    }
    buffer_free(&text);
}

static void check_summary(const struct record *record, const struct record *shortened)
{
    struct record *summary = NULL;
    struct buffer expected = {0};
    struct buffer actual = {0};
    require(succeeded(shortened_summary(shortened, &summary)));
    record_render(record, FORM_SUMMARY, &expected);
    record_render(summary, FORM_SUMMARY, &actual);
    require(span_equal(buffer_span(&expected), buffer_span(&actual)));
    buffer_free(&expected);
    buffer_free(&actual);
    record_release(summary);
}

static void check_packing(const struct record *record)
{
    struct buffer bytes = {0};
    struct manifest manifest;
    struct record *shortened = NULL;
    struct record *whole = NULL;
    bool needed = true;
    require(succeeded(record_shorten(record, &bytes, &manifest, &shortened)));
    require(succeeded(record_needs_packing(shortened, &needed)) && !needed);
    if (manifest.summary_kept) {
        check_summary(record, shortened);
    }
    if (manifest.part_count == 0) {
        buffer_clear(&bytes);
        require(bytes_decode(shortened->packed_bytes, &bytes));
    }
    require(succeeded(shortened_restore(shortened, &manifest, buffer_span(&bytes), &whole)));
    require(are_equal_records(record, whole));
    record_release(whole);
    record_release(shortened);
    buffer_free(&bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct record *record = NULL;
    bool accepted = succeeded(record_import((struct span){(const char *)data, size}, &record));
    require(accepted || !record);
    if (record) {
        for (enum record_form form = FORM_STORED; form <= FORM_LOGS; form++) {
            check_form(record, form);
        }
        check_packing(record);
    }
    record_release(record);
    return 0;
}
