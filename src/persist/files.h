/* Durable files. These block. */
#pragma once

#include "base/error.h"
#include "base/span.h"

#include <stdbool.h>
#include <sys/types.h>

/* For the failure in errno. `verb` completes "cannot ... PATH". */
actstore_error *file_error(const char *verb, const char *path);
/* False, with errno set, unless all of `bytes` is on the disk. */
bool file_write_synced(int fd, struct span bytes);
/* Creates a folder and those above it, each synced into its parent. */
actstore_error *folder_make(const char *path, mode_t mode);
actstore_error *folder_sync(const char *path);
