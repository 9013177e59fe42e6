/* Decides what Cosmos DB cannot hold or OpenWhisk cannot read, and cuts it out of the record that
 * OpenWhisk will see. */
#include "packing/format.h"
#include "packing/readable.h"

/* The service's 2 MB and 128 levels, less room for what a tier and the service add. */
#define DOCUMENT_MAX_BYTES (((size_t)2 << 20) - ((size_t)16 << 10))
#define DOCUMENT_MAX_DEPTH 119
/* The levels of a document around a member of the result. */
#define FRAME_DEPTH 3

/* The service may write "1e20" out in full, and adds a digit to a fraction that has 16. */
#define EXPONENT_GROWTH_BYTES 20
#define FRACTION_GROWTH_BYTES 1
#define LONG_FRACTION_BYTES 17
#define GROWTH_FACTOR_MAX 8
/* Covers the names and numbers of the stored form. */
#define FRAME_BYTES 512

/* What a shortened record keeps at most. With "_bytes", they add up to less than a document. */
#define RESULT_BUDGET (((size_t)1 << 20) + ((size_t)32 << 10))
#define LOGS_BUDGET ((size_t)256 << 10)
#define ANNOTATIONS_BUDGET ((size_t)256 << 10)
#define FIELD_BUDGET ((size_t)4 << 10)

#define ADVICE "actstore holds the whole record"

/* How much longer the service may make a value when it writes it again. */
static size_t growth_of(struct span value)
{
    size_t growth = 0;
    size_t run = 0; /* of digits and points */
    struct json_cursor cursor = json_cursor_of(value);
    for (char previous = '\0'; cursor.at < cursor.end;) {
        char byte = *cursor.at;
        if (byte == '"') {
            json_take(&cursor);
        } else {
            bool exponent = (byte == 'e' || byte == 'E') && previous >= '0' && previous <= '9';
            growth += exponent ? EXPONENT_GROWTH_BYTES : 0;
            run = (byte >= '0' && byte <= '9') || byte == '.' ? run + 1 : 0;
            growth += run == LONG_FRACTION_BYTES ? FRACTION_GROWTH_BYTES : 0;
            cursor.at++;
        }
        previous = byte;
    }
    return growth;
}

actstore_error *record_needs_packing(const struct record *record, bool *needed)
{
    struct json_traits traits = record->traits;
    actstore_error *error = traits.depth == 0 ? record_measure(record, &traits) : NULL;
    size_t size = record->size + FRAME_BYTES;
    if (size > DOCUMENT_MAX_BYTES / GROWTH_FACTOR_MAX && size <= DOCUMENT_MAX_BYTES) {
        size += growth_of(record->result) + growth_of(record->annotations);
    }
    *needed = traits.fragile || traits.depth > DOCUMENT_MAX_DEPTH || size > DOCUMENT_MAX_BYTES ||
              !record_is_readable(record);
    return error;
}

struct cutter {
    struct buffer annotations;
    struct buffer logs;
    struct buffer result;
    struct buffer packed;
    struct buffer packed_bytes;
    bool failed; /* for lack of memory */
};

/* Takes the value and a separator from the budget, if the service can hold it and it fits. */
static bool try_keep(struct cutter *cutter, struct span value, size_t *budget)
{
    size_t weight = value.length < *budget ? value.length + growth_of(value) + 1 : SIZE_MAX;
    if (weight > *budget) {
        return false;
    }
    struct json_traits traits;
    actstore_error *error = json_validate(value, &traits);
    bool fits = !error && !traits.fragile && traits.depth + FRAME_DEPTH <= DOCUMENT_MAX_DEPTH;
    cutter->failed |= error_is(error, ACTSTORE_NO_MEMORY);
    actstore_error_free(error);
    *budget -= fits ? weight : 0;
    return fits;
}

static bool fits_in(struct cutter *cutter, struct span value, size_t budget)
{
    return !value.data || try_keep(cutter, value, &budget);
}

static void append_item(struct buffer *out, struct span item)
{
    buffer_append_span(out, item);
    buffer_append_text(out, ",");
}

static bool encloses(struct span outer, struct span inner)
{
    return inner.data && inner.data >= outer.data && inner.data < outer.data + outer.length;
}

/* The marker comes last. "path" and "kind" have budgets of their own, as lists depend on them. */
static struct span cut_annotations(struct cutter *cutter, struct span annotations,
                                   struct manifest *manifest)
{
    struct span path;
    struct span kind;
    annotations_find_origin(annotations, &path, &kind);
    size_t budget = ANNOTATIONS_BUDGET;
    struct json_cursor cursor = json_cursor_of(annotations);
    manifest->summary_kept = json_enter(&cursor, '[');
    buffer_append_text(&cutter->annotations, "[");
    while (json_next_element(&cursor)) {
        struct span annotation = json_take(&cursor);
        bool vital = encloses(annotation, path) || encloses(annotation, kind);
        if (annotation_is_readable(annotation) && (vital ? fits_in(cutter, annotation, FIELD_BUDGET)
                                                         : try_keep(cutter, annotation, &budget))) {
            append_item(&cutter->annotations, annotation);
        } else {
            manifest->summary_kept = false;
        }
    }
    buffer_printf(&cutter->annotations,
                  "{\"key\":\"shortened\",\"value\":\"" ADVICE ", of %zu bytes\"}]",
                  manifest->size);
    return buffer_span(&cutter->annotations);
}

