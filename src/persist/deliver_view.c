#include "persist/deliver.h"
#include "persist/persister.h"

static void on_stored(struct call *call, actstore_error *error)
{
    if (error) {
        item_retry(call->user, error);
    } else {
        item_finish(call->user, OUTCOME_STORED);
    }
}

/* A key that is taken usually has this very copy. But it may have what is left of an earlier record
 * that has expired in the primary. */
static void on_copied(struct call *call, actstore_error *error)
{
    struct item *item = call->user;
    struct mux *mux = item->persister->mux;
    const struct mux_copy *copy = &item->attempt->step.copy;
    if (error) {
        item_retry(item, error);
    } else if (copy->occupied && view_may_outlast_primary(&mux->policy)) {
        item->attempt->step.mend = (struct mux_repair){.call = item_call(item, on_stored),
                                                       .ns = item->row.record->ns,
                                                       .id = item->row.record->id,
                                                       .repair = true};
        mux_repair(mux, &item->attempt->step.mend);
    } else {
        item_finish(item, copy->skipped ? OUTCOME_SKIPPED : OUTCOME_STORED);
    }
}

static void bury(struct item *item, int64_t deleted_ms)
{
    struct mux_view_delete *bury = &item->attempt->step.bury;
    *bury = (struct mux_view_delete){.call = item_call(item, on_stored),
                                     .ns = item_namespace(item),
                                     .id = item->row.key.id,
                                     .deleted_ms = deleted_ms,
                                     .written_ms = item->row.written_ms};
    mux_view_delete(item->persister->mux, bury);
}

void deliver_to_view(struct item *item)
{
    if (!item->row.record) {
        bury(item, item->row.written_ms);
        return;
    }
    struct mux_copy *copy = &item->attempt->step.copy;
    *copy = (struct mux_copy){.call = item_call(item, on_copied),
                              .record = item->row.record,
                              .written_ms = item->row.written_ms,
                              .seen_tick = item->seen_tick};
    mux_copy(item->persister->mux, copy);
}

void item_look_up(struct item *item, void (*done)(struct call *, actstore_error *))
{
    struct store *primary = &item->persister->mux->primary->store;
    struct store_get *get = &item->attempt->step.get;
    *get = (struct store_get){
        .call = item_call(item, done), .ns = item->row.record->ns, .id = item->row.record->id};
    primary->ops->get(primary, get);
}

static void on_audited(struct call *call, actstore_error *error)
{
    struct item *item = call->user;
    bool deleted = item->attempt->step.get.deleted;
    store_get_free(&item->attempt->step.get);
    if (error && !error_is(error, ACTSTORE_NOT_FOUND)) {
        item_retry(item, error);
        return;
    }
    actstore_error_free(error);
    if (deleted) {
        bury(item, item->row.written_ms); /* it was deleted no earlier */
    } else {
        item_finish(item, OUTCOME_NONE);
    }
}

void deliver_audit(struct item *item)
{
    item_look_up(item, on_audited);
}
