/* Goes through an archive's folders and files in name order. Reading and purging share it, so that
 * a purge searches every file that a reader would read. The caller does the I/O. */
#pragma once

#include "persist/sinks/archive/storage.h"

#define WALK_BAD_NAME "its name does not end in " STORAGE_RECORDS_SUFFIX

struct archive_walk {
    /* Folders of days and hours outside these starts are passed over. */
    int64_t since_ms;
    int64_t upto_ms;
    struct buffer pending; /* a stack of the paths that are left, each followed by a NUL */
};

/* Begins at the top folder. End it even if this fails. */
actstore_error *archive_walk_begin(struct archive_walk *walk, int64_t since_ms, int64_t upto_ms);
void archive_walk_end(struct archive_walk *walk);

/* Lends the path that is next, until the walk moves on. NULL if there is none. */
const char *archive_walk_path(const struct archive_walk *walk);
/* Moves on from a file. */
void archive_walk_pass(struct archive_walk *walk);
/* Moves into a folder, given its listing. A failure changes nothing. */
actstore_error *archive_walk_enter(struct archive_walk *walk, const struct storage *storage,
                                   const struct buffer *listing);

/* The error for a place that has nothing of an archive. */
actstore_error *archive_missing(const struct storage *storage);

static inline bool archive_path_is_folder(const char *path)
{
    return !*path || span_ends_with(span_of(path), "/");
}

static inline bool archive_path_has_records(const char *path)
{
    return span_ends_with(span_of(path), STORAGE_RECORDS_SUFFIX);
}
