/* The archive: gzipped JSON Lines in a folder for each hour of `start`. */
#pragma once

#include "io/worker.h"
#include "persist/sinks/archive/state_file.h"
#include "persist/spool.h"

#define ARCHIVE_NAME_SIZE 96

struct archive {
    struct storage *storage;
    struct spool spool;
    struct state_file bookmark;
    bool opening;
    bool open; /* the source waits for this */

    /* Private to archive.c. */
    struct call open_call;
    struct item **sorted; /* the batch that is being written, by hour */
    size_t taken;         /* how many of those have given up their lines */
    struct blocking_call compressing;
    struct storage_file file; /* without content until the next hour is compressed */
    char file_name[ARCHIVE_NAME_SIZE];
};

/* Sets persister->archive, also on failure. Does no I/O. */
actstore_error *archive_new(struct persister *persister);
/* Starts opening its storage. A failure ends the persister. */
void archive_open(struct archive *archive);
/* For changes: whether such a TTL has run out on what the primary stored at that time. */
bool archive_has_expired(const struct archive *archive, int64_t written_ms, int64_t ttl_ms);
/* Accepts NULL. */
void archive_free(struct archive *archive);
