/* Items are changes of the primary, be they records or tombstones, with the primary's dates. */
#include "persist/sinks/view.h"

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

static void deliver(struct item *item)
{
    item->attempt->step.apply = (struct mux_apply){.call = item_call(item, on_applied),
                                                   .row = &item->row,
                                                   .deleted = item->deleted,
                                                   .seen_tick = item->seen_tick,
                                                   .overdue = item->overdue};
    mux_apply(item->persister->mux, &item->attempt->step.apply);
}

const struct sink_type view_sink = {.name = "view", .writes_view = true, .deliver = deliver};
