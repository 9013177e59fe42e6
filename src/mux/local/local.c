/* When the local view is read, and who waits for it. One thing is under way at a time: a round, or
 * one step of the fill. Rounds come first. */
#include "mux/local/local.h"

#include "base/backoff.h"
#include "io/coroutine.h"
#include "mux/internal.h"

#include <stdlib.h>

enum {
    ROUND_GAP_MS = 250,
    /* A round that has run for this long is catching up, and nobody begins to wait for it. */
    SLOW_ROUND_MS = 1000,
    /* About what a round reads in that time. */
    QUICK_ROUND_CHANGES = 5000,
    /* A fan-out costs 2.8 RU a range. A round costs 1 RU a range, and about 0.1 RU a change. */
    CHANGES_A_RANGE_PAYS_FOR = 18,
    /* A handle that has not listed for this long reads nothing. */
    IN_USE_MS = 300000,
    DEFAULT_MAX_BYTES = 1 << 30
};

static const struct backoff retry_backoff = {.first_ms = 250, .longest_ms = 8000};

static void schedule(struct local_view *local);

static int64_t tick_of(const struct local_view *local)
{
    return runtime_tick(local->mux->runtime);
}

static actstore_error *decode_state(struct cached_doc *doc, struct span json, int64_t modified_ms)
{
    (void)modified_ms;
    struct local_view *local = CONTAINER_OF(doc, struct local_view, doc);
    int64_t earlier_generation = local->state.generation;
    local->state = local_state_decode(json);
    /* The fill must see all that was written before the feed's first position. Only the handle that
     * took that position has a session that says so, and any other must outwait the replicas. */
    if (local->state.generation != earlier_generation) {
        bool is_own = local->state.generation == local->own_generation;
        local->fill_tick = tick_of(local) + (is_own ? 0 : local->timing.lag_ms + 1);
    }
    if (local->state.generation) {
        local->policy.view_ttl_ms = local->state.view_ttl_ms;
        local->policy.primary_ttl_ms = local->state.primary_ttl_ms;
        local->max_bytes = local->state.max_bytes;
    }
    return NULL;
}

static int64_t given_or(int64_t setting, int64_t otherwise)
{
    return setting != SETTING_UNSET ? setting : otherwise;
}

struct local_view *local_open(struct mux *mux, struct tier *tier)
{
    struct local_view *local = malloc(sizeof *local);
    if (!local) {
        return NULL;
    }
    const struct settings *settings = mux->runtime->settings;
    *local = (struct local_view){.mux = mux,
                                 .tier = tier,
                                 .policy = default_policy,
                                 .wanted_ttl_ms = settings->view_ttl_ms,
                                 .wanted_bytes = settings->view_max_bytes,
                                 .max_bytes = DEFAULT_MAX_BYTES,
                                 .round_tick = -FOREVER_MS};
    local->policy.writers = WRITERS_ANY;
    local->policy.fill = FILL_ALL;
    local->policy.margin_ms = given_or(settings->clock_margin_ms, default_policy.margin_ms);
    local->policy.replica_lag_ms =
        given_or(settings->replica_lag_ms, default_policy.replica_lag_ms);
    local->timing = timing_of(&local->policy, mux->primary);
    cached_doc_init(&local->doc, mux->runtime, tier, LOCAL_STATE_ID, decode_state);
    TAILQ_INIT(&local->waiters);
    return local;
}

void local_close(struct local_view *local)
{
    if (local) {
        timer_stop(local->mux->runtime->loop, &local->timer);
        cached_doc_free(&local->doc);
        free(local);
    }
}

void local_report(struct local_view *local, actstore_error *error)
{
    if (!local->is_failing && !error_is(error, ACTSTORE_CLOSED)) {
        local->is_failing = true;
        runtime_log(local->mux->runtime, ACTSTORE_LOG_WARNING,
                    "the local view cannot be used, so lists go to the primary: %s",
                    error->message);
    }
    actstore_error_free(error);
}

/* ---- Reading ---- */

static bool is_long_lived(const struct local_view *local)
{
    return local->lists > 1 && tick_of(local) - local->listed_tick < IN_USE_MS;
}

static bool has_waiter(const struct local_view *local, bool for_round)
{
    const struct local_wait *wait = NULL;
    TAILQ_FOREACH(wait, &local->waiters, link)
    {
        if ((wait->round != 0) == for_round) {
            return true;
        }
    }
    return false;
}

