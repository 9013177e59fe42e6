#include "mux/load/load_control.h"

#include "mux/internal.h"
#include "mux/load/reroute.h"

#include <stdlib.h>

/* What a query costs each range that it asks. */
#define RANGE_CHARGE 2.8
/* A pause is worth it once unread copies have cost what the fan-outs of a resume would: about this
 * many, for one poller. The lower bound pays for storing the state, and the upper one keeps a pause
 * prompt. */
#define FAN_OUTS_TO_RESUME 11
#define LEAST_UNREAD_CHARGE 150.0
#define MOST_UNREAD_CHARGE 5000.0

enum {
    /* A short import, followed by a list, should not meet a pause. */
    LEAST_UNREAD_MS = 8000,
    UNREAD_FORECAST_MS = 60000,

    /* A lone list on a paused namespace buys little; one that comes back buys more. */
    FIRST_WANT_MS = 45000,
    WANT_MS = 240000,
    RENEW_WANT_MS = 15000,
    LISTS_THAT_WANT = 3,
    LISTS_WITHIN_MS = 60000,

    HOT_MS = 60000,
    FULL_MS = 600000,
    RATE_WINDOW_MS = 3000,
    LEAST_HOT_PER_S = 5,

    GAP_AFTER_FAILURE_MS = 5000,
    GAP_AFTER_DENIAL_MS = 600000
};

enum intent {
    INTENT_PAUSE_UNREAD,
    INTENT_WANT,
    INTENT_RELIEVE,
    INTENT_STAY_HOT,
    INTENT_COOL
};

struct state_change {
    struct job job;
    struct cached_doc_change change;
    struct ns_cache *cache;
    enum intent intent;
    int64_t seen_epoch;
    size_t depth;
    bool full;
    struct ns_state before;
};

static int64_t tick_of(const struct ns_cache *cache)
{
    return runtime_tick(cache->mux->runtime);
}

static bool fills_by_demand(const struct mux *mux)
{
    return mux->policy.fill == FILL_AUTO && mux->view->has.metered;
}

/* With one range the primary answers at the view's price, so no reader gains by a copy. */
static bool view_can_pay(const struct mux *mux)
{
    return mux->primary_ranges != 1;
}

/* When the load-shedding in force lapses, or 0. */
static int64_t *hot_until_of(struct ns_cache *cache, struct ns_state *state)
{
    size_t depth = ns_route_depth(cache);
    return state->paused || depth == 0 ? &state->hot_until_ms : &state->routes[depth - 1].until_ms;
}

static bool should_resume(const struct mux *mux, const struct ns_state *state, int64_t now_ms)
{
    return state->paused && now_ms >= state->hot_until_ms &&
           (!fills_by_demand(mux) || state->wanted_until_ms > now_ms);
}

static void forget_unread(struct ns_cache *cache)
{
    cache->unread_charge = 0;
    cache->unread_since_tick = 0;
}

static void apply_intent(const struct state_change *self, struct ns_state *next, int64_t now_ms)
{
    struct ns_cache *cache = self->cache;
    bool unchanged = next->epoch == self->seen_epoch;
    int64_t unread_since_ms = now_ms - (tick_of(cache) - cache->unread_since_tick);
    int64_t hot_until_ms = now_ms + (self->full ? FULL_MS : HOT_MS);
    switch (self->intent) {
    case INTENT_PAUSE_UNREAD:
        if (!next->paused && next->wanted_until_ms < unread_since_ms) {
            next->paused = ++next->epoch;
        }
        break;
    case INTENT_WANT:
        if (next->wanted_until_ms < now_ms + RENEW_WANT_MS) {
            next->wanted_until_ms = now_ms + (next->paused ? FIRST_WANT_MS : WANT_MS);
        }
        break;
    case INTENT_RELIEVE:
        if (unchanged && !next->paused &&
            !reroute(cache, next, self->depth + 1, self->full, hot_until_ms)) {
            next->paused = ++next->epoch;
            next->hot_until_ms = hot_until_ms;
        }
        break;
    case INTENT_STAY_HOT:
        /* What has lapsed cannot be prolonged: readers may already have let go of it. */
        if (unchanged && *hot_until_of(cache, next) > now_ms) {
            *hot_until_of(cache, next) = max_i64(*hot_until_of(cache, next), hot_until_ms);
        }
        break;
    case INTENT_COOL:
        break;
    }
}

