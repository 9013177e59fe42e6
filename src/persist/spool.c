#include "persist/spool.h"

/* Two of these fit in the backlog, so that one fills while the other is written. */
#define BATCH_BYTES ((size_t)48 << 20)
/* Once nothing more is read, a batch waits no longer than this for the items still on their way. */
#define ENDING_ROLL_MS SECOND_MS

void spool_init(struct spool *spool)
{
    spool->batch.writer = runtime_random(spool->persister->runtime);
    TAILQ_INIT(&spool->gathered);
    TAILQ_INIT(&spool->batch.items);
}

void spool_add(struct spool *spool, struct item *item, struct buffer *line)
{
    buffer_append_text(line, "\n");
    if (line->failed) {
        buffer_free(line);
        item_retry(item, error_no_memory());
        return;
    }
    struct row bare = {.key = item->row.key, .written_ms = item->row.written_ms};
    row_free(&item->row);
    item->row = bare;
    buffer_free(&item->message);
    item->message = *line;
    item_weigh(item);
    item_park(item);
    if (spool->count++ == 0) {
        spool->since_tick = persister_tick(spool->persister);
    }
    spool->bytes += item->bytes;
    TAILQ_INSERT_TAIL(&spool->gathered, item, state_link);
}

static void end_items(struct spool *spool, struct items *items, bool written)
{
    for (struct item *item; (item = TAILQ_FIRST(items));) {
        TAILQ_REMOVE(items, item, state_link);
        if (written) {
            item_finish(item, spool->outcome);
        } else {
            item_retry(item, NULL); /* never to run again, but it still holds the position */
        }
    }
}

static void on_written(struct call *call, actstore_error *error)
{
    struct spool *spool = call->user;
    if (activity_end(spool->persister, &spool->writing, error)) {
        end_items(spool, &spool->batch.items, true);
        spool->batch.count = 0;
    }
}

static bool should_roll(struct spool *spool)
{
    struct persister *persister = spool->persister;
    bool stopping = persister->phase != PHASE_RUNNING;
    int64_t roll_ms = min_i64(spool->roll_ms, stopping ? ENDING_ROLL_MS : FOREVER_MS);
    return spool->count > 0 &&
           (spool->bytes >= BATCH_BYTES ||
            ((stopping || persister->finishing) && backlog_settled(&persister->backlog)) ||
            persister_is_due(persister, spool->since_tick + roll_ms));
}

void spool_advance(struct spool *spool)
{
    struct persister *persister = spool->persister;
    if (persister->phase >= PHASE_HALTING) {
        if (!spool->writing.busy) {
            end_items(spool, &spool->batch.items, false);
            end_items(spool, &spool->gathered, false);
        }
        return;
    }
    if (!activity_due(persister, &spool->writing)) {
        return;
    }
    if (spool->batch.count == 0) {
        if (!should_roll(spool)) {
            return;
        }
        TAILQ_CONCAT(&spool->batch.items, &spool->gathered, state_link);
        spool->batch.count = spool->count;
        spool->batch.serial++;
        spool->count = spool->bytes = 0;
    }
    struct job *job = activity_begin(&spool->writing, &persister->work, FOREVER_MS);
    spool->batch.call = call_new(job, on_written, spool);
    spool->write(spool);
}
