#pragma once

#include <stddef.h>

#define UTF8_MARK "\xef\xbb\xbf"

/* The length of the well-formed UTF-8 sequence at `bytes` (RFC 3629), or 0. `left` is above 0. */
static inline size_t utf8_sequence_length(const unsigned char *bytes, size_t left)
{
    unsigned char lead = bytes[0];
    if (lead < 0x80) {
        return 1;
    }
    size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (lead < 0xc2 || lead > 0xf4 || left < length) {
        return 0;
    }
    /* The second byte rules out overlong forms, surrogates and values past U+10FFFF. */
    int lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    int highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    if (bytes[1] < lowest || bytes[1] > highest) {
        return 0;
    }
    for (size_t i = 2; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return 0;
        }
    }
    return length;
}

/* Whether text that should begin in ASCII begins with UTF-16's mark, or with half of it NUL. */
static inline int looks_like_utf16(const char *text, size_t length)
{
    if (length < 2) {
        return 0;
    }
    return (text[0] == '\xff' && text[1] == '\xfe') || (text[0] == '\xfe' && text[1] == '\xff') ||
           (text[0] == '\0') != (text[1] == '\0');
}
