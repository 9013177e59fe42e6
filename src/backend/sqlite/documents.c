/* Reads and writes by key. Records, tombstones and tier_docs are rows of one table, and expire
 * alike.
 */
#include "backend/sqlite/bodies.h"
#include "backend/sqlite/cursor.h"
#include "backend/sqlite/expiry.h"
#include "backend/sqlite/operations.h"
#include "backend/sqlite/task.h"

#include <inttypes.h>
#include <stdio.h>

struct key {
    const char *partition;
    const char *id;
};

struct document {
    struct key key;
    const struct record *record; /* NULL in a tombstone or a tier_doc */
    struct span body;
    int64_t written_ms;
    int64_t ttl_ms;   /* in the view */
    int64_t asked_ms; /* the TTL counts from then if the clock has been set back since */
};

/* What a key holds. */
struct holder {
    int64_t sequence; /* 0 for nothing */
    int64_t expiry_ms;
    bool live;
    bool is_record;
};

static struct key record_key(const struct sqlite_tier *tier, const char *ns, const char *partition,
                             const char *id)
{
    return (struct key){tier->id == TIER_VIEW ? partition : ns, id};
}

static struct key doc_key(const struct tier_doc *doc)
{
    return (struct key){DOCS_PARTITION, doc->id};
}

/* The cursor is left on the key's row, if it has one. The body is NULL, and not loaded, if it is
 * longer than `body_bytes`. */
static struct cursor find(struct sqlite_tier *tier, struct key key, int64_t body_bytes,
                          struct holder *holder)
{
    struct cursor cursor = cursor_open(
        tier, SQL_FIND,
        VALUES(text_value(key.partition), text_value(key.id), integer_value(body_bytes)));
    *holder = (struct holder){0};
    if (cursor_next(&cursor)) {
        holder->sequence = cursor_integer(&cursor, COLUMN_SEQUENCE);
        holder->expiry_ms = cursor_integer(&cursor, COLUMN_EXPIRY);
        holder->live = holder->expiry_ms > expiry_cutoff_ms(tier);
        holder->is_record = cursor_integer(&cursor, COLUMN_IS_RECORD);
    }
    return cursor;
}

static actstore_error *find_holder(struct sqlite_tier *tier, struct key key, struct holder *holder)
{
    struct cursor cursor = find(tier, key, -1, holder);
    return cursor_close(&cursor);
}

static void copy_body(struct cursor *cursor, struct buffer *out)
{
    buffer_clear(out);
    buffer_append_span(out, cursor_bytes(cursor, COLUMN_BODY));
    if (out->failed) {
        cursor->error = error_no_memory();
    }
}

/* `statement` is SQL_OVERWRITE, or SQL_INSERT, which does nothing if the key has a row. */
static actstore_error *write_row(struct sqlite_tier *tier, enum statement statement,
                                 const struct document *document, bool *written)
{
    struct database *database = tier->database;
    const struct record *record = document->record;
    const struct value none = {0};
    bool in_view = tier->id == TIER_VIEW;
    actstore_error *error = statement_run(
        tier, statement,
        VALUES(integer_value(tier->state.last_sequence + 1), text_value(document->key.partition),
               text_value(document->key.id), record ? text_value(record->nspath) : none,
               record ? integer_value(record->start_ms) : none,
               record ? integer_value(record->status_code) : none,
               integer_value(document->written_ms),
               in_view ? integer_value(database->now_ms) : none,
               in_view
                   ? integer_value(max_i64(database->now_ms, document->asked_ms) + document->ttl_ms)
                   : none,
               blob_value(document->body)));
    *written = !error && sqlite3_changes(database->connection) > 0;
    if (*written) {
        tier->state.last_sequence++;
        database->rows_written++;
        database->bytes_written += document->body.length;
    }
    return error;
}

static actstore_error *overwrite(struct sqlite_tier *tier, const struct document *document)
{
    bool written = false;
    return write_row(tier, SQL_OVERWRITE, document, &written);
}

