/* The bodies of queries. Every value travels as a parameter. No I/O. */
#pragma once

#include "backend/tier.h"

/* With a limit, the rows come by start, descending, and ties in no known order. Each is then an
 * object whose member "payload" is the document, and a range gives at most `top` of them. */
void sql_primary(struct buffer *out, const struct query *query, bool counting, bool has_composite,
                 size_t top);
/* With a limit, the rows come in list order, and no more than that. */
void sql_view(struct buffer *out, const struct query *query, bool counting, const char *partition);
/* For a walk over records or tombstones. In the view, its query can only bound the start. */
void sql_walk(struct buffer *out, const struct tier_walk *walk);
/* For WALK_ENTRIES. */
void sql_entries(struct buffer *out, const char *ns, enum tier_id tier);
