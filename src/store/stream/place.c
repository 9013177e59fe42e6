#include "store/stream/place.h"

#include "base/timestamp.h"

#include <inttypes.h>
#include <stdlib.h>

#define TOKEN_VERSION "f1"
#define HEX_DIGITS "0123456789abcdef"

enum {
    HASH_DIGITS = 16,
    /* Ids are kept while they are this few, or this recent, beyond what the overlap needs. That
     * catches the copy of a put that failed half-way and is repeated much later. */
    FREELY_KEPT_IDS = 32768,
    FREELY_KEPT_MS = 240000
};

static uint64_t hash_of(const struct row *row)
{
    return hash_bytes(row->key.id, strlen(row->key.id)) | 1;
}

static struct seen *slot_of(const struct place *place, uint64_t hash)
{
    size_t index = (size_t)(hash >> 1) & (place->capacity - 1);
    while (place->slots[index].hash && place->slots[index].hash != hash) {
        index = (index + 1) & (place->capacity - 1);
    }
    return &place->slots[index];
}

static bool is_kept(struct seen seen, int64_t from_ms)
{
    return seen.hash && seen.written_ms >= from_ms - PLACE_DATING_SLACK_MS;
}

static void insert(struct place *place, struct seen seen)
{
    if (is_kept(seen, place->forgotten_before_ms)) {
        struct seen *slot = slot_of(place, seen.hash);
        place->count += !slot->hash;
        *slot = seen;
    }
}

bool place_has_seen(const struct place *place, const struct row *row)
{
    return row->written_ms < place->forgotten_before_ms ||
           (place->count > 0 && slot_of(place, hash_of(row))->hash);
}

void place_see(struct place *place, const struct row *row)
{
    insert(place, (struct seen){hash_of(row), row->written_ms});
}

actstore_error *place_reserve(struct place *place, size_t more)
{
    if (2 * (place->count + more) <= place->capacity) {
        return NULL;
    }
    struct place next = *place;
    if (place->count > FREELY_KEPT_IDS) {
        next.forgotten_before_ms =
            max_i64(next.forgotten_before_ms, place->primary_from_ms - FREELY_KEPT_MS);
    }
    size_t needed = more;
    for (size_t i = 0; i < place->capacity; i++) {
        needed += is_kept(place->slots[i], next.forgotten_before_ms);
    }
    if (needed > PLACE_MAX_IDS) {
        return error_new(ACTSTORE_TOO_LARGE, "a follower can tell at most %zu recent records apart",
                         PLACE_MAX_IDS);
    }
    for (next.capacity = 64; next.capacity < 3 * needed;) {
        next.capacity *= 2;
    }
    next.count = 0;
    next.slots = calloc(next.capacity, sizeof *next.slots);
    if (!next.slots) {
        return error_no_memory();
    }
    for (size_t i = 0; i < place->capacity; i++) {
        insert(&next, place->slots[i]);
    }
    free(place->slots);
    *place = next;
    return NULL;
}

void place_free(struct place *place)
{
    free(place->slots);
    place->slots = NULL;
}

/* VERSION.FILTER.PRIMARY.VIEW.HISTORY.BEGAN.NEWEST.HASHES */
void place_encode(const struct place *place, struct buffer *token)
{
    int64_t newest_ms = 0;
    for (size_t i = 0; i < place->capacity; i++) {
        newest_ms = max_i64(newest_ms, place->slots[i].written_ms);
    }
    buffer_printf(token,
                  TOKEN_VERSION ".%016" PRIx64 ".%" PRId64 ".%" PRId64 ".%" PRId64 ".%" PRId64
                                ".%" PRId64 ".",
                  place->filter, place->primary_from_ms, place->view_from_ms,
                  place->history_from_ms, place->began_ms, newest_ms);
    for (size_t i = 0; i < place->capacity; i++) {
        if (is_kept(place->slots[i], place->primary_from_ms)) {
            buffer_printf(token, "%016" PRIx64, place->slots[i].hash);
        }
    }
    buffer_append_text(token, ".");
}

/* Lends the text up to the next dot, and steps past it. Absent if there is no dot. */
static struct span next_field(const char **rest)
{
    const char *dot = strchr(*rest, '.');
    struct span field = {dot ? *rest : NULL, dot ? (size_t)(dot - *rest) : 0};
    *rest = dot ? dot + 1 : *rest;
    return field;
}

static bool is_hashes(struct span field)
{
    return field.data && field.length % HASH_DIGITS == 0 &&
           strspn(field.data, HEX_DIGITS) == field.length;
}

static uint64_t parse_hash(const char *digits)
{
    char text[HASH_DIGITS + 1] = {0};
    memcpy(text, digits, HASH_DIGITS);
    return strtoull(text, NULL, 16);
}

actstore_error *place_decode(struct place *place, const char *token)
{
    int64_t newest_ms = 0;
    int64_t *const times[] = {&place->primary_from_ms, &place->view_from_ms,
                              &place->history_from_ms, &place->began_ms, &newest_ms};
    bool valid = span_is(next_field(&token), TOKEN_VERSION);
    struct span filter = next_field(&token);
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        valid = parse_count(next_field(&token), times[i]) && valid;
    }
    struct span hashes = next_field(&token);
    if (!valid || *token || !is_hashes(hashes) || !is_hashes(filter) ||
        filter.length != HASH_DIGITS) {
        return error_new(ACTSTORE_INVALID, "the resume token is damaged or cut short");
    }
    if (parse_hash(filter.data) != place->filter) {
        return error_new(ACTSTORE_INVALID,
                         "the resume token belongs to another namespace, name or status");
    }
    place->forgotten_before_ms = place->primary_from_ms;
    place->began_elsewhere = true;
    actstore_error *error = place_reserve(place, hashes.length / HASH_DIGITS);
    for (size_t i = 0; !error && i < hashes.length; i += HASH_DIGITS) {
        insert(place, (struct seen){parse_hash(hashes.data + i) | 1, newest_ms});
    }
    return error;
}
