/* Goes through an archive's folders in name order, and gives one file's matches in each batch.
 *
 * Records are filed by the hour of their start, so a folder outside the query's times is not even
 * listed. A path leaves the stack only once its step has succeeded, so a failure loses nothing. The
 * exception is a damaged file, which would never succeed: its sound lines are delivered, and the
 * next call reports it and moves on. */
#include "persist/sinks/archive/reader.h"

#include "base/timestamp.h"
#include "io/coroutine.h"
#include "io/worker.h"
#include "persist/sinks/archive/gzip.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define HOUR_PREFIX "hour="

struct selection {
    char ns[NAME_SIZE]; /* "" for all */
    struct filter filter;
    int64_t since_ms;
    int64_t upto_ms;
};

struct archive_reader {
    struct stream stream;
    struct storage *storage;
    bool threaded;
    bool is_open;
    struct selection selection;
    struct buffer pending;  /* a stack of the paths that are left, each followed by a NUL */
    actstore_error *damage; /* of the last file, yet to be reported */
};

/* All that one file's worker thread touches. */
struct selecting {
    struct selection selection;
    struct buffer gzipped;
    struct rows rows;
    uint64_t lines;
    actstore_error *damage; /* the first */
    actstore_error *failure;
};

struct reading {
    struct coroutine co;
    struct archive_reader *reader;
    struct stream_batch *batch;
    struct buffer path;
    struct storage_file file;
    struct blocking_call selecting;
};

/* ---- On the thread ---- */

/* Looking at two members is much quicker than checking a record. A line without them is checked. */
static bool is_passed_over(const struct selection *selection, struct span line)
{
    char ns[NAME_SIZE];
    struct span name = json_decode(json_inside(json_member(line, "namespace")), ns, sizeof ns);
    int64_t start_ms = 0;
    return (*selection->ns && name.length > 0 && !span_is(name, selection->ns)) ||
           (json_integer(json_member(line, "start"), &start_ms) &&
            (start_ms < selection->since_ms || start_ms > selection->upto_ms));
}

static bool is_selected(const struct selection *selection, const struct record *record)
{
    return (!*selection->ns || strcmp(record->ns, selection->ns) == 0) &&
           record->start_ms >= selection->since_ms && record->start_ms <= selection->upto_ms &&
           filter_matches(&selection->filter, record);
}

static void select_line(void *user, struct span line)
{
    struct selecting *self = user;
    struct record *record = NULL;
    self->lines++;
    if (self->failure || is_passed_over(&self->selection, line)) {
        return;
    }
    actstore_error *error = record_import(line, &record);
    if (record && is_selected(&self->selection, record)) {
        self->failure = rows_add(&self->rows, row_of(record, 0));
    } else if (error_is(error, ACTSTORE_NO_MEMORY)) {
        self->failure = error;
    } else if (error && !self->damage) {
        self->damage = error_context(error, "line %" PRIu64, self->lines);
    } else {
        actstore_error_free(error);
        record_release(record);
    }
}

static actstore_error *select_lines(void *state)
{
    struct selecting *self = state;
    actstore_error *error = gzip_read_lines(buffer_span(&self->gzipped), select_line, self);
    buffer_free(&self->gzipped);
    if (error_is(error, ACTSTORE_CORRUPT)) {
        actstore_error_free(self->damage);
        self->damage = error;
        error = NULL;
    }
    return error || !self->failure ? error : error_copy(self->failure);
}

static void *discard_selecting(void *state)
{
    struct selecting *self = state;
    buffer_free(&self->gzipped);
    rows_free(&self->rows);
    actstore_error_free(self->damage);
    actstore_error_free(self->failure);
    free(self);
    return NULL;
}

/* ---- The tree ---- */

