/* While the primary's persister trails, one notice of a partition keeps looking and the others
 * stall, so that waiting costs few reads. Each notice that is settled lets two more look. */
#include "persist/deliver.h"
#include "persist/persister.h"

#define LOOKS_PER_FIND 2

static void let_look(struct item *item)
{
    item->strand->seeking++;
    item_resume(item);
}

static void stop_seeking(struct strand *strand)
{
    strand->seeking--;
    strand->blocked = false;
    for (int i = 0; i < LOOKS_PER_FIND && !TAILQ_EMPTY(&strand->stalled); i++) {
        let_look(TAILQ_FIRST(&strand->stalled));
    }
}

static void look_later(struct item *item)
{
    struct strand *strand = item->strand;
    strand->blocked = true;
    if (item->persister->phase == PHASE_RUNNING &&
        (strand->seeking == 1 || item->offset < strand->stored_below)) {
        item_retry(item, NULL);
    } else {
        strand->seeking--;
        item_stall(item);
    }
}

static void on_looked(struct call *call, actstore_error *error)
{
    struct item *item = call->user;
    struct store_get *get = &item->attempt->step.get;
    struct row found = get->row;
    bool never = get->deleted || item->last_look;
    get->row = (struct row){0};
    store_get_free(get);
    if (!item->strand || (error && !error_is(error, ACTSTORE_NOT_FOUND))) {
        row_free(&found);
        item_retry(item, error);
        return;
    }
    actstore_error_free(error);
    if (!found.record && !never) {
        look_later(item);
        return;
    }
    stop_seeking(item->strand);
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
    item->last_look = item->offset < item->strand->stored_below;
    item->seen_tick = persister_tick(item->persister);
    item_look_up(item, on_looked);
}

void notice_added(struct item *item)
{
    struct strand *strand = item->strand;
    if (TAILQ_EMPTY(&strand->stalled) || item->offset < strand->stored_below) {
        strand->seeking++;
    } else {
        item_stall(item);
    }
}

void notices_release(struct strand *strand, int64_t stored_below)
{
    strand->stored_below = stored_below;
    struct item *next = NULL;
    for (struct item *item = TAILQ_FIRST(&strand->stalled); item; item = next) {
        next = TAILQ_NEXT(item, queue_link);
        if (item->offset < stored_below) {
            let_look(item);
        }
    }
}
