/* Where an archive keeps its files. Every call ends with its job, whatever the storage does. */
#pragma once

#include "io/call.h"

#define STORAGE_VERSION_SIZE 64

/* What an archive has at its top. */
#define STORAGE_STATE_FILE ".actstore.json"
#define STORAGE_RECORDS_PREFIX "date="
/* How the name of each file of records ends. */
#define STORAGE_RECORDS_SUFFIX ".jsonl.gz"

/* What the user of a storage is going to do. */
enum storage_use {
    STORAGE_READ,
    STORAGE_CHANGE,
    STORAGE_CREATE /* change it, and create the place if it is missing */
};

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
    /* Comes first. Fails unless the place allows its use, with ACTSTORE_SETUP if it is missing. */
    void (*open)(struct storage *storage, struct call *call);
    /* Reads a whole file into memory. A missing one is no error. */
    void (*read)(struct storage *storage, struct storage_file *file);
    /* A reader sees the whole file or none of it, and on success it is durable. */
    void (*write)(struct storage *storage, struct storage_file *file);
    /* Durable on success. A missing file is no error. It is never conditional. */
    void (*remove)(struct storage *storage, struct storage_file *file);
    /* `name` is a folder, "" or with a last '/'. Gives as `content` the names directly in it, in no
     * order, each followed by a NUL. A folder's name ends with '/'. A missing folder is empty. */
    void (*list)(struct storage *storage, struct storage_file *folder);
    /* Only when no call is in flight. It only frees memory, so any thread may do it. */
    void (*close)(struct storage *storage);
};

struct storage {
    const struct storage_ops *ops;
    const char *location; /* names it in messages. For an open folder, this is the real path. */
    bool had_records;     /* when it was opened */
};

struct storage_options {
    struct runtime *runtime;
    enum storage_use use;
    bool threaded; /* as for run_blocking */
};

/* The storage that `location` names: what follows "archive:" in a sink. Does no I/O. */
actstore_error *storage_new(const char *location, struct storage_options options,
                            struct storage **out);

/* For storage_new: a container of Azure Blob storage, or a folder on this machine. */
actstore_error *blob_storage_new(const char *url, struct storage_options options,
                                 struct storage **out);
actstore_error *folder_storage_new(const char *path, struct storage_options options,
                                   struct storage **out);