static actstore_error *edit_state(struct cached_doc_change *change, struct buffer *body)
{
    struct state_change *self = change->call.user;
    struct mux *mux = self->cache->mux;
    int64_t now_ms = mux_now_ms(mux);
    struct ns_state next = self->before = self->cache->state;
    apply_intent(self, &next, now_ms);
    if (should_resume(mux, &next, now_ms)) {
        next.paused = 0;
        next.writes_from_ms = change_known_ms(&mux->timing, mux->timing.pause_cache_ms, now_ms);
    }
    if (memcmp(&next, &self->before, sizeof next) != 0) {
        ns_state_encode(&next, body);
    }
    return NULL;
}

static void report(const struct state_change *self)
{
    const struct ns_cache *cache = self->cache;
    struct runtime *runtime = cache->mux->runtime;
    const char *trouble = self->full ? "is full" : "cannot keep up with its writes";
    if (self->before.paused && !cache->state.paused) {
        runtime->metrics.resumes++;
        runtime_log(runtime, ACTSTORE_LOG_INFO, "namespace '%s' is copied to the view again",
                    cache->ns);
    } else if (cache->state.epoch == self->before.epoch) {
        return;
    } else if (self->intent == INTENT_PAUSE_UNREAD) {
        runtime->metrics.pauses++;
        runtime_log(runtime, ACTSTORE_LOG_INFO,
                    "namespace '%s' is not being polled; pausing its copies", cache->ns);
    } else if (cache->state.paused) {
        runtime->metrics.pauses++;
        runtime_log(runtime, ACTSTORE_LOG_WARNING,
                    "the view's partition for namespace '%s' %s; pausing its copies, so its lists "
                    "go to the primary",
                    cache->ns, trouble);
    } else {
        runtime->metrics.reroutes++;
        runtime_log(runtime, ACTSTORE_LOG_WARNING,
                    "the view's partition for namespace '%s' %s; spreading it over %zu keys",
                    cache->ns, trouble, route_width(self->depth + 1));
    }
}

static void on_changed(struct call *call, actstore_error *error)
{
    struct state_change *self = call->user;
    struct ns_cache *cache = self->cache;
    struct mux *mux = cache->mux;
    if (error && !error_is(error, ACTSTORE_CLOSED)) {
        runtime_log(mux->runtime, ACTSTORE_LOG_WARNING,
                    "cannot store the state of namespace '%s': %s", cache->ns, error->message);
        cache->change_after_tick =
            tick_of(cache) +
            (error_is(error, ACTSTORE_DENIED) ? GAP_AFTER_DENIAL_MS : GAP_AFTER_FAILURE_MS);
    }
    if (self->change.written) {
        report(self);
    }
    if (!error && self->intent == INTENT_PAUSE_UNREAD) {
        forget_unread(cache);
    }
    actstore_error_free(error);
    cache->is_changing = false;
    ns_release(cache);
    mux->state_changes--;
    mux->runtime->background--;
    free(self);
}

/* If it cannot begin now, the next write or list will bring the same evidence. */
static void start_change(struct ns_cache *cache, struct state_change wanted)
{
    struct mux *mux = cache->mux;
    bool may = !cache->is_changing && tick_of(cache) >= cache->change_after_tick;
    struct state_change *self = may ? malloc(sizeof *self) : NULL;
    if (!self) {
        return;
    }
    *self = wanted;
    self->job = job_new(mux->runtime, mux->runtime->settings->timeout_ms);
    self->change.call = call_new(&self->job, on_changed, self);
    self->change.edit = edit_state;
    self->cache = cache;
    self->seen_epoch = cache->state.epoch;
    cache->is_changing = true;
    cache->holds++;
    mux->state_changes++;
    mux->runtime->background++;
    cached_doc_change(&cache->doc, &self->change);
}

static void measure_rate(struct ns_cache *cache)
{
    int64_t elapsed_ms = tick_of(cache) - cache->window_tick;
    if (elapsed_ms >= RATE_WINDOW_MS) {
        cache->writes_per_s = cache->window_writes * SECOND_MS / (double)elapsed_ms;
        cache->window_writes = 0;
        cache->window_tick += elapsed_ms;
    }
    cache->window_writes++;
}

