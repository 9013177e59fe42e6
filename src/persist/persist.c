/* The life of a persister: it opens the parts, lets each advance whenever it wakes, and stops them.
 *
 * A stop must end within ten seconds even if the sink hangs, and must not commit a position past
 * anything that is unstored. So it goes through the phases in persister.h. Reading stops at once.
 * What is held gets some seconds to be stored, and is then cancelled. Only when no attempt is in
 * flight does the source commit, behind the items that are left, which the next run reads again. If
 * that commit hangs too it is given up, and the next run repeats a little more. */
#include "persist/persister.h"
#include "persist/rejects.h"

#include <stdlib.h>

static void finish(struct persister *persister)
{
    struct persist *request = persister->request;
    request->tally.waiting = persister->backlog.count;
    persister_report_unfilled(persister, 0);
    persister_report_active(persister, false);
    if (persister->source) {
        persister->plan->source->free(persister->source);
    }
    if (persister->sink) {
        persister->plan->sink->free(persister->sink);
    }
    buffer_free(&persister->kept.value);
    free(persister->rejects);
    timer_stop(persister->runtime->loop, &persister->timer);
    request->persister = NULL;
    call_finish(&request->call, persister->error);
    free(persister);
}

static void on_cancelled(struct call *call, actstore_error *why)
{
    persister_fail(call->user, why);
}

static void on_ended(struct call *call, actstore_error *error)
{
    (void)error;
    finish(call->user);
}

static void advance_phase(struct persister *persister)
{
    if (persister->phase == PHASE_DRAINING &&
        (backlog_drained(&persister->backlog) ||
         persister_is_due(persister, persister->drain_until_tick))) {
        persister->phase = PHASE_HALTING;
        job_cancel(&persister->work);
    }
    if (persister->phase == PHASE_HALTING && persister->backlog.running == 0) {
        persister->phase = PHASE_CLOSING;
    }
    if (persister->phase != PHASE_RUNNING && !persister->job.cancelled &&
        persister_is_due(persister, persister->stop_until_tick)) {
        runtime_log(persister->runtime, ACTSTORE_LOG_WARNING,
                    "stopping without an answer to the last commit; the next run may repeat some "
                    "work");
        job_cancel(&persister->job);
    }
}

/* True once the persister has nothing left to do. */
static bool advance_parts(struct persister *persister)
{
    const struct plan *plan = persister->plan;
    if (persister->sink_stage != SINK_OPEN) {
        return persister->sink_stage == SINK_FAILED && persister->phase == PHASE_CLOSING;
    }
    if (plan->source->advance(persister->source)) {
        return true;
    }
    backlog_advance(&persister->backlog);
    persister_report_progress(persister);
    spool_advance(&persister->rejects->spool);
    if (plan->sink->advance) {
        plan->sink->advance(persister->sink);
    }
    return false;
}

static void on_wake(struct timer *timer)
{
    struct persister *persister = CONTAINER_OF(timer, struct persister, timer);
    advance_phase(persister);
    if (advance_parts(persister)) {
        call_finish(&persister->life, NULL);
    }
}

static void on_sink_opened(struct call *call, actstore_error *error)
{
    struct persister *persister = call->user;
    persister->sink_stage = error ? SINK_FAILED : SINK_OPEN;
    if (error_is(error, ACTSTORE_CANCELLED)) {
        actstore_error_free(error); /* a stop came first, which is no failure */
    } else if (error) {
        persister_fail(persister, error);
    }
    persister_wake(persister);
}

void persist_start(struct persist *persist)
{
    const struct plan *plan = &persist->plan;
    struct persister *persister = persist->persister = malloc(sizeof *persister);
    if (!persister) {
        call_finish(&persist->call, error_no_memory());
        return;
    }
    *persister = (struct persister){.request = persist,
                                    .plan = plan,
                                    .runtime = persist->call.job->runtime,
                                    .mux = persist->mux,
                                    .primary = persist->tiers[TIER_PRIMARY],
                                    .view = persist->tiers[TIER_VIEW],
                                    .job = job_child(persist->call.job, FOREVER_MS),
                                    .on_wake = on_wake,
                                    .sink_stage = plan->sink->open ? SINK_OPENING : SINK_OPEN,
                                    .drain_until_tick = FOREVER_MS};
    persister->work = job_child(&persister->job, FOREVER_MS);
    persister->limiter = ru_limiter_new((double)persister->runtime->settings->persist_max_ru,
                                        persister_tick(persister));
    backlog_init(&persister->backlog, persister);
    actstore_error *error = rejects_new(persister);
    persister->error = error ? error : plan->source->open(persister, &persister->source);
    if (persister->error) {
        finish(persister);
        return;
    }
    if (plan->sink->open) {
        persister->sink_opening = call_new(&persister->work, on_sink_opened, persister);
        plan->sink->open(persister, &persister->sink_opening, &persister->sink);
    }
    persister->life = call_new(persist->call.job, on_ended, persister);
    call_wait(&persister->life, on_cancelled);
    persister_wake(persister);
}

void persist_stop(struct persist *persist)
{
    if (persist->persister) {
        persister_stop(persist->persister);
    }
}
