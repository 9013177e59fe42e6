#include "persist/sources/backfill.h"

#include "io/coroutine.h"
#include "persist/sinks/view.h"

enum pass {
    PASS_AUDIT,
    PASS_TOMBSTONES,
    PASS_RECORDS
};

struct filling {
    struct coroutine co;
    struct backfill *backfill;
    enum pass pass;
    struct query query;
    struct tier_walk walk;
    struct buffer position;
    int64_t asked_tick;
};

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

static void end_turn(struct call *call, actstore_error *error)
{
    CONTAINER_OF(call, struct backfill, turn)->awaits_turn = false;
    call_finish(call, error);
}

/* backfill_advance ends the wait. */
static void await_turn(struct filling *self)
{
    struct backfill *backfill = self->backfill;
    backfill->turn = co_call(&self->co);
    backfill->awaits_turn = true;
    call_wait(&backfill->turn, end_turn);
    persister_wake(backfill->persister);
}

static void read_batch(struct filling *self)
{
    struct backfill *backfill = self->backfill;
    struct persister *persister = backfill->persister;
    struct job *job =
        activity_begin(&backfill->reading, self->co.job, persister->runtime->settings->timeout_ms);
    self->asked_tick = persister_tick(persister);
    self->walk = (struct tier_walk){.call = co_call_in(&self->co, job),
                                    .query = &self->query,
                                    .generation = backfill->filled.generation,
                                    .position = &self->position};

    /* A reader that knows since when a namespace has been quiet uses a copy however long ago it
     * started, so the audit has no bound. */
    self->query = query_all(NULL);
    if (self->pass == PASS_TOMBSTONES) {
        self->walk.kind = WALK_TOMBSTONES;
        self->query.arrived_from_ms = max_i64(backfill->at_ms - LONGEST_COPY_DELAY_MS, 0);
    } else if (self->pass == PASS_RECORDS) {
        self->query.since_ms = backfill->filled.starts_from_ms;
        self->query.upto_ms = backfill->upto_ms;
    }
    struct tier *tier = self->pass == PASS_AUDIT ? persister->view : persister->primary;
    tier->ops->walk(tier, &self->walk);
}

/* Consumes the batch and its error. True if that was the last of the pass, and all is added. */
static bool take_batch(struct filling *self, actstore_error *error)
{
    struct backfill *backfill = self->backfill;
    struct rows *rows = &self->walk.rows;
    if (error_is(error, ACTSTORE_INVALID)) {
        buffer_clear(&self->position); /* it is from before the container was created anew */
    }
    bool wanted = activity_end(backfill->persister, &backfill->reading,
                               error_context(error, "cannot read recent records")) &&
                  !backfill->job.cancelled;
    for (size_t i = 0; wanted && i < rows->count; i++) {
        wanted = queue_add(
            &backfill->queue,
            &(struct item){.persister = backfill->persister,
                           .deliver = self->pass == PASS_AUDIT ? audit : view_sink.deliver,
                           .row = rows->items[i],
                           .overdue = true,
                           .seen_tick = self->asked_tick});
        rows->items[i] = (struct row){0};
    }
    rows_free(rows);
    return wanted && self->walk.finished;
}

/* Batches are read one by one, and not through backend/scan.h, because each must wait for the RU
 * limiter, also one that turns out to be empty. Only a cancellation ends this early. */
static actstore_error *fill(struct coroutine *co, actstore_error *error)
{
    struct filling *self = (struct filling *)co;

    CO_BEGIN(co);
    for (; self->pass <= PASS_RECORDS; self->pass++) {
        buffer_clear(&self->position);
        do {
            CO_TRY(co, await_turn(self));
            CO_AWAIT(co, read_batch(self));
        } while (!take_batch(self, error));
    }
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    buffer_free(&((struct filling *)co)->position);
}

static void on_ended(struct call *call, actstore_error *error)
{
    struct backfill *backfill = call->user;
    backfill->running = false;
    backfill->has_read_all = !error && !backfill->job.cancelled;
    if (error) {
        persister_report_error(backfill->persister, error);
    }
    persister_wake(backfill->persister);
}

void backfill_init(struct backfill *backfill, struct persister *persister)
{
    *backfill = (struct backfill){.persister = persister};
    queue_init(&backfill->queue, 0);
}

static void start(struct backfill *backfill, enum pass first, int64_t upto_ms)
{
    backfill->upto_ms = upto_ms;
    backfill->running = true;
    backfill->has_read_all = false;
    backfill->job = job_child(&backfill->persister->work, FOREVER_MS);
    backfill->call = call_new(&backfill->job, on_ended, backfill);
    struct filling *self = co_new(sizeof *self, &backfill->call, fill, clean_up);
    if (self) {
        self->backfill = backfill;
        self->pass = first;
        co_run(&self->co);
    }
}

void backfill_begin(struct backfill *backfill, int64_t span_ms)
{
    struct mux *mux = backfill->persister->mux;
    struct tier *view = backfill->persister->view;
    struct mux_facts facts = mux_facts(mux);
    int64_t now_ms = mux_now_ms(mux);
    backfill->filled = (struct filled_from){
        .starts_from_ms = max_i64(now_ms - min_i64(span_ms, facts.policy.view_ttl_ms), 0),
        .writes_from_ms = now_ms + facts.timing.clock_error_ms,
        .generation = facts.policy.generation};
    backfill->at_ms = mux_safe_watermark_ms(mux, now_ms);
    backfill->recreations = view->ops->recreations(view);
    runtime_log(backfill->persister->runtime, ACTSTORE_LOG_INFO,
                "copying recent records to the view");
    start(backfill, PASS_AUDIT, query_all(NULL).upto_ms);
}

void backfill_extend(struct backfill *backfill, struct filled_from filled, int64_t from_ms)
{
    backfill->filled = filled;
    backfill->filled.starts_from_ms = from_ms;
    start(backfill, PASS_RECORDS, filled.starts_from_ms - 1);
}

bool backfill_advance(struct backfill *backfill)
{
    if (backfill->awaits_turn && activity_due(backfill->persister, &backfill->reading) &&
        backlog_wants_overdue(&backfill->persister->backlog)) {
        end_turn(&backfill->turn, NULL);
    }
    return backfill->has_read_all;
}

void backfill_abandon(struct backfill *backfill)
{
    if (backfill->running) {
        job_cancel(&backfill->job);
    }
    backfill->has_read_all = false;
    queue_abandon(&backfill->queue);
}

bool backfill_is_cheaper(struct mux *mux, int64_t position_ms)
{
    return position_ms < mux_now_ms(mux) - 2 * mux_facts(mux).policy.view_ttl_ms - MINUTE_MS;
}
