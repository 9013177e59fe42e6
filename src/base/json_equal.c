/* Two values are equal if their canonical forms are. In that form every value is a tag, a length
 * and bytes; members are sorted; and a large object is its SHA-256, so that the levels around it
 * do not copy it again. */
#include "base/json_scalar.h"

#include <openssl/sha.h>
#include <stdlib.h>

#define INLINE_OBJECT_MAX_BYTES 256
#define HEADER_SIZE (1 + sizeof(uint32_t))

/* Returns the place that end_value needs. */
static size_t begin_value(struct buffer *out, char tag)
{
    char header[HEADER_SIZE] = {tag};
    buffer_append(out, header, sizeof header);
    return out->length;
}

static void end_value(struct buffer *out, size_t start)
{
    out->failed |= out->length > UINT32_MAX;
    if (!out->failed) {
        uint32_t length = (uint32_t)(out->length - start);
        memcpy(out->data + start - sizeof length, &length, sizeof length);
    }
}

static size_t value_size(const char *value)
{
    uint32_t length = 0;
    memcpy(&length, value + 1, sizeof length);
    return HEADER_SIZE + length;
}

static size_t member_size(const char *member)
{
    return value_size(member) + value_size(member + value_size(member));
}

/* Members of one name keep their order, on which a reader's choice among them depends. */
static int compare_members(const void *a, const void *b)
{
    const char *first = *(const char *const *)a;
    const char *second = *(const char *const *)b;
    int order = memcmp(first, second, min_size(value_size(first), value_size(second)));
    return order != 0 ? order : (first > second) - (first < second);
}

static void sort_members(struct buffer *out, size_t start, size_t count)
{
    size_t length = out->length - start;
    const char **members = out->failed ? NULL : malloc(count * sizeof *members + length);
    if (!members) {
        out->failed = true;
        return;
    }
    const char *member = memcpy(members + count, out->data + start, length);
    for (size_t i = 0; i < count; member += member_size(member)) {
        members[i++] = member;
    }
    qsort(members, count, sizeof *members, compare_members);
    out->length = start;
    for (size_t i = 0; i < count; i++) {
        buffer_append(out, members[i], member_size(members[i]));
    }
    free(members);
}

static void replace_by_digest(struct buffer *out, size_t start)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    if (out->failed || !SHA256((unsigned char *)out->data + start, out->length - start, digest)) {
        out->failed = true;
        return;
    }
    out->data[start - HEADER_SIZE] = '#';
    out->length = start;
    buffer_append(out, digest, sizeof digest);
}

static void append_string(struct span quoted, struct buffer *out)
{
    size_t start = begin_value(out, '"');
    json_append_exact(quoted, out);
    end_value(out, start);
}

static void append_word(struct span word, struct buffer *out)
{
    struct decimal number;
    bool is_number = json_read_number(word.data, word.data + word.length, &number) == word.length;
    if (!is_number || number.vast) {
        size_t start = begin_value(out, 'w');
        buffer_append_span(out, word);
        end_value(out, start);
        return;
    }
    size_t start = begin_value(out, number.negative ? '-' : '+');
    struct short_decimal shortest;
    if (decimal_shorten(&number, &shortest)) {
        buffer_append_int(out, (int64_t)shortest.significand);
        number.exponent = shortest.exponent;
    } else {
        for (size_t i = 0; i < number.digits.length; i++) {
            buffer_append(out, &number.digits.data[i], number.digits.data[i] != '.');
        }
    }
    if (number.exponent != 0) {
        buffer_append_text(out, "e");
        buffer_append_int(out, number.exponent);
    }
    end_value(out, start);
}

static void append_value(struct json_cursor *cursor, int depth, struct buffer *out);

static void append_object(struct json_cursor *cursor, int depth, struct buffer *out)
{
    size_t start = begin_value(out, '{');
    size_t count = 0;
    json_enter(cursor, '{');
    for (struct span name; json_next_member(cursor, &name); count++) {
        append_string(name, out);
        append_value(cursor, depth + 1, out);
    }
    if (count > 1 && !cursor->failed) {
        sort_members(out, start, count);
    }
    if (out->length - start > INLINE_OBJECT_MAX_BYTES) {
        replace_by_digest(out, start);
    }
    end_value(out, start);
}

static void append_array(struct json_cursor *cursor, int depth, struct buffer *out)
{
    size_t start = begin_value(out, '[');
    json_enter(cursor, '[');
    while (json_next_element(cursor)) {
        append_value(cursor, depth + 1, out);
    }
    end_value(out, start);
}

static void append_value(struct json_cursor *cursor, int depth, struct buffer *out)
{
    char first = json_peek(cursor);
    if (first != '{' && first != '[') {
        struct span value = json_take(cursor);
        if (json_begins(value, '"')) {
            append_string(json_inside(value), out);
        } else if (value.data) {
            append_word(value, out);
        }
    } else if (depth == JSON_MAX_DEPTH) {
        *cursor = (struct json_cursor){.at = cursor->end, .end = cursor->end, .failed = true};
    } else if (first == '{') {
        append_object(cursor, depth, out);
    } else {
        append_array(cursor, depth, out);
    }
}

static actstore_error *append_canonical(struct span text, struct buffer *out)
{
    struct json_cursor cursor = json_cursor_of(text);
    append_value(&cursor, 0, out);
    if (cursor.failed) {
        return error_new(ACTSTORE_CORRUPT, "cannot compare JSON that is damaged or too deep");
    }
    return out->failed ? error_no_memory() : NULL;
}

actstore_error *json_equal(struct span a, struct span b, bool *equal)
{
    *equal = span_equal(a, b);
    if (*equal || !a.data || !b.data) {
        return NULL;
    }
    struct buffer first = {0};
    struct buffer second = {0};
    actstore_error *error = append_canonical(a, &first);
    error = error ? error : append_canonical(b, &second);
    *equal = !error && span_equal(buffer_span(&first), buffer_span(&second));
    buffer_free(&first);
    buffer_free(&second);
    return error;
}
