/* The archive as a sink: gzipped JSON Lines, in a folder for each hour of `start`.
 *
 * Each record is unpacked, rendered as a line and handed to a spool. A batch of the spool becomes
 * one file for each hour in it. One file at a time is compressed, off the loop, and written, so a
 * batch that fails goes on with the file at which it stopped. Files are only ever added, so a
 * delete does not reach the archive, and a record that is read again after a crash is in it twice.
 */
#include "io/coroutine.h"
#include "io/worker.h"
#include "persist/rejects.h"
#include "persist/sinks/archive/gzip.h"
#include "persist/sinks/archive/purges.h"
#include "persist/sinks/archive/state_file.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define ARCHIVE_NAME_SIZE 96

struct archive {
    struct storage *storage;
    struct spool spool;
    struct state_file state_file;
    struct item **sorted; /* the batch that is being written, by hour */
    size_t taken;         /* how many of those have given up their lines */
    struct blocking_call compressing;
    struct purges purges;
    struct storage_file file;
    bool is_written; /* the file has exactly the lines of `compressing` */
    char file_name[ARCHIVE_NAME_SIZE];
};

/* The lines of one file, taken out of their items. */
struct compression {
    struct buffer gzipped;
    size_t count;
    struct line {
        struct sort_key key;
        int64_t stored_ms; /* by the primary; for a message, its start */
        struct buffer text;
    } lines[];
};

/* ---- Compressing ---- */

static int compare_oldest_first(const void *a, const void *b)
{
    return sort_key_compare(&((const struct line *)b)->key, &((const struct line *)a)->key);
}

static actstore_error *compress_lines(void *state)
{
    struct compression *compression = state;
    struct buffer *out = &compression->gzipped;
    buffer_clear(out);
    qsort(compression->lines, compression->count, sizeof(struct line), compare_oldest_first);
    struct gzip_writer writer;
    gzip_begin(&writer, out);
    for (size_t i = 0; i < compression->count; i++) {
        gzip_add(&writer, buffer_span(&compression->lines[i].text));
    }
    gzip_end(&writer);
    return out->failed ? error_no_memory() : NULL;
}

static void *discard_compression(void *state)
{
    struct compression *compression = state;
    for (size_t i = 0; i < compression->count; i++) {
        buffer_free(&compression->lines[i].text);
    }
    buffer_free(&compression->gzipped);
    free(compression);
    return NULL;
}

/* ---- Writing a batch ---- */

static int64_t hour_of(const struct item *item)
{
    return item->row.key.start_ms / HOUR_MS;
}

static int compare_hours(const void *a, const void *b)
{
    int64_t first = hour_of(*(struct item *const *)a);
    int64_t second = hour_of(*(struct item *const *)b);
    return (first > second) - (first < second);
}

static bool sort_by_hour(struct archive *archive)
{
    const struct batch *batch = &archive->spool.batch;
    archive->sorted = calloc(batch->count, sizeof *archive->sorted);
    if (!archive->sorted) {
        return false;
    }
    size_t count = 0;
    for (struct item *item = TAILQ_FIRST(&batch->items); item;
         item = TAILQ_NEXT(item, state_link)) {
        archive->sorted[count++] = item;
    }
    qsort(archive->sorted, count, sizeof *archive->sorted, compare_hours);
    archive->taken = 0;
    return true;
}

/* Names the next file, and takes its lines out of their items. NULL without memory. */
static struct compression *take_hour(struct archive *archive)
{
    const struct batch *batch = &archive->spool.batch;
    struct item **items = archive->sorted + archive->taken;
    size_t count = 1;
    while (archive->taken + count < batch->count && hour_of(items[count]) == hour_of(items[0])) {
        count++;
    }
    struct compression *compression = calloc(1, sizeof *compression + count * sizeof(struct line));
    if (!compression) {
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        const struct row *row = &items[i]->row;
        compression->lines[i] = (struct line){
            row->key, row->written_ms ? row->written_ms : row->key.start_ms, items[i]->message};
        items[i]->message = (struct buffer){0};
    }
    compression->count = count;
    archive->taken += count;

    time_t start_s = hour_of(items[0]) * (HOUR_MS / SECOND_MS);
    struct tm utc;
    char *name = archive->file_name;
    size_t length =
        strftime(name, ARCHIVE_NAME_SIZE, "date=%Y-%m-%d/hour=%H", gmtime_r(&start_s, &utc));
    snprintf(name + length, ARCHIVE_NAME_SIZE - length,
             "/part-%016" PRIx64 "-%06" PRIu64 STORAGE_RECORDS_SUFFIX, batch->writer,
             batch->serial);
    return compression;
}

struct writing {
    struct coroutine co;
    struct archive *archive;
    struct call reading;
};

/* Drops the lines of namespaces that have been purged since their records were stored. */
static actstore_error *drop_purged(struct archive *archive)
{
    struct compression *compression = archive->compressing.state;
    actstore_error *error = NULL;
    for (size_t i = compression->count; i-- > 0 && !error;) {
        struct line *line = &compression->lines[i];
        bool covered = false;
        error = purges_cover(&archive->purges, buffer_span(&line->text), line->stored_ms, &covered);
        if (covered) {
            buffer_free(&line->text);
            *line = compression->lines[--compression->count];
            archive->is_written = false;
        }
    }
    return error;
}

