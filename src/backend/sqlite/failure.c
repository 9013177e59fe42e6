#include "backend/sqlite/failure.h"

#include <errno.h>

actstore_error *failure_in_file(const struct database *database, actstore_error *error)
{
    return error_context(error, "SQLite file \"%s\"", database->path);
}

static actstore_error *describe_errno(const struct database *database, int number)
{
    switch (number) {
    case ENOMEM:
        return error_no_memory();
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return error_new(ACTSTORE_FULL, "the disk is full, or a size limit was reached (%s)",
                         strerror(number));
    case EACCES:
    case EPERM:
    case EROFS:
        return error_new(ACTSTORE_DENIED, "%s; check the permissions of the file and its folder",
                         strerror(number));
    case ENOENT:
    case ENOTDIR:
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
        return error_new(ACTSTORE_INVALID, "%s; \"%s\" must name a file in a folder that exists",
                         strerror(number), database_setting(database));
    default:
        return error_new(ACTSTORE_UNAVAILABLE, "cannot be read or written (%s)", strerror(number));
    }
}

static actstore_error *describe_code(const struct database *database, int code, int number)
{
    switch (code & 0xff) {
    case SQLITE_NOMEM:
        return error_no_memory();
    case SQLITE_BUSY:
    case SQLITE_PROTOCOL:
        return error_new(ACTSTORE_BUSY, "another connection holds its lock");
    case SQLITE_FULL:
        return describe_errno(database, ENOSPC);
    case SQLITE_READONLY:
    case SQLITE_PERM:
        return error_new(ACTSTORE_DENIED, "read-only; this needs permission to write the file, its "
                                          "-wal and -shm files and their folder");
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        return describe_errno(database, code == SQLITE_IOERR_NOMEM ? ENOMEM
                                        : number                   ? number
                                                                   : EIO);
    case SQLITE_NOTADB:
        return error_new(ACTSTORE_CORRUPT, "not a database, or its header is corrupt");
    case SQLITE_TOOBIG:
        return error_new(ACTSTORE_TOO_LARGE, "%s", sqlite3_errstr(code));
    case SQLITE_CORRUPT:
    /* The statements are fixed, so these two mean that the tables are not as they were made. */
    case SQLITE_ERROR:
    case SQLITE_CONSTRAINT:
        return error_new(ACTSTORE_CORRUPT, "corrupt (%s); restore it from a backup",
                         sqlite3_errmsg(database->connection));
    default:
        return error_new(ACTSTORE_UNAVAILABLE, "%s", sqlite3_errstr(code));
    }
}

actstore_error *failure_of_sqlite(const struct database *database, int code)
{
    if (code == SQLITE_OK) {
        return NULL;
    }
    /* sqlite3_system_errno misses a failed commit, which is where a full disk shows. */
    actstore_error *error = describe_code(database, code, errno);
    if (database->view_file && (code == SQLITE_IOERR_DATA || error_is(error, ACTSTORE_CORRUPT))) {
        actstore_error_free(error);
        database->view_file->is_damaged = true;
        error = error_new(ACTSTORE_UNAVAILABLE, "it is damaged, and will be rebuilt");
    }
    return failure_in_file(database, error);
}

actstore_error *failure_of_system(const struct database *database, int number)
{
    return failure_in_file(database, describe_errno(database, number));
}
