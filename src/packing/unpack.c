/* Makes the shortened records among some rows whole, a few at a time. */
#include "packing/packing.h"

#include "packing/parts.h"

#include <stdlib.h>

#define WORKER_COUNT 4

struct unpacking {
    struct packing *packing;
    struct unpack *request;
    size_t next; /* the first row that no worker has looked at */
    size_t busy;
    actstore_error *error;
    struct worker {
        struct restore restore;
        struct row *row;
    } workers[WORKER_COUNT];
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

static size_t whole_size(const struct record *record)
{
    struct manifest manifest;
    return record->packed.data && try_manifest(record, &manifest) ? manifest.size : record->size;
}

static actstore_error *check_bytes(size_t bytes)
{
    if (bytes <= ROWS_MAX_BYTES) {
        return NULL;
    }
    return error_new(ACTSTORE_TOO_LARGE, "the whole records pass %zu MiB; ask for fewer at a time",
                     ROWS_MAX_BYTES >> 20);
}

static void fail(struct unpacking *unpacking, actstore_error *error)
{
    if (unpacking->error) {
        actstore_error_free(error);
    } else {
        unpacking->error = error;
    }
}

/* Takes over `record`. NULL leaves an empty row, to be dropped at the end. */
static void replace(struct unpacking *unpacking, struct row *row, struct record *record)
{
    struct rows *rows = unpacking->request->rows;
    rows->bytes -= row->record->size;
    if (record) {
        record_release(row->record);
        row->record = record;
        rows->bytes += record->size;
    } else {
        row_free(row);
    }
    /* Summaries have no size that could be checked beforehand. */
    if (unpacking->request->detail == DETAIL_SUMMARY) {
        fail(unpacking, check_bytes(rows->bytes));
    }
}

static void finish(struct unpacking *unpacking)
{
    struct rows *rows = unpacking->request->rows;
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++) {
        if (rows->items[i].record || rows->items[i].deleted_ns) {
            rows->items[kept++] = rows->items[i];
        }
    }
    rows->count = kept;
    call_finish(&unpacking->request->call, unpacking->error);
    free(unpacking);
}

static bool summarise_in_place(struct unpacking *unpacking, struct row *row)
{
    struct manifest manifest;
    if (unpacking->request->detail != DETAIL_SUMMARY || !try_manifest(row->record, &manifest) ||
        !manifest.summary_kept) {
        return false;
    }
    struct record *summary = NULL;
    fail(unpacking, manifest.is_excerpt ? summary_copy(row->record, &summary)
                                        : shortened_summary(row->record, &summary));
    if (summary) {
        replace(unpacking, row, summary);
    }
    return true;
}

static void on_restored(struct call *call, actstore_error *error);

static void employ(struct unpacking *unpacking, struct worker *worker)
{
    struct unpack *request = unpacking->request;
    while (!unpacking->error && unpacking->next < request->rows->count) {
        struct row *row = &request->rows->items[unpacking->next++];
        if (is_shortened(row) && !summarise_in_place(unpacking, row)) {
            worker->row = row;
            worker->restore =
                (struct restore){.call = call_new(request->call.job, on_restored, unpacking),
                                 .shortened = row->record};
            unpacking->busy++;
            restore_start(unpacking->packing, &worker->restore);
            return;
        }
    }
}

static void on_restored(struct call *call, actstore_error *error)
{
    struct unpacking *unpacking = call->user;
    struct worker *worker = CONTAINER_OF(call, struct worker, restore.call);
    struct record *whole = worker->restore.whole;
    struct record *record = NULL;
    if (whole && unpacking->request->detail == DETAIL_SUMMARY) {
        error = summary_copy(whole, &record);
    } else {
        record = record_retain(whole);
    }
    restore_free(&worker->restore);
    if (error) {
        fail(unpacking, error);
    } else {
        replace(unpacking, worker->row, record);
    }
    unpacking->busy--;
    employ(unpacking, worker);
    if (unpacking->busy == 0) {
        finish(unpacking);
    }
}

void packing_unpack(struct store *packing, struct unpack *unpack)
{
    const struct rows *rows = unpack->rows;
    size_t whole_bytes = 0;
    bool needed = false;
    for (size_t i = 0; i < rows->count && unpack->detail != DETAIL_KEYS; i++) {
        const struct row *row = &rows->items[i];
        needed |= is_shortened(row);
        whole_bytes += row->record ? whole_size(row->record) : 0;
    }
    actstore_error *error = unpack->detail == DETAIL_FULL ? check_bytes(whole_bytes) : NULL;
    if (error || !needed) {
        call_finish(&unpack->call, error);
        return;
    }
    struct unpacking *unpacking = calloc(1, sizeof *unpacking);
    if (!unpacking) {
        call_finish(&unpack->call, error_no_memory());
        return;
    }
    unpacking->packing = CONTAINER_OF(packing, struct packing, store);
    unpacking->request = unpack;
    for (size_t i = 0; i < WORKER_COUNT; i++) {
        employ(unpacking, &unpacking->workers[i]);
    }
    if (unpacking->busy == 0) {
        finish(unpacking);
    }
}
