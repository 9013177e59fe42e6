#include "backend/sqlite/cursor.h"

#include "backend/sqlite/bodies.h"
#include "backend/sqlite/failure.h"
#include "backend/sqlite/filter.h"

#include <errno.h>

static int bind(sqlite3_stmt *statement, int index, const struct value *value)
{
    switch (value->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, index, value->integer);
    case SQLITE_TEXT:
        return sqlite3_bind_text64(statement, index, value->bytes.data, value->bytes.length,
                                   SQLITE_STATIC, SQLITE_UTF8);
    case SQLITE_BLOB:
        return sqlite3_bind_blob64(statement, index, value->bytes.data, value->bytes.length,
                                   SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, index);
    }
}

struct cursor cursor_open(struct sqlite_tier *tier, enum statement statement,
                          const struct value *values, size_t count)
{
    struct cursor cursor = {.database = tier->database, .statement = tier->statements[statement]};
    int code = SQLITE_OK;
    for (size_t i = 0; i < count && code == SQLITE_OK; i++) {
        code = bind(cursor.statement, (int)i + 1, &values[i]);
    }
    cursor.error = failure_of_sqlite(cursor.database, code);
    return cursor;
}

void cursor_bind_filter(struct cursor *cursor, const struct filter *filter)
{
    int used = sqlite3_bind_parameter_count(cursor->statement) + 1 - FIRST_TERM_PARAMETER;
    for (enum term term = 0; (int)term < used && !cursor->error; term++) {
        struct value value = text_value(filter_term(filter, term));
        int code = bind(cursor->statement, FIRST_TERM_PARAMETER + (int)term, &value);
        cursor->error = failure_of_sqlite(cursor->database, code);
    }
}

bool cursor_next(struct cursor *cursor)
{
    if (cursor->error) {
        return false;
    }
    errno = 0;
    int code = sqlite3_step(cursor->statement);
    if (code != SQLITE_ROW && code != SQLITE_DONE) {
        cursor->error = failure_of_sqlite(cursor->database, code);
    }
    return code == SQLITE_ROW;
}

actstore_error *cursor_close(struct cursor *cursor)
{
    sqlite3_reset(cursor->statement);
    return cursor->error;
}

int64_t cursor_integer(const struct cursor *cursor, int column)
{
    return sqlite3_column_int64(cursor->statement, column);
}

struct span cursor_bytes(struct cursor *cursor, int column)
{
    if (cursor->error) {
        return (struct span){0};
    }
    const char *data = sqlite3_column_blob(cursor->statement, column);
    if (!data && sqlite3_errcode(cursor->database->connection) == SQLITE_NOMEM) {
        cursor->error = error_no_memory();
    }
    return (struct span){data, data ? (size_t)sqlite3_column_bytes(cursor->statement, column) : 0};
}

struct row cursor_row(struct cursor *cursor, bool with_record)
{
    struct row row = {.key.start_ms = cursor_integer(cursor, COLUMN_START),
                      .written_ms = cursor_integer(cursor, COLUMN_WRITTEN)};
    struct span id = cursor_bytes(cursor, COLUMN_ID);
    if (id.data) {
        memcpy(row.key.id, id.data, min_size(id.length, sizeof row.key.id - 1));
    }
    if (with_record) {
        struct span body = cursor_bytes(cursor, COLUMN_BODY);
        cursor->error = cursor->error ? cursor->error : body_parse(cursor->database, body, &row);
    }
    return row;
}

void cursor_keep(struct cursor *cursor, struct row row, struct rows *rows)
{
    if (cursor->error) {
        row_free(&row);
    } else {
        cursor->error = rows_add(rows, row);
    }
}

actstore_error *statement_run(struct sqlite_tier *tier, enum statement statement,
                              const struct value *values, size_t count)
{
    struct cursor cursor = cursor_open(tier, statement, values, count);
    cursor_next(&cursor);
    return cursor_close(&cursor);
}
