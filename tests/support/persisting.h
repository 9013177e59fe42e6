/* Persisters in the simulated world, and writers that leave the view to them. */
#pragma once

#include "support/world.h"

/* Settings for a store whose view is trusted only by a watermark, which trails by a second. */
#define FED "writers=any view.fill=all replica.max_lag=1s"

/* A persister on a handle of its own. It must stay where it is until it has finished. */
struct persisting {
    actstore_store *store;
    bool finished;
    actstore_status status;
    char counts[128]; /* the result's JSON */
};

void persisting_start(struct persisting *persisting, actstore_store *store, const char *sink);
/* Stops it in good order, and closes its handle. */
void persisting_stop(struct world *world, struct persisting *persisting);
/* As by SIGKILL: nothing more of it reaches the service. Closes its handle. */
void persisting_kill(struct world *world, struct persisting *persisting);

/* Runs `changes` to `sink` until idle, and returns the counts until the next call. */
const char *persist_until_idle(actstore_store *store, const char *sink);
/* Lists as a poller does who has been polling all along, and was last answered afresh long ago. */
struct answer ask_poll(actstore_store *store, const char *ns, const char *terms);

/* Writes the primary alone. Unlike openwhisk_put, it packs what needs packing and works on SQLite.
 */
void put_in_primary(struct world *world, actstore_store *store, struct activation activation);
/* Leaves a tombstone in the primary alone. */
void delete_in_primary(struct world *world, actstore_store *store, uint64_t number);
/* Deletes the watermark document, and with it every position. */
void forget_watermark(struct world *world, actstore_store *store);
void write_view_doc(struct world *world, actstore_store *store, const char *id, const char *json);

/* The numbers of an archive's records, repeats included, such as "1 2 2", until the next call. */
const char *archived_numbers(const char *folder);
