/* Keeping an invoker's messages out of a primary that OpenWhisk shares.
 *
 * An invoker announces a blocking call's result on a topic such as "completed0", with the record
 * but without its logs, and stores the whole record a moment later. If the message has taken the
 * key by then, the invoker gets a conflict and the logs are lost. */
#pragma once

#include "mux/mux.h"

/* Whether a record may have come in such a message. Other producers use the same envelope for whole
 * records, on topics of their own. `topic` is NULL if it is unknown, which leaves that open. */
bool invoker_may_have_sent(const struct record *record, const char *topic);

/* For such a record, once mux_load_policy has succeeded: ACTSTORE_INVALID unless the store is known
 * to have no writer but actstore. */
actstore_error *invoker_check_store(const struct mux *mux, const struct tier *primary,
                                    const struct record *record);
