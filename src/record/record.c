/* Builds a record, as one allocation, from the fields of a document. */
#include "record/fields.h"

#include <stdlib.h>

/* Where each piece of JSON text goes. */
static const struct {
    enum field field;
    size_t offset;
} kept[] = {
    {FIELD_NAME, offsetof(struct record, name)},
    {FIELD_SUBJECT, offsetof(struct record, subject)},
    {FIELD_VERSION, offsetof(struct record, version)},
    {FIELD_PUBLISH, offsetof(struct record, publish)},
    {FIELD_CAUSE, offsetof(struct record, cause)},
    {FIELD_DURATION, offsetof(struct record, duration)},
    {FIELD_ANNOTATIONS, offsetof(struct record, annotations)},
    {FIELD_LOGS, offsetof(struct record, logs)},
    {FIELD_RESULT, offsetof(struct record, result)},
    {FIELD_SIZE, offsetof(struct record, result_size)},
    {FIELD_PACKED, offsetof(struct record, packed)},
    {FIELD_BYTES, offsetof(struct record, packed_bytes)},
};

static struct span decode_field(const struct fields *fields, enum field field, char *out,
                                size_t size)
{
    return json_decode(json_inside(fields->of[field]), out, size);
}

static bool string_is(struct span value, const char *text)
{
    return json_spells(json_inside(value), text);
}

static actstore_error *read_id(const struct fields *fields, struct record *record)
{
    struct span id = decode_field(fields, FIELD_ACTIVATION_ID, record->id, sizeof record->id);
    struct span given = fields->of[FIELD_ACTIVATION_ID];
    if (!json_begins(given, '"')) {
        return error_new(ACTSTORE_INVALID, "field 'activationId' must be a string");
    }
    return error_context(check_activation_id(id.data ? id : json_inside(given)),
                         "field 'activationId'");
}

static actstore_error *read_time_field(const struct fields *fields, enum field field, int64_t *out)
{
    if (!fields->of[field].data || read_time(fields->of[field], out)) {
        return NULL;
    }
    return error_new(ACTSTORE_INVALID,
                     "field '%s' must be whole epoch milliseconds, from 0 and below 2^53-1 and "
                     "without quotes, or ISO-8601 with a zone",
                     field_label(field));
}

/* The words come first, as `wsk` prints a statusCode of 0 beside any of them. */
static actstore_error *read_status(const struct fields *fields, struct record *record)
{
    if (fields->of[FIELD_STATUS].data) {
        for (int code = 0; code < STATUS_CODE_COUNT; code++) {
            if (string_is(fields->of[FIELD_STATUS], status_texts[code])) {
                record->status_code = code;
                return NULL;
            }
        }
        return error_new(ACTSTORE_INVALID,
                         "field 'response.status' must be \"%s\", \"%s\", \"%s\" or \"%s\"",
                         status_texts[0], status_texts[1], status_texts[2], status_texts[3]);
    }
    int64_t code = 0;
    struct span given = fields->of[FIELD_STATUS_CODE];
    if (given.data && (!json_integer(given, &code) || code < 0 || code >= STATUS_CODE_COUNT)) {
        return error_new(ACTSTORE_INVALID, "field 'response.statusCode' must be 0, 1, 2 or 3");
    }
    record->status_code = (int)code;
    return NULL;
}

/* The middle of "owner/package/action", counting parts as Java's split does. */
static struct span package_of(struct span path)
{
    while (path.length > 0 && path.data[path.length - 1] == '/') {
        path.length--;
    }
    const char *first = path.length > 0 ? memchr(path.data, '/', path.length) : NULL;
    const char *last = first ? memrchr(path.data, '/', path.length) : NULL;
    if (first == last || memchr(first + 1, '/', (size_t)(last - first - 1))) {
        return (struct span){0};
    }
    struct span package = {first + 1, (size_t)(last - first - 1)};
    /* No filter can name such a package, so any stand-in that none matches will do. */
    bool unfit = package.length >= NAME_SIZE || memchr(package.data, '\0', package.length);
    return unfit ? span_of("?") : package;
}

struct origin {
    char ns[NAME_SIZE];
    char nspath[NSPATH_SIZE];
    bool is_sequence;
};

static char *append_part(char *at, struct span part)
{
    *at = '/';
    return mempcpy(at + 1, part.data, part.length);
}

/* What OpenWhisk computes as "_c" when it stores a record. */
static void derive_origin(const struct fields *fields, struct origin *origin)
{
    struct span path;
    struct span kind;
    annotations_find_origin(fields->of[FIELD_ANNOTATIONS], &path, &kind);
    origin->is_sequence = string_is(kind, "sequence");

    char text[2 * NSPATH_SIZE];
    char *at = stpcpy(origin->nspath, origin->ns);
    struct span package = package_of(json_decode(json_inside(path), text, sizeof text));
    at = package.data ? append_part(at, package) : at;
    decode_field(fields, FIELD_NAME, text, NAME_SIZE);
    *append_part(at, span_of(text)) = '\0';
}

