/* The fast pass. */
#include "base/json.h"

#include "base/json_block.h"

/* The functions named skip_ return the byte after what they skip, or NULL if it has no end. */

ALWAYS_INLINE const char *skip_string(const char *at, const char *end)
{
    at = skip_plain_text(at + 1, end, false);
    while (at < end && *at == '\\' && end - at > 2) {
        at = skip_plain_text(at + 2, end, false);
    }
    return at < end && *at == '"' ? at + 1 : NULL;
}

/* Which bytes follow a backslash that is not itself escaped. Bit 16 is for the next block. */
static unsigned escaped_bytes(unsigned backslashes, unsigned escaped)
{
    for (backslashes &= ~escaped; backslashes; backslashes &= ~escaped) {
        unsigned first = backslashes & -backslashes;
        escaped |= first << 1;
        backslashes ^= first;
    }
    return escaped;
}

/* Which bytes have an odd number of quotes up to them. */
static unsigned quoted_bytes(unsigned quotes)
{
    quotes ^= quotes << 1;
    quotes ^= quotes << 2;
    quotes ^= quotes << 4;
    return quotes ^ (quotes << 8);
}

/* Only brackets outside strings cost a branch, so short strings are as cheap as long ones. */
static const char *skip_container(const char *at, const char *end, bool *spaced)
{
    const int closer = *at + 2;
    size_t depth = 0;
    unsigned escaped = 0;
    unsigned quoted = 0;
    unsigned spaces = 0;
    for (;; at += BLOCK_SIZE) {
        text_block block = block_load(at, end);
        escaped = escaped_bytes(block_mask(block == '\\'), escaped >> BLOCK_SIZE);
        unsigned in_string = 0 - (quoted >> (BLOCK_SIZE - 1) & 1);
        quoted = quoted_bytes(block_mask(block == '"') & ~escaped) ^ in_string;
        unsigned blanks = block_mask(block <= ' ') & ~quoted;
        text_block folded = block | 0x20; /* square brackets become curly */
        unsigned brackets = block_mask((folded == '{') | (folded == '}')) & ~quoted;
        for (; brackets; brackets &= brackets - 1) {
            int index = __builtin_ctz(brackets);
            depth += (at[index] & 2) ? 1 : SIZE_MAX; /* only the openers have that bit */
            if (depth == 0) {
                *spaced |= (spaces | (blanks & ((1U << index) - 1))) != 0;
                return at[index] == closer ? at + index + 1 : NULL;
            }
        }
        spaces |= blanks;
        if (end - at <= BLOCK_SIZE) {
            return NULL;
        }
    }
}

static const char *skip_word(const char *at, const char *end)
{
    const char *start = at;
    while (at < end &&
           ((*at >= '-' && *at <= '9') || (*at >= 'a' && *at <= 'z') || *at == 'E' || *at == '+')) {
        at++;
    }
    return at > start ? at : NULL;
}

static bool fail(struct json_cursor *cursor)
{
    cursor->failed = true;
    cursor->at = cursor->end;
    return false;
}

static inline char peek(struct json_cursor *cursor)
{
    for (; cursor->at < cursor->end; cursor->at++) {
        if (*cursor->at > ' ' || !json_is_space(*cursor->at)) {
            return *cursor->at;
        }
    }
    return '\0';
}

static inline bool expect(struct json_cursor *cursor, char byte)
{
    if (peek(cursor) != byte) {
        return fail(cursor);
    }
    cursor->at++;
    return true;
}

static inline bool next_item(struct json_cursor *cursor, char closer)
{
    bool first = cursor->entered;
    cursor->entered = false;
    if (peek(cursor) == closer) {
        cursor->at++;
        return false;
    }
    return first || expect(cursor, ',');
}

struct json_cursor json_cursor_of(struct span text)
{
    const char *start = text.data ? text.data : "";
    return (struct json_cursor){.at = start, .end = start + text.length};
}

char json_peek(struct json_cursor *cursor)
{
    return peek(cursor);
}

bool json_enter(struct json_cursor *cursor, char bracket)
{
    cursor->entered = expect(cursor, bracket);
    return cursor->entered;
}

bool json_next_member(struct json_cursor *cursor, struct span *name)
{
    if (!next_item(cursor, '}')) {
        return false;
    }
    const char *after = peek(cursor) == '"' ? skip_string(cursor->at, cursor->end) : NULL;
    if (!after) {
        return fail(cursor);
    }
    *name = (struct span){cursor->at + 1, (size_t)(after - cursor->at) - 2};
    cursor->at = after;
    return expect(cursor, ':');
}

bool json_next_element(struct json_cursor *cursor)
{
    return next_item(cursor, ']') && (peek(cursor) != '\0' || fail(cursor));
}

struct span json_take(struct json_cursor *cursor)
{
    char first = peek(cursor);
    const char *start = cursor->at;
    const char *after = NULL;
    if (first == '"') {
        after = skip_string(start, cursor->end);
    } else if (first == '{' || first == '[') {
        after = skip_container(start, cursor->end, &cursor->spaced);
    } else {
        after = skip_word(start, cursor->end);
    }
    if (!after) {
        fail(cursor);
        return (struct span){0};
    }
    cursor->at = after;
    return (struct span){start, (size_t)(after - start)};
}

struct span json_member(struct span object, const char *name)
{
    struct json_cursor cursor = json_cursor_of(object);
    json_enter(&cursor, '{');
    for (struct span found; json_next_member(&cursor, &found);) {
        struct span value = json_take(&cursor);
        if (json_spells(found, name)) {
            return value;
        }
    }
    return (struct span){0};
}

size_t json_compact(struct span value, char *out)
{
    struct json_cursor cursor = json_cursor_of(value);
    size_t length = 0;
    for (char first; (first = peek(&cursor)) != '\0';) {
        const char *after = first == '"' ? skip_string(cursor.at, cursor.end) : NULL;
        if (after) {
            memcpy(out + length, cursor.at, (size_t)(after - cursor.at));
            length += (size_t)(after - cursor.at);
            cursor.at = after;
        } else if (first == '"') {
            break;
        } else {
            out[length++] = *cursor.at++;
        }
    }
    return length;
}
