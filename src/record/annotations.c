#include "record/fields.h"

bool annotations_next(struct json_cursor *cursor, struct annotation *annotation)
{
    *annotation = (struct annotation){0};
    if (!json_next_element(cursor)) {
        return false;
    }
    if (json_peek(cursor) != '{') {
        return json_take(cursor).data != NULL;
    }
    json_enter(cursor, '{');
    for (struct span name; json_next_member(cursor, &name);) {
        struct span value = json_take(cursor);
        if (json_spells(name, "key")) {
            annotation->key = json_inside(value);
        } else if (json_spells(name, "value")) {
            annotation->value = value;
        }
    }
    return !cursor->failed;
}

void annotations_find_origin(struct span annotations, struct span *path, struct span *kind)
{
    *path = *kind = (struct span){0};
    struct json_cursor cursor = json_cursor_of(annotations);
    json_enter(&cursor, '[');
    struct annotation annotation;
    while (!(path->data && kind->data) && annotations_next(&cursor, &annotation)) {
        if (!path->data && json_spells(annotation.key, "path")) {
            *path = annotation.value;
        } else if (!kind->data && json_spells(annotation.key, "kind")) {
            *kind = annotation.value;
        }
    }
}

struct span record_annotation(const struct record *record, const char *key)
{
    if (!json_may_hold_text(record->annotations, key)) {
        return (struct span){0};
    }
    struct json_cursor cursor = json_cursor_of(record->annotations);
    json_enter(&cursor, '[');
    for (struct annotation annotation; annotations_next(&cursor, &annotation);) {
        if (json_spells(annotation.key, key)) {
            return annotation.value;
        }
    }
    return (struct span){0};
}
