/* Lets time pass. Each process has a loop of its own, and a *step* fires one of its timers. So a
 * process can stall or die between any two steps, while the others go on. */
#pragma once

#include "faults/run.h"

/* May be called from within a step, if that step's process has been stalled for as long. */
void scheduler_run(struct run *run, int64_t for_ms);
/* A virtual loop that shows the run's time. */
struct loop *scheduler_new_loop(const struct run *run);
/* Freezes the process, as SIGSTOP or a suspended machine would. Its clocks keep running. */
void scheduler_stall(struct client *client, int64_t for_ms);
