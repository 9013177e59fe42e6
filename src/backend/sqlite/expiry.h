/* When rows expire, and how their space is won back. All of it runs inside a transaction. */
#pragma once

#include "backend/sqlite/database.h"

/* A row is live while its COLUMN_EXPIRY is later than this. */
int64_t expiry_cutoff_ms(const struct sqlite_tier *tier);

/* Removes one expired row. */
actstore_error *expiry_remove(struct sqlite_tier *tier, int64_t sequence, int64_t expiry_ms);
/* Removes expired rows, oldest first, until `rows` or `bytes` are reached. *more: some are left. */
actstore_error *expiry_purge(struct sqlite_tier *tier, size_t rows, size_t bytes, bool *more);
/* Fails if the view has purged rows that would be live by the present clock. */
actstore_error *expiry_check_clock(const struct sqlite_tier *tier);
