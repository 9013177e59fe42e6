/* Finds the record in what a user gave, and brings it to the stored form. */
#include "record/envelope.h"

#include "base/utf8.h"
#include "record/mistakes.h"
#include "record/mongodb.h"

/* From this depth on it matters whether the depth is that of the record or of what it came in. */
#define NOTABLE_DEPTH 64

/* How the annotation begins that marks a shortened record (packing/shorten.c). */
#define SHORTENED_MARK "\"actstore holds the whole record"

struct import {
    struct envelope envelope;
    /* These hold what had to be rewritten. */
    struct buffer document;
    struct buffer annotations;
    struct buffer result;
};

static struct span after(struct span text, size_t length)
{
    return (struct span){text.data + length, text.length - length};
}

/* Passes over a byte order mark, and lines such as the one that `wsk` prints first. Lines with a
 * quote, or that end in a bracket, could be JSON, and stay to be refused. */
static struct span without_preamble(struct span text)
{
    text = span_starts_with(text, UTF8_MARK) ? after(text, strlen(UTF8_MARK)) : text;
    size_t lines_length = 0;
    char last = '\0';
    for (size_t i = 0; i < text.length && text.data[i] != '"'; i++) {
        char byte = text.data[i];
        if (byte == '{') {
            return last && last != '[' ? after(text, lines_length) : text;
        }
        lines_length = byte == '\n' || byte == '\r' ? i : lines_length;
        last = (char)(json_is_space(byte) ? last : byte);
    }
    return text;
}

static actstore_error *check_size(size_t length)
{
    if (length <= RECORD_MAX_BYTES) {
        return NULL;
    }
    return error_new(ACTSTORE_TOO_LARGE, "the record has %zu bytes; the limit is %zu MiB", length,
                     RECORD_MAX_BYTES >> 20);
}

/* The mark is all that is left in a backup without metadata, and in what OpenWhisk serves. */
static bool is_marked_shortened(struct span annotations)
{
    if (!annotations.data ||
        !memmem(annotations.data, annotations.length, SHORTENED_MARK, strlen(SHORTENED_MARK))) {
        return false;
    }
    struct json_cursor cursor = json_cursor_of(annotations);
    json_enter(&cursor, '[');
    for (struct annotation annotation; annotations_next(&cursor, &annotation);) {
        if (json_spells(annotation.key, "shortened") &&
            span_starts_with(annotation.value, SHORTENED_MARK)) {
            return true;
        }
    }
    return false;
}

static actstore_error *check_kind(const struct fields *fields)
{
    const struct span *of = fields->of;
    if (fields_are_foreign(fields)) {
        return error_new(ACTSTORE_INVALID, "field 'entityType' says that this is no activation");
    }
    if (of[FIELD_PACKED].data || of[FIELD_BYTES].data ||
        is_marked_shortened(of[FIELD_ANNOTATIONS])) {
        return error_new(ACTSTORE_INVALID,
                         "this is only the shortened copy of a record; use `actstore export` to "
                         "get whole records, or a backup that keeps the members beginning with _");
    }
    if (of[FIELD_ACTIVATION_ID].data && of[FIELD_START].data && !of[FIELD_RESPONSE].data &&
        !of[FIELD_LOGS].data && !of[FIELD_SUBJECT].data) {
        return error_new(ACTSTORE_INVALID,
                         "this is only a summary, without subject, logs or response; summaries "
                         "cannot be stored, so list with docs=true or --full");
    }
    return NULL;
}

/* Replaces a field that holds JSON as a string by that JSON. */
static actstore_error *unquote_field(struct fields *fields, enum field field, struct buffer *text)
{
    if (!json_unquote(fields->of[field], text)) {
        return NULL;
    }
    actstore_error *error =
        text->failed ? error_no_memory() : json_validate(buffer_span(text), NULL);
    struct json_cursor cursor = json_cursor_of(buffer_span(text));
    struct span value = json_take(&cursor);
    fields->of[field] = json_begins(value, 'n') ? (struct span){0} : value;
    fields->spaced |= cursor.spaced;
    return error_context(error, "field '%s' is a string, which must hold JSON", field_label(field));
}

