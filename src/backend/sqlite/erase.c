/* What a purge needs: a namespace's keys, removing them, and leaving no trace in the file. */
#include "backend/sqlite/cursor.h"
#include "backend/sqlite/failure.h"
#include "backend/sqlite/operations.h"
#include "backend/sqlite/task.h"
#include "io/coroutine.h"

#include <stdio.h>

enum {
    PAGE_ENTRIES = 4096,
    LOCK_RETRY_MS = 5
};

/* The position is the last key, as an object. */
static actstore_error *entries_step(struct task *task)
{
    struct tier_walk *walk = CONTAINER_OF(task->request, struct tier_walk, call);
    char partition[PARTITION_SIZE];
    char id[ACTIVATION_ID_SIZE] = "";
    char above[PARTITION_SIZE];
    char below[PARTITION_SIZE];
    snprintf(partition, sizeof partition, "%s", walk->query->ns);
    snprintf(above, sizeof above, "%s|", walk->query->ns);
    snprintf(below, sizeof below, "%s}", walk->query->ns);
    if (walk->position->length > 0) {
        struct span position = buffer_span(walk->position);
        json_decode(json_inside(json_member(position, "part")), partition, sizeof partition);
        json_decode(json_inside(json_member(position, "id")), id, sizeof id);
    }

    struct cursor cursor = cursor_open(
        task->tier, SQL_ENTRIES,
        VALUES(text_value(partition), text_value(id), text_value(above), text_value(below)));
    struct buffer next = {0};
    size_t count = 0;
    while (count < PAGE_ENTRIES && cursor_next(&cursor)) {
        entries_append(&walk->entries, cursor_integer(&cursor, 2), cursor_bytes(&cursor, 0),
                       cursor_bytes(&cursor, 1), span_of(""));
        if (++count == PAGE_ENTRIES) {
            buffer_append_text(&next, "{\"part\":");
            buffer_append_quoted(&next, cursor_bytes(&cursor, 0));
            buffer_append_text(&next, ",\"id\":");
            buffer_append_quoted(&next, cursor_bytes(&cursor, 1));
            buffer_append_text(&next, "}");
        }
    }
    actstore_error *error = cursor_close(&cursor);
    if (error || next.failed || walk->entries.failed) {
        buffer_free(&next);
        buffer_free(&walk->entries);
        return error ? error : error_no_memory();
    }
    walk->finished = count < PAGE_ENTRIES;
    buffer_free(walk->position);
    *walk->position = next;
    return NULL;
}

void sqlite_walk_entries(struct tier *tier, struct tier_walk *walk)
{
    task_start_read(&tier->store, &walk->call, entries_step);
}

static actstore_error *remove_step(struct task *task)
{
    struct tier_remove *remove = CONTAINER_OF(task->request, struct tier_remove, call);
    struct database *database = task->tier->database;
    actstore_error *error = statement_run(&database->tiers[TIER_PRIMARY], SQL_REMOVE_KEY,
                                          VALUES(text_value(remove->ns), text_value(remove->id)));
    if (!error) {
        error = statement_run(&database->tiers[TIER_VIEW], SQL_REMOVE_KEY,
                              VALUES(text_value(remove->partition), text_value(remove->id)));
    }
    remove->had_copy = !error && sqlite3_changes(database->connection) > 0;
    return error;
}

void sqlite_remove(struct tier *tier, struct tier_remove *remove)
{
    task_start_write(&tier->store, &remove->call, remove_step);
}

struct compacting {
    struct coroutine co;
    struct database *database;
    struct job job;
};

/* VACUUM builds a copy of the whole store, which must not be held in memory. */
static actstore_error *vacuum(struct database *database)
{
    actstore_error *error = database_execute(database, "PRAGMA temp_store = FILE; VACUUM");
    actstore_error *restoring = database_execute(database, "PRAGMA temp_store = MEMORY");
    if (error) {
        actstore_error_free(restoring);
    }
    return error ? error : restoring;
}

static actstore_error *empty_log(struct database *database)
{
    return failure_of_sqlite(database,
                             sqlite3_wal_checkpoint_v2(database->connection, NULL,
                                                       SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL));
}

/* Removed rows linger in free pages, in the unused parts of pages that were split or merged, and in
 * the log. secure_delete covers only some of that, so the file is written anew. */
static actstore_error *compact(struct coroutine *co, actstore_error *error)
{
    struct compacting *self = (struct compacting *)co;
    struct runtime *runtime = self->database->runtime;

    CO_BEGIN(co);
    self->job = job_child(co->job, runtime->settings->timeout_ms);
    while (error_is(error = vacuum(self->database), ACTSTORE_BUSY) &&
           job_remaining_ms(&self->job) > 0) {
        actstore_error_free(error);
        CO_TRY(co, co_sleep(co, LOCK_RETRY_MS));
    }
    self->job = job_child(co->job, runtime->settings->timeout_ms);
    while (!error && error_is(error = empty_log(self->database), ACTSTORE_BUSY) &&
           job_remaining_ms(&self->job) > 0) {
        actstore_error_free(error);
        CO_TRY(co, co_sleep(co, LOCK_RETRY_MS));
    }
    return error_context(error, "the rows are deleted, but their bytes may still be in the file");
    CO_END();
}

void sqlite_compact(struct tier *tier, struct call *call)
{
    struct compacting *self = co_new(sizeof *self, call, compact, NULL);
    if (self) {
        self->database = sqlite_tier_of(&tier->store)->database;
        co_run(&self->co);
    }
}
