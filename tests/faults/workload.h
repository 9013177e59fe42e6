/* One seed's run: phases of work and trouble, then calm and a last look at everything. */
#pragma once

#include "faults/tally.h"

/* Adds to the tally. Exits with a report if a promise is broken. */
void workload_run(uint64_t seed, bool tracing, struct totals *tally);
