#include "persist/sinks/archive/walk.h"

#include "base/timestamp.h"

#include <stdio.h>
#include <stdlib.h>

#define HOUR_PREFIX "hour="

actstore_error *archive_walk_begin(struct archive_walk *walk, int64_t since_ms, int64_t upto_ms)
{
    *walk = (struct archive_walk){.since_ms = since_ms, .upto_ms = upto_ms};
    buffer_append(&walk->pending, "", 1);
    return walk->pending.failed ? error_no_memory() : NULL;
}

void archive_walk_end(struct archive_walk *walk)
{
    buffer_free(&walk->pending);
}

static size_t top_offset(const struct buffer *stack)
{
    const char *before = memrchr(stack->data, '\0', stack->length - 1);
    return before ? (size_t)(before + 1 - stack->data) : 0;
}

const char *archive_walk_path(const struct archive_walk *walk)
{
    return walk->pending.length ? walk->pending.data + top_offset(&walk->pending) : NULL;
}

void archive_walk_pass(struct archive_walk *walk)
{
    walk->pending.length = top_offset(&walk->pending);
}

/* Records are filed by the hour of their start. False only if the path names a day, or an hour of
 * one, that lies outside the times. */
static bool may_match(const struct archive_walk *walk, const char *path)
{
    char day[16] = "";
    char hour[4] = "00";
    char time[TIMESTAMP_SIZE];
    int64_t from_ms = 0;
    int fields = sscanf(path, STORAGE_RECORDS_PREFIX "%10[0-9-]/" HOUR_PREFIX "%2[0-9]", day, hour);
    snprintf(time, sizeof time, "%sT%s:00:00Z", day, hour);
    return !parse_iso_time(span_of(time), &from_ms) ||
           (from_ms <= walk->upto_ms &&
            from_ms + (fields == 2 ? HOUR_MS : DAY_MS) > walk->since_ms);
}

/* The location may be one of an archive's own folders. Beside an archive's files, its top may hold
 * anything, and readers of Hive's layout pass over names that begin with a dot or an underscore. */
static bool is_wanted(const char *folder, const char *name)
{
    if (*folder || *name == '.' || *name == '_') {
        return *name != '.' && *name != '_';
    }
    return span_starts_with(span_of(name), STORAGE_RECORDS_PREFIX) ||
           span_starts_with(span_of(name), HOUR_PREFIX) || archive_path_has_records(name);
}

static int compare_descending(const void *a, const void *b)
{
    return strcmp(*(const char *const *)b, *(const char *const *)a);
}

actstore_error *archive_missing(const struct storage *storage)
{
    return error_new(ACTSTORE_SETUP,
                     "%s is no archive: it has neither " STORAGE_STATE_FILE
                     " nor a " STORAGE_RECORDS_PREFIX " folder",
                     storage->location);
}

actstore_error *archive_walk_enter(struct archive_walk *walk, const struct storage *storage,
                                   const struct buffer *listing)
{
    size_t folder_offset = top_offset(&walk->pending);
    const char *folder = walk->pending.data + folder_offset;
    struct buffer names = {0};
    struct buffer stack = {0};
    bool is_archive = *folder;
    for (size_t at = 0; at < listing->length; at += strlen(listing->data + at) + 1) {
        const char *name = listing->data + at;
        if (is_wanted(folder, name)) {
            buffer_append(&names, &name, sizeof name);
            is_archive = true;
        }
        is_archive |= strcmp(name, STORAGE_STATE_FILE) == 0;
    }
    const char **sorted = (void *)names.data;
    size_t count = names.length / sizeof *sorted;
    if (count > 0) {
        qsort(sorted, count, sizeof *sorted, compare_descending);
    }
    buffer_append(&stack, walk->pending.data, folder_offset);
    for (size_t i = 0; i < count && !stack.failed; i++) {
        size_t offset = stack.length;
        buffer_printf(&stack, "%s%s", folder, sorted[i]);
        buffer_append(&stack, "", 1);
        if (!stack.failed && !may_match(walk, stack.data + offset)) {
            stack.length = offset;
        }
    }
    bool failed = names.failed || stack.failed;
    buffer_free(&names);
    if (failed || !is_archive) {
        buffer_free(&stack);
        return failed ? error_no_memory() : archive_missing(storage);
    }
    buffer_free(&walk->pending);
    walk->pending = stack;
    return NULL;
}