static actstore_error *create(struct sqlite_tier *tier, const struct document *document)
{
    bool written = false;
    actstore_error *error = write_row(tier, SQL_INSERT, document, &written);
    if (error || written) {
        return error;
    }
    struct holder holder;
    error = find_holder(tier, document->key, &holder);
    if (!error && holder.live) {
        return error_new(ACTSTORE_CONFLICT, "the key %s/%s is taken", document->key.partition,
                         document->key.id);
    }
    error = error ? error : expiry_remove(tier, holder.sequence, holder.expiry_ms);
    return error ? error : overwrite(tier, document);
}

/* A tier_doc's version is its sequence number, which no later write has. */
static void format_version(int64_t sequence, char version[DOC_VERSION_SIZE])
{
    snprintf(version, DOC_VERSION_SIZE, "%" PRId64, sequence);
}

static actstore_error *check_version(struct sqlite_tier *tier, const char *id, const char *expected)
{
    struct holder holder;
    actstore_error *error = find_holder(tier, (struct key){DOCS_PARTITION, id}, &holder);
    char version[DOC_VERSION_SIZE] = "";
    if (holder.live) {
        format_version(holder.sequence, version);
    }
    if (!error && strcmp(version, expected) != 0) {
        error = error_new(ACTSTORE_CONFLICT, "document %s has changed", id);
    }
    return error;
}

/* Writes a record or a tombstone to its tier by `write`, and to the view if `also` is given. */
static actstore_error *write_both(struct sqlite_tier *tier, struct document *document,
                                  actstore_error *(*write)(struct sqlite_tier *,
                                                           const struct document *),
                                  const struct view_write *also)
{
    struct sqlite_tier *view = &tier->database->tiers[TIER_VIEW];
    actstore_error *error = also ? check_version(view, also->if_doc, also->if_version) : NULL;
    error = error ? error : write(tier, document);
    if (error || !also) {
        return error;
    }
    document->key.partition = also->partition;
    document->ttl_ms = also->ttl_ms;
    return overwrite(view, document);
}

/* A purge leaves no tombstone that would keep a late copy out, and a clock that jumps can expire
 * the one that a delete leaves in the view. */
static actstore_error *check_original(struct database *database, const struct record *record)
{
    struct holder holder;
    actstore_error *error =
        find_holder(&database->tiers[TIER_PRIMARY], (struct key){record->ns, record->id}, &holder);
    return error || holder.is_record ? error : error_new(ACTSTORE_CONFLICT, "its record is gone");
}

static actstore_error *put_step(struct task *task)
{
    struct store_put *put = CONTAINER_OF(task->request, struct store_put, call);
    struct sqlite_tier *tier = task->tier;
    actstore_error *error =
        put->needs_original ? check_original(tier->database, put->record) : NULL;
    if (error) {
        return error;
    }
    struct buffer body = {0};
    body_render(put->record, &body);
    struct document document = {
        .key = record_key(tier, put->record->ns, put->partition, put->record->id),
        .record = put->record,
        .body = buffer_span(&body),
        .written_ms = tier->id == TIER_VIEW ? put->written_ms : tier->database->now_ms,
        .ttl_ms = put->ttl_ms,
        .asked_ms = task->asked_ms};
    bool replaces = tier->id == TIER_VIEW && put->replace;
    error = body.failed
                ? error_no_memory()
                : write_both(tier, &document, replaces ? overwrite : create, put->with_view);
    buffer_free(&body);
    if (!error) {
        put->written_ms = document.written_ms;
    }
    return error;
}

static actstore_error *get_step(struct task *task)
{
    struct store_get *get = CONTAINER_OF(task->request, struct store_get, call);
    int64_t most = get->max_bytes ? (int64_t)min_size(get->max_bytes, ROWS_MAX_BYTES) : INT64_MAX;
    struct holder holder;
    struct cursor cursor =
        find(task->tier, record_key(task->tier, get->ns, get->partition, get->id), most, &holder);
    get->deleted = holder.live && !holder.is_record;
    if (get->deleted) {
        copy_body(&cursor, &get->remains);
    } else if (holder.live && get->max_bytes &&
               sqlite3_column_type(cursor.statement, COLUMN_BODY) == SQLITE_NULL) {
        cursor.error = check_max_bytes(SIZE_MAX, (size_t)most);
    } else if (holder.live) {
        get->row = cursor_row(&cursor, true);
    }
    actstore_error *error = cursor_close(&cursor);
    if (!error && !get->row.record) {
        error = error_new(ACTSTORE_NOT_FOUND, "no activation %s in namespace %s", get->id, get->ns);
    }
    return error;
}

