/* The requests that stock OpenWhisk sends, made straight to the simulator. */
#pragma once

#include "support/world.h"

void openwhisk_create_container(struct world *world);
void openwhisk_put(struct world *world, struct activation activation);
/* A hard delete, which leaves no tombstone. */
void openwhisk_delete(struct world *world, const char *ns, uint64_t number);
/* Any document, by some other program. */
void stranger_upsert(struct world *world, const char *path, const char *key, struct span document);
/* Asks every range, as the SDK does for a sorted query without a partition key. */
void openwhisk_list(struct world *world, const char *ns, int64_t since_ms, int limit, bool docs);
