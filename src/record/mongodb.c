#include "record/mongodb.h"

#include "record/fields.h"

static bool is_number(struct span text)
{
    return text.length > 0 && strchr("-0123456789", text.data[0]) && is_valid_json(text);
}

/* Moves the cursor past the object, but only if that is a wrapped number. */
static struct span take_number(struct json_cursor *cursor)
{
    struct json_cursor inside = *cursor;
    struct span name;
    if (!json_enter(&inside, '{') || !json_next_member(&inside, &name) ||
        !(span_is(name, "$numberLong") || span_is(name, "$numberInt") ||
          span_is(name, "$numberDouble") || span_is(name, "$numberDecimal")) ||
        json_peek(&inside) != '"') {
        return (struct span){0};
    }
    struct span number = json_inside(json_take(&inside));
    if (json_next_member(&inside, &name) || inside.failed || !is_number(number)) {
        return (struct span){0};
    }
    *cursor = inside;
    return number;
}

struct span mongodb_number(struct span value)
{
    struct json_cursor cursor = json_cursor_of(value);
    return take_number(&cursor);
}

void mongodb_unwrap_numbers(struct span json, struct buffer *out)
{
    struct json_cursor cursor = json_cursor_of(json);
    for (char first; (first = json_peek(&cursor)) != '\0';) {
        struct span token = first == '"' ? json_take(&cursor) : take_number(&cursor);
        if (token.data) {
            buffer_append_span(out, token);
        } else if (!cursor.failed) {
            buffer_append(out, cursor.at++, 1);
        }
    }
}
