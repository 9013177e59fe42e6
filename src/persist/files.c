#include "persist/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static actstore_status status_of(int number)
{
    switch (number) {
    case EACCES:
    case EPERM:
    case EROFS:
        return ACTSTORE_DENIED;
    case ENOTDIR:
    case ENAMETOOLONG:
        return ACTSTORE_SETUP;
    case ENOSPC:
    case EDQUOT:
        return ACTSTORE_FULL;
    default:
        return ACTSTORE_UNAVAILABLE;
    }
}

actstore_error *file_error(const char *verb, const char *path)
{
    return error_new(status_of(errno), "cannot %s %s: %m", verb, path);
}

bool file_write_synced(int fd, struct span bytes)
{
    for (size_t done = 0; done < bytes.length;) {
        ssize_t written = write(fd, bytes.data + done, bytes.length - done);
        if (written <= 0) {
            return false;
        }
        done += (size_t)written;
    }
    return fsync(fd) == 0;
}

actstore_error *folder_sync(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        return file_error("open", path);
    }
    actstore_error *error = fsync(fd) == 0 ? NULL : file_error("sync", path);
    close(fd);
    return error;
}

actstore_error *folder_make(const char *path, mode_t mode)
{
    if (access(path, F_OK) == 0) {
        return NULL;
    }
    if (errno != ENOENT || !*path) {
        return file_error("create", path);
    }
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    const char *parent = dirname(copy);
    actstore_error *error = folder_make(parent, mode);
    if (!error && mkdir(path, mode) != 0 && errno != EEXIST) {
        error = file_error("create", path);
    }
    return error ? error : folder_sync(parent);
}
