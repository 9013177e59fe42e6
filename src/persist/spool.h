/* Gathers items whose `message` is a line for a file, has them written in batches, and finishes
 * them once they are durable.
 *
 * A file and a sync for each record would be far too slow, so lines wait until there are enough of
 * them or the oldest has waited long enough. Their items stay unfinished meanwhile and hold the
 * source's position, so a crash loses no line, and may repeat those that had just been written. */
#pragma once

#include "persist/persister.h"

/* A batch that fails is handed to its writer again, unless its job has ended. */
struct batch {
    struct call call;
    struct items items;
    size_t count;
    uint64_t writer; /* names this spool */
    uint64_t serial; /* counts its batches */
};

/* Embedded by its writer, who sets the first four members and calls spool_init. */
struct spool {
    struct persister *persister;
    void (*write)(struct spool *spool); /* writes `batch` */
    enum outcome outcome;
    int64_t roll_ms; /* how long a line waits at most */
    struct batch batch;

    /* Private to spool.c. */
    struct items gathered;
    size_t count;
    size_t bytes;
    int64_t since_tick;
    struct activity writing;
};

void spool_init(struct spool *spool);
/* Ends the item's attempt, and lets go of its record. Takes over `line`. */
void spool_add(struct spool *spool, struct item *item, struct buffer *line);
void spool_advance(struct spool *spool);
