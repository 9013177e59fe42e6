#include "peek.h"

#include "output.h"

#include <stdlib.h>
#include <string.h>

static const char *string_end(const char *at)
{
    for (at += 1 + strcspn(at + 1, "\"\\"); *at == '\\'; at += strcspn(at, "\"\\")) {
        at += 2;
    }
    return at + 1;
}

const char *peek_end(const char *value)
{
    if (!strchr("\"[{", *value)) {
        return value + strcspn(value, ",]}");
    }
    const char *at = value;
    size_t depth = 0;
    do {
        at += strcspn(at, "\"[]{}");
        if (*at == '"') {
            at = string_end(at);
        } else {
            depth = *at == '[' || *at == '{' ? depth + 1 : depth - 1;
            at++;
        }
    } while (depth > 0);
    return at;
}

const char *peek_first(const char *array)
{
    return array && array[0] == '[' && array[1] != ']' ? array + 1 : NULL;
}

const char *peek_next(const char *element)
{
    const char *end = element ? peek_end(element) : "";
    return *end == ',' ? end + 1 : NULL;
}

const char *peek_member(const char *object, const char *name)
{
    const char *key = object && object[0] == '{' && object[1] != '}' ? object + 1 : NULL;
    while (key) {
        const char *value = string_end(key) + 1;
        if (peek_equals(key, name)) {
            return value;
        }
        key = peek_next(value);
    }
    return NULL;
}

const char *peek_annotation(const char *record, const char *key)
{
    const char *annotation = peek_first(peek_member(record, "annotations"));
    while (annotation && !peek_equals(peek_member(annotation, "key"), key)) {
        annotation = peek_next(annotation);
    }
    return peek_member(annotation, "value");
}

static uint32_t hex4(const char *digits)
{
    char text[5] = {0};
    memcpy(text, digits, 4);
    return (uint32_t)strtoul(text, NULL, 16);
}

/* Takes one escape, one escaped surrogate pair or one plain byte from inside a string. */
static uint32_t take(const char **cursor)
{
    static const char letters[] = "bfnrt\"\\/";
    static const char meanings[] = "\b\f\n\r\t\"\\/";
    const char *at = *cursor;
    if (at[0] != '\\') {
        *cursor += 1;
        return (unsigned char)at[0];
    }
    if (at[1] != 'u') {
        *cursor += 2;
        return (unsigned char)meanings[strchr(letters, at[1]) - letters];
    }
    uint32_t code = hex4(at + 2);
    uint32_t low = at[6] == '\\' && at[7] == 'u' ? hex4(at + 8) : 0;
    bool paired = code >> 10 == 0xd800 >> 10 && low >> 10 == 0xdc00 >> 10;
    *cursor += paired ? 12 : 6;
    return paired ? 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff)) : code;
}

static bool is_string(const char *value)
{
    return value && *value == '"';
}

bool peek_equals(const char *value, const char *ascii)
{
    if (!is_string(value)) {
        return false;
    }
    const char *at = value + 1;
    while (*at != '"' && *ascii) {
        if (take(&at) != (unsigned char)*ascii++) {
            return false;
        }
    }
    return *at == '"' && !*ascii;
}

int64_t peek_integer(const char *value, int64_t otherwise)
{
    return value && strchr("-0123456789", *value) ? strtoll(value, NULL, 10) : otherwise;
}

void peek_print(const char *string)
{
    for (const char *at = is_string(string) ? string + 1 : "\""; *at != '"';) {
        size_t plain = strcspn(at, "\"\\");
        output_text(stdout, at, plain);
        at += plain;
        if (*at == '\\') {
            uint32_t code = take(&at);
            if (code == '\t') {
                putchar('\t');
            } else {
                output_character(stdout, code);
            }
        }
    }
}

void peek_cell(const char *value, const char *otherwise, char *cell, size_t size)
{
    if (!is_string(value) || value[1] == '"') {
        snprintf(cell, size, "%s", otherwise);
        return;
    }
    const char *at = value + 1;
    size_t length = 0;
    while (*at != '"' && length < size - 1) {
        uint32_t code = take(&at);
        cell[length++] = (char)(code >= ' ' && code <= '~' ? code : '?');
        while ((*at & 0xc0) == 0x80) {
            at++;
        }
    }
    if (*at != '"') {
        memset(cell + length - 3, '.', 3);
    }
    cell[length] = '\0';
}
