/* Reading the account: its consistency level, its write mode, and where to send requests. Nothing
 * waits for these reads. They go on `container`'s bill. */
#pragma once

#include "backend/cosmos/rest/client.h"

/* Starts a read if there has been none for a few minutes. */
void account_keep_current(struct container *container);
/* Starts a read that may end in another region, on behalf of a request sent at `sent_tick`. */
void account_report(struct container *container, enum region_fault region_fault, int64_t sent_tick);