/* Keeps the lines up to the first that cannot be kept. */
static struct span cut_logs(struct cutter *cutter, struct span logs)
{
    size_t budget = LOGS_BUDGET;
    size_t omitted = 0;
    struct json_cursor cursor = json_cursor_of(logs);
    json_enter(&cursor, '[');
    buffer_append_text(&cutter->logs, "[");
    while (json_next_element(&cursor)) {
        struct span line = json_take(&cursor);
        if (omitted == 0 && try_keep(cutter, line, &budget)) {
            append_item(&cutter->logs, line);
        } else {
            omitted++;
        }
    }
    buffer_printf(&cutter->logs, "\"Logs were shortened by %zu line%s; " ADVICE ".\"]", omitted,
                  omitted == 1 ? "" : "s");
    return omitted > 0 ? buffer_span(&cutter->logs) : logs;
}

/* Keeps those members of an object that can be kept. */
static struct span cut_result(struct cutter *cutter, struct span result)
{
    static const char notice[] = "{\"_shortened\":\"The result was shortened; " ADVICE ".\"}";
    if (fits_in(cutter, result, RESULT_BUDGET)) {
        return result;
    }
    size_t budget = RESULT_BUDGET - sizeof notice - 1;
    struct json_cursor cursor = json_cursor_of(result);
    json_enter(&cursor, '{');
    buffer_append_text(&cutter->result, "{");
    for (struct span name; json_next_member(&cursor, &name);) {
        struct span quoted = {name.data - 1, name.length + 2};
        struct span value = json_take(&cursor);
        size_t left = budget;
        if (try_keep(cutter, quoted, &left) && try_keep(cutter, value, &left)) {
            buffer_append_span(&cutter->result, quoted);
            buffer_append_text(&cutter->result, ":");
            append_item(&cutter->result, value);
            budget = left;
        }
    }
    buffer_append_text(&cutter->result, notice + 1);
    /* Members that are sound one by one may still share a name. */
    struct span kept = buffer_span(&cutter->result);
    return fits_in(cutter, kept, RESULT_BUDGET) ? kept : span_of(notice);
}

static struct span cut_field(struct cutter *cutter, struct span value, bool readable,
                             struct span stand_in)
{
    return readable && fits_in(cutter, value, FIELD_BUDGET) ? value : stand_in;
}

static bool cutter_free(struct cutter *cutter)
{
    struct buffer *buffers[] = {&cutter->annotations, &cutter->logs, &cutter->result,
                                &cutter->packed, &cutter->packed_bytes};
    bool failed = cutter->failed;
    for (size_t i = 0; i < COUNT_OF(buffers); i++) {
        failed |= buffers[i]->failed;
        buffer_free(buffers[i]);
    }
    return !failed;
}

actstore_error *record_shorten(const struct record *record, struct buffer *bytes,
                               struct manifest *manifest, struct record **out)
{
    *out = NULL;
    record_render(record, FORM_STORED, bytes);
    actstore_error *error =
        bytes->failed ? error_no_memory() : manifest_of(buffer_span(bytes), manifest);
    if (error) {
        return error;
    }
    struct cutter cutter = {0};
    struct record draft = *record;
    draft.annotations = cut_annotations(&cutter, record->annotations, manifest);
    draft.logs = cut_logs(&cutter, record->logs);
    draft.result = cut_result(&cutter, record->result);
    draft.subject = cut_field(&cutter, record->subject, subject_is_readable(record->subject),
                              span_of("\"(shortened)\""));
    draft.duration = cut_field(&cutter, record->duration, true, (struct span){0});
    draft.result_size = cut_field(&cutter, record->result_size,
                                  size_is_readable(record->result_size), (struct span){0});
    if (!version_is_readable(record->version)) {
        draft.version = span_of("\"0.0.1\"");
        manifest->summary_kept = false;
    }
    manifest_render(manifest, &cutter.packed);
    draft.packed = buffer_span(&cutter.packed);
    if (manifest->part_count == 0) {
        bytes_encode(buffer_span(bytes), &cutter.packed_bytes);
        draft.packed_bytes = buffer_span(&cutter.packed_bytes);
    }
    error = record_copy(&draft, out);
    if (!cutter_free(&cutter) && !error) {
        record_release(*out);
        *out = NULL;
        return error_no_memory();
    }
    return error;
}
