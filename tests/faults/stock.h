/* Stock OpenWhisk, which goes to the primary without the library. */
#pragma once

#include "faults/run.h"

enum holding {
    HOLDS_NOTHING,
    HOLDS_RECORD,
    HOLDS_TOMBSTONE
};

void stock_put(struct run *run, struct entry *entry);
/* A soft delete, if the primary has the record. */
void stock_delete(struct run *run, struct entry *entry);

/* What the primary holds under the key, free of faults and lag. Fills in `written_ms`. */
enum holding stock_peek(struct run *run, struct entry *entry);
