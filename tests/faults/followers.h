/* Followers, which move from handle to handle by their tokens, and what they are owed. */
#pragma once

#include "faults/run.h"

/* Gives the followers the pace of a new phase. They stop when the run is over. */
void followers_wake(struct run *run);
/* Saves the places of those on a handle that has wound down. */
void followers_leave(struct run *run, const struct client *client);
