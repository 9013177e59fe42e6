/* The namespaces that were purged from an archive, and when, in the file ".actstore.purges":
 *
 *   {"SHA-256 of the namespace, in hex":1700000000000, ...}
 *
 * A persister may hold a namespace's records while it is purged, or read them from Kafka much
 * later. So a purge first adds to this list, and only then goes through the files. A persister
 * leaves out what the list covers, and reads the list again after writing a file. Either the purge
 * finds that file, or the persister finds the new entry and writes the file again. */
#pragma once

#include "persist/sinks/archive/storage.h"

/* Zero-initialised is empty. */
struct purges {
    struct storage_file file;
    int64_t latest_ms;
};

void purges_read(struct purges *purges, struct storage *storage, struct call *call);
/* Covers what the namespace had stored up to `at_ms`. */
void purges_add(struct purges *purges, struct storage *storage, const char *ns, int64_t at_ms,
                struct call *call);
/* Sets whether the list covers a line of the archive, whose record dates from `stored_ms`. */
actstore_error *purges_cover(const struct purges *purges, struct span line, int64_t stored_ms,
                             bool *covered);
void purges_free(struct purges *purges);
