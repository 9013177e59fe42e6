/* Actions that get, list and count. */
#pragma once

#include "faults/op.h"

void read_get(struct run *run);
void read_list(struct run *run);
void read_count(struct run *run);
/* Lists the last acknowledged write, on the handle that made it. */
void read_own_write(struct run *run);
/* Lists on one handle, between writes, and so close together that they share answers or take turns.
 */
void read_in_a_crowd(struct run *run);
/* Pages through every namespace. */
void read_everything(struct run *run);

/* A namespace, and sometimes a name or a status. */
struct question draw_filter(struct run *run);
/* A date on or beside a record's start, or some time ago. */
int64_t draw_bound_ms(struct run *run);

/* Sends a list, unless its handle or the phase rules that out. Its `done` calls read_end_list. */
void read_begin_list(struct run *run, struct op draft, const char *cursor);
/* Checks the answer, if there is one, and returns the last record of the page or NULL. */
const struct entry *read_end_list(const struct op *op, const actstore_result *result);
