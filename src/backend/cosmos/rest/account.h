/* What a handle knows of the account: its consistency level, its write mode, and which region
 * takes requests. After a failover the old region refuses writes, or does not answer. A request
 * that meets either reports it here and goes on retrying, and its next attempt uses whatever region
 * the account has named by then. So no request ever waits for these reads. They go on
 * `container`'s bill. */
#pragma once

#include "backend/cosmos/rest/client.h"

/* Whether the facts are still a guess, which a read that is under way will end. */
static inline bool account_is_awaited(const struct client *client)
{
    return !client->has_read_account && client->reading_account;
}

/* Starts a read if there has been none for a few minutes. */
void account_keep_current(struct container *container);
/* Starts a read that may end in another region, on behalf of a request sent at `sent_tick`. */
void account_report(struct container *container, enum region_fault region_fault, int64_t sent_tick);
/* Takes the outcome of such a read, and consumes `error`. */
void account_read_ended(struct client *client, const struct reply *reply, actstore_error *error);
