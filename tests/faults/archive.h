/* Checks the archive once its persisters have ended: every record is in it, or was counted as
 * lost. */
#pragma once

#include "faults/run.h"

void archive_check(struct run *run);
