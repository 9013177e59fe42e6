/* Goes through an archive, and gives one file's matches in each batch.
 *
 * The walk moves on only once a step has succeeded, so a failure loses nothing. The
 * exception is a damaged file, which would never succeed: its sound lines are delivered, and the
 * next call reports it and moves on. */
#include "persist/sinks/archive/reader.h"

#include "io/coroutine.h"
#include "io/worker.h"
#include "persist/sinks/archive/gzip.h"
#include "persist/sinks/archive/walk.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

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
    struct archive_walk walk;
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

/* Ends the step of the walk's present file. `damage` is NULL if it was sound. */
static actstore_error *deliver_file(struct reading *self, const struct rows *rows,
                                    const char *damage)
{
    struct archive_reader *reader = self->reader;
    actstore_error *error = self->batch->deliver(self->batch, rows);
    if (!error) {
        reader->damage = damage ? error_new(ACTSTORE_CORRUPT, "%s/%s: %s",
                                            reader->storage->location, self->file.name, damage)
                                : NULL;
        archive_walk_pass(&reader->walk);
        self->batch->more = archive_walk_path(&reader->walk) || damage;
    }
    return error;
}

static actstore_error *deliver_nothing(struct reading *self)
{
    self->batch->more = archive_walk_path(&self->reader->walk) != NULL;
    return self->batch->deliver(self->batch, &(struct rows){0});
}

static actstore_error *read_next(struct coroutine *co, actstore_error *error)
{
    struct reading *self = (struct reading *)co;
    struct archive_reader *reader = self->reader;
    struct storage *storage = reader->storage;
    const struct selecting *selected = self->selecting.state;

    CO_BEGIN(co);
    if (reader->damage || !archive_walk_path(&reader->walk)) {
        error = reader->damage;
        reader->damage = NULL;
        return error ? error : deliver_nothing(self);
    }
    if (!reader->is_open) {
        self->file.call = co_call(co);
        CO_TRY(co, storage->ops->open(storage, &self->file.call));
        reader->is_open = true;
    }
    self->file =
        (struct storage_file){.call = co_call(co), .name = archive_walk_path(&reader->walk)};
    if (archive_path_is_folder(self->file.name)) {
        CO_TRY(co, storage->ops->list(storage, &self->file));
        error = archive_walk_enter(&reader->walk, storage, &self->file.content);
        return error ? error : deliver_nothing(self);
    }
    if (!archive_path_has_records(self->file.name)) {
        return deliver_file(self, &(struct rows){0}, WALK_BAD_NAME);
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
    archive_walk_end(&reader->walk);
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
    actstore_error *error = archive_walk_begin(&reader->walk, query->since_ms, query->upto_ms);
    error = error ? error : storage_new(location, options, &reader->storage);
    if (error) {
        free_reader(&reader->stream);
    } else {
        *out = &reader->stream;
    }
    return error;
}
