/* What the library does when its host calls fork().
 *
 * A child gets a copy of every lock, but only the thread that forked. A lock that another thread
 * held stays locked for ever, be it ours, SQLite's, OpenSSL's or the C library's. So a thread holds
 * forks back while it may take such a lock, and fork() waits until no thread does.
 *
 * A thread must let forks through whenever it waits or calls the host. The thread that forks may
 * hold something that the callback needs, such as Python's interpreter lock. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* Sets whether this thread holds forks back, and returns the earlier setting, to be restored. */
bool forks_hold(bool hold);

/* Another number in every child. What was made under an earlier one is inherited. */
uint64_t fork_generation(void);
/* ACTSTORE_MISUSE if a handle or stream of that generation is inherited. */
actstore_error *fork_check_owner(uint64_t generation);
/* ACTSTORE_MISUSE in a child whose fork could not wait, where no new handle would be safe. */
actstore_error *fork_check_child(void);

/* For SQLite, whose state a child must undo. Each runs while no thread holds forks back. */
struct fork_handlers {
    void (*before)(void);
    void (*after)(bool in_child);
};

/* There is room for one set. Call it while holding forks back. */
void fork_set_handlers(const struct fork_handlers *handlers);
