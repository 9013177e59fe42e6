/* Which persisters run, and when. */
#pragma once

#include "faults/run.h"

#define ARCHIVE_FOLDER "archive"

/* Starts or stops the persister of this place, as the scenario and the phase want it. */
void persisters_tend(struct client *client);
/* Takes the counts of any process that is about to be closed. */
void persisters_leave(const struct client *client);
/* How many records the persisters of a role have reported as lost so far. */
uint64_t persisters_lost(const struct run *run, enum role role);
