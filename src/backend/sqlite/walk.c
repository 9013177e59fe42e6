/* Walks follow the sequence numbers, which rise in the order of commits and are never reused. Only
 * a walk over one namespace's records from some start on follows the index by start instead.
 * A batch is read in slices (slices.h), each of which carries on as the next batch would. */
#include "backend/sqlite/cursor.h"
#include "backend/sqlite/expiry.h"
#include "backend/sqlite/operations.h"
#include "backend/sqlite/task.h"

#include <inttypes.h>

enum {
    BATCH_ROWS = 500,
    BATCH_BYTES = 4 << 20,
    BATCH_SCANNED = 8000 /* with the rows that are passed over */
};

struct progress {
    /* Of the last row dealt with. */
    int64_t sequence;
    int64_t written_ms; /* 0 if unknown */
    struct sort_key key;

    int64_t live_rows;

    bool at_end;
    int64_t next_written_ms; /* unless at the end */
};

struct walking {
    struct task task;
    int scanned;            /* 0 in the first slice */
    int64_t first_sequence; /* where the batch began */
    struct progress progress;
};

static bool reads_changes(const struct tier_walk *walk)
{
    return walk->kind == WALK_CHANGES || walk->kind == WALK_CHANGES_FROM_NOW;
}

static bool goes_by_start(const struct tier_walk *walk)
{
    return walk->kind == WALK_RECORDS && walk->query->ns && walk->query->sequence_from == 0;
}

static actstore_error *foreign_position(void)
{
    return error_new(ACTSTORE_INVALID, "the saved position is not one of this store");
}

/* A file that was restored from a backup gives the same numbers to other rows. */
static actstore_error *check_last_row(struct sqlite_tier *tier, const struct progress *progress)
{
    struct cursor cursor =
        cursor_open(tier, SQL_WRITTEN, VALUES(integer_value(progress->sequence)));
    if (cursor_next(&cursor) && cursor_integer(&cursor, 0) != progress->written_ms) {
        cursor.error = foreign_position();
    }
    return cursor_close(&cursor);
}

static actstore_error *read_position(struct sqlite_tier *tier, const struct tier_walk *walk,
                                     struct progress *progress)
{
    struct span text = buffer_span(walk->position);
    if (text.length == 0) {
        progress->sequence = walk->kind == WALK_CHANGES_FROM_NOW ? tier->state.last_sequence
                             : walk->kind == WALK_CHANGES
                                 ? 0
                                 : max_i64(walk->query->sequence_from - 1, 0);
        progress->key.start_ms = goes_by_start(walk) ? walk->query->since_ms : 0;
        return NULL;
    }
    bool sound = json_integer(json_member(text, "sequence"), &progress->sequence) &&
                 progress->sequence <= tier->state.last_sequence;
    if (sound && goes_by_start(walk)) {
        sound = json_integer(json_member(text, "start"), &progress->key.start_ms) &&
                json_decode(json_inside(json_member(text, "id")), progress->key.id,
                            sizeof progress->key.id)
                    .data;
    }
    if (!sound || progress->sequence < 0) {
        return foreign_position();
    }
    json_integer(json_member(text, "written"), &progress->written_ms);
    return progress->written_ms && reads_changes(walk) ? check_last_row(tier, progress) : NULL;
}

static actstore_error *write_position(const struct tier_walk *walk, const struct progress *progress)
{
    struct buffer text = {0};
    buffer_printf(&text, "{\"sequence\":%" PRId64 ",\"written\":%" PRId64, progress->sequence,
                  progress->written_ms);
    if (goes_by_start(walk)) {
        buffer_printf(&text, ",\"start\":%" PRId64 ",\"id\":", progress->key.start_ms);
        buffer_append_quoted(&text, span_of(progress->key.id));
    }
    buffer_append_text(&text, "}");
    if (text.failed) {
        buffer_free(&text);
        return error_no_memory();
    }
    buffer_free(walk->position);
    *walk->position = text;
    return NULL;
}

static void take_tombstone(struct cursor *cursor, struct rows *rows)
{
    struct span ns = cursor_bytes(cursor, COLUMN_PARTITION);
    struct row row = cursor_row(cursor, false);
    row.deleted_ns = strndup(ns.data, ns.length);
    if (!row.deleted_ns && !cursor->error) {
        cursor->error = error_no_memory();
    }
    cursor_keep(cursor, row, rows);
}

/* `from` must outlive the cursor. */
static struct cursor open_walk(struct sqlite_tier *tier, const struct tier_walk *walk,
                               const struct progress *from)
{
    const struct query everything = query_all(NULL);
    const struct query *query = reads_changes(walk) ? &everything : walk->query;
    bool by_start = goes_by_start(walk);
    /* Only actstore writes the file. */
    bool wants_records = walk->kind != WALK_TOMBSTONES && !query->by_others;
    struct value values[] = {
        integer_value(by_start ? from->key.start_ms : from->sequence),
        integer_value(expiry_cutoff_ms(tier)),
        text_value(query->ns),
        integer_value(query->arrived_from_ms ? query->arrived_from_ms : INT64_MIN),
        integer_value(query->written_before_ms ? query->written_before_ms : INT64_MAX),
        integer_value(query->sequence_before ? query->sequence_before : INT64_MAX),
        integer_value(walk->kind != WALK_RECORDS),
        integer_value(wants_records),
        integer_value(query->since_ms),
        integer_value(query->upto_ms),
        text_value(from->key.id)};
    struct cursor cursor =
        cursor_open(tier, by_start ? SQL_WALK_BY_START : SQL_WALK, values, COUNT_OF(values));
    cursor_bind_filter(&cursor, query->filter);
    return cursor;
}

