/* The strict pass. It recurses at most JSON_MAX_DEPTH levels. */
#include "base/json_block.h"
#include "base/json_scalar.h"
#include "base/utf8.h"

#include <stdlib.h>

/* Up to this many names, comparing every pair beats sorting. */
#define FEW_NAMES 24

struct validator {
    const char *end;
    struct json_traits traits;
    uint64_t *names; /* hashes of the member names of every open object */
    size_t name_count;
    size_t name_capacity;
    struct buffer decoded;
    bool escaped; /* the last string had an escape */

    actstore_status status;
    const char *cause;
    const char *place;
};

/* The functions named check_ return the byte after what they checked, or this NULL. */
static const char *refuse(struct validator *validator, const char *place, const char *cause)
{
    bool ended = place == validator->end;
    validator->status = ACTSTORE_INVALID;
    validator->cause = ended ? "the text ends too soon" : cause;
    validator->place = place;
    return NULL;
}

static inline const char *skip_space(struct validator *validator, const char *at)
{
    while (at < validator->end && *at <= ' ' && json_is_space(*at)) {
        validator->traits.spaced = true;
        at++;
    }
    return at;
}

static inline bool stands_at(const struct validator *validator, const char *at, char byte)
{
    return at < validator->end && *at == byte;
}

static const char *check_unusual_text(struct validator *validator, const char *at)
{
    const char *end = validator->end;
    if (at == end || (unsigned char)*at < ' ') {
        return refuse(validator, at, "a string holds a raw line break or control character");
    }
    if (*at == '\\') {
        uint32_t code = 0;
        size_t length = json_read_escape(at, end, &code);
        validator->escaped = true;
        validator->traits.fragile |= is_surrogate(code) || code == 0xffff;
        return length ? at + length : refuse(validator, at, "a string holds a bad escape");
    }
    while (at < end && (unsigned char)*at >= 0x80) {
        size_t length = utf8_sequence_length((const unsigned char *)at, (size_t)(end - at));
        if (length == 0) {
            return refuse(validator, at, "the text is not UTF-8");
        }
        validator->traits.fragile |= length == 3 && memcmp(at, "\xef\xbf\xbf", 3) == 0;
        at += length;
    }
    return at;
}

static inline const char *check_string(struct validator *validator, const char *at)
{
    validator->escaped = false;
    for (at++; at; at = check_unusual_text(validator, at)) {
        at = skip_plain_text(at, validator->end, true);
        if (stands_at(validator, at, '"')) {
            return at + 1;
        }
    }
    return NULL;
}

static const char *check_number(struct validator *validator, const char *at)
{
    struct decimal number;
    size_t length = json_read_number(at, validator->end, &number);
    if (length == 0) {
        return refuse(validator, at, "a number is malformed");
    }
    validator->traits.fragile = validator->traits.fragile || !decimal_survives_double(&number);
    return at + length;
}

static inline const char *check_word(struct validator *validator, const char *at, const char *word)
{
    size_t length = strlen(word);
    bool matches = (size_t)(validator->end - at) >= length && memcmp(at, word, length) == 0;
    return matches ? at + length : refuse(validator, at, "expected a value");
}

/* Two names with one hash only make the text count as fragile, which is always safe. */
static bool remember_name(struct validator *validator, struct span name)
{
    if (validator->escaped) {
        buffer_clear(&validator->decoded);
        json_append_exact(name, &validator->decoded);
        name = buffer_span(&validator->decoded);
    }
    if (validator->name_count == validator->name_capacity) {
        size_t capacity = validator->name_capacity ? validator->name_capacity * 2 : 64;
        uint64_t *names = realloc(validator->names, capacity * sizeof *names);
        if (!names) {
            return false;
        }
        validator->names = names;
        validator->name_capacity = capacity;
    }
    validator->names[validator->name_count++] = hash_bytes(name.data, name.length);
    return !validator->decoded.failed;
}

