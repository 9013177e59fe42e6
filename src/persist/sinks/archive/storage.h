/* Where an archive keeps its files. Every call ends with its job, whatever the storage does. */
#pragma once

#include "io/call.h"

#define STORAGE_VERSION_SIZE 64

struct storage_file {
    struct call call;
    const char *name; /* relative, with '/' between its parts */
    /* Out from read, and in to write. The caller frees it, and finds it unchanged after a write
     * that failed, unless the job has ended. */
    struct buffer content;
    /* Out from read, and "" if there is no such file. A `conditional` write is ACTSTORE_CONFLICT
     * unless the file still has this version. */
    char version[STORAGE_VERSION_SIZE];
    bool conditional;
};

struct storage;

struct storage_ops {
    /* Creates the place if need be, and fails unless it can be written. Comes first. */
    void (*open)(struct storage *storage, struct call *call);
    /* For small files. A missing one is no error. */
    void (*read)(struct storage *storage, struct storage_file *file);
    /* A reader sees the whole file or none of it, and on success it is durable. */
    void (*write)(struct storage *storage, struct storage_file *file);
    /* Only when no call is in flight. */
    void (*close)(struct storage *storage);
};

struct storage {
    const struct storage_ops *ops;
    const char *location; /* names it in messages. For an open folder, this is the real path. */
    bool had_records;     /* when it was opened */
};

/* A folder on this machine. Does no I/O. Unless `threaded`, its calls block. */
actstore_error *folder_storage_new(const char *path, bool threaded, struct storage **out);
