/* JSON as spans of its own text, so that no number or string is ever altered.
 *
 * json_validate is the strict pass, for text from users. The rest is the fast pass, for text that
 * was validated or that a store returned: it stays in bounds on any input, and reports broken
 * structure, but does not look inside strings or numbers. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define JSON_MAX_DEPTH 512
#define JSON_SOUGHT_MAX_BYTES 512

/* What json_validate noticed on the way. */
struct json_traits {
    int depth;
    bool spaced; /* has white space between tokens */
    /* Holds what other programs change or cannot read: a number that a double changes, a lone
     * surrogate, a repeated name, or U+FFFF, which OpenWhisk's parser takes for the end. */
    bool fragile;
};

/* Checks that `text` is one value of RFC 8259 in UTF-8. The error gives the cause and the place;
 * it is ACTSTORE_TOO_LARGE past JSON_MAX_DEPTH. `traits` may be NULL. */
actstore_error *json_validate(struct span text, struct json_traits *traits);

/* Walks text once. After any false return, `failed` tells damage from a normal end. */
struct json_cursor {
    const char *at;
    const char *end;
    bool failed;
    bool spaced;  /* it has passed white space inside a value that it took */
    bool entered; /* it stands just after an opening bracket */
};

struct json_cursor json_cursor_of(struct span text);
/* The first byte of the value at the cursor, or NUL. */
char json_peek(struct json_cursor *cursor);
/* Steps into the object or array at the cursor; `bracket` is '{' or '['. */
bool json_enter(struct json_cursor *cursor, char bracket);
/* Moves to the next member's value, and lends its name without quotes. At the closing brace it
 * steps out and returns false. The caller then consumes the value: json_take, or json_enter. */
bool json_next_member(struct json_cursor *cursor, struct span *name);
/* The same for an array. */
bool json_next_element(struct json_cursor *cursor);
/* Consumes one value of any kind, and lends its text. Absent if it is damaged. */
struct span json_take(struct json_cursor *cursor);

/* The value of one member of an object; absent if there is none, or `object` is no object. */
struct span json_member(struct span object, const char *name);
/* Whether `value` is a whole number within 64 bits, however it is written. */
bool json_integer(struct span value, int64_t *out);
/* Appends the text of a string value, with U+FFFD for a lone surrogate. False if it is no string.
 * Lack of memory shows in the buffer. */
bool json_unquote(struct span value, struct buffer *out);
/* Decodes what stands between a string's quotes, such as a member's name, into `out`, with a NUL.
 * Absent if that takes more than `size` bytes. */
struct span json_decode(struct span quoted, char *out, size_t size);
/* Reads the escape that starts at `at`, and both halves of a surrogate pair. Returns its length,
 * or 0 if it is malformed. */
size_t json_read_escape(const char *at, const char *end, uint32_t *code);
/* Whether some string inside `value`, other than a member's name, holds `text` once its escapes are
 * decoded. `text` has 1 to JSON_SOUGHT_MAX_BYTES bytes. */
bool json_holds_text(struct span value, struct span text);
/* A quick look at the bytes, which is false only if json_holds_text would be. */
bool json_may_hold_text(struct span value, const char *text);
/* Copies `value` without the white space between tokens, and returns the new length. */
size_t json_compact(struct span value, char *out);
/* Undoes what a service that keeps doubles did to their spelling: 0.33333333333333331 becomes
 * 0.3333333333333333, and 1e-007 becomes 1e-7. If `value` may hold such a number, appends all of it
 * so rewritten. Otherwise appends nothing and is false, having looked at few of its bytes. */
bool json_shorten_numbers(struct span value, struct buffer *out);
/* Compares values: member order, escapes and the spelling of numbers do not matter. A double
 * printed with needless digits equals its shortest form. */
actstore_error *json_equal(struct span a, struct span b, bool *equal);

static inline bool json_is_space(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

/* Whether `value` is present and begins with `first`, which tells its type. */
static inline bool json_begins(struct span value, char first)
{
    return value.length > 0 && value.data[0] == first;
}

/* What stands between the quotes of a string value; absent if it is no string. */
static inline struct span json_inside(struct span value)
{
    bool is_string = value.length >= 2 && value.data[0] == '"';
    return is_string ? (struct span){value.data + 1, value.length - 2} : (struct span){0};
}

/* Whether what stands between a string's quotes means `text`, which is short and needs no escape.
 */
static inline bool json_spells(struct span quoted, const char *text)
{
    if (quoted.length <= strlen(text) || !memchr(quoted.data, '\\', quoted.length)) {
        return span_is(quoted, text);
    }
    char decoded[128];
    struct span meaning = json_decode(quoted, decoded, sizeof decoded);
    return meaning.data && span_is(meaning, text);
}
