#include "base/json_scalar.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPONENT_MAX INT64_C(100000000000000000)
#define DOUBLE_INTEGER_MAX (UINT64_C(1) << DBL_MANT_DIG)
#define UINT64_DIGITS 19

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static const char *skip_digits(const char *at, const char *end)
{
    while (at < end && is_digit(*at)) {
        at++;
    }
    return at;
}

/* `at` follows the letter. Returns the end of the exponent, or NULL. */
static const char *read_exponent(const char *at, const char *end, struct decimal *number)
{
    bool negative = at < end && *at == '-';
    at += at < end && (*at == '-' || *at == '+');
    const char *first = at;
    int64_t value = 0;
    for (; at < end && is_digit(*at); at++) {
        value = min_i64(value * 10 + (*at - '0'), EXPONENT_MAX);
    }
    number->vast = value == EXPONENT_MAX;
    number->exponent = negative ? -value : value;
    return at > first ? at : NULL;
}

/* `point` is where the whole part ends. */
static void trim_zeros(const char *first, const char *point, const char *after,
                       struct decimal *number)
{
    while (first < after && (*first == '0' || *first == '.')) {
        first++;
    }
    while (after > first && (after[-1] == '0' || after[-1] == '.')) {
        after--;
    }
    number->digits = (struct span){first, (size_t)(after - first)};
    number->digit_count = number->digits.length - (first < point && point < after);
    number->exponent += point - after + (point < after);
    if (number->digit_count == 0) {
        number->exponent = 0;
        number->vast = false;
    }
}

size_t json_read_number(const char *at, const char *end, struct decimal *number)
{
    *number = (struct decimal){.negative = at < end && *at == '-'};
    const char *first = at + number->negative;
    const char *point = skip_digits(first, end);
    if (point == first || (*first == '0' && point - first > 1)) {
        return 0;
    }
    const char *digits_end = point < end && *point == '.' ? skip_digits(point + 1, end) : point;
    const char *after = digits_end;
    if (after < end && (*after == 'e' || *after == 'E')) {
        after = read_exponent(after + 1, end, number);
    }
    if (!after || digits_end == point + 1) {
        return 0;
    }
    number->plain = after == point;
    trim_zeros(first, point, digits_end, number);
    return (size_t)(after - at);
}

/* For at most UINT64_DIGITS digits. */
static uint64_t significand_of(const struct decimal *number)
{
    uint64_t value = 0;
    for (size_t i = 0; i < number->digits.length; i++) {
        char digit = number->digits.data[i];
        value = digit == '.' ? value : value * 10 + (uint64_t)(digit - '0');
    }
    return value;
}

static bool whole_magnitude(const struct decimal *number, uint64_t *magnitude)
{
    if (number->exponent < 0 || (int64_t)number->digit_count + number->exponent > UINT64_DIGITS) {
        return false;
    }
    *magnitude = significand_of(number);
    for (int64_t i = 0; i < number->exponent; i++) {
        *magnitude *= 10;
    }
    return true;
}

/* The usual spelling: digits alone, too few to overflow, and no leading zero. */
static bool read_plain_integer(struct span value, int64_t *out)
{
    if (value.length == 0 || value.length >= UINT64_DIGITS ||
        (value.data[0] == '0' && value.length > 1)) {
        return false;
    }
    int64_t sum = 0;
    for (size_t i = 0; i < value.length; i++) {
        if (!is_digit(value.data[i])) {
            return false;
        }
        sum = sum * 10 + (value.data[i] - '0');
    }
    *out = sum;
    return true;
}

bool json_integer(struct span value, int64_t *out)
{
    if (read_plain_integer(value, out)) {
        return true;
    }
    struct decimal number;
    uint64_t magnitude = 0;
    if (value.length == 0 ||
        json_read_number(value.data, value.data + value.length, &number) != value.length ||
        !whole_magnitude(&number, &magnitude) ||
        magnitude > (uint64_t)INT64_MAX + number.negative) {
        return false;
    }
    *out = (int64_t)(number.negative ? 0 - magnitude : magnitude);
    return true;
}

/* The locale chooses only the decimal point. Text that is built here has none, and text that
 * printf made is read either by strtod or for its digits alone. */
static bool is_shortest_form_of_a_double(const struct decimal *number)
{
    char text[64];
    int count = (int)number->digit_count;
    uint64_t significand = significand_of(number);
    snprintf(text, sizeof text, "%" PRIu64 "e%" PRId64, significand, number->exponent);
    double value = strtod(text, NULL);
    if (value == 0 || value > DBL_MAX) {
        return false;
    }
    if (count > 1) {
        snprintf(text, sizeof text, "%.*e", count - 2, value);
        if (strtod(text, NULL) == value) {
            return false;
        }
    }
    snprintf(text, sizeof text, "%.*e", count - 1, value);
    uint64_t printed = 0;
    for (const char *at = text; *at != '\0' && *at != 'e'; at++) {
        printed = is_digit(*at) ? printed * 10 + (uint64_t)(*at - '0') : printed;
    }
    return printed == significand;
}

bool decimal_survives_double(const struct decimal *number)
{
    if (number->digit_count == 0) {
        return !number->negative;
    }
    int64_t order = (int64_t)number->digit_count + number->exponent;
    if (number->plain) {
        /* A larger one, even if a double holds it, would no longer read as an integer. */
        uint64_t magnitude = 0;
        return order <= DBL_DIG ||
               (whole_magnitude(number, &magnitude) && magnitude <= DOUBLE_INTEGER_MAX);
    }
    if (number->digit_count <= DBL_DIG && order > DBL_MIN_10_EXP && order <= DBL_MAX_10_EXP) {
        return true;
    }
    return number->digit_count <= DBL_DECIMAL_DIG && is_shortest_form_of_a_double(number);
}
