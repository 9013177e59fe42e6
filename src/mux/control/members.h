/* Reading and writing single members of a control document. Several processes keep members in one
 * document, so each rewrites its own and passes the others through as text. */
#pragma once

#include "backend/tier.h"

/* A member that is a whole number from 0 to FOREVER_MS. 0 if it or the object is missing. */
int64_t doc_number(struct span object, const char *name);
/* Appends `"name":value`. `name` is as json_next_member lends it. */
void doc_append_member(struct span name, struct span value, struct buffer *out);
/* Appends the tier's session as a JSON string. */
void doc_append_session(struct tier *tier, struct buffer *out);
/* Imports such a string, unless it is absent. False without memory, or if it is damaged. */
bool doc_import_session(struct tier *tier, struct span value);
