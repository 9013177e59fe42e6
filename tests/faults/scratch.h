/* A private folder for one run's files, which is the working directory meanwhile. All paths are
 * relative to it, so that no trace depends on its name. */
#pragma once

void scratch_enter(void);
/* Removes it, with all that it holds. */
void scratch_leave(void);