static void take_row(struct sqlite_tier *tier, struct tier_walk *walk, struct cursor *cursor)
{
    if (!cursor_integer(cursor, COLUMN_IS_RECORD)) {
        take_tombstone(cursor, &walk->rows);
    } else if (tier->id == TIER_PRIMARY ||
               partition_generation(cursor_bytes(cursor, COLUMN_PARTITION)) == walk->generation) {
        struct row row = cursor_row(cursor, true);
        row.sequence = cursor_integer(cursor, COLUMN_SEQUENCE);
        cursor_keep(cursor, row, &walk->rows);
    }
}

static actstore_error *read_slice(struct walking *self, struct tier_walk *walk)
{
    struct sqlite_tier *tier = self->task.tier;
    struct progress *progress = &self->progress;
    const struct progress from = *progress;
    struct cursor cursor = open_walk(tier, walk, &from);
    while (!self->task.unfinished && !(progress->at_end = !cursor_next(&cursor))) {
        if (self->scanned++ == BATCH_SCANNED || walk->rows.count >= BATCH_ROWS ||
            walk->rows.bytes >= BATCH_BYTES) {
            progress->next_written_ms = cursor_integer(&cursor, COLUMN_WRITTEN);
            break;
        }
        progress->sequence = cursor_integer(&cursor, COLUMN_SEQUENCE);
        progress->written_ms = cursor_integer(&cursor, COLUMN_WRITTEN);
        progress->live_rows += cursor_integer(&cursor, COLUMN_EXPIRY) > expiry_cutoff_ms(tier);
        if (goes_by_start(walk)) {
            progress->key = cursor_row(&cursor, false).key;
        }
        size_t bytes = walk->rows.bytes;
        if (cursor_integer(&cursor, COLUMN_MATCHES)) {
            take_row(tier, walk, &cursor);
        }
        self->task.unfinished = !slice_spend(&self->task.sliced.slice, walk->rows.bytes - bytes);
    }
    if (progress->at_end && progress->sequence < tier->state.last_sequence) {
        progress->sequence = tier->state.last_sequence; /* the last rows have been purged */
        progress->written_ms = 0;
    }
    return cursor_close(&cursor);
}

static actstore_error *end_batch(const struct walking *self, struct tier_walk *walk)
{
    const struct progress *progress = &self->progress;
    actstore_error *error = write_position(walk, progress);
    if (error) {
        return error;
    }
    if (reads_changes(walk)) {
        /* Just short of the next row, so that under a stopped clock a walk to now reads all. */
        int64_t fence_ms = self->task.carried;
        walk->as_of_ms =
            progress->at_end ? fence_ms : min_i64(fence_ms, progress->next_written_ms) - 1;
        walk->finished = walk->as_of_ms >= walk->target_ms;
        walk->passed_over = progress->sequence - self->first_sequence - progress->live_rows;
    } else {
        walk->finished = progress->at_end;
    }
    return NULL;
}

static actstore_error *walk_step(struct task *task)
{
    struct walking *self = (struct walking *)task;
    struct tier_walk *walk = CONTAINER_OF(task->request, struct tier_walk, call);
    actstore_error *error = NULL;
    if (self->scanned == 0) {
        error = read_position(task->tier, walk, &self->progress);
        self->first_sequence = self->progress.sequence;
    }
    error = error ? error : read_slice(self, walk);
    return error || task->unfinished ? error : end_batch(self, walk);
}

static void read_changes(struct task *task)
{
    task_read_in_slices(task, NULL, walk_step);
}

/* Another process may have dated rows that it has yet to commit. While the write lock is held here
 * there are none, so a later snapshot has all that is dated before this moment. */
static actstore_error *fence_step(struct task *task)
{
    task->carried = task->tier->database->now_ms;
    task->then = read_changes;
    return NULL;
}

void sqlite_walk(struct tier *tier, struct tier_walk *walk)
{
    if (walk->kind == WALK_ENTRIES) {
        sqlite_walk_entries(tier, walk);
        return;
    }
    struct task *task = task_new(&tier->store, &walk->call, sizeof(struct walking));
    if (!task) {
        return;
    }
    task->rows = &walk->rows;
    if (reads_changes(walk)) {
        task_write(task, fence_step);
    } else {
        task_read_in_slices(task, walk->query->ns, walk_step);
    }
}

/* A row that is dated in the future was written before the clock was set back, and its date does
 * not say when. It counts as new only if no old row was committed after it. */
static actstore_error *locate_step(struct task *task)
{
    struct tier_locate *locate = CONTAINER_OF(task->request, struct tier_locate, call);
    int64_t now_ms = task->tier->database->now_ms;
    struct cursor cursor = cursor_open(
        task->tier, SQL_LOCATE, VALUES(integer_value(locate->after_ms), integer_value(now_ms)));
    if (cursor_next(&cursor)) {
        locate->first = locate->end = task->tier->state.last_sequence + 1;
        for (int column = 0; column < 2; column++) {
            int64_t first = cursor_integer(&cursor, column);
            locate->first = first ? min_i64(first, locate->first) : locate->first;
        }
        locate->latest_ms = max_i64(now_ms, cursor_integer(&cursor, 2));
    }
    return cursor_close(&cursor);
}

void sqlite_locate(struct tier *tier, struct tier_locate *locate)
{
    task_start_read(&tier->store, &locate->call, locate_step);
}
