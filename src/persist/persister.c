#include "persist/persister.h"

#include "base/backoff.h"
#include "base/timestamp.h"

#include <inttypes.h>

enum {
    /* A stop stores what is held for this long, and has until STOP_MS to commit. That leaves a
     * second of the documented ten to whoever closes the store. */
    DRAIN_MS = 7000,
    STOP_MS = 9000,
    WARN_EVERY_MS = 10000,
    PROGRESS_EVERY_MS = 15000,
    UNTIL_IDLE_INTERVAL_MS = 250
};

static void wake_at(struct persister *persister, int64_t due_tick)
{
    if (!timer_running(&persister->timer) || due_tick < persister->timer.due_tick) {
        timer_start(persister->runtime->loop, &persister->timer,
                    max_i64(due_tick - persister_tick(persister), 0), persister->on_wake);
    }
}

void persister_wake(struct persister *persister)
{
    wake_at(persister, persister_tick(persister));
}

bool persister_is_due(struct persister *persister, int64_t due_tick)
{
    bool due = persister_tick(persister) >= due_tick;
    if (!due) {
        wake_at(persister, due_tick);
    }
    return due;
}

bool persister_may_spend(struct persister *persister)
{
    double work = persister->work.cost.charge;
    struct ru_spent spent = {.work = work, .control = persister->job.cost.charge - work};
    return persister_is_due(
        persister, ru_limiter_opens_tick(&persister->limiter, spent, persister_tick(persister)));
}

int64_t persister_interval_ms(const struct persister *persister)
{
    return min_i64(persister->runtime->settings->persist_interval_ms,
                   persister->plan->until_idle ? UNTIL_IDLE_INTERVAL_MS : FOREVER_MS);
}

/* On Cosmos DB a watermark is rounded down to a whole second, so rounds begin on one. */
int64_t persister_gap_ms(const struct persister *persister, int64_t began_ms)
{
    int64_t interval_ms = persister_interval_ms(persister);
    bool aligns = persister->primary->has.own_clock && interval_ms >= SECOND_MS;
    return interval_ms - (aligns ? (began_ms + interval_ms) % SECOND_MS : 0);
}

void persister_report_lag(struct persister *persister, int64_t at_ms)
{
    struct metrics *metrics = &persister->runtime->metrics;
    if (at_ms) {
        metrics->persist_lag_ms = max_i64(mux_now_ms(persister->mux) - at_ms, 0);
        metrics->persist_lag_tick = persister_tick(persister);
    }
}

void persister_report_active(struct persister *persister, bool is_active)
{
    persister->runtime->metrics.persist_active -= persister->is_active;
    persister->runtime->metrics.persist_active += is_active;
    persister->is_active = is_active;
}

void persister_report_unfilled(struct persister *persister, int64_t span_ms)
{
    persister->runtime->metrics.persist_backfill_ms += span_ms - persister->unfilled_ms;
    persister->unfilled_ms = span_ms;
}

static void log_progress(struct persister *persister)
{
    struct runtime *runtime = persister->runtime;
    const struct backlog *backlog = &persister->backlog;
    int64_t span_ms =
        persister->unfilled_ms ? persister->unfilled_ms : runtime->metrics.persist_lag_ms;
    uint64_t per_s = (backlog->overdue.finished - persister->progress_count) * SECOND_MS /
                     (uint64_t)(persister_tick(persister) - persister->progress_tick);
    char span[TIMESTAMP_SIZE];
    format_duration((span_ms + MINUTE_MS - 1) / MINUTE_MS * MINUTE_MS, span);
    runtime_log(runtime, ACTSTORE_LOG_INFO,
                "catching up: %" PRIu64 " older records done, %" PRIu64
                " a second; at most %s of records to go",
                backlog->overdue.finished, per_s, span);
}

