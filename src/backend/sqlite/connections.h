/* The process's open connections, so that the child of a fork can close those it has inherited.
 *
 * SQLite has one table of open files for the whole process, which says what locks the process holds
 * on each. A child inherits the table but not the locks. A new connection would trust the table and
 * take none, so another process would think itself the last user of the file, and delete the log
 * that the child is writing to. Only closing every connection to a file clears its entry.
 *
 * That cannot be left until the child opens a store: a daemon closes all descriptors first, and by
 * then their numbers may mean other files. */
#pragma once

#include "backend/sqlite/database.h"

/* Both only while holding forks back, as a thread must also do throughout a transaction. */
void connections_add(struct database *database);
/* Closes the connection and its statements. Accepts one that failed to open or was never added. */
void connections_close(struct database *database);
