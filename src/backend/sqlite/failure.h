/* SQLite's failures as the library's errors, each naming the file and the cause. */
#pragma once

#include "backend/sqlite/database.h"

/* NULL for SQLITE_OK, and ACTSTORE_BUSY for a lock. Call it straight after SQLite returned `code`,
 * since it reads errno. A local view that turns out to be damaged is marked so, and then replaced.
 */
actstore_error *failure_of_sqlite(const struct database *database, int code);
actstore_error *failure_of_system(const struct database *database, int number);
/* Consumes `error`, and returns it with the file's name in front. */
actstore_error *failure_in_file(const struct database *database, actstore_error *error);
