/* The ways in which an item reaches its sink: the values of item.deliver. */
#pragma once

#include "persist/backlog.h"

/* A row of the primary, be it a record or a tombstone, goes to the view. */
void deliver_to_view(struct item *item);
/* A copy in the view is buried if the primary has deleted its record. */
void deliver_audit(struct item *item);

/* For the files that implement them. */
static inline struct call item_call(struct item *item,
                                    void (*done)(struct call *, actstore_error *))
{
    return call_new(&item->attempt->job, done, item);
}

/* Reads the item's key from the primary, into attempt->step.get. */
void item_look_up(struct item *item, void (*done)(struct call *, actstore_error *));
