#include "backend/rows.h"

#include <stdlib.h>

int sort_key_compare(const struct sort_key *a, const struct sort_key *b)
{
    if (a->start_ms != b->start_ms) {
        return a->start_ms > b->start_ms ? -1 : 1;
    }
    return strcmp(b->id, a->id);
}

void row_free(struct row *row)
{
    record_release(row->record);
    free(row->deleted_ns);
    *row = (struct row){0};
}

static size_t size_of(const struct row *row)
{
    return row->record ? row->record->size : 0;
}

static actstore_error *make_room(struct rows *rows, size_t bytes)
{
    if (rows->count == ROWS_MAX_COUNT || rows->bytes + bytes > ROWS_MAX_BYTES) {
        return error_new(ACTSTORE_TOO_LARGE,
                         "the answer passes %zu MiB or %zu records; ask for fewer at a time",
                         ROWS_MAX_BYTES >> 20, ROWS_MAX_COUNT);
    }
    if (rows->count == rows->capacity) {
        size_t capacity = rows->capacity ? rows->capacity * 2 : 16;
        struct row *items = realloc(rows->items, capacity * sizeof *items);
        if (!items) {
            return error_no_memory();
        }
        rows->items = items;
        rows->capacity = capacity;
    }
    return NULL;
}

actstore_error *rows_add(struct rows *rows, struct row row)
{
    actstore_error *error = make_room(rows, size_of(&row));
    if (error) {
        row_free(&row);
        return error;
    }
    rows->bytes += size_of(&row);
    rows->items[rows->count++] = row;
    return NULL;
}

size_t rows_footprint(const struct rows *rows)
{
    size_t records = rows->bytes ? rows->count : 0;
    return rows->bytes + records * sizeof(struct record) + rows->count * sizeof(struct row);
}

actstore_error *check_max_bytes(size_t bytes, size_t max_bytes)
{
    return max_bytes && bytes > max_bytes
               ? error_new(ACTSTORE_TOO_LARGE, "the read needs more than %zu bytes; ask for less",
                           max_bytes)
               : NULL;
}

actstore_error *rows_move(struct rows *rows, struct rows *from)
{
    if (!rows->items) {
        *rows = *from;
        *from = (struct rows){0};
    }
    actstore_error *error = NULL;
    for (size_t i = 0; i < from->count && !error; i++) {
        error = rows_add(rows, from->items[i]);
        from->items[i] = (struct row){0};
    }
    rows_free(from);
    return error;
}

static void drop(struct rows *rows, struct row *row)
{
    rows->bytes -= size_of(row);
    row_free(row);
}

static int compare_rows(const void *a, const void *b)
{
    return sort_key_compare(&((const struct row *)a)->key, &((const struct row *)b)->key);
}

static bool is_in_order(const struct rows *rows)
{
    for (size_t i = 1; i < rows->count; i++) {
        if (compare_rows(&rows->items[i - 1], &rows->items[i]) >= 0) {
            return false;
        }
    }
    return true;
}

void rows_sort(struct rows *rows)
{
    if (is_in_order(rows)) {
        return;
    }
    qsort(rows->items, rows->count, sizeof *rows->items, compare_rows);
    size_t kept = 1;
    for (size_t i = 1; i < rows->count; i++) {
        if (compare_rows(&rows->items[kept - 1], &rows->items[i]) == 0) {
            drop(rows, &rows->items[i]);
        } else {
            rows->items[kept++] = rows->items[i];
        }
    }
    rows->count = kept;
}

void rows_slice(struct rows *rows, size_t first, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++) {
        if (i >= first && kept < count) {
            rows->items[kept++] = rows->items[i];
        } else {
            drop(rows, &rows->items[i]);
        }
    }
    rows->count = kept;
}

void rows_free(struct rows *rows)
{
    rows_slice(rows, 0, 0);
    free(rows->items);
    *rows = (struct rows){0};
}
