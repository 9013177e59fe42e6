#include "record/fields.h"

#include "base/timestamp.h"

#define LONGEST_NAME_SIZE 16
#define NAMED(parent, name)                                                                        \
    {                                                                                              \
        parent name, sizeof(parent) - 1, sizeof(name) - 1                                          \
    }

static const struct {
    const char *label;
    size_t name_offset;
    size_t name_length;
} known[FIELD_COUNT] = {
    [FIELD_NAMESPACE] = NAMED("", "namespace"),
    [FIELD_NAME] = NAMED("", "name"),
    [FIELD_ACTIVATION_ID] = NAMED("", "activationId"),
    [FIELD_SUBJECT] = NAMED("", "subject"),
    [FIELD_VERSION] = NAMED("", "version"),
    [FIELD_PUBLISH] = NAMED("", "publish"),
    [FIELD_START] = NAMED("", "start"),
    [FIELD_END] = NAMED("", "end"),
    [FIELD_DURATION] = NAMED("", "duration"),
    [FIELD_CAUSE] = NAMED("", "cause"),
    [FIELD_ANNOTATIONS] = NAMED("", "annotations"),
    [FIELD_LOGS] = NAMED("", "logs"),
    [FIELD_RESPONSE] = NAMED("", "response"),
    [FIELD_ID] = NAMED("", "id"),
    [FIELD_ENTITY_TYPE] = NAMED("", "entityType"),
    [FIELD_UPDATED] = NAMED("", "updated"),
    [FIELD_COMPUTED] = NAMED("", "_c"),
    [FIELD_TS] = NAMED("", "_ts"),
    [FIELD_STAMP] = NAMED("", "_w"),
    [FIELD_DELETED] = NAMED("", "_deleted"),
    [FIELD_PACKED] = NAMED("", "_packed"),
    [FIELD_BYTES] = NAMED("", "_bytes"),
    [FIELD_STATUS_CODE] = NAMED("response.", "statusCode"),
    [FIELD_STATUS] = NAMED("response.", "status"),
    [FIELD_RESULT] = NAMED("response.", "result"),
    [FIELD_SIZE] = NAMED("response.", "size"),
    [FIELD_NSPATH] = NAMED("_c.", "nspath"),
    [FIELD_DELETE_LOGS] = NAMED("_c.", "deleteLogs"),
};

const char *const status_texts[STATUS_CODE_COUNT] = {
    "success", "application error", "action developer error", "whisk internal error"};

const char *field_label(enum field field)
{
    return known[field].label;
}

/* Unrolled, this is a few comparisons with constants. */
static enum field field_named(struct span name, enum field first, enum field last)
{
#pragma GCC unroll 32
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        size_t length = known[field].name_length;
        if (name.length == length &&
            memcmp(name.data, known[field].label + known[field].name_offset, length) == 0) {
            return field >= first && field <= last ? field : FIELD_COUNT;
        }
    }
    return FIELD_COUNT;
}

bool is_record_field(struct span name)
{
    return field_named(name, FIELD_NAMESPACE, FIELD_RESPONSE) != FIELD_COUNT;
}

static enum field field_spelled(struct span name, enum field first, enum field last)
{
    enum field field = field_named(name, first, last);
    if (field == FIELD_COUNT && memchr(name.data, '\\', name.length)) {
        char decoded[LONGEST_NAME_SIZE];
        field = field_named(json_decode(name, decoded, sizeof decoded), first, last);
    }
    return field;
}

static void scan_object(struct json_cursor *cursor, enum field first, enum field last,
                        struct fields *fields);

static struct span scan_value(struct json_cursor *cursor, enum field field, struct fields *fields)
{
    if ((field != FIELD_RESPONSE && field != FIELD_COMPUTED) || json_peek(cursor) != '{') {
        return json_take(cursor);
    }
    const char *start = cursor->at;
    if (field == FIELD_RESPONSE) {
        scan_object(cursor, FIELD_STATUS_CODE, FIELD_SIZE, fields);
    } else {
        scan_object(cursor, FIELD_NSPATH, FIELD_DELETE_LOGS, fields);
    }
    return (struct span){start, (size_t)(cursor->at - start)};
}

static void scan_object(struct json_cursor *cursor, enum field first, enum field last,
                        struct fields *fields)
{
    uint64_t seen = 0;
    json_enter(cursor, '{');
    for (struct span name; json_next_member(cursor, &name);) {
        enum field field = field_spelled(name, first, last);
        struct span value = scan_value(cursor, field, fields);
        if (field != FIELD_COUNT) {
            fields->repeated = seen >> field & 1 ? field : fields->repeated;
            fields->of[field] = json_begins(value, 'n') ? (struct span){0} : value;
            seen |= UINT64_C(1) << field;
        }
    }
}

bool fields_scan(struct json_cursor *cursor, struct fields *fields)
{
    *fields = (struct fields){.repeated = FIELD_COUNT};
    cursor->spaced = false;
    scan_object(cursor, FIELD_NAMESPACE, FIELD_BYTES, fields);
    fields->spaced = cursor->spaced;
    return !cursor->failed;
}

bool read_time(struct span value, int64_t *time_ms)
{
    char text[2 * TIMESTAMP_SIZE];
    bool read = json_begins(value, '"')
                    ? parse_iso_time(json_decode(json_inside(value), text, sizeof text), time_ms)
                    : json_integer(value, time_ms);
    return read && *time_ms >= 0 && *time_ms < FOREVER_MS;
}