/* False only if the path names a day, or an hour of one, that lies outside the times. */
static bool may_match(const struct selection *selection, const char *path)
{
    char day[16] = "";
    char hour[4] = "00";
    char time[TIMESTAMP_SIZE];
    int64_t from_ms = 0;
    int fields = sscanf(path, STORAGE_RECORDS_PREFIX "%10[0-9-]/" HOUR_PREFIX "%2[0-9]", day, hour);
    snprintf(time, sizeof time, "%sT%s:00:00Z", day, hour);
    return !parse_iso_time(span_of(time), &from_ms) ||
           (from_ms <= selection->upto_ms &&
            from_ms + (fields == 2 ? HOUR_MS : DAY_MS) > selection->since_ms);
}

/* The location may be one of an archive's own folders. Beside an archive's files, its top may hold
 * anything, and readers of Hive's layout pass over names that begin with a dot or an underscore. */
static bool is_wanted(const char *folder, const char *name)
{
    if (*folder || *name == '.' || *name == '_') {
        return *name != '.' && *name != '_';
    }
    return span_starts_with(span_of(name), STORAGE_RECORDS_PREFIX) ||
           span_starts_with(span_of(name), HOUR_PREFIX) ||
           span_ends_with(span_of(name), STORAGE_RECORDS_SUFFIX);
}

static int compare_descending(const void *a, const void *b)
{
    return strcmp(*(const char *const *)b, *(const char *const *)a);
}

static size_t top_offset(const struct buffer *stack)
{
    const char *before = memrchr(stack->data, '\0', stack->length - 1);
    return before ? (size_t)(before + 1 - stack->data) : 0;
}

/* Replaces the folder at the top of the stack by its entries, or changes nothing. */
static actstore_error *push_listing(struct reading *self)
{
    struct archive_reader *reader = self->reader;
    const struct buffer *listing = &self->file.content;
    const char *folder = buffer_text(&self->path);
    struct buffer names = {0};
    struct buffer stack = {0};
    bool is_archive = *folder;
    for (size_t at = 0; at < listing->length; at += strlen(listing->data + at) + 1) {
        const char *name = listing->data + at;
        is_archive |= is_wanted(folder, name) || strcmp(name, STORAGE_STATE_FILE) == 0;
        buffer_append(&names, &name, is_wanted(folder, name) ? sizeof name : 0);
    }
    const char **sorted = (void *)names.data;
    size_t count = names.length / sizeof *sorted;
    if (count > 0) {
        qsort(sorted, count, sizeof *sorted, compare_descending);
    }
    buffer_append(&stack, reader->pending.data, top_offset(&reader->pending));
    for (size_t i = 0; i < count && !stack.failed; i++) {
        size_t offset = stack.length;
        buffer_printf(&stack, "%s%s", folder, sorted[i]);
        buffer_append(&stack, "", 1);
        if (!stack.failed && !may_match(&reader->selection, stack.data + offset)) {
            stack.length = offset;
        }
    }
    bool failed = names.failed || stack.failed;
    buffer_free(&names);
    if (failed || !is_archive) {
        buffer_free(&stack);
        return failed ? error_no_memory()
                      : error_new(ACTSTORE_SETUP,
                                  "%s is no archive: it has neither " STORAGE_STATE_FILE
                                  " nor a " STORAGE_RECORDS_PREFIX " folder",
                                  reader->storage->location);
    }
    buffer_free(&reader->pending);
    reader->pending = stack;
    return NULL;
}

/* ---- A batch ---- */

static void start_selecting(struct reading *self)
{
    struct selecting *selecting = calloc(1, sizeof *selecting);
    self->selecting = (struct blocking_call){.call = co_call(&self->co),
                                             .run = select_lines,
                                             .discard = discard_selecting,
                                             .state = selecting};
    if (!selecting) {
        call_finish(&self->selecting.call, error_no_memory());
        return;
    }
    selecting->selection = self->reader->selection;
    selecting->gzipped = self->file.content;
    self->file.content = (struct buffer){0};
    run_blocking(&self->selecting, self->reader->threaded);
}

