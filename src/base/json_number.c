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

/* The locale chooses only the decimal point. The text that strtod gets here has none, and the text
 * that printf makes is read for its digits alone. */

static double double_of(struct short_decimal number)
{
    char text[64];
    snprintf(text, sizeof text, "%" PRIu64 "e%" PRId64, number.significand, number.exponent);
    return strtod(text, NULL);
}

/* For a `value` above 0. */
static struct short_decimal round_double(double value, int count)
{
    char text[64];
    snprintf(text, sizeof text, "%.*e", count - 1, value);
    struct short_decimal rounded = {0};
    const char *at = text;
    for (; *at != 'e'; at++) {
        if (is_digit(*at)) {
            rounded.significand = rounded.significand * 10 + (uint64_t)(*at - '0');
        }
    }
    rounded.exponent = strtol(at + 1, NULL, 10) - (count - 1);
    for (; rounded.significand % 10 == 0; rounded.significand /= 10) {
        rounded.exponent++;
    }
    return rounded;
}

/* Printing a double is slow, and this rules out most numbers without it. Half the gap between two
 * doubles is at most 2^-53 of either, so a shorter form lies no further off than twice that. */
static bool may_have_shorter_form(uint64_t significand, double value)
{
    uint64_t last_digit = significand % 10;
    uint64_t distance = last_digit > 5 ? 10 - last_digit : last_digit;
    return value < DBL_MIN || distance <= significand >> (DBL_MANT_DIG - 1);
}

static int64_t order_of(const struct decimal *number)
{
    return (int64_t)number->digit_count + number->exponent;
}

/* No two such numbers share a double, so each is the shortest form of its own. */
static bool has_few_digits(const struct decimal *number)
{
    return number->digit_count <= DBL_DIG && order_of(number) > DBL_MIN_10_EXP &&
           order_of(number) <= DBL_MAX_10_EXP;
}

/* False unless the number is a double rounded to its own count of digits, and reads back as that
 * double. Otherwise gives the fewest digits that do so. */
static bool find_shortest(const struct decimal *number, struct short_decimal *shortest)
{
    if (number->digit_count == 0 || number->digit_count > DBL_DECIMAL_DIG) {
        return false;
    }
    *shortest = (struct short_decimal){significand_of(number), number->exponent};
    double value = double_of(*shortest);
    int count = (int)number->digit_count;
    if (value == 0 || value > DBL_MAX ||
        round_double(value, count).significand != shortest->significand) {
        return false;
    }
    while (--count > 0 && may_have_shorter_form(shortest->significand, value)) {
        struct short_decimal shorter = round_double(value, count);
        if (double_of(shorter) != value) {
            break;
        }
        *shortest = shorter;
    }
    return true;
}

bool decimal_shorten(const struct decimal *number, struct short_decimal *shortest)
{
    return !number->plain && !has_few_digits(number) && find_shortest(number, shortest) &&
           shortest->significand != significand_of(number);
}

bool decimal_survives_double(const struct decimal *number)
{
    if (number->digit_count == 0) {
        return !number->negative;
    }
    int64_t order = order_of(number);
    if (number->plain) {
        /* A larger one, even if a double holds it, would no longer read as an integer. */
        uint64_t magnitude = 0;
        return order <= DBL_DIG ||
               (whole_magnitude(number, &magnitude) && magnitude <= DOUBLE_INTEGER_MAX);
    }
    /* The service may print one of this size as an integer, whose digits a reader must keep. */
    bool integer_sized = order >= DBL_DECIMAL_DIG && order <= UINT64_DIGITS;
    struct short_decimal shortest;
    return has_few_digits(number) || (!integer_sized && find_shortest(number, &shortest) &&
                                      shortest.significand == significand_of(number));
}
