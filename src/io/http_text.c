#include "io/http_text.h"

#include "base/json.h"
#include "base/utf8.h"

#include <stdio.h>
#include <time.h>

struct span text_trim(struct span text)
{
    while (text.length > 0 && json_is_space(text.data[0])) {
        text.data++;
        text.length--;
    }
    while (text.length > 0 && json_is_space(text.data[text.length - 1])) {
        text.length--;
    }
    return text;
}

struct span text_cut(struct span *rest, char separator)
{
    if (rest->length == 0) {
        return *rest;
    }
    const char *found = memchr(rest->data, separator, rest->length);
    struct span head = {rest->data, found ? (size_t)(found - rest->data) : rest->length};
    size_t used = head.length + (found != NULL);
    *rest = (struct span){rest->data + used, rest->length - used};
    return head;
}

bool text_is_printable(struct span text)
{
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] < ' ' || text.data[i] > '~') {
            return false;
        }
    }
    return true;
}

bool text_copy(struct span text, char *out, size_t size)
{
    if (!text.data || text.length >= size || !text_is_printable(text)) {
        return false;
    }
    memcpy(out, text.data, text.length);
    out[text.length] = '\0';
    return true;
}

struct span text_unwrap(struct span value)
{
    struct span inside = json_inside(value);
    return inside.data ? inside : value;
}

static bool is_unreserved(char c)
{
    return (text_lower(c) >= 'a' && text_lower(c) <= 'z') || (c >= '0' && c <= '9') || c == '-' ||
           c == '.' || c == '_' || c == '~';
}

void append_url_encoded(struct buffer *out, struct span text, bool is_path)
{
    static const char hex[] = "0123456789ABCDEF";
    size_t plain_from = 0;
    for (size_t i = 0; i < text.length; i++) {
        if (!is_unreserved(text.data[i]) && !(is_path && text.data[i] == '/')) {
            unsigned char byte = (unsigned char)text.data[i];
            char escape[] = {'%', hex[byte >> 4], hex[byte & 15]};
            buffer_append(out, text.data + plain_from, i - plain_from);
            buffer_append(out, escape, sizeof escape);
            plain_from = i + 1;
        }
    }
    buffer_append(out, text.data + plain_from, text.length - plain_from);
}

/* Escapes the character at `bytes`, and returns its length. */
static size_t append_escape(struct buffer *out, const unsigned char *bytes, size_t left)
{
    size_t length = utf8_sequence_length(bytes, left);
    unsigned code = length == 0 ? 0xfffdU : length == 1 ? bytes[0] : bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    if (code > 0xffff) {
        buffer_printf(out, "\\u%04x", 0xd800 + ((code - 0x10000) >> 10));
        code = 0xdc00 + (code & 0x3ff);
    }
    buffer_printf(out, "\\u%04x", code);
    return length ? length : 1;
}

void append_ascii_quoted(struct buffer *out, struct span text)
{
    const unsigned char *bytes = (const unsigned char *)text.data;
    size_t plain_from = 0;
    buffer_append_text(out, "\"");
    for (size_t i = 0; i < text.length;) {
        if (bytes[i] >= ' ' && bytes[i] <= '~' && bytes[i] != '"' && bytes[i] != '\\') {
            i++;
        } else {
            buffer_append(out, bytes + plain_from, i - plain_from);
            i += append_escape(out, bytes + i, text.length - i);
            plain_from = i;
        }
    }
    buffer_append(out, bytes + plain_from, text.length - plain_from);
    buffer_append_text(out, "\"");
}

void append_header(struct buffer *out, const char *name, struct span value)
{
    buffer_append_text(out, name);
    buffer_append_text(out, ": ");
    buffer_append_span(out, value);
    buffer_append_text(out, "\r\n");
}

void format_http_date(int64_t epoch_s, char out[HTTP_DATE_SIZE])
{
    static const char days[] = "SunMonTueWedThuFriSat";
    static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    time_t seconds = (time_t)epoch_s;
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    char numbers[HTTP_DATE_SIZE] = "";
    strftime(numbers, sizeof numbers, "%Y %H:%M:%S", &parts);
    snprintf(out, HTTP_DATE_SIZE, "%.3s, %02u %.3s %.13s GMT", &days[3 * parts.tm_wday],
             (unsigned)parts.tm_mday % 100, &months[3 * parts.tm_mon], numbers);
}

struct span header_value(struct span headers, const char *name)
{
    while (headers.length > 0) {
        struct span value = text_cut(&headers, '\n');
        if (text_is_nocase(text_cut(&value, ':'), name)) {
            return text_trim(value);
        }
    }
    return (struct span){0};
}