static actstore_error *read_origin(const struct fields *fields, struct origin *origin)
{
    if (!decode_field(fields, FIELD_NAMESPACE, origin->ns, sizeof origin->ns).data &&
        fields->of[FIELD_NAMESPACE].data) {
        return error_new(ACTSTORE_INVALID, "field 'namespace' is not a name");
    }
    struct span delete_logs = fields->of[FIELD_DELETE_LOGS];
    if (!delete_logs.data || !fields->of[FIELD_NSPATH].data) {
        derive_origin(fields, origin);
    } else {
        origin->is_sequence = json_begins(delete_logs, 'f');
    }
    if (fields->of[FIELD_NSPATH].data &&
        !decode_field(fields, FIELD_NSPATH, origin->nspath, sizeof origin->nspath).data) {
        return error_new(ACTSTORE_INVALID, "field '_c.nspath' is not a path");
    }
    return NULL;
}

static struct span *kept_span(struct record *record, size_t index)
{
    return (struct span *)(void *)((char *)record + kept[index].offset);
}

actstore_error *record_copy(struct record *draft, struct record **out)
{
    size_t ns_size = strlen(draft->ns) + 1;
    size_t nspath_size = strlen(draft->nspath) + 1;
    size_t size = ns_size + nspath_size;
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        size += kept_span(draft, i)->length;
    }
    struct record *record = *out = malloc(sizeof *record + size);
    if (!record) {
        return error_no_memory();
    }
    char *text = (char *)(record + 1);
    *record = *draft;
    record->references = 1;
    record->traits = (struct json_traits){0};
    record->ns = memcpy(text, draft->ns, ns_size);
    record->nspath = memcpy(text + ns_size, draft->nspath, nspath_size);
    record->size = ns_size + nspath_size;
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        struct span *value = kept_span(record, i);
        char *copy = text + record->size;
        if (value->data && draft->traits.spaced) {
            *value = (struct span){copy, json_compact(*value, copy)};
        } else if (value->data) {
            value->data = memcpy(copy, value->data, value->length);
        }
        record->size += value->length;
    }
    return NULL;
}

actstore_error *record_build(const struct fields *fields, struct record **out)
{
    struct origin origin;
    struct record draft = {.ns = origin.ns, .nspath = origin.nspath};
    actstore_error *error = read_id(fields, &draft);
    error = error ? error : read_time_field(fields, FIELD_START, &draft.start_ms);
    error = error ? error : read_time_field(fields, FIELD_END, &draft.end_ms);
    error = error ? error : read_status(fields, &draft);
    error = error ? error : read_origin(fields, &origin);
    if (error) {
        return error;
    }
    if (!read_time(fields->of[FIELD_UPDATED], &draft.updated_ms)) {
        draft.updated_ms = 0;
    }
    draft.is_sequence = origin.is_sequence;
    draft.traits.spaced = fields->spaced;
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        *kept_span(&draft, i) = fields->of[kept[i].field];
    }
    return record_copy(&draft, out);
}

actstore_error *record_load(struct json_cursor *cursor, struct record **out,
                            struct document_fields *fields)
{
    *out = NULL;
    struct fields found;
    bool sound = fields_scan(cursor, &found);
    bool deleted = json_begins(found.of[FIELD_DELETED], 't');
    if (fields) {
        *fields = (struct document_fields){.id = found.of[FIELD_ID],
                                           .ts = found.of[FIELD_TS],
                                           .stamp = found.of[FIELD_STAMP],
                                           .packed = found.of[FIELD_PACKED],
                                           .deleted = deleted,
                                           .foreign = fields_are_foreign(&found)};
    }
    if (!sound) {
        return error_new(ACTSTORE_CORRUPT, "a stored document is not a JSON object");
    }
    if (deleted || !found.of[FIELD_ACTIVATION_ID].data || fields_are_foreign(&found)) {
        return NULL;
    }
    actstore_error *invalid = record_build(&found, out);
    if (!error_is(invalid, ACTSTORE_INVALID)) {
        return invalid;
    }
    struct span id = found.of[FIELD_ACTIVATION_ID];
    actstore_error *error =
        error_new(ACTSTORE_CORRUPT, "stored record %.*s is damaged: %s",
                  (int)min_size(id.length, NAME_SIZE), id.data, invalid->message);
    actstore_error_free(invalid);
    return error;
}

bool fields_are_foreign(const struct fields *fields)
{
    struct span type = fields->of[FIELD_ENTITY_TYPE];
    return type.data && !string_is(type, "activation");
}

bool record_cause(const struct record *record, char out[ACTIVATION_ID_SIZE])
{
    return is_activation_id(json_decode(json_inside(record->cause), out, ACTIVATION_ID_SIZE));
}

int64_t record_duration_ms(const struct record *record)
{
    int64_t duration_ms = 0;
    if (!json_integer(record->duration, &duration_ms)) {
        duration_ms = record->end_ms - record->start_ms;
    }
    return record->end_ms == 0 ? -1 : min_i64(max_i64(duration_ms, 0), FOREVER_MS);
}

struct record *record_retain(struct record *record)
{
    if (record) {
        record->references++;
    }
    return record;
}

void record_release(struct record *record)
{
    if (record && --record->references == 0) {
        free(record);
    }
}
