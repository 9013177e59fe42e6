/* What goes wrong with the store for a whole phase. */
#pragma once

#include "faults/run.h"

/* Draws the weather of a new phase from the scenario's faults. */
void weather_change(struct run *run);
void weather_calm(struct run *run);
/* The action that splits a range. */
void weather_split(struct run *run);
