/* `changes` to `view`, on a handle whose view is local. The multiplexer reads the feed into that
 * view by itself, so this source only asks it to, and hands no item to the sink. */
#include "persist/persister.h"

#include <stdlib.h>

struct updater {
    struct persister *persister;
    struct activity updating;
    struct call call;
    uint64_t copies; /* the handle's count, when the update began */
};

static actstore_error *open_updater(struct persister *persister, void **self)
{
    struct updater *updater = *self = calloc(1, sizeof *updater);
    if (!updater) {
        return error_no_memory();
    }
    updater->persister = persister;
    return NULL;
}

static void on_updated(struct call *call, actstore_error *error)
{
    struct updater *updater = call->user;
    struct persister *persister = updater->persister;
    struct metrics *metrics = &persister->runtime->metrics;
    uint64_t stored = metrics->copies_written - updater->copies;
    persister->request->tally.stored += stored;
    metrics->persist_stored += stored;
    persister_report_active(persister, !error);
    if (activity_end(persister, &updater->updating, error)) {
        persister->established = true;
        persister_report_lag(persister, mux_facts(persister->mux).watermark_ms);
        updater->updating.due_tick = persister_tick(persister) + persister_interval_ms(persister);
        if (persister->plan->until_idle) {
            persister_stop(persister);
        }
    }
}

static bool advance(void *self)
{
    struct updater *updater = self;
    struct persister *persister = updater->persister;
    if (persister->phase == PHASE_RUNNING && activity_due(persister, &updater->updating)) {
        struct job *job = activity_begin(&updater->updating, &persister->work, FOREVER_MS);
        updater->copies = persister->runtime->metrics.copies_written;
        updater->call = call_new(job, on_updated, updater);
        mux_update_local_view(persister->mux, &updater->call);
    }
    return persister->phase == PHASE_CLOSING && !updater->updating.busy;
}

const struct source_type local_view_source = {.name = "changes",
                                              .reads_primary = true,
                                              .open = open_updater,
                                              .advance = advance,
                                              .free = free};
