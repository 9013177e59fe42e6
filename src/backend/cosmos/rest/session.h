/* One container's session tokens, which let a handle read its own writes.
 *
 * A write is acknowledged before every replica has it, and a read may go to any replica. So each
 * reply carries a token, "RANGE:VERSION#LSN", that says how far its range had come; the LSN counts
 * the range's writes. A read that sends the token back is refused by a replica that is behind it.
 * Replies arrive in any order, so we keep the highest token of each range. A higher version, which
 * follows a failover, beats any LSN of a lower one.
 *
 * A range that has just been split off has no token of its own yet, but it goes on from its
 * parent's count. So a read of it carries the highest token among it and its ancestors, under its
 * own id. */
#pragma once

#include "backend/cosmos/rest/ranges.h"
#include "base/table.h"

/* Zero-initialised is empty. */
struct session {
    struct table tokens;
};

/* Takes in tokens joined by commas. ACTSTORE_CORRUPT at the first that is damaged. */
actstore_error *session_merge(struct session *session, struct span tokens);
/* Appends the header line for a read of range `id`, which has also seen all that the ranges in
 * `parents` (as in struct range) had. Appends nothing, and is false, if none of them has a token.
 */
bool session_append_header(struct session *session, const char *id, struct span parents,
                           struct buffer *out);
/* Whether a reply's token is behind the one for the same range in `header`, which begins with a
 * line from session_append_header. */
bool session_falls_short(struct span token, struct span header);
/* Appends every token, in the form that session_merge takes. */
void session_export(const struct session *session, struct buffer *out);
void session_clear(struct session *session);

static inline bool session_is_empty(const struct session *session)
{
    return session->tokens.count == 0;
}
