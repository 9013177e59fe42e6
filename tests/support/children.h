/* Child processes for tests. A failed assertion aborts a child, and so does a minute's wait. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#define CONNECTION_SIZE 256

/* As fork(). The child ends with _exit, and dies with its parent. */
pid_t child_fork(void);
/* Fails the test unless the child exits with 0. */
void child_await(pid_t child);

/* Serves an empty simulated account from a child, so that none of its locks are this process's. */
pid_t child_simulator(char connection[CONNECTION_SIZE]);
void child_kill(pid_t child);
