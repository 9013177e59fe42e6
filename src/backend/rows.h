/* What a store returns. */
#pragma once

#include "record/record.h"

/* Bounds on one answer, so that no query can exhaust memory. */
#define ROWS_MAX_COUNT ((size_t)1000000)
#define ROWS_MAX_BYTES ((size_t)256 << 20)

/* A record's place in the one order of lists. */
struct sort_key {
    int64_t start_ms;
    char id[ACTIVATION_ID_SIZE];
};

struct row {
    struct sort_key key;
    int64_t written_ms; /* when the primary stored it, by the store's clock */
    int64_t
        sequence; /* from a walk of a tier that has `locate`: its place in the order of commits */
    struct record *record; /* owned; NULL if only keys were asked for, and in a tombstone */
    char *deleted_ns;      /* owned; set in a tombstone, which only a walk returns */
};

/* Zero-initialised is empty. */
struct rows {
    struct row *items;
    size_t count;
    size_t capacity;
    size_t bytes; /* the records' sizes */
};

/* Negative if `a` is listed before `b`: later start first, then higher id. */
int sort_key_compare(const struct sort_key *a, const struct sort_key *b);

static inline struct row row_of(struct record *record, int64_t written_ms)
{
    struct row row = {.key.start_ms = record->start_ms, .written_ms = written_ms, .record = record};
    memcpy(row.key.id, record->id, sizeof row.key.id);
    return row;
}

void row_free(struct row *row);

/* Takes over the row, also on failure. ACTSTORE_TOO_LARGE past the bounds above. */
actstore_error *rows_add(struct rows *rows, struct row row);
/* The memory that they take, with their bookkeeping. */
size_t rows_footprint(const struct rows *rows);
/* ACTSTORE_TOO_LARGE if `bytes` pass the `max_bytes` that the caller of a read gave. 0 is none. */
actstore_error *check_max_bytes(size_t bytes, size_t max_bytes);
/* Moves every row of `from` to the end of `rows`. `from` is left empty, also on failure. */
actstore_error *rows_move(struct rows *rows, struct rows *from);
/* Puts the rows in list order, and drops repeats. */
void rows_sort(struct rows *rows);
/* Keeps at most `count` rows, beginning with row `first`. */
void rows_slice(struct rows *rows, size_t first, size_t count);
void rows_free(struct rows *rows);
