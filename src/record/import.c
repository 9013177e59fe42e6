/* Finds the record in what a user gave, and brings it to the stored form. */
#include "record/fields.h"

#include "base/utf8.h"

/* From this depth on it matters whether the depth is that of the record or of what it came in. */
#define NOTABLE_DEPTH 64

struct import {
    struct fields fields;
    struct span object;        /* that the fields came from */
    bool from_search;          /* the object was the _source of an Elasticsearch hit */
    struct buffer annotations; /* hold the fields that had to be rewritten */
    struct buffer result;
};

static struct span after(struct span text, size_t length)
{
    return (struct span){text.data + length, text.length - length};
}

/* Passes over a byte order mark and the line that `wsk` prints first. */
static struct span without_preamble(struct span text)
{
    text = span_starts_with(text, UTF8_MARK) ? after(text, strlen(UTF8_MARK)) : text;
    const char *line_end =
        span_starts_with(text, "ok: ") ? memchr(text.data, '\n', text.length) : NULL;
    return line_end ? after(text, (size_t)(line_end - text.data)) : text;
}

static actstore_error *check_size(size_t length)
{
    if (length <= RECORD_MAX_BYTES) {
        return NULL;
    }
    return error_new(ACTSTORE_TOO_LARGE, "the record has %zu bytes; the limit is %zu MiB", length,
                     RECORD_MAX_BYTES >> 20);
}

static actstore_error *scan(struct import *import, struct span object)
{
    struct json_cursor cursor = json_cursor_of(object);
    import->object = object;
    if (!fields_scan(&cursor, &import->fields)) {
        return error_new(ACTSTORE_INVALID, "a record must be a JSON object");
    }
    if (import->fields.repeated != FIELD_COUNT) {
        return error_new(ACTSTORE_INVALID, "field '%s' is given twice",
                         field_label(import->fields.repeated));
    }
    return NULL;
}

static bool is_design_document(struct span id)
{
    return span_starts_with(id, "\"_design/") || span_starts_with(id, "\"_design\\/");
}

/* Steps into an envelope, if the object is one. `object` is left absent if it carries nothing. */
static actstore_error *unwrap(struct import *import)
{
    const struct span *of = import->fields.of;
    struct span object = import->object;
    if (of[FIELD_NAMESPACE].data) {
        return NULL;
    }
    struct span source = json_member(object, "_source");
    struct span document = json_member(object, "doc");
    struct span inner = {0};
    if (json_member(object, "transid").data) {
        inner = json_begins(of[FIELD_RESPONSE], '{') ? of[FIELD_RESPONSE] : inner;
    } else if (source.data) {
        import->from_search = true;
        inner = source;
    } else if (is_design_document(of[FIELD_ID]) || is_design_document(json_member(object, "_id"))) {
        inner = (struct span){0};
    } else if (document.data) {
        inner = json_begins(document, 'n') ? inner : document;
    } else if (of[FIELD_ID].data && json_member(object, "key").data) {
        return error_new(ACTSTORE_INVALID, "this CouchDB row has no document; dump the database "
                                           "with include_docs=true");
    } else {
        return NULL;
    }
    import->object = inner;
    return inner.data ? scan(import, inner) : NULL;
}

static actstore_error *check_kind(const struct fields *fields)
{
    const struct span *of = fields->of;
    if (fields_are_foreign(fields)) {
        return error_new(ACTSTORE_INVALID, "field 'entityType' says that this is no activation");
    }
    if (of[FIELD_PACKED].data || of[FIELD_BYTES].data) {
        return error_new(ACTSTORE_INVALID,
                         "this is the shortened copy of a record (it has '_packed'); use "
                         "`actstore export` to get whole records out of a store");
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
    struct fields *fields = &import->fields;
    fields->of[FIELD_NSPATH] = fields->of[FIELD_DELETE_LOGS] = (struct span){0};
    int64_t end_ms = 0;
    if (!read_time(fields->of[FIELD_END], &end_ms) || end_ms == 0) {
        fields->of[FIELD_DURATION] = (struct span){0};
    }
    bool keyed = json_begins(fields->of[FIELD_ANNOTATIONS], '{');
    actstore_error *error = keyed ? list_annotations(fields, &import->annotations)
                                  : unquote_field(fields, FIELD_ANNOTATIONS, &import->annotations);
    if (!error && (keyed || import->from_search)) {
        error = unquote_field(fields, FIELD_RESULT, &import->result);
    }
    return error;
}

static actstore_error *import_object(struct import *import, struct span json, struct record **out)
{
    actstore_error *error = scan(import, json);
    error = error ? error : unwrap(import);
    if (error || !import->object.data || json_begins(import->fields.of[FIELD_DELETED], 't')) {
        return error;
    }
    error = check_kind(&import->fields);
    error = error ? error : normalise(import);
    error = error ? error : fields_check(&import->fields);
    return error ? error : record_build(&import->fields, out);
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
    error = error ? error : json_validate(json, &traits);
    error = error ? error : import_object(&import, json, out);
    if (!error && *out) {
        /* The traits of the input stand for the record's, unless they could change its fate. */
        bool rewritten = import.annotations.data || import.result.data;
        if (rewritten || traits.fragile || traits.depth >= NOTABLE_DEPTH) {
            error = record_measure(*out, &traits);
        }
        traits.spaced = false;
        (*out)->traits = traits;
    }
    if (error) {
        record_release(*out);
        *out = NULL;
    }
    buffer_free(&import.annotations);
    buffer_free(&import.result);
    return error;
}
