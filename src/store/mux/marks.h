/* What earlier answers proved, per namespace and filter. A mark says that an answer asked at one
 * time saw no record that starts at or after another. While the view holds all that such an answer
 * can have missed, it is complete from that start on, however long ago that is. */
#pragma once

#include "base/table.h"
#include "store/store.h"

#define MARKS_MAX 16384

/* The lowest start from which a mark asked at or after `usable_from_ms` proves the view complete,
 * or FOREVER_MS. */
int64_t marks_lookup(struct table *marks, const struct query *query, int64_t usable_from_ms);

/* Remembers what `rows` prove, if they are the newest matches of the query. Marks asked before
 * `usable_from_ms` make way. */
void marks_learn(struct table *marks, const struct query *query, const struct rows *rows,
                 int64_t asked_ms, int64_t usable_from_ms);

void marks_clear(struct table *marks);
