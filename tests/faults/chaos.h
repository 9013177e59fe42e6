/* What goes wrong: the weather of the two containers, and accidents to processes. */
#pragma once

#include "faults/run.h"

/* Draws the weather of a new phase from the scenario's faults. */
void chaos_change_weather(struct run *run);
void chaos_calm(struct run *run);

/* Actions, which do nothing unless the scenario has their fault. */
void chaos_crash(struct run *run);
void chaos_cut_off(struct run *run);
void chaos_cancel(struct run *run);
void chaos_split(struct run *run);
