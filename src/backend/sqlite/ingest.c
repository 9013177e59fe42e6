/* The one way in which a local view's rows are written.
 *
 * A batch from the feed can be 30 MB. In one commit it would hold up the loop for most of a second,
 * and could pass any bound on the file's size. So it is committed in *parts*, and the loop serves
 * others in between. Where the next part would not fit, a commit evicts the oldest copies instead.
 *
 * The changes are first put in the order of their second and namespace. A part then changes few
 * pages of the indexes, which begin with the namespace, and copies that will be listed or evicted
 * together lie together. */
#include "backend/sqlite/bodies.h"
#include "backend/sqlite/cursor.h"
#include "backend/sqlite/failure.h"
#include "backend/sqlite/operations.h"
#include "backend/sqlite/task.h"

#include <stdlib.h>

enum {
    /* A commit stores or evicts this much at most, or else a single record. */
    PART_ROWS = 256,
    PART_BYTES = 1 << 20,
    PARTS_IN_SMALL_VIEW = 32,
    /* About what a row's columns and index entries add to its record. */
    ROW_BYTES = 400,
    /* What a part takes is only an estimate, so the view is kept this far below its bound. */
    SPARE_BYTES = 128 << 10,
    SPARE_SHARE = 16
};

struct ingesting {
    struct task task;
    size_t count;
    size_t stored; /* how many of `order` are committed */
    size_t end;    /* and will be after the commit under way */
    const struct row *order[];
};

struct eviction {
    size_t count;
    int64_t sequences[PART_ROWS];
};

static struct tier_ingest *ingest_of(const struct task *task)
{
    return CONTAINER_OF(task->request, struct tier_ingest, call);
}

static const char *ns_of(const struct row *row)
{
    return row->record ? row->record->ns : row->deleted_ns;
}

static int compare_changes(const void *left, const void *right)
{
    const struct row *a = *(const struct row *const *)left;
    const struct row *b = *(const struct row *const *)right;
    if (a->written_ms / SECOND_MS != b->written_ms / SECOND_MS) {
        return a->written_ms < b->written_ms ? -1 : 1;
    }
    int order = strcmp(ns_of(a), ns_of(b));
    return order ? order : (a > b) - (a < b);
}

static int64_t most_part_bytes(const struct tier_ingest *ingest)
{
    return min_i64(PART_BYTES, ingest->max_bytes / PARTS_IN_SMALL_VIEW);
}

static bool is_needed(const struct ingesting *self, int64_t expires_ms)
{
    return expires_ms > self->task.tier->database->now_ms;
}

/* Sets where the next part ends, and returns the room that it needs. */
static int64_t measure_part(struct ingesting *self)
{
    struct tier_ingest *ingest = ingest_of(&self->task);
    int64_t bytes = 0;
    int rows = 0;
    for (self->end = self->stored;
         self->end < self->count && rows < PART_ROWS && bytes < most_part_bytes(ingest);
         self->end++) {
        const struct row *row = self->order[self->end];
        if (is_needed(self, ingest->expires_ms(ingest, row))) {
            bytes += ROW_BYTES + (row->record ? (int64_t)row->record->size : 0);
            rows++;
        }
    }
    return bytes;
}

static actstore_error *find_oldest(struct sqlite_tier *tier, struct tier_ingest *ingest,
                                   struct eviction *eviction)
{
    struct cursor oldest = cursor_open(tier, SQL_OLDEST, VALUES(integer_value(ingest->margin_ms)));
    for (int64_t bytes = 0;
         eviction->count < PART_ROWS && bytes < most_part_bytes(ingest) && cursor_next(&oldest);) {
        eviction->sequences[eviction->count++] = cursor_integer(&oldest, 0);
        ingest->evicted_ms = cursor_integer(&oldest, 1) + 1;
        bytes += ROW_BYTES + cursor_integer(&oldest, 2);
    }
    return cursor_close(&oldest);
}

