/* Storage in a folder. A file is written whole under a temporary name, synced and renamed. */
#include "io/worker.h"
#include "persist/files.h"
#include "persist/sinks/archive/storage.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Spark passes over names that begin with a dot, and no pattern for *.gz matches these. */
#define TEMPORARY_PREFIX ".actstore-"
#define LOCK_NAME ".actstore.lock"
#define FOLDER_MODE 0750
#define FILE_MODE 0640
#define PATH_ROOM (2 * PATH_MAX)

struct folder {
    struct storage storage;
    struct storage_options options;
    char path[PATH_MAX];
};

/* All that one call touches on its thread. */
struct task {
    char folder[PATH_MAX];
    char path[PATH_ROOM];
    enum storage_use use;
    uint64_t random;
    struct buffer content;
    char version[STORAGE_VERSION_SIZE];
    bool conditional;
    bool had_records;
};

/* The loop's side of that call. */
struct pending {
    struct blocking_call blocking;
    struct folder *folder;
    struct call *call;
    struct storage_file *file; /* NULL when opening */
};

/* ---- On the thread ---- */

/* A writer keeps its temporary locked, so one that is not was left by a crash. */
static void remove_if_stale(int folder_fd, const char *name)
{
    int fd = openat(folder_fd, name, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0) {
        return;
    }
    if (flock(fd, LOCK_EX | LOCK_NB) == 0) {
        unlinkat(folder_fd, name, 0);
    }
    close(fd);
}

static void tidy_folder(struct task *task)
{
    DIR *listing = opendir(task->folder);
    if (!listing) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(listing));) {
        task->had_records |= span_starts_with(span_of(entry->d_name), STORAGE_RECORDS_PREFIX);
        if (task->use != STORAGE_READ &&
            span_starts_with(span_of(entry->d_name), TEMPORARY_PREFIX)) {
            remove_if_stale(dirfd(listing), entry->d_name);
        }
    }
    closedir(listing);
}

static actstore_error *run_open(void *state)
{
    struct task *task = state;
    char real[PATH_MAX];
    if (task->use != STORAGE_CREATE && access(task->folder, F_OK) != 0 && errno == ENOENT) {
        return error_new(ACTSTORE_SETUP, "there is no folder %s", task->folder);
    }
    actstore_error *error = folder_make(task->folder, FOLDER_MODE);
    error = error ? error : folder_sync(task->folder);
    if (error) {
        return error;
    }
    bool writes = task->use != STORAGE_READ;
    if (!realpath(task->folder, real) || access(real, (writes ? W_OK : R_OK) | X_OK) != 0) {
        return file_error(writes ? "write in" : "read", task->folder);
    }
    snprintf(task->folder, sizeof task->folder, "%s", real);
    tidy_folder(task);
    return NULL;
}

static actstore_error *read_whole(const char *path, struct buffer *content,
                                  char version[STORAGE_VERSION_SIZE])
{
    *version = '\0';
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return errno == ENOENT ? NULL : file_error("open", path);
    }
    char chunk[32 << 10];
    ssize_t count = 0;
    while (!content->failed && (count = read(fd, chunk, sizeof chunk)) > 0) {
        buffer_append(content, chunk, (size_t)count);
    }
    actstore_error *error = count < 0 ? file_error("read", path) : NULL;
    close(fd);
    snprintf(version, STORAGE_VERSION_SIZE, "%016" PRIx64,
             hash_bytes(buffer_text(content), content->length));
    return error || !content->failed ? error : error_no_memory();
}

static actstore_error *run_read(void *state)
{
    struct task *task = state;
    return read_whole(task->path, &task->content, task->version);
}

/* A purge may be run by root, and must not leave files that the archive's persister cannot read.
 * Another user can only give them the folder's group. */
static void give_to_owner(const struct task *task, int fd)
{
    struct stat folder;
    if (task->use == STORAGE_CHANGE && stat(task->folder, &folder) == 0) {
        (void)!fchown(fd, geteuid() == 0 ? folder.st_uid : (uid_t)-1, folder.st_gid);
    }
}

static actstore_error *rename_into_place(const struct task *task, const char *temporary)
{
    return rename(temporary, task->path) == 0 ? NULL : file_error("write", task->path);
}

/* The lock is held for one read and a rename, so a stopped process seldom holds it. */
static actstore_error *rename_if_unchanged(const struct task *task, const char *temporary)
{
    char path[PATH_ROOM];
    snprintf(path, sizeof path, "%s/" LOCK_NAME, task->folder);
    int lock = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
    if (lock >= 0) {
        give_to_owner(task, lock);
    } else if (errno == EEXIST) {
        lock = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    }
    if (lock < 0) {
        return file_error("create", path);
    }
    flock(lock, LOCK_EX);
    struct buffer found = {0};
    char version[STORAGE_VERSION_SIZE];
    actstore_error *error = read_whole(task->path, &found, version);
    if (!error) {
        error = strcmp(version, task->version) == 0
                    ? rename_into_place(task, temporary)
                    : error_new(ACTSTORE_CONFLICT, "%s has changed", task->path);
    }
    flock(lock, LOCK_UN); /* closing would not release it if the host has forked meanwhile */
    close(lock);
    buffer_free(&found);
    return error;
}

