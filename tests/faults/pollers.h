/* Readers that behave like `wsk activation poll`, and what they may cost. */
#pragma once

#include "faults/run.h"

/* Gives the pollers the pace of a new phase. They stop when the run is over. */
void pollers_wake(struct run *run);
/* Lets records arrive while nobody reads but the pollers. If the settings let the view answer them,
 * it must soon do so alone and at its usual speed, whatever the store has been through. */
void pollers_check_recovery(struct run *run);