static actstore_error *list_annotations(struct fields *fields, struct buffer *list)
{
    struct json_cursor cursor = json_cursor_of(fields->of[FIELD_ANNOTATIONS]);
    json_enter(&cursor, '{');
    buffer_append_text(list, "[");
    for (struct span key; json_next_member(&cursor, &key);) {
        buffer_append_text(list, list->length > 1 ? ",{\"key\":\"" : "{\"key\":\"");
        buffer_append_span(list, key);
        buffer_append_text(list, "\",\"value\":");
        buffer_append_span(list, json_take(&cursor));
        buffer_append_text(list, "}");
    }
    buffer_append_text(list, "]");
    fields->of[FIELD_ANNOTATIONS] = buffer_span(list);
    return list->failed ? error_no_memory() : NULL;
}

/* Undoes what Elasticsearch, MongoDB and `wsk` do to a record. */
static actstore_error *normalise(struct import *import)
{
    struct fields *fields = &import->envelope.fields;
    fields->of[FIELD_NSPATH] = fields->of[FIELD_DELETE_LOGS] = (struct span){0};
    int64_t end_ms = 0;
    if (!read_time(fields->of[FIELD_END], &end_ms) || end_ms == 0) {
        fields->of[FIELD_DURATION] = (struct span){0};
    }
    bool keyed = json_begins(fields->of[FIELD_ANNOTATIONS], '{');
    actstore_error *error = keyed ? list_annotations(fields, &import->annotations)
                                  : unquote_field(fields, FIELD_ANNOTATIONS, &import->annotations);
    if (!error && (keyed || import->envelope.from_search)) {
        error = unquote_field(fields, FIELD_RESULT, &import->result);
    }
    /* Early versions of `wsk` leave these out when they are empty. */
    struct span *of = fields->of;
    of[FIELD_PUBLISH] = of[FIELD_PUBLISH].data ? of[FIELD_PUBLISH] : span_of("false");
    of[FIELD_ANNOTATIONS] = of[FIELD_ANNOTATIONS].data ? of[FIELD_ANNOTATIONS] : span_of("[]");
    return error;
}

/* A wrapped `start` shows that the whole document is Extended JSON. In any other record, a member
 * "$numberLong" is the user's data. */
static actstore_error *open_document(struct import *import, struct span json)
{
    struct envelope *envelope = &import->envelope;
    actstore_error *error = envelope_open(json, envelope);
    if (error || !mongodb_number(envelope->fields.of[FIELD_START]).data) {
        return error;
    }
    mongodb_unwrap_numbers(json, &import->document);
    return import->document.failed ? error_no_memory()
                                   : envelope_open(buffer_span(&import->document), envelope);
}

static actstore_error *import_object(struct import *import, struct span json, struct record **out)
{
    const struct envelope *envelope = &import->envelope;
    actstore_error *error = open_document(import, json);
    if (error || envelope->content == CONTENT_NOTHING) {
        return error;
    }
    error = check_kind(&envelope->fields);
    error = error ? error : normalise(import);
    error = error ? error : fields_check(&envelope->fields);
    return error ? error : record_build(&envelope->fields, out);
}

static actstore_error *validate(struct span json, struct json_traits *traits)
{
    actstore_error *error = json_validate(json, traits);
    const char *mistake = error_is(error, ACTSTORE_INVALID) ? mistake_of(json) : NULL;
    if (mistake) {
        actstore_error_free(error);
        return error_new(ACTSTORE_INVALID, "%s", mistake);
    }
    return error;
}

actstore_error *record_measure(const struct record *record, struct json_traits *traits)
{
    struct buffer text = {0};
    record_render(record, FORM_STORED, &text);
    actstore_error *error = text.failed ? error_no_memory() : check_size(text.length);
    error = error ? error : json_validate(buffer_span(&text), traits);
    buffer_free(&text);
    return error;
}

actstore_error *record_import(struct span json, struct record **out)
{
    *out = NULL;
    struct json_traits traits;
    struct import import = {0};
    json = without_preamble(json);
    actstore_error *error = check_size(json.length);
    error = error ? error : validate(json, &traits);
    error = error ? error : import_object(&import, json, out);
    if (!error && *out) {
        /* The traits of the input stand for the record's, unless they could change its fate. */
        bool rewritten = import.document.data || import.annotations.data || import.result.data;
        if (rewritten || traits.fragile || traits.depth >= NOTABLE_DEPTH) {
            error = record_measure(*out, &traits);
        }
        traits.spaced = false;
        (*out)->traits = traits;
        (*out)->message = import.envelope.message;
    }
    if (error) {
        record_release(*out);
        *out = NULL;
    }
    buffer_free(&import.document);
    buffer_free(&import.annotations);
    buffer_free(&import.result);
    return error;
}
