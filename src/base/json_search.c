/* Looks for a literal text in JSON's strings, with no allocation. */
#include "base/json.h"

enum {
    WINDOW_BYTES = 8 * JSON_SOUGHT_MAX_BYTES,
    LONGEST_ESCAPE = sizeof "\\ud83d\\ude00" - 1
};

static bool has_bytes(struct span within, struct span text)
{
    return within.length > 0 && memmem(within.data, within.length, text.data, text.length);
}

/* Where to cut the inside of a string, within `most` bytes and not in the middle of an escape. */
static size_t cut_of(struct span quoted, size_t most)
{
    if (quoted.length <= most) {
        return quoted.length;
    }
    const char *end = quoted.data + quoted.length;
    const char *cut = quoted.data + most - LONGEST_ESCAPE;
    for (const char *at = quoted.data; at < cut && (at = memchr(at, '\\', (size_t)(cut - at)));) {
        uint32_t code = 0;
        size_t length = json_read_escape(at, end, &code);
        at += length ? length : 1;
        cut = at > cut ? at : cut;
    }
    return (size_t)(cut - quoted.data);
}

/* A long string is decoded a window at a time. Each begins with the end of the last. */
static bool string_holds(struct span quoted, struct span text)
{
    if (!memchr(quoted.data, '\\', quoted.length)) {
        return has_bytes(quoted, text);
    }
    char window[JSON_SOUGHT_MAX_BYTES + WINDOW_BYTES + 1];
    for (size_t kept = 0; quoted.length > 0;) {
        struct span piece = {quoted.data, cut_of(quoted, WINDOW_BYTES)};
        size_t length = kept + json_decode(piece, window + kept, WINDOW_BYTES + 1).length;
        if (has_bytes((struct span){window, length}, text)) {
            return true;
        }
        kept = min_size(length, text.length - 1);
        memmove(window, window + length - kept, kept);
        quoted = (struct span){quoted.data + piece.length, quoted.length - piece.length};
    }
    return false;
}

bool json_holds_text(struct span value, struct span text)
{
    struct json_cursor cursor = json_cursor_of(value);
    while ((cursor.at = memchr(cursor.at, '"', (size_t)(cursor.end - cursor.at)))) {
        struct span quoted = json_inside(json_take(&cursor));
        if (quoted.data && json_peek(&cursor) != ':' && string_holds(quoted, text)) {
            return true;
        }
    }
    return false;
}

/* Any character can hide in a "\u" escape, but only these few in another. */
bool json_may_hold_text(struct span value, const char *text)
{
    if (has_bytes(value, span_of(text))) {
        return true;
    }
    bool has_escapes = value.length > 0 && memchr(value.data, '\\', value.length);
    return has_escapes && (strpbrk(text, "\"\\/\b\f\n\r\t") || has_bytes(value, span_of("\\u")));
}
