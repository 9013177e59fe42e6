/* What an operator does: init, on a new or a live store, and check. */
#pragma once

#include "faults/run.h"

/* Returns once the store is ready. */
void upkeep_create_store(struct run *run);
/* Changes view.ttl or writers. */
void upkeep_reconfigure(struct run *run);
void upkeep_check(struct run *run);