static bool has_fill_to_do(const struct local_view *local)
{
    return local->state.generation && local->state.fill_pass != FILL_DONE;
}

static int64_t round_due_tick(const struct local_view *local)
{
    /* The file may have been replaced, or filled by another process, while someone waits for the
     * fill. Only a round starts the view over, or ends that wait. */
    if (local->round_is_wanted || has_waiter(local, true) ||
        (has_waiter(local, false) && !has_fill_to_do(local))) {
        return local->round_tick + ROUND_GAP_MS;
    }
    /* Between questions, a busy feed is read often enough that the next one can still wait for it.
     */
    double per_s = local_changes_in(&local->state, SECOND_MS);
    if (!is_long_lived(local) || per_s * IN_USE_MS < QUICK_ROUND_CHANGES * SECOND_MS) {
        return FOREVER_MS;
    }
    int64_t gap_ms = (int64_t)(QUICK_ROUND_CHANGES / 2.0 / per_s * SECOND_MS);
    return local->round_tick + max_i64(gap_ms, ROUND_GAP_MS);
}

/* A fill comes after a round of this handle, which has made sure that the view can go on. */
static int64_t fill_due_tick(const struct local_view *local)
{
    bool wanted = local->rounds_finished > 0 && has_fill_to_do(local) &&
                  (is_long_lived(local) || has_waiter(local, false));
    return wanted ? local->fill_tick : FOREVER_MS;
}

static void release_waiters(struct local_view *local, const actstore_error *error)
{
    bool paid = false;
    struct local_wait *next = NULL;
    for (struct local_wait *wait = TAILQ_FIRST(&local->waiters); wait; wait = next) {
        next = TAILQ_NEXT(wait, link);
        if (!paid && wait->round <= local->rounds_begun) {
            job_pay(wait->call.job, TIER_PRIMARY, local->job.cost.charge, false);
            paid = true;
        }
        bool is_served = wait->round ? wait->round <= local->rounds_finished
                                     : local->state.fill_pass == FILL_DONE;
        if (error || is_served) {
            TAILQ_REMOVE(&local->waiters, wait, link);
            call_finish(&wait->call, error ? error_copy(error) : NULL);
        }
    }
}

static void on_read(struct call *call, actstore_error *error)
{
    struct local_view *local = call->user;
    struct runtime *runtime = local->mux->runtime;
    int64_t max_ru = runtime->settings->persist_max_ru;
    if (!error && local->activity == LOCAL_IN_ROUND) {
        local->rounds_finished =
            local->may_skip_round ? local->rounds_finished : local->rounds_begun;
    } else if (!error && max_ru > 0) {
        int64_t gap_ms = (int64_t)(local->job.cost.charge * SECOND_MS / (double)max_ru);
        local->fill_tick = max_i64(local->fill_tick, tick_of(local) + gap_ms);
    }
    release_waiters(local, error);
    if (error) {
        local->retry_tick = tick_of(local) + backoff_jittered_ms(retry_backoff, local->failures++,
                                                                 runtime_random(runtime));
        local_report(local, error);
    } else if (local->is_failing) {
        runtime_log(runtime, ACTSTORE_LOG_INFO, "the local view is read again");
    }
    local->is_failing &= error != NULL;
    local->failures = error ? local->failures : 0;
    local->activity = LOCAL_IDLE;
    runtime->background--;
    schedule(local);
}

static void on_due(struct timer *timer)
{
    struct local_view *local = CONTAINER_OF(timer, struct local_view, timer);
    struct runtime *runtime = local->mux->runtime;
    bool round_is_due = round_due_tick(local) <= tick_of(local);
    if (!round_is_due && fill_due_tick(local) > tick_of(local)) {
        schedule(local);
        return;
    }
    local->job = job_new(runtime, FOREVER_MS);
    local->job.fails_fast = true;
    local->call = call_new(&local->job, on_read, local);
    local->activity = round_is_due ? LOCAL_IN_ROUND : LOCAL_FILLING;
    runtime->background++;
    if (round_is_due) {
        local->rounds_begun++;
        local->round_tick = tick_of(local);
        local->round_is_wanted = false;
        local->may_skip_round = local->rounds_finished > 0 && !has_waiter(local, true);
        local_read_round(local, &local->call);
    } else {
        local_read_fill_step(local, &local->call);
    }
}

