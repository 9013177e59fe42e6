/* Walks follow the sequence numbers, which rise in the order of commits and are never reused. */
#include "store/sqlite/cursor.h"
#include "store/sqlite/expiry.h"
#include "store/sqlite/operations.h"
#include "store/sqlite/task.h"

#include <inttypes.h>

enum {
    BATCH_ROWS = 500,
    BATCH_BYTES = 4 << 20,
    BATCH_SCANNED = 8000 /* with the rows that are passed over */
};

struct progress {
    int64_t sequence;   /* of the last row dealt with */
    int64_t written_ms; /* of that row, or 0 if unknown */
    int64_t live_rows;
    bool at_end;
    int64_t next_written_ms; /* unless at the end */
};

static actstore_error *foreign_position(void)
{
    return error_new(ACTSTORE_INVALID, "the saved position is not one of this store");
}

/* A file that was restored from a backup gives the same numbers to other rows. */
static actstore_error *check_last_row(struct sqlite_tier *tier, const struct progress *progress)
{
    struct cursor cursor = cursor_open(tier, SQL_WALK,
                                       VALUES(integer_value(progress->sequence - 1),
                                              integer_value(INT64_MAX), integer_value(INT64_MAX)));
    if (cursor_next(&cursor) && cursor_integer(&cursor, COLUMN_SEQUENCE) == progress->sequence &&
        cursor_integer(&cursor, COLUMN_WRITTEN) != progress->written_ms) {
        cursor.error = foreign_position();
    }
    return cursor_close(&cursor);
}

static actstore_error *read_position(struct sqlite_tier *tier, const struct tier_walk *walk,
                                     struct progress *progress)
{
    struct span position = buffer_span(walk->position);
    if (position.length == 0) {
        progress->sequence = walk->kind == WALK_CHANGES_FROM_NOW ? tier->state.last_sequence : 0;
        return NULL;
    }
    if (!json_integer(json_member(position, "sequence"), &progress->sequence) ||
        progress->sequence < 0 || progress->sequence > tier->state.last_sequence) {
        return foreign_position();
    }
    json_integer(json_member(position, "written"), &progress->written_ms);
    return progress->written_ms ? check_last_row(tier, progress) : NULL;
}

static actstore_error *write_position(struct buffer *position, const struct progress *progress)
{
    struct buffer text = {0};
    buffer_printf(&text, "{\"sequence\":%" PRId64 ",\"written\":%" PRId64 "}", progress->sequence,
                  progress->written_ms);
    if (text.failed) {
        buffer_free(&text);
        return error_no_memory();
    }
    buffer_free(position);
    *position = text;
    return NULL;
}

static void take_tombstone(struct cursor *cursor, struct rows *rows)
{
    struct span ns = cursor_bytes(cursor, COLUMN_PARTITION);
    if (ns.length == 0) {
        return; /* a note */
    }
    struct row row = cursor_row(cursor, false);
    row.deleted_ns = strndup(ns.data, ns.length);
    if (!row.deleted_ns && !cursor->error) {
        cursor->error = error_no_memory();
    }
    cursor_keep(cursor, row, rows);
}

static actstore_error *read_batch(struct sqlite_tier *tier, struct tier_walk *walk,
                                  struct progress *progress)
{
    bool changes = walk->kind != WALK_RECORDS;
    int64_t since_ms = changes ? INT64_MIN : walk->since_ms;
    int64_t cutoff_ms = expiry_cutoff_ms(tier);
    struct cursor cursor = cursor_open(tier, SQL_WALK,
                                       VALUES(integer_value(progress->sequence),
                                              integer_value(since_ms), integer_value(cutoff_ms)));
    for (int scanned = 0; !(progress->at_end = !cursor_next(&cursor)); scanned++) {
        if (scanned == BATCH_SCANNED || walk->rows.count >= BATCH_ROWS ||
            walk->rows.bytes >= BATCH_BYTES) {
            progress->next_written_ms = cursor_integer(&cursor, COLUMN_WRITTEN);
            break;
        }
        progress->sequence = cursor_integer(&cursor, COLUMN_SEQUENCE);
        progress->written_ms = cursor_integer(&cursor, COLUMN_WRITTEN);
        bool live = cursor_integer(&cursor, COLUMN_EXPIRY) > cutoff_ms;
        progress->live_rows += live;
        if (!live || cursor_integer(&cursor, COLUMN_START) < since_ms) {
            continue;
        }
        if (cursor_integer(&cursor, COLUMN_IS_RECORD)) {
            cursor_keep(&cursor, cursor_row(&cursor, true), &walk->rows);
        } else if (changes) {
            take_tombstone(&cursor, &walk->rows);
        }
    }
    if (progress->at_end && progress->sequence < tier->state.last_sequence) {
        progress->sequence = tier->state.last_sequence; /* the last rows have been purged */
        progress->written_ms = 0;
    }
    return cursor_close(&cursor);
}

static actstore_error *walk_step(struct task *task)
{
    struct tier_walk *walk = CONTAINER_OF(task->request, struct tier_walk, call);
    struct progress progress = {0};
    actstore_error *error = read_position(task->tier, walk, &progress);
    int64_t from = progress.sequence;
    error = error ? error : read_batch(task->tier, walk, &progress);
    error = error ? error : write_position(walk->position, &progress);
    if (error) {
        rows_free(&walk->rows);
    } else if (walk->kind == WALK_RECORDS) {
        walk->finished = progress.at_end;
    } else {
        /* Just short of the next row, so that under a stopped clock a walk to now reads all. */
        walk->as_of_ms =
            progress.at_end ? task->carried : min_i64(task->carried, progress.next_written_ms) - 1;
        walk->finished = walk->as_of_ms >= walk->target_ms;
        walk->passed_over = progress.sequence - from - progress.live_rows;
    }
    return error;
}

static void read_changes(struct task *task)
{
    task_read(task, walk_step);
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
    if (walk->kind == WALK_RECORDS) {
        task_start_read(&tier->store, &walk->call, walk_step);
    } else {
        task_start_write(&tier->store, &walk->call, fence_step);
    }
}
