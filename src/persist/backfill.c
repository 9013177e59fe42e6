#include "persist/backfill.h"

#include "persist/deliver.h"

void backfill_init(struct backfill *backfill, struct persister *persister)
{
    *backfill = (struct backfill){.persister = persister};
    strand_init(&backfill->strand, 0);
}

void backfill_begin(struct backfill *backfill)
{
    struct mux *mux = backfill->persister->mux;
    int64_t now_ms = mux_now_ms(mux);
    backfill->reach = (struct reach){.starts_from_ms = max_i64(now_ms - mux->policy.view_ttl_ms, 0),
                                     .writes_from_ms = now_ms + mux->timing.clock_error_ms};
    backfill->at_ms = watermark_settled_ms(mux, now_ms);
    backfill->tier = mux->view;
    buffer_clear(&backfill->position);
    runtime_log(mux->runtime, ACTSTORE_LOG_INFO, "copying recent records to the view");
}

static void on_batch(struct call *call, actstore_error *error)
{
    struct backfill *backfill = call->user;
    struct persister *persister = backfill->persister;
    struct rows *rows = &backfill->walk.rows;
    bool auditing = backfill->tier == persister->mux->view;
    bool wanted = activity_end(persister, &backfill->reading,
                               error_context(error, "cannot read recent records")) &&
                  backfill->tier;
    for (size_t i = 0; wanted && i < rows->count; i++) {
        wanted = strand_add(&backfill->strand,
                            &(struct item){.persister = persister,
                                           .deliver = auditing ? deliver_audit : deliver_to_view,
                                           .row = rows->items[i],
                                           .seen_ms = backfill->asked_ms});
        rows->items[i] = (struct row){0};
    }
    rows_free(rows);
    if (wanted && backfill->walk.finished) {
        backfill->tier = auditing ? persister->mux->primary : NULL;
        buffer_clear(&backfill->position);
    }
}

bool backfill_advance(struct backfill *backfill)
{
    struct persister *persister = backfill->persister;
    struct tier *tier = backfill->tier;
    if (tier && activity_due(persister, &backfill->reading) && persister_wants_more(persister)) {
        struct job *job = activity_begin(&backfill->reading, &persister->work,
                                         persister->runtime->settings->timeout_ms);
        backfill->asked_ms = persister_now_ms(persister);
        /* A mark lets readers see a copy however long ago it started, so all are audited. */
        int64_t since_ms = tier == persister->mux->view ? 0 : backfill->reach.starts_from_ms;
        backfill->walk = (struct tier_walk){.call = call_new(job, on_batch, backfill),
                                            .kind = WALK_RECORDS,
                                            .since_ms = since_ms,
                                            .position = &backfill->position};
        tier->ops->walk(tier, &backfill->walk);
    }
    return !tier;
}

void backfill_abandon(struct backfill *backfill)
{
    backfill->tier = NULL;
    strand_abandon(&backfill->strand);
}

void backfill_free(struct backfill *backfill)
{
    backfill_abandon(backfill);
    buffer_free(&backfill->position);
}

bool backfill_is_cheaper(struct mux *mux, int64_t position_ms)
{
    return position_ms < mux_now_ms(mux) - 2 * mux->policy.view_ttl_ms - MINUTE_MS;
}
