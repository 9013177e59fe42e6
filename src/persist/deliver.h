/* The ways in which an item reaches its sink: the values of item.deliver. */
#pragma once

#include "persist/backlog.h"

/* A row of the primary, be it a record or a tombstone, goes to the view. */
void deliver_to_view(struct item *item);
/* A copy in the view is buried if the primary has deleted its record. */
void deliver_audit(struct item *item);

/* A message's record is put in the primary, or in both tiers. */
void deliver_to_primary(struct item *item);
void deliver_to_archive(struct item *item);
/* A message that record_import refuses is set aside. */
void deliver_to_rejects(struct item *item);

/* A message is only notice of a record: the view gets what the primary holds under its key, once
 * the primary's persister has stored it. */
void deliver_notice(struct item *item);
void notice_added(struct item *item);
/* The primary's persister has come this far. */
void notices_release(struct partition_queue *queue, int64_t stored_below);

/* For the files that implement them. */
static inline struct call item_call(struct item *item,
                                    void (*done)(struct call *, actstore_error *))
{
    return call_new(&item->attempt->job, done, item);
}

/* Reads the item's key from the primary, into attempt->step.get. */
void item_read_primary(struct item *item, void (*done)(struct call *, actstore_error *));
