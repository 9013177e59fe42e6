/* Runs a prepared statement. A failure ends the rows, and is reported once, by cursor_close. */
#pragma once

#include "backend/sqlite/database.h"

/* A parameter. Zero-initialised is NULL. Bytes are borrowed until the cursor is closed. */
struct value {
    int type; /* 0, SQLITE_INTEGER, SQLITE_TEXT or SQLITE_BLOB */
    int64_t integer;
    struct span bytes;
};

struct cursor {
    struct database *database;
    sqlite3_stmt *statement;
    actstore_error *error; /* whoever reads a row may set it too */
};

/* The last two arguments of cursor_open and statement_run: parameters ?1, ?2 and so on. */
#define VALUES(...) (struct value[]){__VA_ARGS__}, COUNT_OF(((struct value[]){__VA_ARGS__}))

static inline struct value integer_value(int64_t integer)
{
    return (struct value){.type = SQLITE_INTEGER, .integer = integer};
}

static inline struct value text_value(const char *text)
{
    return text ? (struct value){.type = SQLITE_TEXT, .bytes = span_of(text)} : (struct value){0};
}

static inline struct value blob_value(struct span bytes)
{
    return (struct value){.type = SQLITE_BLOB, .bytes = bytes};
}

struct cursor cursor_open(struct sqlite_tier *tier, enum statement statement,
                          const struct value *values, size_t count);
/* For a statement that has FILTER_SQL. The filter is borrowed until the cursor is closed. */
void cursor_bind_filter(struct cursor *cursor, const struct filter *filter);
bool cursor_next(struct cursor *cursor);
actstore_error *cursor_close(struct cursor *cursor);

int64_t cursor_integer(const struct cursor *cursor, int column);
/* Lent until the cursor moves. Absent for NULL or empty, and after a failure. */
struct span cursor_bytes(struct cursor *cursor, int column);
/* Reads the columns up to COLUMN_WRITTEN, and for the record COLUMN_BODY. */
struct row cursor_row(struct cursor *cursor, bool with_record);
/* Adds the row to `rows`, or frees it if the cursor has failed. */
void cursor_keep(struct cursor *cursor, struct row row, struct rows *rows);

/* For a statement that returns no rows. */
actstore_error *statement_run(struct sqlite_tier *tier, enum statement statement,
                              const struct value *values, size_t count);