static void schedule(struct local_view *local)
{
    struct runtime *runtime = local->mux->runtime;
    int64_t due_tick =
        max_i64(min_i64(round_due_tick(local), fill_due_tick(local)), local->retry_tick);
    if (local->activity != LOCAL_IDLE || runtime->stopping || due_tick == FOREVER_MS) {
        return;
    }
    if (!timer_running(&local->timer) || due_tick < local->timer.due_tick) {
        timer_start(runtime->loop, &local->timer, max_i64(due_tick - tick_of(local), 0), on_due);
    }
}

/* ---- Asking ---- */

void local_on_list(struct local_view *local)
{
    local->lists++;
    local->listed_tick = tick_of(local);
}

int64_t local_age_ms(const struct local_view *local)
{
    int64_t idle_ms = tick_of(local) - local->listed_tick;
    if (local->lists == 0 || idle_ms > MINUTE_MS || !local->state.generation) {
        return 0;
    }
    return max_i64(mux_now_ms(local->mux) - idle_ms - local->state.round_ms, 0);
}

void local_want_round(struct local_view *local, bool at_once)
{
    int64_t interval_ms = local->mux->runtime->settings->persist_interval_ms;
    /* The fill, if there is one to do, needs a round of this handle's own. */
    bool is_due = at_once || mux_now_ms(local->mux) - local->state.round_ms >= interval_ms ||
                  (local->rounds_finished == 0 && local->state.fill_pass != FILL_DONE);
    if (is_long_lived(local)) {
        local->round_is_wanted |= is_due && local->activity != LOCAL_IN_ROUND;
        schedule(local);
    }
}

bool local_is_worth_waiting(struct local_view *local)
{
    int64_t tick = tick_of(local);
    if (tick < local->retry_tick ||
        (local->activity == LOCAL_IN_ROUND && tick - local->round_tick > SLOW_ROUND_MS)) {
        return false;
    }
    double changes =
        local_changes_in(&local->state, mux_now_ms(local->mux) - local->state.round_ms);
    /* A handle that will be asked again has to read those changes anyway. */
    return is_long_lived(local)
               ? changes <= 4 * QUICK_ROUND_CHANGES
               : changes <= (double)(CHANGES_A_RANGE_PAYS_FOR * local->state.ranges);
}

static void on_interrupted(struct call *call, actstore_error *why)
{
    struct local_wait *wait = CONTAINER_OF(call, struct local_wait, call);
    TAILQ_REMOVE(&wait->local->waiters, wait, link);
    call_finish(call, error_context(why, "waiting for the local view"));
}

static void await(struct local_view *local, struct local_wait *wait, uint64_t round)
{
    wait->local = local;
    wait->round = round;
    TAILQ_INSERT_TAIL(&local->waiters, wait, link);
    call_wait_in_line(&wait->call, on_interrupted);
    schedule(local);
}

void local_await_round(struct local_view *local, struct local_wait *wait)
{
    await(local, wait, local->rounds_begun + 1);
}

void local_await_fill(struct local_view *local, struct local_wait *wait)
{
    if (local->state.fill_pass == FILL_DONE) {
        call_finish(&wait->call, NULL);
    } else {
        await(local, wait, 0);
    }
}

/* ---- On demand ---- */

struct updating {
    struct coroutine co;
    struct local_view *local;
    struct local_wait wait;
};

static actstore_error *update(struct coroutine *co, actstore_error *error)
{
    struct updating *self = (struct updating *)co;
    struct local_view *local = self->local;

    CO_BEGIN(co);
    self->wait = (struct local_wait){.call = co_call(co)};
    CO_TRY(co, local_await_round(local, &self->wait));
    if (local->state.fill_pass != FILL_DONE) {
        self->wait = (struct local_wait){.call = co_call(co)};
        CO_TRY(co, local_await_fill(local, &self->wait));
        self->wait = (struct local_wait){.call = co_call(co)};
        CO_TRY(co, local_await_round(local, &self->wait));
    }
    CO_END();
}

void mux_update_local_view(struct mux *mux, struct call *call)
{
    struct updating *self = co_new(sizeof *self, call, update, NULL);
    if (self) {
        self->local = mux->local;
        co_run(&self->co);
    }
}
