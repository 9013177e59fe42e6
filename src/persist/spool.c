#include "persist/spool.h"

#include <stdlib.h>

/* Two of these fit in the backlog, so that one fills while the other is written. */
#define BATCH_BYTES ((size_t)48 << 20)

struct spool {
    struct persister *persister;
    const struct spool_kind *kind;
    int64_t roll_ms;

    struct items gathered;
    size_t count;
    size_t bytes;
    int64_t since_ms;

    struct activity writing;
    struct offload offload;
    struct batch batch;
    char folder[];
};

actstore_error *spool_open(struct persister *persister, const struct spool_kind *kind,
                           const char *folder, int64_t roll_ms, struct spool **out)
{
    size_t size = strlen(folder) + 1;
    struct spool *spool = *out = calloc(1, sizeof *spool + size);
    if (!spool) {
        return error_no_memory();
    }
    memcpy(spool->folder, folder, size);
    spool->persister = persister;
    spool->kind = kind;
    spool->roll_ms = roll_ms;
    spool->batch.folder = spool->folder;
    spool->batch.writer = runtime_random(persister->runtime);
    TAILQ_INIT(&spool->gathered);
    TAILQ_INIT(&spool->batch.items);
    return NULL;
}

void spool_add(struct spool *spool, struct item *item, struct buffer *line)
{
    buffer_append_text(line, "\n");
    if (line->failed) {
        buffer_free(line);
        item_retry(item, error_no_memory());
        return;
    }
    struct sort_key key = item->row.key;
    row_free(&item->row);
    item->row = (struct row){.key = key};
    buffer_free(&item->message);
    item->message = *line;
    item_weigh(item);
    item_park(item);
    if (spool->count++ == 0) {
        spool->since_ms = persister_now_ms(spool->persister);
    }
    spool->bytes += item->bytes;
    TAILQ_INSERT_TAIL(&spool->gathered, item, queue_link);
}

static actstore_error *write_batch(void *user)
{
    struct spool *spool = user;
    return spool->kind->write(&spool->batch);
}

static void on_written(struct call *call, actstore_error *error)
{
    struct spool *spool = call->user;
    bool written = activity_end(spool->persister, &spool->writing, error);
    if (!written && spool->persister->phase < PHASE_HALTING) {
        return;
    }
    for (struct item *item; (item = TAILQ_FIRST(&spool->batch.items));) {
        TAILQ_REMOVE(&spool->batch.items, item, queue_link);
        if (written) {
            item_finish(item, spool->kind->outcome);
        } else {
            item_retry(item, NULL); /* never to run again, but it still holds the position */
        }
    }
    spool->batch.count = 0;
}

static bool should_roll(struct spool *spool)
{
    struct persister *persister = spool->persister;
    bool ending = persister->finishing || persister->phase != PHASE_RUNNING;
    return spool->count > 0 && (spool->bytes >= BATCH_BYTES || persister->phase >= PHASE_HALTING ||
                                (ending && backlog_settled(&persister->backlog)) ||
                                persister_reached(persister, spool->since_ms + spool->roll_ms));
}

void spool_advance(struct spool *spool)
{
    if (!spool || !activity_due(spool->persister, &spool->writing)) {
        return;
    }
    struct persister *persister = spool->persister;
    if (spool->batch.count == 0) {
        if (!should_roll(spool)) {
            return;
        }
        TAILQ_CONCAT(&spool->batch.items, &spool->gathered, queue_link);
        spool->batch.count = spool->count;
        spool->count = spool->bytes = 0;
    }
    spool->batch.serial++;
    spool->batch.wall_ms = runtime_wall_ms(persister->runtime);
    struct job *job = activity_begin(&spool->writing, persister->job, FOREVER_MS);
    spool->offload = (struct offload){.call = call_new(job, on_written, spool), .run = write_batch};
    offload_start(&spool->offload, persister->request->threaded);
}

const char *spool_folder(const struct spool *spool)
{
    return spool->folder;
}

void spool_free(struct spool *spool)
{
    free(spool);
}
