/* Streams every match of a query. A page may hold many packed records, each far larger once it is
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
    struct filter filter;
    struct sort_key after;
    bool from_primary;
    uint64_t examined;
    size_t skip; /* the matches that are still to be passed over */
    struct scan scan;
};

struct exporting {
    struct coroutine co;
    struct exporter *exporter;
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
        if (row->record) {
            packed += stream_needs_parts(row);
            error = rows_add(&self->outgoing, row_of(record_retain(row->record), row->written_ms));
        }
    }
    return error;
}

void stream_keep_matches(struct rows *rows, const struct filter *filter)
{
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++) {
        struct row row = rows->items[i];
        if (filter_matches(filter, row.record)) {
            rows->items[i] = rows->items[kept];
            rows->items[kept++] = row;
        }
    }
    rows_slice(rows, 0, kept);
}

static actstore_error *deliver(struct exporting *self)
{
    struct exporter *exporter = self->exporter;
    struct stream_batch *batch = self->batch;
    stream_keep_matches(&self->outgoing, &exporter->filter);
    size_t skipped = min_size(exporter->skip, self->outgoing.count);
    rows_slice(&self->outgoing, skipped, SIZE_MAX);
    batch->verdict = self->scan->verdict;
    batch->sources = self->scan->sources;
    batch->examined = exporter->examined + self->taken;
    batch->reached_ms = self->scan->last.start_ms;
    actstore_error *error = batch->deliver(batch, &self->outgoing);
    if (!error) {
        self->scan->next += self->taken;
        exporter->examined = batch->examined;
        exporter->skip -= skipped;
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
    self->unpack = (struct unpack){
        .call = co_call(co), .rows = &self->outgoing, .detail = self->scan->query.detail};
    CO_TRY(co, packing_unpack(batch->packing, &self->unpack));
    return deliver(self);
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
        self->exporter = CONTAINER_OF(stream, struct exporter, stream);
        self->scan = &self->exporter->scan;
        self->scan->tier = batch->primary;
        if (self->scan->query.ns) {
            self->scan->lists =
                self->exporter->from_primary ? &batch->primary->store : batch->packing;
        }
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

actstore_error *exporter_new(const struct query *query, bool from_primary, struct stream **out)
{
    struct exporter *exporter = calloc(1, sizeof *exporter);
    if (!exporter) {
        return error_no_memory();
    }
    exporter->stream = (struct stream){.next = exporter_next, .free = exporter_free};
    exporter->from_primary = from_primary;
    exporter->skip = query->skip;
    exporter->filter = query->filter ? *query->filter : exporter->filter;
    struct query *own = &exporter->scan.query;
    *own = *query;
    own->limit = 0;
    own->asks_for_most = false;
    own->detail = filter_term(query->filter, TERM_GREP) ? DETAIL_FULL : query->detail;
    own->filter = NULL; /* a tier's terms name a namespace */
    if (query->ns) {
        snprintf(exporter->ns, sizeof exporter->ns, "%s", query->ns);
        own->ns = exporter->ns;
        own->filter = &exporter->filter;
        exporter->stream.ns = from_primary ? NULL : exporter->ns;
    }
    if (query->after) {
        exporter->after = *query->after;
        own->after = &exporter->after;
    }
    *out = &exporter->stream;
    return NULL;
}
