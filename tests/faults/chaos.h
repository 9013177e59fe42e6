/* Accidents to processes and to their machines' clocks. */
#pragma once

#include "faults/run.h"

/* Actions, which do nothing unless the scenario has their fault. */
void chaos_crash(struct run *run);
void chaos_stall(struct run *run);
void chaos_cut_off(struct run *run);
void chaos_cancel(struct run *run);
void chaos_step_clock(struct run *run);

/* Ends every stall and cut-off, and calls off the accidents that have yet to happen. */
void chaos_end(struct run *run);
