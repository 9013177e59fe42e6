#include "persist/persister.h"

#include "base/backoff.h"

#include <stdlib.h>

#define BACKLOG_MAX_BYTES ((size_t)128 << 20)
/* Twice what the multiplexer lets one throttled namespace have in flight, at the least. */
#define LEAST_WINDOW 512
/* An item is taken to be refused for good after this many refusals in a row. */
#define LASTING_REFUSALS 3

static const struct backoff after_refusal = {.first_ms = SECOND_MS, .longest_ms = 5 * MINUTE_MS};

void backlog_init(struct backlog *backlog, struct persister *persister)
{
    *backlog = (struct backlog){.persister = persister,
                                .progress_tick = persister_tick(persister),
                                .open_until_tick = FOREVER_MS};
    TAILQ_INIT(&backlog->ready);
    TAILQ_INIT(&backlog->overdue.ready);
}

bool backlog_wants_more(struct backlog *backlog)
{
    struct persister *persister = backlog->persister;
    int64_t window = max_i64(persister->runtime->settings->queue_max, LEAST_WINDOW);
    return persister->phase == PHASE_RUNNING && TAILQ_EMPTY(&backlog->ready) &&
           backlog->bytes < BACKLOG_MAX_BYTES &&
           (int64_t)(backlog->count - backlog->parked - backlog->overdue.count) < window &&
           persister_may_spend(persister);
}

static size_t most_overdue_running(const struct backlog *backlog)
{
    return (size_t)backlog->persister->runtime->settings->connections;
}

bool backlog_wants_overdue(struct backlog *backlog)
{
    return TAILQ_EMPTY(&backlog->overdue.ready) && backlog_wants_more(backlog);
}

void backlog_count(struct backlog *backlog, enum outcome outcome)
{
    struct tally *tally = &backlog->persister->request->tally;
    struct metrics *metrics = &backlog->persister->runtime->metrics;
    tally->stored += outcome == OUTCOME_STORED;
    tally->skipped += outcome == OUTCOME_SKIPPED;
    tally->set_aside += outcome == OUTCOME_SET_ASIDE;
    metrics->persist_stored += outcome == OUTCOME_STORED;
    metrics->persist_skipped += outcome == OUTCOME_SKIPPED;
    metrics->persist_set_aside += outcome == OUTCOME_SET_ASIDE;
    backlog->progress_tick = persister_tick(backlog->persister);
}

/* The namespace whose lists lack the item, or NULL. */
static const char *item_namespace(const struct item *item)
{
    return item->row.record ? item->row.record->ns : item->row.deleted_ns;
}

static void set_parked(struct item *item, bool parked)
{
    struct backlog *backlog = &item->persister->backlog;
    backlog->parked = backlog->parked - item->parked + parked;
    if (item->overdue) {
        backlog->overdue.count = backlog->overdue.count + item->parked - parked;
    }
    item->parked = parked;
}

static struct items *ready_items(const struct item *item)
{
    struct backlog *backlog = &item->persister->backlog;
    return item->overdue ? &backlog->overdue.ready : &backlog->ready;
}

static void end_attempt(struct item *item)
{
    struct attempt *attempt = item->attempt;
    if (attempt) {
        ru_limiter_settle(&item->persister->limiter, attempt->deposit, attempt->job.cost.charge);
        free(attempt);
        item->attempt = NULL;
    }
}

static void leave_state(struct item *item)
{
    struct backlog *backlog = &item->persister->backlog;
    switch (item->state) {
    case ITEM_READY:
        TAILQ_REMOVE(ready_items(item), item, state_link);
        break;
    case ITEM_RUNNING:
        end_attempt(item);
        backlog->running--;
        backlog->overdue.running -= item->overdue;
        break;
    case ITEM_SLEEPING:
        timer_stop(item->persister->runtime->loop, &item->timer);
        backlog->refused -= item->refusals >= LASTING_REFUSALS;
        break;
    case ITEM_STALLED:
        TAILQ_REMOVE(&item->queue->stalled, item, state_link);
        backlog->stalled--;
        break;
    }
    set_parked(item, false);
    persister_wake(item->persister);
}

static void make_ready(struct item *item)
{
    item->state = ITEM_READY;
    TAILQ_INSERT_TAIL(ready_items(item), item, state_link);
}

static void free_item(struct item *item)
{
    struct backlog *backlog = &item->persister->backlog;
    leave_state(item);
    if (item->queue) {
        TAILQ_REMOVE(&item->queue->items, item, queue_link);
    }
    backlog->count--;
    backlog->overdue.count -= item->overdue;
    backlog->bytes -= item->bytes;
    row_free(&item->row);
    buffer_free(&item->message);
    free(item);
}

void item_finish(struct item *item, enum outcome outcome)
{
    backlog_count(&item->persister->backlog, outcome);
    item->persister->backlog.overdue.finished += item->overdue;
    free_item(item);
}

void item_resume(struct item *item)
{
    leave_state(item);
    make_ready(item);
}

static void on_slept(struct timer *timer)
{
    item_resume(CONTAINER_OF(timer, struct item, timer));
}

