/* What begins and ends a transaction. None outlasts the function that began it. */
#pragma once

#include "backend/sqlite/database.h"

/* Both load the state of the tiers and then read the clock, so writes are dated in the
 * order of their commits. ACTSTORE_BUSY if another connection is in the way. */
actstore_error *transaction_begin_read(struct database *database);
actstore_error *transaction_begin_write(struct database *database);
/* Purges in proportion to what was written, saves the tiers' state, and makes it all durable. */
actstore_error *transaction_commit(struct database *database);
/* Follows every begin, even a failed one, and undoes whatever was not committed. */
void transaction_end(struct database *database);
