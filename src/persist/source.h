/* A source: where a persister reads. docs/internals/persister.md says how to add one.
 *
 * A source adds what it reads to the backlog as items, and commits its position behind the oldest
 * item that is unfinished. So after a crash it reads some records again, and skips none. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

struct persister;
struct plan;

struct source_type {
    const char *name;    /* what --from says, or begins with if there is an `address` */
    const char *address; /* NULL, or how messages show what follows the name */
    bool reads_primary;  /* so a sink that writes the primary makes no sense */

    /* With an `address`: checks it, and fills the plan's `address` and `topic`. Runs on the
     * caller's thread. Never quotes the text back, as a mistaken address may hold a password. */
    actstore_error *(*parse)(const char *text, struct plan *plan);
    /* Does no I/O. `*self`, once set, is freed also after a failure. */
    actstore_error *(*open)(struct persister *persister, void **self);
    /* Starts whatever is due. True once the persister is in PHASE_CLOSING, the source has committed
     * for the last time, and it has nothing in flight. */
    bool (*advance)(void *self);
    void (*free)(void *self);
};