void load_on_record(struct ns_cache *cache)
{
    struct mux *mux = cache->mux;
    measure_rate(cache);
    if (cache->state.epoch == 0) {
        return;
    }
    int64_t now_ms = mux_now_ms(mux);
    int64_t hot_for_ms = *hot_until_of(cache, &cache->state) - now_ms;
    bool still_busy = cache->lagged_at_per_s > 0 && cache->writes_per_s >= LEAST_HOT_PER_S &&
                      cache->writes_per_s >= cache->lagged_at_per_s / 2;
    if (hot_for_ms > 0 && hot_for_ms < HOT_MS / 2 && still_busy) {
        start_change(cache, (struct state_change){.intent = INTENT_STAY_HOT});
    } else if (should_resume(mux, &cache->state, now_ms)) {
        start_change(cache, (struct state_change){.intent = INTENT_COOL});
    }
}

static double break_even_charge(struct mux *mux)
{
    double charge = FAN_OUTS_TO_RESUME * RANGE_CHARGE * ((double)mux_primary_ranges(mux) - 1);
    return mux->primary_ranges == 0 || charge > MOST_UNREAD_CHARGE ? MOST_UNREAD_CHARGE : charge;
}

void load_on_copy(struct ns_cache *cache, double charge)
{
    struct mux *mux = cache->mux;
    if (!fills_by_demand(mux) || cache->state.paused ||
        cache->state.wanted_until_ms > mux_now_ms(mux)) {
        forget_unread(cache);
        return;
    }
    if (!cache->unread_since_tick) {
        cache->unread_since_tick = tick_of(cache);
    }
    cache->unread_charge += charge;
    int64_t unread_ms = tick_of(cache) - cache->unread_since_tick;
    if (unread_ms < LEAST_UNREAD_MS || cache->unread_charge < LEAST_UNREAD_CHARGE) {
        return;
    }
    double forecast = cache->unread_charge * (1 + (double)UNREAD_FORECAST_MS / (double)unread_ms);
    if (forecast >= break_even_charge(mux)) {
        start_change(cache, (struct state_change){.intent = INTENT_PAUSE_UNREAD});
    }
}

/* A route inherits a backlog, so waiting alone does not show that it is too narrow. It is once
 * the backlog has not shrunk over a whole period. */
static bool is_catching_up(struct ns_cache *cache, int64_t period_ms)
{
    int64_t watched_ms = tick_of(cache) - cache->backlog_tick;
    if (watched_ms < period_ms) {
        return true;
    }
    bool comparable = cache->backlog_tick >= cache->settled_tick && watched_ms < 2 * period_ms;
    bool shrank = cache->copies_in_flight < cache->backlog - cache->backlog / 50;
    cache->backlog = cache->copies_in_flight;
    cache->backlog_tick = tick_of(cache);
    return !comparable || shrank;
}

void load_on_overload(struct ns_cache *cache, size_t depth, bool full)
{
    const struct settings *settings = cache->mux->runtime->settings;
    if (!settings->lanes || cache->state.paused || depth != ns_route_depth(cache) ||
        ns_settled_epoch(cache) != cache->state.epoch) {
        return;
    }
    if (depth > 0 && !full && is_catching_up(cache, settings->reroute_after_ms)) {
        return;
    }
    if (depth == 0 || cache->lagged_at_per_s == 0) {
        cache->lagged_at_per_s = cache->writes_per_s + 1;
    }
    start_change(cache,
                 (struct state_change){.intent = INTENT_RELIEVE, .depth = depth, .full = full});
}

void load_on_read(struct ns_cache *cache, bool polling)
{
    struct mux *mux = cache->mux;
    int64_t now_ms = mux_now_ms(mux);
    if (tick_of(cache) - cache->lists_since_tick > LISTS_WITHIN_MS) {
        cache->lists_since_tick = tick_of(cache);
        cache->lists = 0;
    }
    cache->lists++;
    if (fills_by_demand(mux) && view_can_pay(mux) && (polling || cache->lists >= LISTS_THAT_WANT) &&
        cache->state.wanted_until_ms < now_ms + RENEW_WANT_MS) {
        start_change(cache, (struct state_change){.intent = INTENT_WANT});
    } else if (should_resume(mux, &cache->state, now_ms)) {
        start_change(cache, (struct state_change){.intent = INTENT_COOL});
    }
}
