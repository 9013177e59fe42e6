#include "record/envelope.h"

#include "record/mistakes.h"

#include <strings.h>

/* A message inside a row takes two steps. Each step reads the text again, so they are limited. */
#define MOST_STEPS 4

/* In any case, and with or without an underscore, since other tools rename members. */
static bool mentions_an_id(struct span text)
{
    static const char *const spellings[] = {"activationid", "activation_id"};
    for (size_t at = 0; at < text.length; at++) {
        for (size_t i = 0; (text.data[at] | ' ') == 'a' && i < COUNT_OF(spellings); i++) {
            size_t length = strlen(spellings[i]);
            if (length <= text.length - at &&
                strncasecmp(text.data + at, spellings[i], length) == 0) {
                return true;
            }
        }
    }
    return false;
}

/* The value of the one member that mentions an activation id; absent if none or several do. */
static struct span only_holder(struct span object)
{
    struct span holder = {0};
    size_t count = 0;
    struct json_cursor cursor = json_cursor_of(object);
    json_enter(&cursor, '{');
    for (struct span name; json_next_member(&cursor, &name);) {
        struct span value = json_take(&cursor);
        if (mentions_an_id(value)) {
            holder = value;
            count++;
        }
    }
    return count == 1 ? holder : (struct span){0};
}

static bool is_design_document(struct span id)
{
    return span_starts_with(id, "\"_design/") || span_starts_with(id, "\"_design\\/");
}

/* The members that tell the known kinds of envelope. */
struct marks {
    struct span transid, source, id, doc;
};

static struct marks find_marks(struct span object)
{
    struct marks marks = {0};
    struct json_cursor cursor = json_cursor_of(object);
    json_enter(&cursor, '{');
    for (struct span name; json_next_member(&cursor, &name);) {
        struct span value = json_take(&cursor);
        marks.transid = json_spells(name, "transid") ? value : marks.transid;
        marks.source = json_spells(name, "_source") ? value : marks.source;
        marks.id = json_spells(name, "_id") ? value : marks.id;
        marks.doc = json_spells(name, "doc") ? value : marks.doc;
    }
    return marks;
}

static struct span nothing(struct envelope *envelope)
{
    envelope->content = CONTENT_NOTHING;
    return (struct span){0};
}

/* The value to step into; absent if this object is as far as it goes. */
static struct span find_inner(struct envelope *envelope)
{
    const struct span *of = envelope->fields.of;
    struct span object = envelope->object;
    if (json_begins(of[FIELD_DELETED], 't')) {
        return nothing(envelope);
    }
    if (of[FIELD_NAMESPACE].data && (of[FIELD_ACTIVATION_ID].data || of[FIELD_LOGS].data)) {
        return (struct span){0};
    }
    struct marks marks = find_marks(object);
    if (marks.transid.data) {
        envelope->message =
            json_member(object, "instance").data ? MESSAGE_COMBINED : MESSAGE_RESULT;
        return json_begins(of[FIELD_RESPONSE], '{') ? of[FIELD_RESPONSE] : nothing(envelope);
    }
    if (marks.source.data) {
        envelope->from_search = true;
        return marks.source;
    }
    if (is_design_document(of[FIELD_ID]) || is_design_document(marks.id)) {
        return nothing(envelope);
    }
    if (marks.doc.data) {
        return json_begins(marks.doc, 'n') ? nothing(envelope) : marks.doc;
    }
    struct span holder = of[FIELD_ACTIVATION_ID].data ? (struct span){0} : only_holder(object);
    return json_begins(holder, '{') ? holder : (struct span){0};
}

static bool has_record_fields(const struct fields *fields)
{
    for (enum field field = FIELD_NAMESPACE; field <= FIELD_RESPONSE; field++) {
        if (fields->of[field].data) {
            return true;
        }
    }
    return false;
}

/* An object without a record's fields is of no interest, unless records may be hidden in it. */
static actstore_error *judge_fieldless(struct envelope *envelope)
{
    struct span object = envelope->object;
    if (mentions_an_id(object)) {
        return error_new(ACTSTORE_INVALID,
                         "this object is no record, yet mentions an activation id; give records "
                         "one by one, or as an array to `actstore put` or actstore_reader");
    }
    bool is_document = envelope->fields.of[FIELD_ID].data || json_member(object, "_id").data;
    envelope->content = is_document ? CONTENT_NOTHING : CONTENT_UNRELATED;
    return NULL;
}

static actstore_error *scan(struct envelope *envelope, struct span object)
{
    struct json_cursor cursor = json_cursor_of(object);
    envelope->object = object;
    if (!fields_scan(&cursor, &envelope->fields)) {
        return error_new(ACTSTORE_INVALID, "a record must be a JSON object");
    }
    if (envelope->fields.repeated != FIELD_COUNT) {
        return error_new(ACTSTORE_INVALID, "field '%s' is given twice",
                         field_label(envelope->fields.repeated));
    }
    return NULL;
}

actstore_error *envelope_open(struct span json, struct envelope *out)
{
    out->content = CONTENT_RECORD;
    out->from_search = false;
    out->message = MESSAGE_NONE;
    out->mistake = NULL;
    actstore_error *error = NULL;
    for (int steps = 0; json.data && !error && steps <= MOST_STEPS; steps++) {
        error = scan(out, json);
        json = error ? json : find_inner(out);
    }
    if (out->content == CONTENT_NOTHING || (!error && out->fields.of[FIELD_LOGS].data)) {
        return NULL;
    }
    out->mistake = mistake_of(out->object);
    if (out->mistake) {
        actstore_error_free(error);
        return error_new(ACTSTORE_INVALID, "%s", out->mistake);
    }
    return error || has_record_fields(&out->fields) ? error : judge_fieldless(out);
}
