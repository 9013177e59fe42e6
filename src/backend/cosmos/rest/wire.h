/* A request as HTTP. */
#pragma once

#include "backend/cosmos/rest/request.h"

/* Fills the request's exchange for one attempt, dated and signed afresh. ACTSTORE_BUSY while there
 * is no token yet. */
actstore_error *wire_compose(struct request *request);
/* Appends the session token for a read, if there is one, and tells whether there is. */
bool wire_append_session(struct request *request, struct buffer *out);
