/* Keeps a slow read from holding up the rest of the handle.
 *
 * SQLite runs on the I/O thread, so nothing else happens while it counts a million rows. Threads of
 * their own would not help a `:memory:` store, which has only one connection, and their long
 * transactions would keep the log from starting over and a fork waiting. So a read that may be long
 * is done in *slices*. Each is a short transaction that carries on where the last one stopped. A
 * slice is measured in rows and bytes, not in time, so that a simulation repeats exactly.
 *
 * The first slice runs at once, and holds an ordinary page. A read that needs more is *slow*, and
 * waits for three things before each further slice:
 * - A place. A namespace has only a few, and a read keeps its place until it ends. Otherwise fifty
 *   reads would each hold a part of their answers in memory, and might all time out together.
 * - A turn. There is one, and it goes round the namespaces, however many reads each has.
 * - The loop, which first serves whatever has arrived during the last slice.
 *
 * If that work took long, as commits do, the next slice is larger in proportion. Otherwise a steady
 * stream of writes would starve the read, and whoever waits for those commits will hardly notice.
 *
 * Fifty ordinary pages in a row would hold others up as long as one slow read. So a namespace has
 * one *entry*, which a first slice needs. A small one gives it back at once. A large one keeps it
 * until its caller has been told, and reads that had to wait for the entry let the loop go first.
 *
 * A slice never ends inside a record, so others do wait while one large record is loaded. */
#pragma once

#include "io/fair_queue.h"

/* What a slice may still do. */
struct slice {
    int64_t rows;
    int64_t bytes;
};

/* What the slow reads of one connection share. */
struct slicer {
    struct slice first, later; /* tests make them smaller */

    /* Private to slices.c. */
    struct loop *loop;
    struct fair_queue entries, places, turns;
};

/* Zero-initialised holds nothing. */
struct sliced_read {
    struct slice slice; /* what its present slice may still do */

    /* Private to slices.c. */
    struct slicer *slicer;
    bool has_begun;
    struct job job;
    struct turn entry, place, turn;
};

void slicer_init(struct slicer *slicer, struct loop *loop);
/* Only when every read has ended. */
void slicer_free(struct slicer *slicer);

/* True if the read may do its first slice at once; otherwise it must wait. `ns` may be NULL. */
bool sliced_read_begin(struct sliced_read *read, struct slicer *slicer, struct job *job,
                       const char *ns);
/* After each slice. Accepts a read that is not done in slices. */
void sliced_read_pause(struct sliced_read *read);
/* Finishes `call` when the read may do its next slice. */
void sliced_read_wait(struct sliced_read *read, struct call *call);
/* Also for a read that never began. */
void sliced_read_end(struct sliced_read *read);

/* Counts a row that was examined, and the bytes loaded from it. False if that ends the slice. */
bool slice_spend(struct slice *slice, size_t loaded_bytes);
