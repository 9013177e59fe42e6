/* What the text of a string or a number means. Shared by the json_*.c files only. */
#pragma once

#include "base/json.h"

/* Appends the decoded inside of a string. Lone surrogates stay distinct, so it may not be UTF-8. */
void json_append_exact(struct span quoted, struct buffer *out);

static inline bool is_surrogate(uint32_t code)
{
    return code >= 0xd800 && code <= 0xdfff;
}

/* A number as digits times a power of ten. */
struct decimal {
    bool negative;
    bool plain;         /* written without fraction or exponent */
    bool vast;          /* the exponent passes 10^17, and `exponent` only gives its direction */
    struct span digits; /* from the first to the last that is not 0; may hold the point */
    size_t digit_count; /* 0 for zero */
    int64_t exponent;   /* of the last digit */
};

/* Reads the number that starts at `at`. Returns its length, or 0 if it is malformed. */
size_t json_read_number(const char *at, const char *end, struct decimal *number);
/* Whether reading it as a double and printing that in the fewest digits gives the same value. */
bool decimal_survives_double(const struct decimal *number);

struct short_decimal {
    uint64_t significand; /* does not end in 0 */
    int64_t exponent;
};

/* True if the number is a double printed with more digits than it needs, as 0.33333333333333331 is.
 * Gives the magnitude in the fewest digits then. A number written as an integer is never one. */
bool decimal_shorten(const struct decimal *number, struct short_decimal *shortest);
