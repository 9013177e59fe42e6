/* What an operator does: init, on a new or a live store, and changes in Azure's portal. */
#pragma once

#include "faults/run.h"

/* Both return once an init has succeeded. The second runs none if the last one did. */
void operator_create_store(struct run *run);
void operator_settle(struct run *run);

/* Actions. The first changes a setting by init, or repeats an init that is still needed. */
void operator_init(struct run *run);
void operator_use_portal(struct run *run);
