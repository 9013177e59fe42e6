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
    int64_t sequence; /* of the last row dealt with */
    bool at_end;
    int64_t next_written_ms; /* unless at the end */
};

static actstore_error *read_position(const struct sqlite_tier *tier, const struct tier_walk *walk,
                                     int64_t *sequence)
{
    if (walk->position->length == 0) {
        *sequence = walk->kind == WALK_CHANGES_FROM_NOW ? tier->state.last_sequence : 0;
        return NULL;
    }
    struct span member = json_member(buffer_span(walk->position), "sequence");
    if (!member.data || !json_integer(member, sequence) || *sequence > tier->state.last_sequence) {
        return error_new(ACTSTORE_INVALID, "the saved position is not one of this store");
    }
    return NULL;
}

static actstore_error *write_position(struct buffer *position, int64_t sequence)
{
    struct buffer text = {0};
    buffer_printf(&text, "{\"sequence\":%" PRId64 "}", sequence);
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
        if (cursor_integer(&cursor, COLUMN_EXPIRY) <= cutoff_ms ||
            cursor_integer(&cursor, COLUMN_START) < since_ms) {
            continue;
        }
        if (cursor_integer(&cursor, COLUMN_IS_RECORD)) {
            cursor_keep(&cursor, cursor_row(&cursor, true), &walk->rows);
        } else if (changes) {
            take_tombstone(&cursor, &walk->rows);
        }
    }
    return cursor_close(&cursor);
}

static actstore_error *walk_step(struct task *task)
{
    struct tier_walk *walk = CONTAINER_OF(task->request, struct tier_walk, call);
    struct progress progress = {0};
    actstore_error *error = read_position(task->tier, walk, &progress.sequence);
    error = error ? error : read_batch(task->tier, walk, &progress);
    error = error ? error : write_position(walk->position, progress.sequence);
    if (error) {
        rows_free(&walk->rows);
    } else if (walk->kind == WALK_RECORDS) {
        walk->finished = progress.at_end;
    } else {
        /* Just short of the next row, so that under a stopped clock a walk to now reads all. */
        walk->as_of_ms =
            progress.at_end ? task->carried : min_i64(task->carried, progress.next_written_ms) - 1;
        walk->finished = walk->as_of_ms >= walk->target_ms;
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
