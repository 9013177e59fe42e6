/* Strings are read one escape at a time. json_unquote would replace a lone surrogate, which people
 * should see as it was stored. */
#include "cli/values.h"

#include "cli/output.h"

struct span value_of_annotation(struct span record, const char *key)
{
    struct json_cursor cursor = value_elements(record, "annotations");
    while (json_next_element(&cursor)) {
        struct span annotation = json_take(&cursor);
        if (json_spells(json_inside(json_member(annotation, "key")), key)) {
            return json_member(annotation, "value");
        }
    }
    return (struct span){0};
}

int64_t value_integer(struct span value, int64_t otherwise)
{
    int64_t integer = 0;
    return json_integer(value, &integer) ? integer : otherwise;
}

const char *value_status(struct span summary)
{
    static const char *const names[] = {"success", "application error", "developer error",
                                        "internal error"};
    int64_t code = value_integer(json_member(summary, "statusCode"), -1);
    return code >= 0 && code <= 3 ? names[code] : "-";
}

static void skip(struct span *text, size_t length)
{
    *text = (struct span){text->data + length, text->length - length};
}

/* Takes one escape, one escaped surrogate pair or one plain byte from inside a string. */
static uint32_t take(struct span *text)
{
    uint32_t code = 0;
    size_t length =
        text->data[0] == '\\' ? json_read_escape(text->data, text->data + text->length, &code) : 0;
    code = length > 0 ? code : (unsigned char)text->data[0];
    skip(text, length > 0 ? length : 1);
    return code;
}

void value_print(struct span string)
{
    for (struct span text = json_inside(string); text.length > 0;) {
        const char *escape = memchr(text.data, '\\', text.length);
        size_t plain = escape ? (size_t)(escape - text.data) : text.length;
        output_text(stdout, text.data, plain);
        skip(&text, plain);
        if (!escape) {
            return;
        }
        uint32_t code = take(&text);
        if (code == '\t') {
            putchar('\t');
        } else {
            output_character(stdout, code);
        }
    }
}

void value_cell(struct span value, const char *otherwise, char *cell, size_t size)
{
    struct span text = json_inside(value);
    if (text.length == 0) {
        snprintf(cell, size, "%s", otherwise);
        return;
    }
    size_t length = 0;
    while (text.length > 0 && length < size - 1) {
        uint32_t code = take(&text);
        cell[length++] = (char)(code >= ' ' && code <= '~' ? code : '?');
        while (text.length > 0 && (text.data[0] & 0xc0) == 0x80) {
            skip(&text, 1); /* the rest of a character of several bytes */
        }
    }
    if (text.length > 0) {
        memset(cell + length - 3, '.', 3);
    }
    cell[length] = '\0';
}
