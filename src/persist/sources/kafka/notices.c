/* While the primary's persister trails, one notice of a partition keeps looking and the others
 * stall, so that waiting costs few reads. Each notice that is settled lets two more look. */
#include "persist/deliver.h"
#include "persist/persister.h"

#define READS_PER_FIND 2

static void let_read(struct item *item)
{
    item->queue->seeking++;
    item_resume(item);
}

static void stop_seeking(struct partition_queue *queue)
{
    queue->seeking--;
    queue->blocked = false;
    for (int i = 0; i < READS_PER_FIND && !TAILQ_EMPTY(&queue->stalled); i++) {
        let_read(TAILQ_FIRST(&queue->stalled));
    }
}

static void read_later(struct item *item)
{
    struct partition_queue *queue = item->queue;
    queue->blocked = true;
    if (item->persister->phase == PHASE_RUNNING &&
        (queue->seeking == 1 || item->offset < queue->stored_below)) {
        item_retry(item, NULL);
    } else {
        queue->seeking--;
        item_stall(item);
    }
}

static void on_read(struct call *call, actstore_error *error)
{
    struct item *item = call->user;
    struct store_get *get = &item->attempt->step.get;
    struct row found = get->row;
    bool never = get->deleted || item->last_read;
    get->row = (struct row){0};
    store_get_free(get);
    if (!item->queue || (error && !error_is(error, ACTSTORE_NOT_FOUND))) {
        row_free(&found);
        item_retry(item, error);
        return;
    }
    actstore_error_free(error);
    if (!found.record && !never) {
        read_later(item);
        return;
    }
    stop_seeking(item->queue);
    if (!found.record) {
        item_finish(item, OUTCOME_SKIPPED);
        return;
    }
    item->persister->runtime->metrics.records_written++;
    item->persister->runtime->metrics.record_bytes += found.record->size;
    row_free(&item->row);
    item->row = found;
    item_weigh(item);
    item->deliver = deliver_to_view;
    deliver_to_view(item);
}

void deliver_notice(struct item *item)
{
    item->last_read = item->offset < item->queue->stored_below;
    item->seen_tick = persister_tick(item->persister);
    item_read_primary(item, on_read);
}

void notice_added(struct item *item)
{
    struct partition_queue *queue = item->queue;
    if (TAILQ_EMPTY(&queue->stalled) || item->offset < queue->stored_below) {
        queue->seeking++;
    } else {
        item_stall(item);
    }
}

void notices_release(struct partition_queue *queue, int64_t stored_below)
{
    queue->stored_below = stored_below;
    struct item *next = NULL;
    for (struct item *item = TAILQ_FIRST(&queue->stalled); item; item = next) {
        next = TAILQ_NEXT(item, state_link);
        if (item->offset < stored_below) {
            let_read(item);
        }
    }
}
