/* The requests that stock OpenWhisk sends, made straight to the simulator. */
#pragma once

#include "support/world.h"

void openwhisk_create_container(struct world *world);
void openwhisk_put(struct world *world, struct activation activation);
/* Asks every range, as the SDK does for a sorted query without a partition key. */
void openwhisk_list(struct world *world, const char *ns, int64_t since_ms, int limit, bool docs);