static void store_file(struct archive *archive, struct call call)
{
    struct compression *compression = archive->compressing.state;
    struct storage *storage = archive->storage;
    buffer_free(&archive->file.content);
    archive->file.call = call;
    archive->file.content = compression->gzipped;
    compression->gzipped = (struct buffer){0};
    (compression->count > 0 ? storage->ops->write : storage->ops->remove)(storage, &archive->file);
}

/* How far it has come is kept in the archive, so that the next try goes on from there. The list of
 * purges is read before and after each write; purges.h says why. */
static actstore_error *write_files(struct coroutine *co, actstore_error *error)
{
    struct writing *self = (struct writing *)co;
    struct archive *archive = self->archive;
    struct blocking_call *compressing = &archive->compressing;

    CO_BEGIN(co);
    if (!archive->sorted && !sort_by_hour(archive)) {
        return error_no_memory();
    }
    self->reading = co_call(co);
    CO_TRY(co, purges_read(&archive->purges, archive->storage, &self->reading));
    while (compressing->state || archive->taken < archive->spool.batch.count) {
        compressing->state = compressing->state ? compressing->state : take_hour(archive);
        if ((error = compressing->state ? drop_purged(archive) : error_no_memory())) {
            return error;
        }
        if (archive->is_written) {
            discard_compression(compressing->state);
            compressing->state = NULL;
            archive->is_written = false;
            continue;
        }
        compressing->call = co_call(co);
        CO_TRY(co, run_blocking(compressing, archive->spool.persister->request->threaded));
        CO_TRY(co, store_file(archive, co_call(co)));
        buffer_free(&archive->file.content);
        archive->is_written = true;
        self->reading = co_call(co);
        CO_TRY(co, purges_read(&archive->purges, archive->storage, &self->reading));
    }
    free(archive->sorted);
    archive->sorted = NULL;
    CO_END();
}

static void write_batch(struct spool *spool)
{
    struct writing *self = co_new(sizeof *self, &spool->batch.call, write_files, NULL);
    if (self) {
        self->archive = CONTAINER_OF(spool, struct archive, spool);
        co_run(&self->co);
    }
}

/* ---- The sink ---- */

static void open_archive(struct persister *persister, struct call *call, void **self)
{
    struct archive *archive = *self = malloc(sizeof *archive);
    if (!archive) {
        call_finish(call, error_no_memory());
        return;
    }
    *archive =
        (struct archive){.spool = {.persister = persister,
                                   .write = write_batch,
                                   .outcome = OUTCOME_STORED,
                                   .roll_ms = persister->runtime->settings->archive_roll_ms},
                         .compressing = {.run = compress_lines, .discard = discard_compression},
                         .file.name = archive->file_name};
    spool_init(&archive->spool);
    struct storage_options options = {.runtime = persister->runtime,
                                      .use = STORAGE_CREATE,
                                      .threaded = persister->request->threaded};
    actstore_error *error = storage_new(persister->plan->location, options, &archive->storage);
    archive->state_file = (struct state_file){.persister = persister, .storage = archive->storage};
    if (error) {
        call_finish(call, error);
    } else {
        archive->storage->ops->open(archive->storage, call);
    }
}

static void advance(void *self)
{
    spool_advance(&((struct archive *)self)->spool);
}

static void change_state(void *self, struct state_change *change)
{
    state_file_change(&((struct archive *)self)->state_file, change);
}

static void free_archive(void *self)
{
    struct archive *archive = self;
    if (archive->storage) {
        archive->storage->ops->close(archive->storage);
    }
    if (archive->compressing.state) {
        discard_compression(archive->compressing.state);
    }
    buffer_free(&archive->file.content);
    purges_free(&archive->purges);
    free(archive->sorted);
    free(archive);
}

static void on_ttl_read(struct call *call, actstore_error *error)
{
    struct item *item = call->user;
    struct persister *persister = item->persister;
    if (error) {
        item_retry(item, error);
        return;
    }
    int64_t written_ms = item->row.written_ms;
    bool lost = persister_has_expired(persister, written_ms, persister->kept.primary.ttl_ms) ||
                persister_has_expired(persister, written_ms, item->attempt->step.setup.ttl_ms);
    if (lost) {
        persister_count_lost(persister, 1);
        runtime_log(persister->runtime, ACTSTORE_LOG_ERROR,
                    "activation %s/%s expired before it was archived", item->row.record->ns,
                    item->row.record->id);
    }
    item_finish(item, lost ? OUTCOME_NONE : OUTCOME_SKIPPED);
}

/* A packed record whose parts were gone has been deleted, or has expired, perhaps by a TTL that was
 * shortened a moment ago. A setup reads that anew. */
static void pass_over_vanished(struct item *item)
{
    struct tier *primary = item->persister->primary;
    item->attempt->step.setup = (struct tier_setup){.call = item_call(item, on_ttl_read)};
    primary->ops->setup(primary, &item->attempt->step.setup);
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
        pass_over_vanished(item);
    } else {
        struct buffer line = {0};
        record_render(rows.items[0].record, FORM_STORED, &line);
        spool_add(&((struct archive *)item->persister->sink)->spool, item, &line);
    }
    rows_free(&rows);
}

static void deliver(struct item *item)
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

const struct sink_type archive_sink = {.name = "archive",
                                       .location = "DIR",
                                       .deliver = deliver,
                                       .open = open_archive,
                                       .advance = advance,
                                       .change_state = change_state,
                                       .free = free_archive};
