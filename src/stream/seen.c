#include "stream/seen.h"

#include <stdlib.h>

static struct seen_id *slot_of(const struct seen *seen, uint64_t hash)
{
    size_t index = (size_t)(hash >> 1) & (seen->capacity - 1);
    while (seen->slots[index].hash && seen->slots[index].hash != hash) {
        index = (index + 1) & (seen->capacity - 1);
    }
    return &seen->slots[index];
}

bool seen_has(const struct seen *seen, uint64_t hash)
{
    return seen->count > 0 && slot_of(seen, hash)->hash;
}

void seen_add(struct seen *seen, struct seen_id id)
{
    struct seen_id *slot = slot_of(seen, id.hash);
    seen->count += !slot->hash;
    *slot = id;
}

/* Moves the ids from `arrival` on to a table with room for `needed`. */
static bool rebuild(struct seen *seen, size_t needed, int64_t arrival)
{
    struct seen next = {.capacity = 64};
    while (next.capacity < 3 * needed) {
        next.capacity *= 2;
    }
    next.slots = calloc(next.capacity, sizeof *next.slots);
    if (!next.slots) {
        return false;
    }
    for (size_t i = 0; i < seen->capacity; i++) {
        if (seen->slots[i].hash && seen->slots[i].arrival >= arrival) {
            seen_add(&next, seen->slots[i]);
        }
    }
    free(seen->slots);
    *seen = next;
    return true;
}

actstore_error *seen_reserve(struct seen *seen, size_t more)
{
    size_t needed = seen->count + more;
    if (needed > SEEN_MAX_IDS) {
        return error_new(ACTSTORE_TOO_LARGE, "a follower can tell at most %zu recent records apart",
                         SEEN_MAX_IDS);
    }
    return 2 * needed <= seen->capacity || rebuild(seen, needed, INT64_MIN) ? NULL
                                                                            : error_no_memory();
}

size_t seen_count_before(const struct seen *seen, int64_t arrival)
{
    size_t count = 0;
    for (size_t i = 0; i < seen->capacity; i++) {
        count += seen->slots[i].hash && seen->slots[i].arrival < arrival;
    }
    return count;
}

bool seen_is_within(const struct seen *seen, int64_t arrival, const struct seen *other)
{
    for (size_t i = 0; i < seen->capacity; i++) {
        const struct seen_id *id = &seen->slots[i];
        if (id->hash && id->arrival >= arrival && !seen_has(other, id->hash)) {
            return false;
        }
    }
    return true;
}

void seen_forget_before(struct seen *seen, int64_t arrival)
{
    size_t old = seen_count_before(seen, arrival);
    if (old > 0) {
        rebuild(seen, seen->count - old, arrival);
    }
}

void seen_free(struct seen *seen)
{
    free(seen->slots);
    *seen = (struct seen){0};
}
