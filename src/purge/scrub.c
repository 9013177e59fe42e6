/* Takes a namespace's lines out of an archive, one file at a time.
 *
 * A file that has such lines is replaced as a whole, and only if it has not changed meanwhile. The
 * other lines keep their bytes and their order. A file that cannot be read may hold such lines too,
 * so it fails the purge, though only after all the others have been gone through. */
#include "purge/steps.h"

#include "io/coroutine.h"
#include "io/worker.h"
#include "persist/sinks/archive/gzip.h"
#include "persist/sinks/archive/walk.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct scrubbing {
    struct coroutine co;
    struct purge *purge;
    struct storage *storage;
    struct archive_walk walk;
    struct storage_file file;
    struct blocking_call filtering;
    uint64_t unreadable;
};

/* All that one file's worker thread touches. */
struct filtering {
    char ns[NAME_SIZE];
    bool rewrite;
    struct buffer gzipped; /* in, and out if it has been rewritten */
    uint64_t dropped;
    uint64_t kept;
    struct gzip_writer writer;
};

/* ---- On the thread ---- */

static bool is_purged(const struct filtering *filtering, struct span line)
{
    char ns[NAME_SIZE];
    return span_is(json_decode(json_inside(json_member(line, "namespace")), ns, sizeof ns),
                   filtering->ns);
}

static void count_line(void *user, struct span line)
{
    struct filtering *filtering = user;
    ++*(is_purged(filtering, line) ? &filtering->dropped : &filtering->kept);
}

static void copy_line(void *user, struct span line)
{
    struct filtering *filtering = user;
    if (!is_purged(filtering, line)) {
        gzip_add(&filtering->writer, line);
    }
}

/* Most files have nothing to drop, and reading twice is much quicker than compressing. */
static actstore_error *filter_lines(void *state)
{
    struct filtering *filtering = state;
    struct span gzipped = buffer_span(&filtering->gzipped);
    actstore_error *error = gzip_read_lines(gzipped, count_line, filtering);
    if (error || !filtering->rewrite || filtering->dropped == 0) {
        return error;
    }
    struct buffer rest = {0};
    gzip_begin(&filtering->writer, &rest);
    error = gzip_read_lines(gzipped, copy_line, filtering);
    gzip_end(&filtering->writer);
    buffer_free(&filtering->gzipped);
    filtering->gzipped = rest;
    return error || !rest.failed ? error : error_no_memory();
}

static void *discard_filtering(void *state)
{
    buffer_free(&((struct filtering *)state)->gzipped);
    free(state);
    return NULL;
}

/* ---- One file ---- */

static void start_filtering(struct scrubbing *self)
{
    if (self->filtering.state) {
        discard_filtering(self->filtering.state);
    }
    struct filtering *filtering = calloc(1, sizeof *filtering);
    self->filtering = (struct blocking_call){.call = co_call(&self->co),
                                             .run = filter_lines,
                                             .discard = discard_filtering,
                                             .state = filtering};
    if (!filtering) {
        call_finish(&self->filtering.call, error_no_memory());
        return;
    }
    snprintf(filtering->ns, sizeof filtering->ns, "%s", self->purge->ns);
    filtering->rewrite = !self->purge->dry_run;
    filtering->gzipped = self->file.content;
    self->file.content = (struct buffer){0};
    run_blocking(&self->filtering, self->purge->threaded);
}

static void replace_file(struct scrubbing *self)
{
    struct filtering *filtering = self->filtering.state;
    struct storage *storage = self->storage;
    self->file.call = co_call(&self->co);
    self->file.content = filtering->gzipped;
    filtering->gzipped = (struct buffer){0};
    self->file.conditional = filtering->kept > 0;
    (filtering->kept > 0 ? storage->ops->write : storage->ops->remove)(storage, &self->file);
}

static void pass_unreadable(struct scrubbing *self, const char *why)
{
    self->unreadable++;
    runtime_log(self->co.job->runtime, ACTSTORE_LOG_WARNING, "cannot search %s/%s: %s",
                self->storage->location, self->file.name, why);
    archive_walk_pass(&self->walk);
}

/* ---- The whole archive ---- */

static actstore_error *scrub(struct coroutine *co, actstore_error *error)
{
    struct scrubbing *self = (struct scrubbing *)co;
    struct storage *storage = self->storage;
    struct purge *purge = self->purge;
    struct archive_walk *walk = &self->walk;
    const struct filtering *filtered = self->filtering.state;

    CO_BEGIN(co);
    if ((error = archive_walk_begin(walk, INT64_MIN, INT64_MAX))) {
        return error;
    }
    while (archive_walk_path(walk)) {
        purge_report_progress(purge);
        buffer_free(&self->file.content);
        self->file = (struct storage_file){.call = co_call(co), .name = archive_walk_path(walk)};
        if (archive_path_is_folder(self->file.name)) {
            CO_TRY(co, storage->ops->list(storage, &self->file));
            if ((error = archive_walk_enter(walk, storage, &self->file.content))) {
                return error;
            }
            continue;
        }
        if (!archive_path_has_records(self->file.name)) {
            pass_unreadable(self, WALK_BAD_NAME);
            continue;
        }
        CO_TRY(co, storage->ops->read(storage, &self->file));
        if (!*self->file.version) {
            archive_walk_pass(walk); /* it has been removed since it was listed */
            continue;
        }
        CO_AWAIT(co, start_filtering(self));
        if (error_is(error, ACTSTORE_CORRUPT)) {
            pass_unreadable(self, error->message);
            actstore_error_free(error);
            continue;
        }
        if (!error && filtered->dropped > 0 && !purge->dry_run) {
            CO_AWAIT(co, replace_file(self));
        }
        if (error_is(error, ACTSTORE_CONFLICT)) {
            actstore_error_free(error); /* it has changed, so it is read again */
        } else if (error) {
            return error;
        } else {
            purge->tally.archived += filtered->dropped;
            purge->tally.archive_files += filtered->dropped > 0;
            archive_walk_pass(walk);
        }
    }
    return self->unreadable
               ? error_new(ACTSTORE_CORRUPT,
                           "%" PRIu64 " of the archive's files could not be searched, "
                           "and may hold records of namespace '%s'; the log names them",
                           self->unreadable, purge->ns)
               : NULL;
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    struct scrubbing *self = (struct scrubbing *)co;
    if (self->filtering.state) {
        discard_filtering(self->filtering.state);
    }
    buffer_free(&self->file.content);
    archive_walk_end(&self->walk);
}

void purge_scrub(struct purge *purge, struct storage *storage, struct call *call)
{
    struct scrubbing *self = co_new(sizeof *self, call, scrub, clean_up);
    if (self) {
        self->purge = purge;
        self->storage = storage;
        co_run(&self->co);
    }
}
