#include "persist/deliver.h"
#include "persist/persister.h"

static void on_applied(struct call *call, actstore_error *error)
{
    struct item *item = call->user;
    if (error) {
        item_retry(item, error);
    } else {
        item_finish(item, item->attempt->step.apply.skipped ? OUTCOME_SKIPPED : OUTCOME_STORED);
    }
}

static void apply(struct item *item, bool deleted)
{
    item->attempt->step.apply = (struct mux_apply){.call = item_call(item, on_applied),
                                                   .row = &item->row,
                                                   .deleted = deleted,
                                                   .seen_tick = item->seen_tick};
    mux_apply(item->persister->mux, &item->attempt->step.apply);
}

void deliver_to_view(struct item *item)
{
    apply(item, false);
}

void item_read_primary(struct item *item, void (*done)(struct call *, actstore_error *))
{
    struct store *primary = &item->persister->primary->store;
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
        apply(item, true);
    } else {
        item_finish(item, OUTCOME_NONE);
    }
}

void deliver_audit(struct item *item)
{
    item_read_primary(item, on_audited);
}
