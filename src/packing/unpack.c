/* Makes the shortened records among some rows whole.
 *
 * One at a time would be slow, and all at once would hold the bytes of all in memory twice. So a
 * few fetchers each take the next shortened row until none is left, or one of them has failed. A
 * row whose record is gone is emptied, and dropped only at the end, since the fetchers point into
 * the array. */
#include "packing/packing.h"

#include "io/coroutine.h"
#include "io/join.h"
#include "packing/parts.h"

#define FETCHER_COUNT 4

struct unpacking {
    struct coroutine co;
    struct packing *packing;
    struct unpack *request;
    size_t next; /* the first row that no fetcher has taken */
    struct join join;
    struct call all;
    struct call fetchers[FETCHER_COUNT];
};

struct fetcher {
    struct coroutine co;
    struct unpacking *shared;
    struct row *row;
    struct restore restore;
};

static bool is_shortened(const struct row *row)
{
    return row->record && row->record->packed.data;
}

/* False for a damaged manifest, which restoring the record then reports. */
static bool try_manifest(const struct record *record, struct manifest *manifest)
{
    actstore_error *error = manifest_parse(record->packed, manifest);
    bool parsed = !error;
    actstore_error_free(error);
    return parsed;
}

size_t record_whole_size(const struct record *record)
{
    struct manifest manifest;
    return record->packed.data && try_manifest(record, &manifest) ? manifest.size : record->size;
}

static actstore_error *check_bytes(const struct unpack *request, size_t bytes)
{
    if (bytes <= ROWS_MAX_BYTES) {
        return check_max_bytes(bytes, request->max_bytes);
    }
    return error_new(ACTSTORE_TOO_LARGE, "the whole records pass %zu MiB; ask for fewer at a time",
                     ROWS_MAX_BYTES >> 20);
}

/* Takes over `record`. NULL leaves an empty row. */
static actstore_error *replace(const struct unpack *request, struct row *row, struct record *record)
{
    struct rows *rows = request->rows;
    rows->bytes -= row->record->size;
    if (record) {
        record_release(row->record);
        row->record = record;
        rows->bytes += record->size;
    } else {
        row_free(row);
    }
    /* Summaries have no size that could be checked beforehand. */
    return request->detail == DETAIL_SUMMARY ? check_bytes(request, rows->bytes) : NULL;
}

static bool has_whole_summary(const struct record *record, struct manifest *manifest)
{
    return try_manifest(record, manifest) && manifest->summary_kept;
}

/* False if the row lacks something that was asked for, and so must be restored. */
static bool summarise_in_place(const struct unpack *request, struct row *row,
                               actstore_error **error)
{
    struct manifest manifest;
    if (request->detail != DETAIL_SUMMARY || !has_whole_summary(row->record, &manifest)) {
        return false;
    }
    struct record *summary = NULL;
    *error = manifest.is_excerpt ? summary_copy(row->record, &summary)
                                 : shortened_summary(row->record, &summary);
    *error = *error ? *error : replace(request, row, summary);
    return true;
}

static actstore_error *take_restored(const struct unpack *request, struct row *row,
                                     struct record *whole)
{
    if (!whole || request->detail != DETAIL_SUMMARY) {
        return replace(request, row, record_retain(whole));
    }
    struct record *summary = NULL;
    actstore_error *error = summary_copy(whole, &summary);
    return error ? error : replace(request, row, summary);
}

static actstore_error *fetch_rows(struct coroutine *co, actstore_error *error)
{
    struct fetcher *self = (struct fetcher *)co;
    struct unpacking *shared = self->shared;
    const struct unpack *request = shared->request;

    CO_BEGIN(co);
    while (!error && !shared->join.error && shared->next < request->rows->count) {
        self->row = &request->rows->items[shared->next++];
        if (is_shortened(self->row) && !summarise_in_place(request, self->row, &error)) {
            self->restore = (struct restore){.call = co_call(co), .shortened = self->row->record};
            CO_AWAIT(co, restore_start(shared->packing, &self->restore));
            error = error ? error : take_restored(request, self->row, self->restore.whole);
            restore_free(&self->restore);
        }
    }
    return error;
    CO_END();
}

static void start_fetchers(struct unpacking *self)
{
    self->all = co_call(&self->co);
    join_begin(&self->join, &self->all);
    for (size_t i = 0; i < FETCHER_COUNT && self->next < self->request->rows->count; i++) {
        self->fetchers[i] = join_call(&self->join);
        struct fetcher *fetcher = co_new(sizeof *fetcher, &self->fetchers[i], fetch_rows, NULL);
        if (fetcher) {
            fetcher->shared = self;
            co_run(&fetcher->co);
        }
    }
    join_end(&self->join);
}

static void drop_empty_rows(struct rows *rows)
{
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++) {
        if (rows->items[i].key.id[0]) {
            rows->items[kept++] = rows->items[i];
        }
    }
    rows->count = kept;
}

static actstore_error *unpack_rows(struct coroutine *co, actstore_error *error)
{
    struct unpacking *self = (struct unpacking *)co;
    CO_BEGIN(co);
    CO_AWAIT(co, start_fetchers(self));
    drop_empty_rows(self->request->rows);
    return error;
    CO_END();
}

/* How much must be in memory at once, as far as the manifests tell. A summary that is not whole is
 * cut from its whole record, of which each fetcher holds one. */
static size_t bytes_needed(const struct unpack *unpack)
{
    size_t sum = 0;
    size_t largest = 0;
    for (size_t i = 0; i < unpack->rows->count; i++) {
        const struct row *row = &unpack->rows->items[i];
        struct manifest manifest;
        bool loaded = unpack->detail == DETAIL_FULL
                          ? row->record != NULL
                          : is_shortened(row) && !has_whole_summary(row->record, &manifest);
        size_t size = loaded ? record_whole_size(row->record) : 0;
        sum += size;
        largest = size > largest ? size : largest;
    }
    return unpack->detail == DETAIL_FULL ? sum : min_size(sum, FETCHER_COUNT * largest);
}

void packing_unpack(struct store *packing, struct unpack *unpack)
{
    bool needed = false;
    for (size_t i = 0; i < unpack->rows->count && unpack->detail != DETAIL_KEYS; i++) {
        needed |= is_shortened(&unpack->rows->items[i]);
    }
    actstore_error *error =
        unpack->detail == DETAIL_KEYS ? NULL : check_bytes(unpack, bytes_needed(unpack));
    if (error || !needed) {
        call_finish(&unpack->call, error);
        return;
    }
    struct unpacking *self = co_new(sizeof *self, &unpack->call, unpack_rows, NULL);
    if (self) {
        self->packing = CONTAINER_OF(packing, struct packing, store);
        self->request = unpack;
        co_run(&self->co);
    }
}
