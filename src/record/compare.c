/* Whether two records are the same, and if not, where they differ. */
#include "record/fields.h"

/* The extended form holds every stored value, and fills in a missing duration. */
static actstore_error *find_fields(const struct record *record, struct buffer *text,
                                   struct fields *fields)
{
    record_render(record, FORM_EXTENDED, text);
    struct json_cursor cursor = json_cursor_of(buffer_span(text));
    bool sound = fields_scan(&cursor, fields);
    fields->of[FIELD_RESPONSE] = (struct span){0}; /* its members are compared one by one */
    fields->of[FIELD_PACKED] = record->packed;
    if (text->failed) {
        return error_no_memory();
    }
    return sound ? NULL : error_new(ACTSTORE_CORRUPT, "cannot compare a record that is damaged");
}

/* Gives the first field whose values differ, or FIELD_COUNT. */
static actstore_error *find_difference(const struct record *a, const struct record *b,
                                       enum field *difference)
{
    struct buffer texts[2] = {{0}, {0}};
    struct fields fields[2];
    actstore_error *error = find_fields(a, &texts[0], &fields[0]);
    error = error ? error : find_fields(b, &texts[1], &fields[1]);
    *difference = FIELD_COUNT;
    for (enum field field = 0; field < FIELD_COUNT && !error; field++) {
        bool equal = false;
        error = json_equal(fields[0].of[field], fields[1].of[field], &equal);
        if (!equal) {
            *difference = field;
            break;
        }
    }
    buffer_free(&texts[0]);
    buffer_free(&texts[1]);
    return error;
}

actstore_error *record_equal(const struct record *a, const struct record *b, bool *equal)
{
    enum field difference = FIELD_COUNT;
    actstore_error *error = find_difference(a, b, &difference);
    *equal = !error && difference == FIELD_COUNT;
    return error;
}

actstore_error *record_check_repeat(const struct record *given, const struct record *stored)
{
    enum field difference = FIELD_COUNT;
    if (stored) {
        /* `wsk` drops response.size, so a record that lacks it is no evidence of another run. */
        struct record completed = *given;
        if (!given->result_size.data || !stored->result_size.data) {
            completed.result_size = stored->result_size;
            completed.size += stored->result_size.length;
        }
        actstore_error *error = find_difference(&completed, stored, &difference);
        if (error || difference == FIELD_COUNT) {
            return error;
        }
    }
    /* The fields of a shortened record say nothing sure about those of the whole one. */
    bool named = stored && !given->packed.data && !stored->packed.data;
    return error_new(ACTSTORE_CONFLICT, "a different activation is already stored as %s/%s%s%s%s",
                     given->ns, given->id, named ? ": field '" : "",
                     named ? field_label(difference) : "", named ? "' differs" : "");
}