void item_retry(struct item *item, actstore_error *error)
{
    struct persister *persister = item->persister;
    bool backed_up = error_is(error, ACTSTORE_BUSY);
    bool refused = error_is(error, ACTSTORE_INVALID) || error_is(error, ACTSTORE_TOO_LARGE);
    int64_t sleep_ms = max_i64(persister_backoff_ms(persister, item->failures++),
                               error ? error->retry_after_ms : 0);
    item->refusals = refused ? item->refusals + 1 : 0;
    if (refused) {
        sleep_ms = backoff_ms(after_refusal, item->refusals - 1);
        error = error_context(error, "activation %s/%s is refused", item_namespace(item),
                              item->row.key.id);
    }
    if (error) {
        persister_report_error(persister, error_context(error, "records wait to be stored"));
    }
    if (!item->queue) {
        free_item(item);
        return;
    }
    leave_state(item);
    set_parked(item, backed_up || refused);
    persister->backlog.refused += item->refusals >= LASTING_REFUSALS;
    item->state = ITEM_SLEEPING;
    timer_start(persister->runtime->loop, &item->timer, sleep_ms, on_slept);
}

void item_stall(struct item *item)
{
    bool tried = item->state == ITEM_RUNNING;
    leave_state(item);
    item->state = ITEM_STALLED;
    item->persister->backlog.stalled++;
    if (tried) {
        TAILQ_INSERT_HEAD(&item->queue->stalled, item, state_link);
    } else {
        TAILQ_INSERT_TAIL(&item->queue->stalled, item, state_link);
    }
}

void item_park(struct item *item)
{
    end_attempt(item);
    set_parked(item, true);
    persister_wake(item->persister);
}

void item_read_primary(struct item *item, void (*done)(struct call *, actstore_error *))
{
    struct store *primary = &item->persister->primary->store;
    struct store_get *get = &item->attempt->step.get;
    *get = (struct store_get){
        .call = item_call(item, done), .ns = item->row.record->ns, .id = item->row.record->id};
    primary->ops->get(primary, get);
}

void item_weigh(struct item *item)
{
    struct backlog *backlog = &item->persister->backlog;
    backlog->bytes -= item->bytes;
    item->bytes = sizeof *item + item->message.capacity +
                  (item->row.record ? sizeof *item->row.record + item->row.record->size : 0);
    backlog->bytes += item->bytes;
}

static bool begin_attempt(struct item *item, int64_t timeout_ms)
{
    struct persister *persister = item->persister;
    item->attempt = malloc(sizeof *item->attempt);
    if (!item->attempt) {
        persister_fail(persister, error_no_memory());
        return false;
    }
    leave_state(item);
    item->state = ITEM_RUNNING;
    persister->backlog.running++;
    persister->backlog.overdue.running += item->overdue;
    item->attempt->job = job_child(&persister->work, timeout_ms);
    item->attempt->deposit = ru_limiter_deposit(&persister->limiter);
    item->deliver(item);
    return true;
}

static struct item *next_to_try(struct backlog *backlog)
{
    if (TAILQ_EMPTY(&backlog->ready) && backlog->overdue.running < most_overdue_running(backlog)) {
        return TAILQ_FIRST(&backlog->overdue.ready);
    }
    return TAILQ_FIRST(&backlog->ready);
}

void backlog_advance(struct backlog *backlog)
{
    struct persister *persister = backlog->persister;
    if (persister->finishing && persister->phase == PHASE_RUNNING && backlog->refused > 0 &&
        backlog->refused == backlog->count) {
        persister_fail(persister, error_new(ACTSTORE_UNAVAILABLE,
                                            "the sink keeps refusing %zu record%s, for the reason "
                                            "that was logged; all others are stored",
                                            backlog->refused, backlog->refused == 1 ? "" : "s"));
    }
    int64_t timeout_ms = min_i64(persister->runtime->settings->timeout_ms,
                                 backlog->open_until_tick - persister_tick(persister));
    while (persister->phase <= PHASE_DRAINING && timeout_ms > 0 && next_to_try(backlog) &&
           persister_may_spend(persister)) {
        if (!begin_attempt(next_to_try(backlog), timeout_ms)) {
            return;
        }
    }
}

void queue_init(struct partition_queue *queue, int32_t partition)
{
    *queue = (struct partition_queue){.partition = partition};
    TAILQ_INIT(&queue->items);
    TAILQ_INIT(&queue->stalled);
}

struct item *queue_add(struct partition_queue *queue, struct item *draft)
{
    struct persister *persister = draft->persister;
    struct item *item = draft->message.failed ? NULL : malloc(sizeof *item);
    if (!item) {
        row_free(&draft->row);
        buffer_free(&draft->message);
        persister_fail(persister, error_no_memory());
        return NULL;
    }
    *item = *draft;
    item->queue = queue;
    TAILQ_INSERT_TAIL(&queue->items, item, queue_link);
    if (persister->backlog.count++ == 0) {
        persister->backlog.progress_tick = persister_tick(persister);
    }
    persister->backlog.overdue.count += item->overdue;
    item_weigh(item);
    make_ready(item);
    persister_wake(persister);
    return item;
}

int64_t queue_done_below(const struct partition_queue *queue, int64_t next)
{
    return TAILQ_EMPTY(&queue->items) ? next : TAILQ_FIRST(&queue->items)->offset;
}

void queue_hold_watermark(const struct partition_queue *queue, struct low_watermark *watermark)
{
    for (const struct item *item = TAILQ_FIRST(&queue->items); item;
         item = TAILQ_NEXT(item, queue_link)) {
        if (item_namespace(item)) {
            low_watermark_hold(watermark, item_namespace(item), item->hold_ms);
        }
    }
}

void queue_abandon(struct partition_queue *queue)
{
    struct item *next = NULL;
    for (struct item *item = TAILQ_FIRST(&queue->items); item; item = next) {
        next = TAILQ_NEXT(item, queue_link);
        if (item->state == ITEM_RUNNING) {
            item->queue = NULL;
        } else {
            free_item(item);
        }
    }
    queue_init(queue, queue->partition);
}
