/* A batch becomes one file for each hour in it. Each is written whole under a temporary name, so
 * one file is open at a time and a failure can simply be tried again. */
#include "persist/archive.h"

#include "persist/deliver.h"
#include "persist/files.h"
#include "persist/rejects.h"
#include "persist/spool.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

/* Spark passes over names that begin with a dot, and no pattern for *.gz matches these. */
#define TEMPORARY_PREFIX ".actstore-"
#define FOLDER_MODE 0750
#define FILE_MODE 0640
#define NAME_ROOM 96

/* A writer keeps its temporary locked, so one that is not was left by a crash. */
static void remove_stale_temporaries(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (!span_starts_with(span_of(entry->d_name), TEMPORARY_PREFIX)) {
            continue;
        }
        int fd = openat(dirfd(listing), entry->d_name, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0) {
            continue;
        }
        if (flock(fd, LOCK_EX | LOCK_NB) == 0) {
            unlinkat(dirfd(listing), entry->d_name, 0);
        }
        close(fd);
    }
    closedir(listing);
}

static int64_t hour_of(const struct item *item)
{
    return item->row.key.start_ms / HOUR_MS;
}

static bool compress_lines(int fd, struct item *const *items, size_t count)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0) {
        return false;
    }
    gzFile file = gzdopen(copy, "wb");
    if (!file) {
        close(copy);
        return false;
    }
    bool sound = true;
    for (size_t i = 0; sound && i < count; i++) {
        sound = gzfwrite(items[i]->message.data, items[i]->message.length, 1, file) == 1;
    }
    return gzclose(file) == Z_OK && sound;
}

static actstore_error *write_whole(const char *temporary, const char *path,
                                   struct item *const *items, size_t count)
{
    int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
    if (fd < 0) {
        return file_error("create", temporary);
    }
    flock(fd, LOCK_EX);
    actstore_error *error = NULL;
    if (!compress_lines(fd, items, count) || fsync(fd) != 0 || rename(temporary, path) != 0) {
        error = file_error("write", path);
        unlink(temporary);
    }
    close(fd);
    return error;
}

static actstore_error *write_hour(const struct batch *batch, struct item *const *items,
                                  size_t count)
{
    time_t start_s = hour_of(items[0]) * (HOUR_MS / SECOND_MS);
    struct tm utc;
    char hour[NAME_ROOM];
    char name[NAME_ROOM];
    strftime(hour, sizeof hour, "date=%Y-%m-%d/hour=%H", gmtime_r(&start_s, &utc));
    snprintf(name, sizeof name, "%016" PRIx64 "-%06" PRIu64, batch->writer, batch->serial);

    char folder[PATH_MAX + NAME_ROOM];
    char temporary[PATH_MAX + 2 * NAME_ROOM];
    char path[PATH_MAX + 3 * NAME_ROOM];
    snprintf(folder, sizeof folder, "%s/%s", batch->folder, hour);
    snprintf(temporary, sizeof temporary, "%s/" TEMPORARY_PREFIX "%s.tmp", batch->folder, name);
    snprintf(path, sizeof path, "%s/part-%s.jsonl.gz", folder, name);
    actstore_error *error = folder_make(folder, FOLDER_MODE);
    error = error ? error : write_whole(temporary, path, items, count);
    error = error ? error : folder_sync(folder);
    for (size_t i = 0; !error && i < count; i++) {
        buffer_free(&items[i]->message);
    }
    return error;
}

static int compare_oldest_first(const void *a, const void *b)
{
    return sort_key_compare(&(*(struct item *const *)b)->row.key,
                            &(*(struct item *const *)a)->row.key);
}

static actstore_error *write_archive(struct batch *batch)
{
    struct item **items = calloc(batch->count, sizeof *items);
    if (!items) {
        return error_no_memory();
    }
    size_t count = 0;
    for (struct item *item = TAILQ_FIRST(&batch->items); item;
         item = TAILQ_NEXT(item, queue_link)) {
        if (item->message.length > 0) {
            items[count++] = item;
        }
    }
    qsort(items, count, sizeof *items, compare_oldest_first);
    remove_stale_temporaries(batch->folder);
    actstore_error *error = NULL;
    for (size_t first = 0, end = 0; !error && first < count; first = end) {
        while (end < count && hour_of(items[end]) == hour_of(items[first])) {
            end++;
        }
        error = write_hour(batch, items + first, end - first);
    }
    free(items);
    return error;
}

actstore_error *archive_open(struct persister *persister)
{
    static const struct spool_kind kind = {write_archive, OUTCOME_STORED};
    const char *given = persister->plan->folder;
    char folder[PATH_MAX];
    actstore_error *error = folder_make(given, FOLDER_MODE);
    error = error ? error : folder_sync(given);
    if (error) {
        return error;
    }
    if (!realpath(given, folder) || access(folder, W_OK | X_OK) != 0) {
        return file_error("write in", given);
    }
    remove_stale_temporaries(folder);
    return spool_open(persister, &kind, folder, persister->runtime->settings->archive_roll_ms,
                      &persister->archive);
}

static void on_unpacked(struct call *call, actstore_error *error)
{
    struct item *item = call->user;
    struct rows rows = item->attempt->step.unpack.rows;
    if (error_is(error, ACTSTORE_CORRUPT)) {
        buffer_clear(&item->message);
        record_render(item->row.record, FORM_STORED, &item->message);
        item_reject(item, error);
    } else if (error) {
        item_retry(item, error);
    } else if (rows.count == 0) {
        item_finish(item, OUTCOME_SKIPPED); /* deleted or expired meanwhile */
    } else {
        struct buffer line = {0};
        record_render(rows.items[0].record, FORM_STORED, &line);
        spool_add(item->persister->archive, item, &line);
    }
    rows_free(&rows);
}

void deliver_to_archive(struct item *item)
{
    if (!item->row.record) {
        item_finish(item, OUTCOME_SKIPPED);
        return;
    }
    struct unpack_step *step = &item->attempt->step.unpack;
    *step = (struct unpack_step){.unpack = {.call = item_call(item, on_unpacked),
                                            .rows = &step->rows,
                                            .detail = DETAIL_FULL}};
    actstore_error *error =
        rows_add(&step->rows, row_of(record_retain(item->row.record), item->row.written_ms));
    if (error) {
        call_finish(&step->unpack.call, error);
    } else {
        packing_unpack(item->persister->request->front, &step->unpack);
    }
}
