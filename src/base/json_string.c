#include "base/json_scalar.h"

#define REPLACEMENT_CHARACTER 0xfffd

/* Reads "\uXXXX". */
static bool read_unit(const char *at, const char *end, uint32_t *unit)
{
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u') {
        return false;
    }
    *unit = 0;
    for (int i = 2; i < 6; i++) {
        int letter = at[i] | 0x20;
        if (at[i] >= '0' && at[i] <= '9') {
            *unit = *unit << 4 | (uint32_t)(at[i] - '0');
        } else if (letter >= 'a' && letter <= 'f') {
            *unit = *unit << 4 | (uint32_t)(letter - 'a' + 10);
        } else {
            return false;
        }
    }
    return true;
}

size_t json_read_escape(const char *at, const char *end, uint32_t *code)
{
    static const unsigned char meanings[256] = {
        ['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
        ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    *code = end - at >= 2 ? meanings[(unsigned char)at[1]] : 0;
    if (*code) {
        return 2;
    }
    if (!read_unit(at, end, code)) {
        return 0;
    }
    uint32_t low = 0;
    if ((*code & 0xfc00) == 0xd800 && read_unit(at + 6, end, &low) && (low & 0xfc00) == 0xdc00) {
        *code = 0x10000 + ((*code & 0x3ff) << 10 | (low & 0x3ff));
        return 12;
    }
    return 6;
}

static size_t encode_utf8(uint32_t code, char out[4])
{
    static const uint32_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, code >>= 6) {
        out[i] = (char)(0x80 | (code & 0x3f));
    }
    out[0] = (char)(leads[length] | code);
    return length;
}

/* Returns the length written, which never passes that of `quoted`, or SIZE_MAX past `room`. */
static size_t decode(struct span quoted, bool exact, char *out, size_t room)
{
    const char *end = quoted.data + quoted.length;
    size_t length = 0;
    for (const char *at = quoted.data; at < end;) {
        char encoded[4];
        struct span piece = {at, 0};
        uint32_t code = 0;
        size_t used = *at == '\\' ? json_read_escape(at, end, &code) : 0;
        if (used > 0) {
            code = is_surrogate(code) && !exact ? REPLACEMENT_CHARACTER : code;
            piece = (struct span){encoded, encode_utf8(code, encoded)};
        } else {
            const char *escape = memchr(at + 1, '\\', (size_t)(end - at - 1));
            used = piece.length = (size_t)((escape ? escape : end) - at);
        }
        if (piece.length > room - length) {
            return SIZE_MAX;
        }
        memcpy(out + length, piece.data, piece.length);
        length += piece.length;
        at += used;
    }
    return length;
}

static void append_decoded(struct span quoted, bool exact, struct buffer *out)
{
    if (buffer_reserve(out, quoted.length)) {
        out->length += decode(quoted, exact, out->data + out->length, quoted.length);
        out->data[out->length] = '\0';
    }
}

void json_append_exact(struct span quoted, struct buffer *out)
{
    append_decoded(quoted, true, out);
}

bool json_unquote(struct span value, struct buffer *out)
{
    struct span quoted = json_inside(value);
    if (quoted.data) {
        append_decoded(quoted, false, out);
    }
    return quoted.data != NULL;
}

struct span json_decode(struct span quoted, char *out, size_t size)
{
    size_t length = quoted.data ? decode(quoted, false, out, size - 1) : SIZE_MAX;
    if (length == SIZE_MAX) {
        out[0] = '\0';
        return (struct span){0};
    }
    out[length] = '\0';
    return (struct span){out, length};
}
