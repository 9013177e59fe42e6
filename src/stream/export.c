/* Exports the primary's records. A page may hold many packed records, each far larger once it is
 * whole, so it can take several batches to deliver. The scan moves past a row only when the row has
 * been delivered, and so a batch that fails can be asked for again. */
#include "backend/scan.h"
#include "io/coroutine.h"
#include "packing/packing.h"
#include "stream/stream.h"

#include <stdio.h>
#include <stdlib.h>

struct exporter {
    struct stream stream;
    char ns[NAME_SIZE];
    struct scan scan;
};

struct exporting {
    struct coroutine co;
    struct scan *scan;
    struct stream_batch *batch;
    struct rows outgoing;
    size_t taken; /* from the scan's page; unpacking may drop some */
    struct mux_check_format check_format;
    struct unpack unpack;
};

static actstore_error *take_rows(struct exporting *self)
{
    const struct scan *scan = self->scan;
    actstore_error *error = NULL;
    size_t packed = 0;
    while (!error && packed < PACKED_ROWS_PER_BATCH &&
           scan->next + self->taken < scan->page.count) {
        const struct row *row = &scan->page.items[scan->next + self->taken++];
        packed += stream_needs_parts(row);
        error = rows_add(&self->outgoing, row_of(record_retain(row->record), row->written_ms));
    }
    return error;
}

static actstore_error *export_batch(struct coroutine *co, actstore_error *error)
{
    struct exporting *self = (struct exporting *)co;
    struct stream_batch *batch = self->batch;

    CO_BEGIN(co);
    self->check_format.call = co_call(co);
    CO_TRY(co, mux_check_format(batch->mux, &self->check_format));
    if (scan_needs_page(self->scan)) {
        CO_TRY(co, scan_read_page(self->scan, co_call(co)));
    }
    error = take_rows(self);
    if (error) {
        return error;
    }
    self->unpack =
        (struct unpack){.call = co_call(co), .rows = &self->outgoing, .detail = DETAIL_FULL};
    CO_TRY(co, packing_unpack(batch->packing, &self->unpack));
    error = batch->deliver(batch, &self->outgoing);
    self->scan->next += error ? 0 : self->taken;
    return error;
    CO_END();
}

static void end_batch(struct coroutine *co)
{
    struct exporting *self = (struct exporting *)co;
    self->batch->more = !self->scan->finished || self->scan->next < self->scan->page.count;
    rows_free(&self->outgoing);
}

static void exporter_next(struct stream *stream, struct stream_batch *batch)
{
    struct exporting *self = co_new(sizeof *self, &batch->call, export_batch, end_batch);
    if (self) {
        self->scan = &CONTAINER_OF(stream, struct exporter, stream)->scan;
        self->scan->tier = batch->primary;
        self->batch = batch;
        co_run(&self->co);
    }
}

static void exporter_free(struct stream *stream)
{
    struct exporter *exporter = CONTAINER_OF(stream, struct exporter, stream);
    scan_free(&exporter->scan);
    free(exporter);
}

actstore_error *exporter_new(const char *ns, struct stream **out)
{
    struct exporter *exporter = calloc(1, sizeof *exporter);
    if (!exporter) {
        return error_no_memory();
    }
    exporter->stream = (struct stream){.next = exporter_next, .free = exporter_free};
    snprintf(exporter->ns, sizeof exporter->ns, "%s", ns ? ns : "");
    exporter->scan.in_list_order = exporter->ns[0] != '\0';
    exporter->scan.query = query_all(exporter->ns[0] ? exporter->ns : NULL);
    *out = &exporter->stream;
    return NULL;
}
