/* Writes that are held up on their way to Cosmos DB, and land long after their sender has given up
 * on them, tried again or died. */
#pragma once

#include "faults/run.h"

/* A sim_transport's `intercept`, whose `user` is the client. */
bool network_intercept(void *user, const sim_request *request);
/* Loses those that have yet to land. */
void network_drop_all(struct run *run);
