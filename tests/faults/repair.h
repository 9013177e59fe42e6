/* The action that runs actstore_check, with or without repair. */
#pragma once

#include "faults/run.h"

void repair_check(struct run *run);
