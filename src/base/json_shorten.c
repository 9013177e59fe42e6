/* Gives numbers their shortest form again, after a service has printed them its own way. */
#include "base/json_scalar.h"

#include <inttypes.h>
#include <stdio.h>

/* Unless it is subnormal, a number with needless digits has 16 or 17 of them, and a point. */
#define LONG_NUMBER_BYTES 17

static bool is_mantissa_byte(char byte)
{
    return (byte >= '0' && byte <= '9') || byte == '.';
}

/* Such a run covers one of every LONG_NUMBER_BYTES bytes, so the others need no look. */
static bool has_long_number(struct span text)
{
    for (size_t at = 0; at < text.length; at += LONG_NUMBER_BYTES) {
        if (!is_mantissa_byte(text.data[at])) {
            continue;
        }
        size_t first = at;
        while (first > 0 && is_mantissa_byte(text.data[first - 1])) {
            first--;
        }
        while (at < text.length && is_mantissa_byte(text.data[at])) {
            at++;
        }
        if (at - first >= LONG_NUMBER_BYTES && memchr(text.data + first, '.', at - first)) {
            return true;
        }
    }
    return false;
}

/* One that is padded with zeros, or may be that of a subnormal number: from -308 to -324. */
static bool has_odd_exponent(struct span text, char sign)
{
    const char *last = text.data + text.length - 1;
    for (const char *at = text.data + 1; at < last; at++) {
        at = memchr(at, sign, (size_t)(last - at));
        if (!at || (at[-1] == 'e' && (at[1] == '0' || at[1] == '3'))) {
            return at != NULL;
        }
    }
    return false;
}

/* `point` counts the digits before the point, and is 0 or less if zeros follow it first. */
static void append_digits(struct span digits, int64_t point, struct buffer *out)
{
    int64_t count = (int64_t)digits.length;
    for (int64_t i = min_i64(point - 1, 0); i < max_i64(count, point); i++) {
        buffer_append(out, ".", i == point);
        buffer_append(out, i >= 0 && i < count ? digits.data + i : "0", 1);
    }
}

/* Keeps the notation of `word`: with an exponent, or without. */
static void append_number(struct span word, const struct decimal *number, struct buffer *out)
{
    const char *letter = memchr(word.data, 'e', word.length);
    struct short_decimal shortest;
    if (decimal_shorten(number, &shortest)) {
        char digits[24];
        int count = snprintf(digits, sizeof digits, "%" PRIu64, shortest.significand);
        int64_t point = count + shortest.exponent;
        bool scientific = letter || memchr(word.data, 'E', word.length);
        buffer_append(out, "-", number->negative);
        append_digits(span_of(digits), scientific ? 1 : point, out);
        if (scientific) {
            buffer_printf(out, "e%+" PRId64, point - 1);
        }
        return;
    }
    const char *end = word.data + word.length;
    const char *zeros = letter ? letter + 1 + (letter[1] == '+' || letter[1] == '-') : end;
    const char *rest = zeros;
    while (end - rest > 1 && *rest == '0') {
        rest++;
    }
    buffer_append(out, word.data, (size_t)(zeros - word.data));
    buffer_append(out, rest, (size_t)(end - rest));
}

bool json_shorten_numbers(struct span value, struct buffer *out)
{
    if (value.length == 0 ||
        !(has_long_number(value) || has_odd_exponent(value, '-') || has_odd_exponent(value, '+'))) {
        return false;
    }
    const char *copied = value.data;
    for (struct json_cursor cursor = json_cursor_of(value); cursor.at < cursor.end;) {
        char byte = *cursor.at;
        struct decimal number;
        size_t length = byte == '-' || is_mantissa_byte(byte)
                            ? json_read_number(cursor.at, cursor.end, &number)
                            : 0;
        if (length > 0) {
            buffer_append(out, copied, (size_t)(cursor.at - copied));
            append_number((struct span){cursor.at, length}, &number, out);
            copied = cursor.at += length;
        } else if (byte == '"') {
            json_take(&cursor);
        } else {
            cursor.at++;
        }
    }
    buffer_append(out, copied, (size_t)(value.data + value.length - copied));
    return true;
}
