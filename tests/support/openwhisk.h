/* The requests that stock OpenWhisk sends, made straight to the simulator. */
#pragma once

#include "support/world.h"

/* The primary, with hash version 1 and no composite index. */
void openwhisk_create_container(struct world *world, int64_t ttl_ms);
/* Makes `record`, in stored form, into its document and sends that once, marked as soft-deleted if
 * `deleting`. `name` is "action" or "package/action". Returns the status, which may be a fault's.
 */
int openwhisk_write(struct world *world, struct buffer *record, const char *ns, const char *name,
                    uint64_t number, bool deleting);
void openwhisk_put(struct world *world, struct activation activation);
/* A hard delete, which leaves no tombstone. */
void openwhisk_delete(struct world *world, const char *ns, uint64_t number);
/* Any database or container, by some other program. */
void stranger_create(struct world *world, const char *path, struct span definition);
/* Any document, likewise. */
void stranger_upsert(struct world *world, const char *path, const char *key, struct span document);
/* The same, but returns the status, which may be a fault's. */
int stranger_try_upsert(struct world *world, const char *path, const char *key,
                        struct span document);
/* Asks every range, as the SDK does for a sorted query without a partition key. */
void openwhisk_list(struct world *world, const char *ns, int64_t since_ms, int limit, bool docs);
