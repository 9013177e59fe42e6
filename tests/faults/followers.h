/* Followers, which move from handle to handle by their tokens. */
#pragma once

#include "faults/run.h"

/* Gives the followers the pace of a new phase, or lets them sit it out. They stop when the run is
 * over. */
void followers_wake(struct run *run);
/* Saves the places of those on a handle that has wound down. */
void followers_leave(struct run *run, const struct client *client);
/* Whether each has finished a round that began in this phase. */
bool followers_have_caught_up(const struct run *run);
