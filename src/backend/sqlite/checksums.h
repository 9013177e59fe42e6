/* A SQLite VFS that keeps a checksum in the last bytes of every page, in the file and in its log.
 *
 * SQLite notices damage only where it breaks the structure of a page. A changed byte in a record or
 * an index entry would give a wrong answer. With this layer it gives an error.
 *
 * The checksum is added on the way to the disk and set back to zero on the way from it, so SQLite
 * never sees it. That matters in the log: SQLite sums each frame before handing it over, and checks
 * that sum after a crash.
 *
 * Another program can read such a file. Any page that it writes counts as damaged. A whole page
 * that is merely out of date is not noticed. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

enum {
    CHECKED_PAGE_BYTES = 8192, /* the file must have this page size */
    CHECKSUM_BYTES = 8         /* and reserve this much of each page */
};

struct checksums {
    bool found_damage; /* set by a read that fails its check, also inside a checkpoint */

    /* Private to checksums.c. */
    sqlite3_vfs vfs;
    sqlite3_vfs *base;
    char name[32];
};

/* As sqlite3_open_v2. `checksums` must stay where it is until the connection is closed. */
int checksums_open(struct checksums *checksums, const char *path, int flags, sqlite3 **out);
