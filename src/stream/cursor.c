/* A token is printable fields between dots:
 *
 *     f2.FILTER.SINCE.BEGAN.HISTORY.BEFORE.DONE.DONE_MS.VIEW.END.SETTLED.NARROWINGS.REPEATS.WALK.IDS.
 *     f1.FILTER.PRIMARY.VIEW.HISTORY.BEGAN.NEWEST.HASHES.
 *
 * FILTER and each hash are 16 hex digits, and WALK is hex too. IDS is a list of HASH:ARRIVAL, each
 * with a comma after it. An ARRIVAL is given as its distance from DONE, which keeps it short. */
#include "stream/cursor.h"

#include "base/json.h"
#include "base/timestamp.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <stdlib.h>

#define HEX_DIGITS "0123456789abcdef"

enum {
    HASH_DIGITS = 16
};

static const size_t numbers[] = {offsetof(struct follow_cursor, since_ms),
                                 offsetof(struct follow_cursor, began_ms),
                                 offsetof(struct follow_cursor, history_from_ms),
                                 offsetof(struct follow_cursor, history_before),
                                 offsetof(struct follow_cursor, done_before),
                                 offsetof(struct follow_cursor, done_ms),
                                 offsetof(struct follow_cursor, view_from_ms),
                                 offsetof(struct follow_cursor, window.end),
                                 offsetof(struct follow_cursor, window.settled),
                                 offsetof(struct follow_cursor, window.narrowings),
                                 offsetof(struct follow_cursor, repeats_before_ms)};

bool follow_cursor_copy(struct follow_cursor *to, const struct follow_cursor *from)
{
    struct buffer walk = to->window.walk;
    buffer_clear(&walk);
    buffer_append_span(&walk, buffer_span(&from->window.walk));
    *to = *from;
    to->window.walk = walk;
    return !walk.failed;
}

void follow_cursor_free(struct follow_cursor *cursor)
{
    buffer_free(&cursor->window.walk);
}

void follow_cursor_encode(const struct follow_cursor *cursor, const struct seen *seen,
                          uint64_t filter, struct buffer *token)
{
    buffer_printf(token, "f2.%016" PRIx64 ".", filter);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        buffer_append_int(token,
                          *(const int64_t *)(const void *)((const char *)cursor + numbers[i]));
        buffer_append_text(token, ".");
    }
    for (size_t i = 0; i < cursor->window.walk.length; i++) {
        buffer_printf(token, "%02x", (unsigned char)cursor->window.walk.data[i]);
    }
    buffer_append_text(token, ".");
    for (size_t i = 0; i < seen->capacity; i++) {
        const struct seen_id *id = &seen->slots[i];
        if (id->hash) {
            buffer_printf(token, "%016" PRIx64 ":%" PRId64 ",", id->hash,
                          id->arrival - cursor->done_before);
        }
    }
    buffer_append_text(token, ".");
}

struct reading {
    struct span rest;
    bool damaged;
    actstore_error *error;
};

/* Lends the text up to the next `separator`, and steps past it. */
static struct span next_field(struct reading *reading, struct span *rest, char separator)
{
    const char *end = memchr(rest->data, separator, rest->length);
    struct span field = {rest->data, end ? (size_t)(end - rest->data) : 0};
    size_t used = end ? field.length + 1 : rest->length;
    reading->damaged |= !end;
    *rest = (struct span){rest->data + used, rest->length - used};
    return field;
}

static int64_t next_number(struct reading *reading)
{
    int64_t number = 0;
    reading->damaged |= !parse_count(next_field(reading, &reading->rest, '.'), &number);
    return number;
}

static uint64_t parse_hash(struct reading *reading, struct span digits)
{
    char text[HASH_DIGITS + 1] = "";
    memcpy(text, digits.data, min_size(digits.length, HASH_DIGITS));
    reading->damaged |= digits.length != HASH_DIGITS || strspn(text, HEX_DIGITS) != HASH_DIGITS;
    return strtoull(text, NULL, 16);
}

static void add_id(struct reading *reading, struct seen *seen, struct span hash, int64_t arrival)
{
    reading->error = seen_reserve(seen, 1);
    if (!reading->error) {
        seen_add(seen, (struct seen_id){parse_hash(reading, hash) | 1, arrival});
    }
}

static void read_walk(struct reading *reading, struct buffer *walk)
{
    struct span hex = next_field(reading, &reading->rest, '.');
    reading->damaged |= hex.length % 2 != 0;
    for (size_t i = 0; i + 1 < hex.length && !reading->damaged; i += 2) {
        int high = OPENSSL_hexchar2int((unsigned char)hex.data[i]);
        int low = OPENSSL_hexchar2int((unsigned char)hex.data[i + 1]);
        reading->damaged |= high < 0 || low < 0;
        buffer_append(walk, &(char){(char)(high * 16 + low)}, 1);
    }
    reading->error = walk->failed ? error_no_memory() : NULL;
}

static void read_format_2(struct reading *reading, struct follow_cursor *cursor, struct seen *seen)
{
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        *(int64_t *)(void *)((char *)cursor + numbers[i]) = next_number(reading);
    }
    read_walk(reading, &cursor->window.walk);
    struct span ids = next_field(reading, &reading->rest, '.');
    while (ids.length > 0 && !reading->damaged && !reading->error) {
        struct span hash = next_field(reading, &ids, ':');
        int64_t distance = 0;
        reading->damaged |= !json_integer(next_field(reading, &ids, ','), &distance) ||
                            distance < -FOREVER_MS || distance > FOREVER_MS - cursor->done_before;
        add_id(reading, seen, hash, reading->damaged ? 0 : cursor->done_before + distance);
    }
}

static void read_format_1(struct reading *reading, struct follow_cursor *cursor, struct seen *seen)
{
    cursor->done_ms = max_i64(next_number(reading) - 1, 0);
    cursor->view_from_ms = next_number(reading);
    cursor->since_ms = cursor->history_from_ms = next_number(reading);
    cursor->began_ms = next_number(reading);
    next_number(reading);
    struct span hashes = next_field(reading, &reading->rest, '.');
    for (size_t i = 0; i < hashes.length && !reading->damaged && !reading->error;
         i += HASH_DIGITS) {
        add_id(reading, seen,
               (struct span){hashes.data + i, min_size(hashes.length - i, HASH_DIGITS)},
               FOREVER_MS);
    }
}

actstore_error *follow_cursor_decode(struct follow_cursor *cursor, struct seen *seen,
                                     uint64_t filter, const char *token)
{
    struct reading reading = {.rest = span_of(token)};
    struct span version = next_field(&reading, &reading.rest, '.');
    uint64_t own_filter = parse_hash(&reading, next_field(&reading, &reading.rest, '.'));
    if (span_is(version, "f2")) {
        read_format_2(&reading, cursor, seen);
    } else if (span_is(version, "f1")) {
        read_format_1(&reading, cursor, seen);
    } else {
        reading.damaged = true;
    }
    if (reading.error) {
        return reading.error;
    }
    if (reading.damaged || reading.rest.length > 0) {
        return error_new(ACTSTORE_INVALID, "the resume token is damaged or cut short");
    }
    if (own_filter != filter) {
        return error_new(ACTSTORE_INVALID,
                         "the resume token belongs to another namespace or filter");
    }
    return NULL;
}
