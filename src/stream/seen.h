/* The records that a follower has delivered and may come across again, by a hash of their ids. */
#pragma once

#include "backend/rows.h"
#include "base/error.h"

#define SEEN_MAX_IDS ((size_t)1 << 21)

struct seen_id {
    uint64_t hash; /* odd; 0 in an empty slot */
    int64_t arrival;
};

/* Zero-initialised is empty. */
struct seen {
    struct seen_id *slots;
    size_t capacity;
    size_t count;
};

static inline uint64_t seen_hash(const struct row *row)
{
    return hash_bytes(row->key.id, strlen(row->key.id)) | 1;
}

bool seen_has(const struct seen *seen, uint64_t hash);
/* After this, `more` calls of seen_add cannot fail. */
actstore_error *seen_reserve(struct seen *seen, size_t more);
void seen_add(struct seen *seen, struct seen_id id);
/* How many arrived before `arrival`. */
size_t seen_count_before(const struct seen *seen, int64_t arrival);
/* Whether `other` has every id of `seen` that arrived at or after `arrival`. */
bool seen_is_within(const struct seen *seen, int64_t arrival, const struct seen *other);
/* Forgets those that arrived before `arrival`, or keeps them if there is no memory to do so. */
void seen_forget_before(struct seen *seen, int64_t arrival);
void seen_free(struct seen *seen);