static actstore_error *delete_step(struct task *task)
{
    struct store_delete *del = CONTAINER_OF(task->request, struct store_delete, call);
    struct sqlite_tier *tier = task->tier;
    struct document tombstone = {.key = record_key(tier, del->ns, del->partition, del->id),
                                 .body = del->remains,
                                 .written_ms = tier->database->now_ms,
                                 .ttl_ms = del->ttl_ms};
    return write_both(tier, &tombstone, overwrite, del->with_view);
}

actstore_error *doc_load(struct sqlite_tier *tier, struct tier_doc *doc)
{
    struct holder holder;
    struct cursor cursor = find(tier, doc_key(doc), INT64_MAX, &holder);
    doc->version[0] = '\0';
    if (holder.live) {
        format_version(holder.sequence, doc->version);
        doc->modified_ms = cursor_integer(&cursor, COLUMN_WRITTEN);
        copy_body(&cursor, &doc->found);
    }
    actstore_error *error = cursor_close(&cursor);
    return error || holder.live ? error : error_new(ACTSTORE_NOT_FOUND, "no document %s", doc->id);
}

static actstore_error *doc_read_step(struct task *task)
{
    return doc_load(task->tier, CONTAINER_OF(task->request, struct tier_doc, call));
}

actstore_error *doc_store(struct sqlite_tier *tier, const char *id, struct span body)
{
    struct document document = {.key = {DOCS_PARTITION, id},
                                .body = body,
                                .written_ms = tier->database->now_ms,
                                .ttl_ms = FOREVER_MS};
    return overwrite(tier, &document);
}

/* Only after the commit: a number that was rolled back is given out again. */
static void report_version(struct task *task)
{
    format_version(task->carried, CONTAINER_OF(task->request, struct tier_doc, call)->version);
    task_finish(task, NULL);
}

static actstore_error *doc_write_step(struct task *task)
{
    struct tier_doc *doc = CONTAINER_OF(task->request, struct tier_doc, call);
    struct sqlite_tier *tier = task->tier;
    actstore_error *error = doc->overwrite ? NULL : check_version(tier, doc->id, doc->version);
    error = error ? error : doc_store(tier, doc->id, doc->body);
    task->carried = tier->state.last_sequence;
    task->then = report_version;
    return error;
}

static actstore_error *doc_delete_step(struct task *task)
{
    struct tier_doc *doc = CONTAINER_OF(task->request, struct tier_doc, call);
    struct holder holder;
    actstore_error *error = find_holder(task->tier, doc_key(doc), &holder);
    return error ? error
                 : statement_run(task->tier, SQL_REMOVE, VALUES(integer_value(holder.sequence)));
}

void sqlite_put(struct store *store, struct store_put *put)
{
    task_start_write(store, &put->call, put_step);
}

void sqlite_get(struct store *store, struct store_get *get)
{
    task_start_read(store, &get->call, get_step);
}

void sqlite_delete(struct store *store, struct store_delete *del)
{
    task_start_write(store, &del->call, delete_step);
}

void sqlite_doc_read(struct tier *tier, struct tier_doc *doc)
{
    task_start_read(&tier->store, &doc->call, doc_read_step);
}

void sqlite_doc_write(struct tier *tier, struct tier_doc *doc)
{
    task_start_write(&tier->store, &doc->call, doc_write_step);
}

void sqlite_doc_delete(struct tier *tier, struct tier_doc *doc)
{
    task_start_write(&tier->store, &doc->call, doc_delete_step);
}
