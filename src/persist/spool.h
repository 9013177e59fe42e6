/* Gathers items whose `message` is a line for a file, writes them in batches off the loop, and
 * finishes them once they are on disk. */
#pragma once

#include "persist/offload.h"
#include "persist/persister.h"

/* What a writer may look at, on its thread. It frees the message of each item that it has made
 * durable, and passes over those without, so a batch can be tried again. */
struct batch {
    const char *folder;
    struct items items;
    size_t count;
    uint64_t writer; /* names this spool */
    uint64_t serial; /* counts its tries */
    int64_t wall_ms;
};

struct spool_kind {
    actstore_error *(*write)(struct batch *batch);
    enum outcome outcome;
};

/* A line waits for at most `roll_ms`. */
actstore_error *spool_open(struct persister *persister, const struct spool_kind *kind,
                           const char *folder, int64_t roll_ms, struct spool **out);
/* Ends the item's attempt, and lets go of its record. Takes over `line`. */
void spool_add(struct spool *spool, struct item *item, struct buffer *line);
/* These accept NULL. */
void spool_advance(struct spool *spool);
void spool_free(struct spool *spool);
const char *spool_folder(const struct spool *spool);
