/* A run's simulated Cosmos DB account, and the watch that tells the model what its primary holds.
 */
#pragma once

#include "faults/run.h"

void cosmos_store_create(struct run *run);
/* Gives a process that is about to open its handle a way to the account. */
void cosmos_store_connect(struct client *client);