/* Ends the step of the file at the top of the stack. `damage` is NULL if it was sound. */
static actstore_error *deliver_file(struct reading *self, const struct rows *rows,
                                    const char *damage)
{
    struct archive_reader *reader = self->reader;
    actstore_error *error = self->batch->deliver(self->batch, rows);
    if (!error) {
        reader->pending.length = top_offset(&reader->pending);
        reader->damage = damage ? error_new(ACTSTORE_CORRUPT, "%s/%s: %s",
                                            reader->storage->location, self->path.data, damage)
                                : NULL;
        self->batch->more = reader->pending.length > 0 || damage;
    }
    return error;
}

static actstore_error *deliver_nothing(struct reading *self)
{
    self->batch->more = self->reader->pending.length > 0;
    return self->batch->deliver(self->batch, &(struct rows){0});
}

static actstore_error *read_next(struct coroutine *co, actstore_error *error)
{
    struct reading *self = (struct reading *)co;
    struct archive_reader *reader = self->reader;
    struct storage *storage = reader->storage;
    const struct selecting *selected = self->selecting.state;

    CO_BEGIN(co);
    if (reader->damage || reader->pending.length == 0) {
        error = reader->damage;
        reader->damage = NULL;
        return error ? error : deliver_nothing(self);
    }
    if (!reader->is_open) {
        self->file.call = co_call(co);
        CO_TRY(co, storage->ops->open(storage, &self->file.call));
        reader->is_open = true;
    }
    buffer_append_text(&self->path, reader->pending.data + top_offset(&reader->pending));
    if (self->path.failed) {
        return error_no_memory();
    }
    self->file = (struct storage_file){.call = co_call(co), .name = buffer_text(&self->path)};
    if (self->path.length == 0 || span_ends_with(span_of(self->file.name), "/")) {
        CO_TRY(co, storage->ops->list(storage, &self->file));
        error = push_listing(self);
        return error ? error : deliver_nothing(self);
    }
    if (!span_ends_with(span_of(self->file.name), STORAGE_RECORDS_SUFFIX)) {
        return deliver_file(self, &(struct rows){0},
                            "its name does not end in " STORAGE_RECORDS_SUFFIX);
    }
    CO_TRY(co, storage->ops->read(storage, &self->file));
    if (!*self->file.version) {
        return deliver_file(self, &(struct rows){0}, NULL); /* removed since it was listed */
    }
    CO_TRY(co, start_selecting(self));
    return deliver_file(self, &selected->rows, selected->damage ? selected->damage->message : NULL);
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    struct reading *self = (struct reading *)co;
    if (self->selecting.state) {
        discard_selecting(self->selecting.state);
    }
    buffer_free(&self->file.content);
    buffer_free(&self->path);
}

static void next_batch(struct stream *stream, struct stream_batch *batch)
{
    struct reading *self = co_new(sizeof *self, &batch->call, read_next, clean_up);
    if (self) {
        self->reader = CONTAINER_OF(stream, struct archive_reader, stream);
        self->batch = batch;
        co_run(&self->co);
    }
}

static void free_reader(struct stream *stream)
{
    struct archive_reader *reader = CONTAINER_OF(stream, struct archive_reader, stream);
    if (reader->storage) {
        reader->storage->ops->close(reader->storage);
    }
    buffer_free(&reader->pending);
    actstore_error_free(reader->damage);
    free(reader);
}

actstore_error *archive_reader_new(const char *location, struct storage_options options,
                                   const struct query *query, struct stream **out)
{
    struct archive_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        return error_no_memory();
    }
    reader->stream = (struct stream){.next = next_batch, .free = free_reader};
    reader->threaded = options.threaded;
    reader->selection.since_ms = query->since_ms;
    reader->selection.upto_ms = query->upto_ms;
    snprintf(reader->selection.ns, NAME_SIZE, "%s", query->ns ? query->ns : "");
    if (query->filter) {
        reader->selection.filter = *query->filter;
    }
    buffer_append(&reader->pending, "", 1);
    actstore_error *error = reader->pending.failed
                                ? error_no_memory()
                                : storage_new(location, options, &reader->storage);
    if (error) {
        free_reader(&reader->stream);
    } else {
        *out = &reader->stream;
    }
    return error;
}
