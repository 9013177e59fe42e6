/* Stock OpenWhisk and other programs, which go to the primary without the library. */
#pragma once

#include "faults/run.h"

/* Whether the operator lets them write now. */
bool stock_may_write(const struct run *run);
void stock_put(struct run *run, struct entry *entry);
/* A soft delete, if the primary has the record. */
void stock_delete(struct run *run, struct entry *entry);
/* Stores something that is no activation under a key that is free. */
void stock_put_foreign(struct run *run, struct entry *entry);
