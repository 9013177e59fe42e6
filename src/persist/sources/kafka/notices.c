/* Fills the view from a topic while another persister fills the primary.
 *
 * The message cannot be copied as it is. The primary may not have the record yet, may have refused
 * it, or may hold another under its key, and the copy must bear the primary's date. So a message is
 * only a notice of a key, and the view gets what the primary holds under that key.
 *
 * If the primary holds nothing, the notice waits, unless the primary's persister had already passed
 * its offset before the read: then the record will never come. Waiting must cost few reads even
 * when that persister is far behind. So one notice of each partition keeps reading, and the others
 * stall. Each notice that is settled lets two more read, which soon restores full speed. */
#include "persist/sources/kafka/topic.h"

#define READS_PER_FIND 2

static struct partition *partition_of(const struct item *item)
{
    return CONTAINER_OF(item->queue, struct partition, queue);
}

static void let_read(struct item *item)
{
    partition_of(item)->seeking++;
    item_resume(item);
}

static void stop_seeking(struct partition *partition)
{
    partition->seeking--;
    partition->blocked = false;
    for (int i = 0; i < READS_PER_FIND && !TAILQ_EMPTY(&partition->queue.stalled); i++) {
        let_read(TAILQ_FIRST(&partition->queue.stalled));
    }
}

static void read_later(struct item *item)
{
    struct partition *partition = partition_of(item);
    partition->blocked = true;
    if (item->persister->phase == PHASE_RUNNING &&
        (partition->seeking == 1 || item->offset < partition->stored_below)) {
        item_retry(item, NULL);
    } else {
        partition->seeking--;
        item_stall(item);
    }
}

/* `is_last` if the primary will never have a record that it lacks now. */
static void take_read(struct item *item, actstore_error *error, bool is_last)
{
    struct persister *persister = item->persister;
    struct store_get *get = &item->attempt->step.get;
    struct row found = get->row;
    bool never = get->deleted || is_last;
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
    stop_seeking(partition_of(item));
    if (!found.record) {
        item_finish(item, OUTCOME_SKIPPED);
        return;
    }
    persister->runtime->metrics.records_written++;
    persister->runtime->metrics.record_bytes += found.record->size;
    row_free(&item->row);
    item->row = found;
    item_weigh(item);
    item->deliver = persister->plan->sink->deliver;
    item->deliver(item);
}

static void on_read(struct call *call, actstore_error *error)
{
    take_read(call->user, error, false);
}

static void on_last_read(struct call *call, actstore_error *error)
{
    take_read(call->user, error, true);
}

void notice_deliver(struct item *item)
{
    item->seen_tick = persister_tick(item->persister);
    item_read_primary(item,
                      item->offset < partition_of(item)->stored_below ? on_last_read : on_read);
}

void notice_added(struct item *item)
{
    struct partition *partition = partition_of(item);
    if (TAILQ_EMPTY(&partition->queue.stalled) || item->offset < partition->stored_below) {
        partition->seeking++;
    } else {
        item_stall(item);
    }
}

void notices_release(struct partition *partition, int64_t stored_below)
{
    partition->stored_below = stored_below;
    struct item *next = NULL;
    for (struct item *item = TAILQ_FIRST(&partition->queue.stalled); item; item = next) {
        next = TAILQ_NEXT(item, state_link);
        if (item->offset < stored_below) {
            let_read(item);
        }
    }
}
