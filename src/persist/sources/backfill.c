#include "persist/sources/backfill.h"

#include "persist/sinks/view.h"

static void on_audited(struct call *call, actstore_error *error)
{
    struct item *item = call->user;
    item->deleted = item->attempt->step.get.deleted;
    store_get_free(&item->attempt->step.get);
    if (error && !error_is(error, ACTSTORE_NOT_FOUND)) {
        item_retry(item, error);
        return;
    }
    actstore_error_free(error);
    if (item->deleted) {
        view_sink.deliver(item);
    } else {
        item_finish(item, OUTCOME_NONE);
    }
}

/* The `deliver` of an item that is a copy in the view. */
static void audit(struct item *item)
{
    item_read_primary(item, on_audited);
}

void backfill_init(struct backfill *backfill, struct persister *persister)
{
    *backfill = (struct backfill){.persister = persister};
    queue_init(&backfill->queue, 0);
}

void backfill_begin(struct backfill *backfill)
{
    struct mux *mux = backfill->persister->mux;
    struct tier *view = backfill->persister->view;
    struct mux_facts facts = mux_facts(mux);
    int64_t now_ms = mux_now_ms(mux);
    backfill->filled =
        (struct filled_from){.starts_from_ms = max_i64(now_ms - facts.policy.view_ttl_ms, 0),
                             .writes_from_ms = now_ms + facts.timing.clock_error_ms,
                             .generation = facts.policy.generation};
    backfill->at_ms = mux_safe_watermark_ms(mux, now_ms);
    backfill->recreations = view->ops->recreations(view);
    backfill->pass = BACKFILL_AUDIT;
    buffer_clear(&backfill->position);
    runtime_log(backfill->persister->runtime, ACTSTORE_LOG_INFO,
                "copying recent records to the view");
}

static void on_batch(struct call *call, actstore_error *error)
{
    struct backfill *backfill = call->user;
    struct persister *persister = backfill->persister;
    struct rows *rows = &backfill->walk.rows;
    bool auditing = backfill->pass == BACKFILL_AUDIT;
    if (error_is(error, ACTSTORE_INVALID)) {
        buffer_clear(&backfill->position); /* it is from before the container was created anew */
    }
    bool wanted = activity_end(persister, &backfill->reading,
                               error_context(error, "cannot read recent records")) &&
                  backfill->pass != BACKFILL_IDLE;
    for (size_t i = 0; wanted && i < rows->count; i++) {
        wanted = queue_add(&backfill->queue,
                           &(struct item){.persister = persister,
                                          .deliver = auditing ? audit : view_sink.deliver,
                                          .row = rows->items[i],
                                          .seen_tick = backfill->asked_tick});
        rows->items[i] = (struct row){0};
    }
    rows_free(rows);
    if (wanted && backfill->walk.finished) {
        backfill->pass = backfill->pass == BACKFILL_RECORDS ? BACKFILL_IDLE : backfill->pass + 1;
        buffer_clear(&backfill->position);
    }
}

static void read_batch(struct backfill *backfill)
{
    struct persister *persister = backfill->persister;
    struct job *job = activity_begin(&backfill->reading, &persister->work,
                                     persister->runtime->settings->timeout_ms);
    backfill->asked_tick = persister_tick(persister);
    backfill->walk = (struct tier_walk){.call = call_new(job, on_batch, backfill),
                                        .query = &backfill->query,
                                        .generation = backfill->filled.generation,
                                        .position = &backfill->position};

    /* A mark lets readers see a copy however long ago it started, so all are audited. */
    backfill->query = query_all(NULL);
    if (backfill->pass == BACKFILL_TOMBSTONES) {
        backfill->walk.kind = WALK_TOMBSTONES;
        backfill->query.arrived_from_ms = max_i64(backfill->at_ms - LONGEST_COPY_DELAY_MS, 0);
    } else if (backfill->pass == BACKFILL_RECORDS) {
        backfill->query.since_ms = backfill->filled.starts_from_ms;
    }
    struct tier *tier = backfill->pass == BACKFILL_AUDIT ? persister->view : persister->primary;
    tier->ops->walk(tier, &backfill->walk);
}

bool backfill_advance(struct backfill *backfill)
{
    if (backfill->pass != BACKFILL_IDLE && activity_due(backfill->persister, &backfill->reading) &&
        backlog_wants_more(&backfill->persister->backlog)) {
        read_batch(backfill);
    }
    return backfill->pass == BACKFILL_IDLE;
}

void backfill_abandon(struct backfill *backfill)
{
    backfill->pass = BACKFILL_IDLE;
    queue_abandon(&backfill->queue);
}

void backfill_free(struct backfill *backfill)
{
    backfill_abandon(backfill);
    buffer_free(&backfill->position);
}

bool backfill_is_cheaper(struct mux *mux, int64_t position_ms)
{
    return position_ms < mux_now_ms(mux) - 2 * mux_facts(mux).policy.view_ttl_ms - MINUTE_MS;
}