/* Decides whether this commit stores the next part, or evicts. */
static actstore_error *plan_commit(struct ingesting *self, struct eviction *eviction)
{
    struct sqlite_tier *tier = self->task.tier;
    struct tier_ingest *ingest = ingest_of(&self->task);
    int64_t needed_bytes = measure_part(self);
    if (needed_bytes == 0) {
        return NULL;
    }
    int64_t room_bytes = ingest->max_bytes - ingest->max_bytes / SPARE_SHARE - SPARE_BYTES;
    struct cursor used = cursor_open(tier, SQL_USED_BYTES, NULL, 0);
    room_bytes -= cursor_next(&used) ? cursor_integer(&used, 0) : 0;
    actstore_error *error = cursor_close(&used);
    if (error || needed_bytes <= room_bytes) {
        return error;
    }
    error = find_oldest(tier, ingest, eviction);
    if (eviction->count > 0) {
        self->end = self->stored;
    } else if (!error && room_bytes < 0) {
        error = failure_in_file(tier->database,
                                error_new(ACTSTORE_FULL, "view.max_size is taken up by deletes and "
                                                         "by records that start in the future"));
    }
    return error;
}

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
    char cause[ACTIVATION_ID_SIZE];

    tier->database->rows_written++;
    tier->database->bytes_written += body->length;
    return statement_run(tier, SQL_INGEST,
                         VALUES(integer_value(++tier->state.last_sequence), text_value(ns_of(row)),
                                text_value(row->key.id), text_value(record ? record->nspath : NULL),
                                of_record(record, row->key.start_ms),
                                of_record(record, record ? record->status_code : 0),
                                integer_value(row->written_ms), integer_value(row->written_ms),
                                integer_value(expires_ms), blob_value(buffer_span(body)),
                                text_value(record ? filter_cause_of(record, cause) : NULL)));
}

static actstore_error *store_part(struct ingesting *self)
{
    struct tier_ingest *ingest = ingest_of(&self->task);
    struct buffer body = {0};
    actstore_error *error = NULL;
    for (size_t i = self->stored; i < self->end && !error; i++) {
        int64_t expires_ms = ingest->expires_ms(ingest, self->order[i]);
        if (is_needed(self, expires_ms)) {
            error = store_change(self->task.tier, self->order[i], expires_ms, &body);
            ingest->news += !error && sqlite3_changes(self->task.tier->database->connection) > 0;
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

static actstore_error *evict(struct sqlite_tier *tier, const struct eviction *eviction)
{
    actstore_error *error = NULL;
    for (size_t i = 0; i < eviction->count && !error; i++) {
        error = statement_run(tier, SQL_REMOVE, VALUES(integer_value(eviction->sequences[i])));
    }
    void_earlier_reads(tier);
    return error;
}

static task_step ingest_step;

static void commit_again(struct task *task)
{
    struct ingesting *self = (struct ingesting *)task;
    self->stored = self->end;
    task_write_later(task, ingest_step);
}

static void begin_in_empty_file(struct task *task)
{
    view_file_abandon(task->tier->database);
    commit_again(task);
}

static actstore_error *apply(struct ingesting *self, enum ingest_action action,
                             const struct eviction *eviction, struct span doc)
{
    struct sqlite_tier *tier = self->task.tier;
    struct tier_ingest *ingest = ingest_of(&self->task);
    if (action == INGEST_CLEAR && tier->state.last_sequence > 0) {
        self->task.then = begin_in_empty_file;
        return NULL;
    }
    if (action == INGEST_CLEAR) {
        void_earlier_reads(tier);
    }
    self->task.then = ingest->is_last ? NULL : commit_again;
    actstore_error *error = eviction->count > 0 ? evict(tier, eviction) : store_part(self);
    return error ? error : doc_store(tier, ingest->doc_id, doc);
}

static actstore_error *ingest_step(struct task *task)
{
    struct ingesting *self = (struct ingesting *)task;
    struct tier_ingest *ingest = ingest_of(task);
    struct tier_doc doc = {.id = ingest->doc_id};
    struct buffer next = {0};
    struct eviction eviction = {0};
    task->then = NULL;
    ingest->evicted_ms = 0;
    actstore_error *error = error_unless(doc_load(task->tier, &doc), ACTSTORE_NOT_FOUND);
    error = error ? error : plan_commit(self, &eviction);
    ingest->is_last = self->end == self->count;
    struct span stored = {doc.found.length ? doc.found.data : NULL, doc.found.length};
    enum ingest_action action = error ? INGEST_NOTHING : ingest->edit(ingest, stored, &next);
    if (action != INGEST_NOTHING) {
        error =
            next.failed ? error_no_memory() : apply(self, action, &eviction, buffer_span(&next));
    }
    buffer_free(&doc.found);
    buffer_free(&next);
    return error;
}

void sqlite_ingest(struct tier *tier, struct tier_ingest *ingest)
{
    size_t count = ingest->changes ? ingest->changes->count : 0;
    struct ingesting *self =
        task_new(&tier->store, &ingest->call, sizeof *self + count * sizeof(const struct row *));
    if (!self) {
        return;
    }
    self->count = count;
    for (size_t i = 0; i < count; i++) {
        self->order[i] = &ingest->changes->items[i];
    }
    qsort((void *)self->order, count, sizeof(const struct row *), compare_changes);
    task_write(&self->task, ingest_step);
}
