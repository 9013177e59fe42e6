/* Actions that get, list and count, and the pollers. */
#pragma once

#include "faults/run.h"

void read_get(struct run *run);
void read_list(struct run *run);
void read_count(struct run *run);
/* Lists the last acknowledged write, on the handle that made it. */
void read_own_write(struct run *run);
/* Pages through every namespace. */
void read_everything(struct run *run);

/* A namespace, and sometimes a name or a status. */
struct question draw_filter(struct run *run);
/* A time on or beside a record's start, or some time ago. */
int64_t draw_bound_ms(struct run *run);
actstore_query *query_for(const struct question *question);

/* Gives the pollers the pace of a new phase. They stop when the run is over. */
void pollers_wake(struct run *run);
