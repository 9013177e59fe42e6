/* A run's SQLite file, the watch that tells the model what its primary holds, and what can go wrong
 * between a process and the file. */
#pragma once

#include "faults/run.h"

#define SQLITE_FILE "store.db"

/* Call these before and after a process opens its handle. */
void sqlite_store_before_open(struct client *client);
void sqlite_store_after_open(struct client *client);
/* Tells the model what the process has just committed. */
void sqlite_store_after_step(struct client *client);
/* Keeps the file from growing, or lets it again, as the weather says. */
void sqlite_store_limit_size(const struct client *client);
void sqlite_store_close(struct run *run);
