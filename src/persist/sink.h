/* A sink: where a persister writes. docs/internals/persister.md says how to add one.
 *
 * A sink gets each item at least once, many at a time and in any order. It finishes an item only
 * when that is durable, because the source's position may then pass it. */
#pragma once

#include "persist/state.h"

struct item;
struct persister;

/* Only `name` and `deliver` are required. `self` is what `open` made. */
struct sink_type {
    const char *name;     /* what --to says. Consumer groups are named after it, so it stays. */
    const char *location; /* NULL, or how messages show what follows the name and a colon */
    bool writes_primary;
    bool writes_view;

    /* Makes one attempt at an item, which leads to one of the endings in backlog.h. */
    void (*deliver)(struct item *item);

    /* Nothing is read until the call is done, and a failure ends the persister. `*self`, once set,
     * is freed either way. */
    void (*open)(struct persister *persister, struct call *call, void **self);
    /* Starts whatever is due. From PHASE_HALTING on, it hands back the items that it has parked. */
    void (*advance)(void *self);
    /* Changes persister->kept. A sink that writes neither tier must have this, so that the source's
     * position stays with the records that it stands for. One at a time. */
    void (*change_state)(void *self, struct state_change *change);
    void (*free)(void *self);
};
