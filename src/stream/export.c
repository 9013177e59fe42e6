#include "packing/packing.h"
#include "stream/stream.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    PAGE_ROWS = 1000
};

struct exporter {
    struct stream stream;
    char ns[NAME_SIZE]; /* "" for all */
    struct buffer position;
    struct sort_key last;
    size_t page_rows;
    bool finished;    /* with reading pages */
    struct rows page; /* of which `delivered` have been */
    size_t delivered;

    struct stream_batch *batch;
    struct rows outgoing;
    size_t taken;
    union {
        struct mux_check_format check_format;
        struct tier_walk walk;
        struct store_list list;
        struct unpack unpack;
    } step;
};

static void read_page(struct exporter *exporter);

static struct call step_call(struct exporter *exporter,
                             void (*done)(struct call *, actstore_error *))
{
    return call_new(exporter->batch->call.job, done, exporter);
}

static void on_unpacked(struct call *call, actstore_error *error)
{
    struct exporter *exporter = call->user;
    struct stream_batch *batch = exporter->batch;
    error = error ? error : batch->deliver(batch, &exporter->outgoing);
    rows_free(&exporter->outgoing);
    exporter->delivered += error ? 0 : exporter->taken;
    batch->more = !exporter->finished || exporter->delivered < exporter->page.count;
    call_finish(&batch->call, error);
}

static void send_batch(struct exporter *exporter, actstore_error *error)
{
    size_t packed = 0;
    for (exporter->taken = 0; !error && packed < PACKED_ROWS_PER_BATCH &&
                              exporter->delivered + exporter->taken < exporter->page.count;) {
        const struct row *row = &exporter->page.items[exporter->delivered + exporter->taken++];
        packed += stream_needs_parts(row);
        error = rows_add(&exporter->outgoing, row_of(record_retain(row->record), row->written_ms));
    }
    exporter->step.unpack = (struct unpack){.call = step_call(exporter, on_unpacked),
                                            .rows = &exporter->outgoing,
                                            .detail = DETAIL_FULL};
    if (error) {
        call_finish(&exporter->step.unpack.call, error);
    } else {
        packing_unpack(exporter->batch->packing, &exporter->step.unpack);
    }
}

static void on_walked(struct call *call, actstore_error *error)
{
    struct exporter *exporter = call->user;
    exporter->page = exporter->step.walk.rows;
    exporter->finished = !error && exporter->step.walk.finished;
    send_batch(exporter, error);
}

static void on_listed(struct call *call, actstore_error *error)
{
    struct exporter *exporter = call->user;
    struct rows *rows = &exporter->step.list.rows;
    if (error) {
        rows_free(rows);
    }
    if (error_is(error, ACTSTORE_TOO_LARGE) && exporter->page_rows > 1) {
        actstore_error_free(error);
        exporter->page_rows /= 2;
        read_page(exporter);
        return;
    }
    exporter->page = *rows;
    exporter->finished = !error && rows->count < exporter->page_rows;
    if (rows->count > 0) {
        exporter->last = rows->items[rows->count - 1].key;
    }
    send_batch(exporter, error);
}

static void read_page(struct exporter *exporter)
{
    struct tier *primary = exporter->batch->primary;
    rows_free(&exporter->page);
    exporter->delivered = 0;
    if (!exporter->ns[0]) {
        static const struct query everything = {.upto_ms = FOREVER_MS};
        exporter->step.walk = (struct tier_walk){.call = step_call(exporter, on_walked),
                                                 .kind = WALK_RECORDS,
                                                 .query = &everything,
                                                 .position = &exporter->position};
        primary->ops->walk(primary, &exporter->step.walk);
        return;
    }
    struct query query = query_all(exporter->ns);
    query.after = exporter->last.id[0] ? &exporter->last : NULL;
    query.limit = exporter->page_rows;
    query.detail = DETAIL_FULL;
    exporter->step.list =
        (struct store_list){.call = step_call(exporter, on_listed), .query = query};
    primary->store.ops->list(&primary->store, &exporter->step.list);
}

static void on_greeted(struct call *call, actstore_error *error)
{
    struct exporter *exporter = call->user;
    if (error || exporter->finished || exporter->delivered < exporter->page.count) {
        send_batch(exporter, error);
    } else {
        read_page(exporter);
    }
}

static void exporter_next(struct stream *stream, struct stream_batch *batch)
{
    struct exporter *exporter = CONTAINER_OF(stream, struct exporter, stream);
    exporter->batch = batch;
    exporter->step.check_format =
        (struct mux_check_format){.call = step_call(exporter, on_greeted)};
    mux_check_format(batch->mux, &exporter->step.check_format);
}

static void exporter_free(struct stream *stream)
{
    struct exporter *exporter = CONTAINER_OF(stream, struct exporter, stream);
    rows_free(&exporter->page);
    buffer_free(&exporter->position);
    free(exporter);
}

actstore_error *exporter_new(const char *ns, struct stream **out)
{
    struct exporter *exporter = calloc(1, sizeof *exporter);
    if (!exporter) {
        return error_no_memory();
    }
    exporter->stream = (struct stream){.next = exporter_next, .free = exporter_free};
    exporter->page_rows = PAGE_ROWS;
    snprintf(exporter->ns, sizeof exporter->ns, "%s", ns ? ns : "");
    *out = &exporter->stream;
    return NULL;
}
