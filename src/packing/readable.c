#include "packing/readable.h"

#include <stdlib.h>

#define SUBJECT_MIN_LENGTH 5

bool version_is_readable(struct span version)
{
    char text[32];
    if (!json_decode(json_inside(version), text, sizeof text).data) {
        return false;
    }
    bool positive = false;
    for (char *at = text;; at++) {
        unsigned long long part = strtoull(at, &at, 10);
        if (part > INT32_MAX) {
            return false;
        }
        positive |= part > 0;
        if (*at != '.') {
            return positive;
        }
    }
}

/* As Java counts: in UTF-16 units, after trimming every byte up to the space. */
static size_t trimmed_length(struct span text)
{
    size_t length = 0;
    size_t up_to_last_visible = 0;
    for (size_t i = 0; i < text.length; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        bool begins_character = (byte & 0xc0) != 0x80;
        if (begins_character && (length > 0 || byte > ' ')) {
            length += byte >= 0xf0 ? 2 : 1;
        }
        up_to_last_visible = byte > ' ' ? length : up_to_last_visible;
    }
    return up_to_last_visible;
}

bool subject_is_readable(struct span subject)
{
    /* One that is too long for this is packed, which is always safe. */
    char text[4096];
    return trimmed_length(json_decode(json_inside(subject), text, sizeof text)) >=
           SUBJECT_MIN_LENGTH;
}

bool size_is_readable(struct span size)
{
    int64_t value = 0;
    return !size.data || (json_integer(size, &value) && value >= INT32_MIN && value <= INT32_MAX);
}

/* Takes the annotation at the cursor. */
static bool take_annotation(struct json_cursor *cursor)
{
    bool readable = json_enter(cursor, '{');
    for (struct span name; json_next_member(cursor, &name);) {
        struct span value = json_take(cursor);
        if (json_spells(name, "init")) {
            readable &= json_begins(value, 't') || json_begins(value, 'f');
        } else if (json_spells(name, "encryption")) {
            readable &= json_begins(value, '"');
        }
    }
    return readable;
}

bool annotation_is_readable(struct span annotation)
{
    struct json_cursor cursor = json_cursor_of(annotation);
    return take_annotation(&cursor);
}

bool record_is_readable(const struct record *record)
{
    bool readable = version_is_readable(record->version) && subject_is_readable(record->subject) &&
                    size_is_readable(record->result_size);
    struct json_cursor cursor = json_cursor_of(record->annotations);
    json_enter(&cursor, '[');
    while (readable && json_next_element(&cursor)) {
        readable = take_annotation(&cursor);
    }
    return readable;
}
