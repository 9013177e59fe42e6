/* The one way in which a local view's rows are written: a batch of changes, an eviction or a
 * clearing, in one commit with the document that describes the result. */
#include "backend/sqlite/bodies.h"
#include "backend/sqlite/cursor.h"
#include "backend/sqlite/operations.h"
#include "backend/sqlite/task.h"

enum {
    EVICTED_AT_ONCE = 2000,
    /* The file may pass view.max_size by what one commit adds, so eviction begins a little early.
     */
    CROWDED_PERCENT = 90
};

static struct value of_record(const struct record *record, int64_t value)
{
    return record ? integer_value(value) : (struct value){0};
}

static actstore_error *store_change(struct sqlite_tier *tier, const struct row *row,
                                    int64_t expires_ms, struct buffer *body)
{
    const struct record *record = row->record;
    buffer_clear(body);
    if (record) {
        body_render(record, body);
    }
    if (body->failed) {
        return error_no_memory();
    }
    tier->database->rows_written++;
    tier->database->bytes_written += body->length;
    return statement_run(tier, SQL_INGEST,
                         VALUES(integer_value(++tier->state.last_sequence),
                                text_value(record ? record->ns : row->deleted_ns),
                                text_value(row->key.id), text_value(record ? record->nspath : NULL),
                                of_record(record, row->key.start_ms),
                                of_record(record, record ? record->status_code : 0),
                                integer_value(row->written_ms), integer_value(row->written_ms),
                                integer_value(expires_ms), blob_value(buffer_span(body))));
}

static actstore_error *store_changes(struct sqlite_tier *tier, struct tier_ingest *ingest)
{
    struct buffer body = {0};
    actstore_error *error = NULL;
    for (size_t i = 0; ingest->changes && i < ingest->changes->count && !error; i++) {
        const struct row *row = &ingest->changes->items[i];
        int64_t expires_ms = ingest->expires_ms(ingest, row);
        if (expires_ms > tier->database->now_ms) {
            error = store_change(tier, row, expires_ms, &body);
        }
    }
    buffer_free(&body);
    return error;
}

/* Readers in every process see this at their next transaction; see tier_ops.recreations. */
static void void_earlier_reads(struct sqlite_tier *tier)
{
    tier->state.ttl_ms = (int64_t)(runtime_random(tier->database->runtime) % FOREVER_MS);
}

static actstore_error *apply(struct sqlite_tier *tier, struct tier_ingest *ingest,
                             enum ingest_action action)
{
    if (action == INGEST_CLEAR) {
        void_earlier_reads(tier);
        return statement_run(tier, SQL_CLEAR, NULL, 0);
    }
    actstore_error *error = store_changes(tier, ingest);
    if (!error && ingest->evict_written_ms) {
        void_earlier_reads(tier);
        error = statement_run(tier, SQL_EVICT,
                              VALUES(integer_value(ingest->evict_written_ms),
                                     integer_value(ingest->evict_starts_ms)));
    }
    return error;
}

static actstore_error *find_crowding(struct sqlite_tier *tier, int64_t *crowded_before_ms)
{
    int64_t most_bytes = tier->database->runtime->settings->view_max_bytes / 100 * CROWDED_PERCENT;
    struct cursor size = cursor_open(tier, SQL_USED_BYTES, NULL, 0);
    bool crowded = cursor_next(&size) && cursor_integer(&size, 0) > most_bytes;
    actstore_error *error = cursor_close(&size);
    if (error || !crowded) {
        return error;
    }
    /* A small view gives up a small part of itself. */
    struct cursor oldest = cursor_open(
        tier, SQL_OLDEST, VALUES(integer_value(min_i64(EVICTED_AT_ONCE, most_bytes >> 15))));
    *crowded_before_ms = cursor_next(&oldest) ? cursor_integer(&oldest, 0) : 0;
    return cursor_close(&oldest);
}

static actstore_error *ingest_step(struct task *task)
{
    struct tier_ingest *ingest = CONTAINER_OF(task->request, struct tier_ingest, call);
    struct sqlite_tier *tier = task->tier;
    struct tier_doc doc = {.id = ingest->doc_id};
    struct buffer next = {0};
    ingest->crowded_before_ms = 0;
    actstore_error *error = error_unless(doc_load(tier, &doc), ACTSTORE_NOT_FOUND);
    struct span stored = {doc.found.length ? doc.found.data : NULL, doc.found.length};
    enum ingest_action action = error ? INGEST_NOTHING : ingest->edit(ingest, stored, &next);
    if (action != INGEST_NOTHING) {
        error = next.failed ? error_no_memory() : apply(tier, ingest, action);
        error = error ? error : doc_store(tier, doc.id, buffer_span(&next));
        error = error ? error : find_crowding(tier, &ingest->crowded_before_ms);
    }
    buffer_free(&doc.found);
    buffer_free(&next);
    return error;
}

void sqlite_ingest(struct tier *tier, struct tier_ingest *ingest)
{
    task_start_write(&tier->store, &ingest->call, ingest_step);
}