void persister_report_progress(struct persister *persister)
{
    const struct backlog *backlog = &persister->backlog;
    if (backlog->overdue.count == 0 && persister->unfilled_ms == 0) {
        if (persister->has_logged_progress && persister->phase == PHASE_RUNNING) {
            runtime_log(persister->runtime, ACTSTORE_LOG_INFO, "finished catching up");
        }
        persister->has_logged_progress = false;
        persister->progress_tick = 0;
        return;
    }
    if (persister->progress_tick) {
        if (!persister_is_due(persister, persister->progress_tick + PROGRESS_EVERY_MS)) {
            return;
        }
        log_progress(persister);
        persister->has_logged_progress = true;
    }
    persister->progress_tick = persister_tick(persister);
    persister->progress_count = backlog->overdue.finished;
}

void persister_warm_up(struct persister *persister)
{
    persister->primary->ops->range_count(persister->primary);
    if (persister->plan->sink->writes_view || persister->plan->sink->writes_primary) {
        persister->view->ops->range_count(persister->view);
    }
}

bool persister_has_expired(const struct persister *persister, int64_t written_ms, int64_t ttl_ms)
{
    struct tier *primary = persister->primary;
    return ttl_ms > 0 &&
           written_ms + ttl_ms <= primary->ops->now_ms(primary) + primary->clock_error_ms;
}

static void drain(struct persister *persister, int64_t for_ms)
{
    persister->drain_until_tick =
        min_i64(persister->drain_until_tick, persister_tick(persister) + for_ms);
    if (persister->phase == PHASE_RUNNING) {
        persister->stop_until_tick = persister_tick(persister) + STOP_MS;
        persister->phase = PHASE_DRAINING;
    }
    persister_wake(persister);
}

void persister_stop(struct persister *persister)
{
    drain(persister, DRAIN_MS);
}

void persister_fail(struct persister *persister, actstore_error *error)
{
    if (persister->error) {
        actstore_error_free(error);
    } else {
        persister->error = error;
    }
    drain(persister, 0);
}

void persister_count_lost(struct persister *persister, int64_t count)
{
    persister->request->tally.lost += (uint64_t)count;
    persister->runtime->metrics.persist_lost += (uint64_t)count;
}

void persister_warn(struct persister *persister, const char *message)
{
    if (persister_tick(persister) < persister->quiet_until_tick) {
        persister->unreported++;
        return;
    }
    if (persister->unreported) {
        runtime_log(persister->runtime, ACTSTORE_LOG_WARNING,
                    "%s (and %" PRIu64 " more warnings since the last)", message,
                    persister->unreported);
    } else {
        runtime_log(persister->runtime, ACTSTORE_LOG_WARNING, "%s", message);
    }
    persister->unreported = 0;
    persister->quiet_until_tick = persister_tick(persister) + WARN_EVERY_MS;
}

void persister_report_error(struct persister *persister, actstore_error *error)
{
    bool refused = error_is(error, ACTSTORE_DENIED) || error_is(error, ACTSTORE_SETUP);
    if (error_is(error, ACTSTORE_NO_MEMORY) ||
        (refused && (!persister->established || persister->plan->until_idle))) {
        persister_fail(persister, error);
        return;
    }
    if (!error_is(error, ACTSTORE_CANCELLED) && !error_is(error, ACTSTORE_CLOSED)) {
        persister_warn(persister, error->message);
    }
    actstore_error_free(error);
}

int64_t persister_backoff_ms(struct persister *persister, unsigned failures)
{
    static const struct backoff backoff = {.first_ms = 50, .longest_ms = 2 * SECOND_MS};
    return backoff_jittered_ms(backoff, failures, runtime_random(persister->runtime));
}

bool activity_due(struct persister *persister, struct activity *activity)
{
    return !activity->busy && persister_is_due(persister, activity->due_tick);
}

struct job *activity_begin(struct activity *activity, struct job *parent, int64_t timeout_ms)
{
    activity->busy = true;
    activity->job = job_child(parent, timeout_ms);
    return &activity->job;
}

bool activity_end(struct persister *persister, struct activity *activity, actstore_error *error)
{
    activity->busy = false;
    persister_wake(persister);
    if (!error) {
        activity->failures = 0;
        return true;
    }
    activity->due_tick =
        persister_tick(persister) +
        max_i64(persister_backoff_ms(persister, activity->failures++), error->retry_after_ms);
    persister_report_error(persister, error);
    return false;
}
