/* The file of a local view. It is a cache, so there is one cure for whatever goes wrong with it:
 * delete it, and create an empty one. That takes the same time at any size, and needs nothing in
 * the old file to be readable. It is done when the file is damaged (checksums.h), has another
 * format, or must be cleared.
 *
 * Other processes may have the old file open. Each transaction first checks that the path still
 * leads to the file that it has, and otherwise opens the new one. The same check finds a file that
 * somebody has deleted, and makes up for an open that failed on a full disk.
 *
 * SQLite finds a file's log and shared memory by their names, so a process that opened the three
 * while another replaced them could get a mixture. Both therefore hold a lock on the folder.
 *
 * Nothing is ever synced. A process that is killed loses nothing by that, but after a power cut any
 * page may be out of date. So a file's version covers the kernel's boot id as well as its tables,
 * and one from before the last boot counts as having another format.
 *
 * Only a local view is ever deleted. It is known by the application id in its header, or, if that
 * is damaged, by a mark on its second page. Both are read without SQLite's help, which could write
 * to somebody else's database in order to recover it. */
#pragma once

#include "backend/sqlite/checksums.h"
#include "base/error.h"

#include <limits.h>
#include <sys/types.h>

struct database;

struct view_file {
    /* -1, or a descriptor that only keeps the open file in being. Closing this kind (O_PATH) does
     * not drop the process's locks. */
    int pin;
    bool is_damaged;

    /* Private to view_file.c. */
    char path[PATH_MAX]; /* absolute, without links; empty for :memory: */
    char log_path[PATH_MAX + 4];
    ino_t inode, log_inode;
    int version;
    bool knows_boot;
    bool is_unwanted;
    struct checksums checksums;
    actstore_error *failure; /* of the last attempt to open it, which stands until retry_tick */
    int64_t retry_tick;
};

/* Fails only for what the user must put right, such as a path that names some other file. */
actstore_error *view_file_open(struct database *database);
/* Before each transaction: gives the database a connection to a sound file. ACTSTORE_BUSY while
 * another process holds the folder's lock. */
actstore_error *view_file_ensure(struct database *database);
/* Has the next transaction replace the file with an empty one. */
void view_file_abandon(struct database *database);
/* Also after a failed view_file_open. */
void view_file_close(struct database *database);
