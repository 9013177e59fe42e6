#pragma once

#include "api/operation.h"

/* For a list or count whose query has been checked, and has a scanned term. */
actstore_status searches_submit(actstore_store *store, bool counting, const actstore_query *query,
                                struct reply_to reply_to);