static actstore_error *write_whole(const struct task *task)
{
    char temporary[PATH_ROOM];
    snprintf(temporary, sizeof temporary, "%s/" TEMPORARY_PREFIX "%016" PRIx64 ".tmp", task->folder,
             task->random);
    int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
    if (fd < 0) {
        return file_error("create", temporary);
    }
    flock(fd, LOCK_EX);
    give_to_owner(task, fd);
    actstore_error *error =
        file_write_synced(fd, buffer_span(&task->content))
            ? (task->conditional ? rename_if_unchanged : rename_into_place)(task, temporary)
            : file_error("write", task->path);
    if (error) {
        unlink(temporary);
    }
    close(fd);
    return error;
}

static actstore_error *run_write(void *state)
{
    struct task *task = state;
    char copy[PATH_ROOM];
    memcpy(copy, task->path, sizeof copy);
    const char *parent = dirname(copy);
    if (!task->conditional) {
        tidy_folder(task); /* a standby outlives the crash that it takes over from */
    }
    actstore_error *error = folder_make(parent, FOLDER_MODE);
    error = error ? error : write_whole(task);
    return error ? error : folder_sync(parent);
}

static actstore_error *run_remove(void *state)
{
    struct task *task = state;
    if (unlink(task->path) != 0) {
        return errno == ENOENT ? NULL : file_error("remove", task->path);
    }
    return folder_sync(dirname(task->path));
}

/* A link counts as what it leads to. */
static bool is_folder(DIR *listing, const char *name)
{
    struct stat status;
    return fstatat(dirfd(listing), name, &status, 0) == 0 && S_ISDIR(status.st_mode);
}

static actstore_error *run_list(void *state)
{
    struct task *task = state;
    DIR *listing = opendir(task->path);
    if (!listing) {
        return errno == ENOENT ? NULL : file_error("list", task->path);
    }
    errno = 0;
    for (const struct dirent *entry; (entry = readdir(listing)); errno = 0) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
            buffer_printf(&task->content, "%s%s", entry->d_name,
                          is_folder(listing, entry->d_name) ? "/" : "");
            buffer_append(&task->content, "", 1);
        }
    }
    actstore_error *error = errno ? file_error("list", task->path) : NULL;
    closedir(listing);
    return error || !task->content.failed ? error : error_no_memory();
}

static void *discard_task(void *state)
{
    struct task *task = state;
    buffer_free(&task->content);
    free(task);
    return NULL;
}

/* ---- On the loop ---- */

static void on_done(struct call *call, actstore_error *error)
{
    struct pending *pending = call->user;
    struct task *task = pending->blocking.state;
    if (task && pending->file) {
        pending->file->content = task->content;
        memcpy(pending->file->version, task->version, sizeof task->version);
    } else if (task) {
        memcpy(pending->folder->path, task->folder, sizeof task->folder);
        pending->folder->storage.had_records = task->had_records;
    }
    call_finish(pending->call, error);
    free(task);
    free(pending);
}

static void start(struct storage *storage, struct call *call, struct storage_file *file,
                  actstore_error *(*run)(void *state))
{
    struct folder *folder = CONTAINER_OF(storage, struct folder, storage);
    struct job *job = call->job;
    struct pending *pending = malloc(sizeof *pending);
    struct task *task = pending ? calloc(1, sizeof *task) : NULL;
    if (!task) {
        free(pending);
        call_finish(call, error_no_memory());
        return;
    }
    memcpy(task->folder, folder->path, sizeof task->folder);
    task->use = folder->options.use;
    if (file) {
        snprintf(task->path, sizeof task->path, "%s/%s", folder->path, file->name);
        memcpy(task->version, file->version, sizeof task->version);
        task->conditional = file->conditional;
        task->random = runtime_random(job->runtime);
        task->content = file->content;
        file->content = (struct buffer){0};
    }
    *pending = (struct pending){.blocking = {.call = call_new(job, on_done, pending),
                                             .run = run,
                                             .discard = discard_task,
                                             .state = task},
                                .folder = folder,
                                .call = call,
                                .file = file};
    run_blocking(&pending->blocking, folder->options.threaded);
}

static void folder_open(struct storage *storage, struct call *call)
{
    start(storage, call, NULL, run_open);
}

static void folder_read(struct storage *storage, struct storage_file *file)
{
    start(storage, &file->call, file, run_read);
}

static void folder_write(struct storage *storage, struct storage_file *file)
{
    start(storage, &file->call, file, run_write);
}

static void folder_remove(struct storage *storage, struct storage_file *file)
{
    start(storage, &file->call, file, run_remove);
}

static void folder_list(struct storage *storage, struct storage_file *folder)
{
    start(storage, &folder->call, folder, run_list);
}

static void folder_close(struct storage *storage)
{
    free(CONTAINER_OF(storage, struct folder, storage));
}

actstore_error *folder_storage_new(const char *path, struct storage_options options,
                                   struct storage **out)
{
    static const struct storage_ops ops = {.open = folder_open,
                                           .read = folder_read,
                                           .write = folder_write,
                                           .remove = folder_remove,
                                           .list = folder_list,
                                           .close = folder_close};
    if (strlen(path) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return file_error("create", "the archive's folder");
    }
    struct folder *folder = malloc(sizeof *folder);
    if (!folder) {
        return error_no_memory();
    }
    *folder =
        (struct folder){.storage = {.ops = &ops, .location = folder->path}, .options = options};
    snprintf(folder->path, sizeof folder->path, "%s", path);
    *out = &folder->storage;
    return NULL;
}
