/* What can never be stored is kept in persist.rejects, with the reason. */
#pragma once

#include "io/worker.h"
#include "persist/spool.h"

struct rejects {
    struct spool spool;
    struct blocking_call appending; /* private */
};

/* Sets persister->rejects, for free(). The folder is made when it is first needed. */
actstore_error *rejects_new(struct persister *persister);
/* Ends the item's attempt, and keeps its message. Consumes `why`. */
void item_reject(struct item *item, actstore_error *why);
