/* What a record from a user must hold, so that OpenWhisk can read it once it is stored. */
#include "record/fields.h"

static bool is_string(struct span value)
{
    return json_begins(value, '"');
}

static bool is_text(struct span value)
{
    return json_inside(value).length > 0;
}

static bool is_object(struct span value)
{
    return json_begins(value, '{');
}

static bool is_boolean(struct span value)
{
    return json_begins(value, 't') || json_begins(value, 'f');
}

static bool is_whole(struct span value)
{
    int64_t number = 0;
    return json_integer(value, &number);
}

/* OpenWhisk also reads "1" and "1.2". */
static bool is_version(struct span value)
{
    char text[32];
    struct span version = json_decode(json_inside(value), text, sizeof text);
    const char *at = text;
    for (int part = 0; part < 3; part++) {
        size_t digits = strspn(at, "0123456789");
        at += digits;
        if (digits == 0 || *at != '.') {
            return digits > 0 && at == text + version.length;
        }
        at++;
    }
    return false;
}

static bool are_annotations(struct span value)
{
    struct json_cursor cursor = json_cursor_of(value);
    json_enter(&cursor, '[');
    for (struct annotation annotation; annotations_next(&cursor, &annotation);) {
        if (!annotation.key.data || !annotation.value.data) {
            return false;
        }
    }
    return !cursor.failed;
}

static bool are_logs(struct span value)
{
    struct json_cursor cursor = json_cursor_of(value);
    json_enter(&cursor, '[');
    while (json_next_element(&cursor)) {
        if (!is_string(json_take(&cursor))) {
            return false;
        }
    }
    return !cursor.failed;
}

/* Fields without `accepts` are checked as record_build reads them. */
static const struct rule {
    enum field field;
    bool required;
    bool (*accepts)(struct span value);
    const char *expected;
} rules[] = {
    {FIELD_ACTIVATION_ID, true, NULL, NULL},
    {FIELD_NAMESPACE, true, is_string, "a string"},
    {FIELD_NAME, true, is_string, "a string"},
    {FIELD_START, true, NULL, NULL},
    {FIELD_RESPONSE, true, is_object, "an object"},
    {FIELD_SUBJECT, true, is_text, "a string that is not empty"},
    {FIELD_VERSION, true, is_version, "a string such as \"0.0.1\""},
    {FIELD_PUBLISH, true, is_boolean, "true or false"},
    {FIELD_ANNOTATIONS, true, are_annotations, "an array of {\"key\": string, \"value\": any}"},
    {FIELD_LOGS, true, are_logs, "an array of strings"},
    {FIELD_CAUSE, false, is_string, "a string"},
    {FIELD_DURATION, false, is_whole, "a whole number, without quotes"},
    {FIELD_SIZE, false, is_whole, "a whole number, without quotes"},
};

static actstore_error *check_rule(const struct fields *fields, const struct rule *rule)
{
    struct span value = fields->of[rule->field];
    const char *label = field_label(rule->field);
    if (!value.data) {
        return rule->required ? error_new(ACTSTORE_INVALID, "field '%s' is missing", label) : NULL;
    }
    if (rule->accepts && !rule->accepts(value)) {
        return error_new(ACTSTORE_INVALID, "field '%s' must be %s", label, rule->expected);
    }
    return NULL;
}

/* Text too long to decode is too long to be valid, and is quoted as it came. */
static struct span text_of(struct span value, char out[NAME_SIZE])
{
    struct span text = json_decode(json_inside(value), out, NAME_SIZE);
    return text.data ? text : json_inside(value);
}

static actstore_error *check_names(const struct fields *fields)
{
    char text[NAME_SIZE];
    actstore_error *error =
        check_entity_name("namespace", text_of(fields->of[FIELD_NAMESPACE], text));
    error = error ? error : check_entity_name("name", text_of(fields->of[FIELD_NAME], text));
    if (!error && fields->of[FIELD_CAUSE].data) {
        error = error_context(check_activation_id(text_of(fields->of[FIELD_CAUSE], text)),
                              "field 'cause'");
    }
    return error;
}

actstore_error *fields_check(const struct fields *fields)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        actstore_error *error = check_rule(fields, &rules[i]);
        if (error) {
            return error;
        }
    }
    if (!fields->of[FIELD_STATUS].data && !fields->of[FIELD_STATUS_CODE].data) {
        return error_new(ACTSTORE_INVALID, "field 'response' has no 'statusCode' or 'status'");
    }
    return check_names(fields);
}
