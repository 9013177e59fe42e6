#include "backend/cosmos/merge.h"

#include "backend/cosmos/documents.h"

#include <stdlib.h>

#define PAGE_MAX_ROWS ((size_t)1000)
#define SPARE_ROWS 2
#define TOP_GROWTH 16

void merge_free(struct merge *merge)
{
    for (size_t i = 0; i < merge->source_count; i++) {
        buffer_free(&merge->sources[i].continuation);
    }
    free(merge->sources);
    merge->sources = NULL;
    merge->source_count = 0;
    merge->count = 0;
    rows_free(&merge->rows);
}

actstore_error *merge_reset(struct merge *merge, size_t source_count)
{
    merge_free(merge);
    merge->sources = calloc(source_count, sizeof *merge->sources);
    if (!merge->sources) {
        return error_no_memory();
    }
    merge->source_count = source_count;
    return NULL;
}

static void keep_best(struct merge *merge)
{
    rows_sort(&merge->rows);
    rows_slice(&merge->rows, 0, merge->limit ? merge->limit : merge->rows.count);
}

/* Twice a fair share, since ids scatter rows evenly but not exactly. A lone source is asked for one
 * row more than the limit, which shows whether a tie runs over the edge. */
static size_t first_page(const struct merge *merge)
{
    return min_size(2 * merge->limit / merge->source_count + SPARE_ROWS,
                    merge->limit + !merge->untied);
}

/* How many of the best rows so far come before anything that `source` can still give. At the limit,
 * the source no longer matters. */
static size_t rank_of(const struct merge *merge, const struct source *source)
{
    if (source->exhausted) {
        return merge->limit;
    }
    if (merge->untied) {
        return merge->rows.count;
    }
    size_t low = 0;
    size_t high = source->loaded > 0 ? merge->rows.count : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (merge->rows.items[middle].key.start_ms > source->reached_ms) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static size_t next_page(const struct merge *merge, const struct source *source, size_t rank)
{
    size_t open = merge->limit - rank;
    if (merge->untied) {
        return open;
    }
    if (source->loaded == 0) {
        return first_page(merge);
    }
    /* It should fill the open places at the rate at which it filled the others. That is only a
     * guess, so pages grow step by step. */
    size_t expected = min_size(source->loaded * open / (rank + 1) + SPARE_ROWS, open);
    size_t page = min_size(expected, 2 * source->loaded + SPARE_ROWS);
    return page > 2 * source->tied ? page : 2 * source->tied;
}

bool merge_plan(struct merge *merge)
{
    bool unordered = merge->counting || merge->limit == 0;
    size_t front = merge->limit;
    if (!unordered) {
        keep_best(merge);
        for (size_t i = 0; i < merge->source_count; i++) {
            front = min_size(front, rank_of(merge, &merge->sources[i]));
        }
    }
    bool asking = false;
    for (size_t i = 0; i < merge->source_count; i++) {
        struct source *source = &merge->sources[i];
        if (unordered) {
            source->wanted = source->exhausted ? 0 : PAGE_MAX_ROWS;
        } else {
            /* A source well behind the front waits: those ahead may yet fill the page. */
            size_t rank = rank_of(merge, source);
            bool due = rank < merge->limit && rank <= front + front / 2 + SPARE_ROWS;
            source->wanted = due ? min_size(next_page(merge, source, rank), PAGE_MAX_ROWS) : 0;
        }
        asking |= source->wanted > 0;
    }
    if (!asking && unordered) {
        keep_best(merge);
    }
    return asking;
}

bool merge_raise_top(struct merge *merge)
{
    for (size_t i = 0; merge->limit > 0 && !merge->counting && i < merge->source_count; i++) {
        struct source unbounded = merge->sources[i];
        unbounded.exhausted = false;
        if (unbounded.given >= merge->top && rank_of(merge, &unbounded) < merge->limit) {
            merge->top *= TOP_GROWTH;
            return true;
        }
    }
    return false;
}

static actstore_error *add_count(struct merge *merge, struct json_cursor *cursor)
{
    int64_t part = 0;
    if (!json_integer(json_take(cursor), &part) || part < 0 || part > FOREVER_MS) {
        return reply_damaged("a count");
    }
    merge->count += (uint64_t)part;
    return NULL;
}

static actstore_error *add_document(struct merge *merge, struct source *source,
                                    struct json_cursor *cursor)
{
    struct row row;
    struct document_fields fields;
    actstore_error *error = document_read(cursor, &row, &fields);
    if (error || !row.record) {
        return error;
    }
    source->tied = source->reached_ms == row.key.start_ms ? source->tied + 1 : 1;
    source->reached_ms = row.key.start_ms;
    source->loaded++;
    if (merge->detail == DETAIL_KEYS) {
        record_release(row.record);
        row.record = NULL;
    }
    return rows_add(&merge->rows, row);
}

/* A range that sorts wraps each document, as sql.h says. */
static actstore_error *add_row(struct merge *merge, struct source *source,
                               struct json_cursor *cursor)
{
    if (merge->untied || merge->limit == 0) {
        return add_document(merge, source, cursor);
    }
    json_enter(cursor, '{');
    for (struct span name; json_next_member(cursor, &name);) {
        if (span_is(name, "payload")) {
            actstore_error *error = add_document(merge, source, cursor);
            return error || reply_leave(cursor) ? error : reply_damaged("a sorted row");
        }
        json_take(cursor);
    }
    return reply_damaged("a sorted row");
}

actstore_error *merge_add_page(struct merge *merge, size_t source_index, const struct reply *page)
{
    struct source *source = &merge->sources[source_index];
    struct json_cursor cursor;
    bool entered = reply_enter(page, "Documents", &cursor);
    while (entered && json_next_element(&cursor)) {
        source->given++;
        actstore_error *error =
            merge->counting ? add_count(merge, &cursor) : add_row(merge, source, &cursor);
        if (error) {
            return error;
        }
    }
    if (!entered || !reply_leave(&cursor)) {
        return reply_damaged("a page of documents");
    }
    size_t most_bytes = merge->max_bytes ? merge->max_bytes : ROWS_MAX_BYTES;
    if (merge->limit > 0 &&
        (merge->rows.count >= 2 * merge->limit || rows_footprint(&merge->rows) > most_bytes / 2)) {
        keep_best(merge);
    }
    actstore_error *error = check_max_bytes(rows_footprint(&merge->rows), merge->max_bytes);
    if (error) {
        return error;
    }
    source->exhausted = page->continuation.length == 0;
    buffer_clear(&source->continuation);
    buffer_append_span(&source->continuation, page->continuation);
    return source->continuation.failed ? error_no_memory() : NULL;
}
