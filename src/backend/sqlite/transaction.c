#include "backend/sqlite/transaction.h"

#include "backend/sqlite/cursor.h"
#include "backend/sqlite/expiry.h"
#include "backend/sqlite/failure.h"

/* A commit may purge twice what it wrote, and this much more. */
enum {
    PURGE_EXTRA_ROWS = 64,
    PURGE_EXTRA_BYTES = 1 << 20
};

static actstore_error *control(struct database *database, enum statement statement)
{
    return statement_run(&database->tiers[TIER_PRIMARY], statement, NULL, 0);
}

static actstore_error *load_state(struct sqlite_tier *tier)
{
    struct cursor cursor = cursor_open(tier, SQL_LOAD_STATE, NULL, 0);
    if (cursor_next(&cursor)) {
        tier->state = (struct tier_state){.ttl_ms = cursor_integer(&cursor, 0),
                                          .last_sequence = cursor_integer(&cursor, 1),
                                          .purged_ms = cursor_integer(&cursor, 2),
                                          .latest_ms = cursor_integer(&cursor, 3)};
    } else if (!cursor.error) {
        cursor.error =
            failure_in_file(tier->database, error_new(ACTSTORE_CORRUPT,
                                                      "corrupt: the table \"tiers\" lacks a row"));
    }
    return cursor_close(&cursor);
}

static actstore_error *save_state(struct sqlite_tier *tier)
{
    return statement_run(tier, SQL_SAVE_STATE,
                         VALUES(integer_value(tier->state.ttl_ms),
                                integer_value(tier->state.last_sequence),
                                integer_value(tier->state.purged_ms)));
}

/* A local view leaves the primary's table empty. */
static int first_tier(const struct database *database)
{
    return database->view_file ? TIER_VIEW : TIER_PRIMARY;
}

static actstore_error *begin(struct database *database, enum statement statement)
{
    actstore_error *error = database->view_file ? view_file_ensure(database) : NULL;
    error = error ? error : control(database, statement);
    for (int i = first_tier(database); i < TIER_COUNT && !error; i++) {
        error = load_state(&database->tiers[i]);
    }
    database->now_ms = database_clock_ms(database);
    return error;
}

actstore_error *transaction_begin_read(struct database *database)
{
    return begin(database, SQL_BEGIN_READ);
}

actstore_error *transaction_begin_write(struct database *database)
{
    actstore_error *error = begin(database, SQL_BEGIN_WRITE);
    database->rows_written = 0;
    database->bytes_written = 0;
    return error;
}

actstore_error *transaction_commit(struct database *database)
{
    actstore_error *error = NULL;
    for (int i = first_tier(database); i < TIER_COUNT && !error && database->rows_written > 0;
         i++) {
        bool more = false;
        error = expiry_purge(&database->tiers[i], 2 * database->rows_written + PURGE_EXTRA_ROWS,
                             2 * database->bytes_written + PURGE_EXTRA_BYTES, &more);
        error = error ? error : save_state(&database->tiers[i]);
    }
    return error ? error : control(database, SQL_COMMIT);
}

void transaction_end(struct database *database)
{
    if (database->connection && !sqlite3_get_autocommit(database->connection)) {
        actstore_error_free(control(database, SQL_ROLLBACK));
    }
}