static int compare_hashes(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static bool has_repeat(uint64_t *names, size_t count)
{
    bool sorted = count > FEW_NAMES;
    if (sorted) {
        qsort(names, count, sizeof *names, compare_hashes);
    }
    bool repeat = false;
    for (size_t i = 1; i < count; i++) {
        for (size_t j = sorted ? i - 1 : 0; j < i; j++) {
            repeat |= names[i] == names[j];
        }
    }
    return repeat;
}

/* Checks a member's name and its colon. */
static const char *check_name(struct validator *validator, const char *at)
{
    if (!stands_at(validator, at, '"')) {
        return refuse(validator, at, "expected a member's name in double quotes");
    }
    const char *after = check_string(validator, at);
    if (!after) {
        return NULL;
    }
    if (!remember_name(validator, (struct span){at + 1, (size_t)(after - at) - 2})) {
        validator->status = ACTSTORE_NO_MEMORY;
        return NULL;
    }
    after = skip_space(validator, after);
    return stands_at(validator, after, ':') ? skip_space(validator, after + 1)
                                            : refuse(validator, after, "expected ':'");
}

static const char *check_value(struct validator *validator, const char *at, int depth);

/* Checks the items of an object or array that has some, and its closing bracket. */
static const char *check_items(struct validator *validator, const char *at, char closer, int depth)
{
    for (;;) {
        at = closer == '}' ? check_name(validator, at) : at;
        at = at ? check_value(validator, at, depth) : NULL;
        if (!at) {
            return NULL;
        }
        at = skip_space(validator, at);
        if (!stands_at(validator, at, ',')) {
            const char *cause = closer == '}' ? "expected ',' or '}'" : "expected ',' or ']'";
            return stands_at(validator, at, closer) ? at + 1 : refuse(validator, at, cause);
        }
        at = skip_space(validator, at + 1);
    }
}

static const char *check_container(struct validator *validator, const char *at, int depth)
{
    if (depth > JSON_MAX_DEPTH) {
        validator->status = ACTSTORE_TOO_LARGE;
        validator->place = at;
        return NULL;
    }
    if (depth > validator->traits.depth) {
        validator->traits.depth = depth;
    }
    char closer = *at == '{' ? '}' : ']';
    at = skip_space(validator, at + 1);
    if (stands_at(validator, at, closer)) {
        return at + 1;
    }
    size_t outer_names = validator->name_count;
    at = check_items(validator, at, closer, depth);
    size_t count = validator->name_count - outer_names;
    if (at && count > 1 && !validator->traits.fragile) {
        validator->traits.fragile = has_repeat(validator->names + outer_names, count);
    }
    validator->name_count = outer_names;
    return at;
}

static const char *check_value(struct validator *validator, const char *at, int depth)
{
    int first = at < validator->end ? *at : '\0';
    switch (first) {
    case '"':
        return check_string(validator, at);
    case '{':
    case '[':
        return check_container(validator, at, depth + 1);
    case 't':
        return check_word(validator, at, "true");
    case 'f':
        return check_word(validator, at, "false");
    default:
        return first == '-' || (first >= '0' && first <= '9') ? check_number(validator, at)
                                                              : check_word(validator, at, "null");
    }
}

static actstore_error *error_of(const struct validator *validator, struct span text)
{
    if (validator->status == ACTSTORE_NO_MEMORY) {
        return error_no_memory();
    }
    size_t offset = (size_t)(validator->place - text.data);
    if (validator->status == ACTSTORE_TOO_LARGE) {
        return error_new(ACTSTORE_TOO_LARGE, "JSON is nested deeper than %d levels, at byte %zu",
                         JSON_MAX_DEPTH, offset + 1);
    }
    const char *cause = looks_like_utf16(text.data, text.length)
                            ? "the text is not UTF-8; it looks like UTF-16"
                            : validator->cause;
    return error_new(ACTSTORE_INVALID, "invalid JSON at byte %zu: %s", offset + 1, cause);
}

actstore_error *json_validate(struct span text, struct json_traits *traits)
{
    text.data = text.data ? text.data : "";
    struct validator validator = {.end = text.data + text.length};
    const char *at = skip_space(&validator, text.data);
    validator.traits.spaced = false;
    at = check_value(&validator, at, 0);
    if (traits) {
        *traits = validator.traits;
    }
    if (at && (at = skip_space(&validator, at)) < validator.end) {
        refuse(&validator, at, "more text follows the value");
    }
    free(validator.names);
    buffer_free(&validator.decoded);
    return validator.status == ACTSTORE_OK ? NULL : error_of(&validator, text);
}
