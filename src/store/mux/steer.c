#include "store/mux/steer.h"

#include "store/mux/mux.h"
#include "store/mux/reroute.h"

#include <stdlib.h>

/* What a query costs each range that it asks. */
#define RANGE_CHARGE 2.8
/* A pause is worth it once unread copies have cost what the fan-outs of a resume would: about this
 * many, for one poller. The floor pays for the notes; the ceiling keeps a pause prompt. */
#define FAN_OUTS_TO_RESUME 11
#define LEAST_UNREAD_CHARGE 150.0
#define MOST_UNREAD_CHARGE 5000.0

enum {
    /* A short import, followed by a look at it, should not meet a pause. */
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

    REST_AFTER_FAILURE_MS = 5000,
    REST_AFTER_DENIAL_MS = 600000
};

enum intent {
    INTENT_PAUSE_UNREAD,
    INTENT_WANT,
    INTENT_RELIEVE,
    INTENT_STAY_HOT,
    INTENT_COOL
};

struct steering {
    struct job job;
    struct lease_change change;
    struct tenant *tenant;
    enum intent intent;
    int64_t seen_epoch;
    size_t depth;
    bool full;
    struct tenancy before;
};

static int64_t loop_ms(const struct tenant *tenant)
{
    return runtime_now_ms(tenant->mux->runtime);
}

static bool fills_by_demand(const struct mux *mux)
{
    return mux->policy.fill == FILL_AUTO && mux->view->remote;
}

/* With one range the primary answers at the view's price, so no reader gains by a copy. */
static bool view_can_pay(const struct mux *mux)
{
    return mux->primary_ranges != 1;
}

/* When the load-shedding in force lapses, or 0. */
static int64_t *hot_until_of(struct tenant *tenant, struct tenancy *tenancy)
{
    size_t depth = tenant_depth(tenant);
    return tenancy->paused || depth == 0 ? &tenancy->hot_until_ms
                                         : &tenancy->routes[depth - 1].until_ms;
}

static bool should_resume(const struct mux *mux, const struct tenancy *tenancy, int64_t now_ms)
{
    return tenancy->paused && now_ms >= tenancy->hot_until_ms &&
           (!fills_by_demand(mux) || tenancy->wanted_until_ms > now_ms);
}

static void forget_unread(struct tenant *tenant)
{
    tenant->unread_charge = 0;
    tenant->unread_since_ms = 0;
}

static void apply_intent(const struct steering *steering, struct tenancy *next, int64_t now_ms)
{
    struct tenant *tenant = steering->tenant;
    bool unchanged = next->epoch == steering->seen_epoch;
    int64_t unread_since_ms = now_ms - (loop_ms(tenant) - tenant->unread_since_ms);
    int64_t hot_until_ms = now_ms + (steering->full ? FULL_MS : HOT_MS);
    switch (steering->intent) {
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
            !reroute(tenant, next, steering->depth + 1, steering->full, hot_until_ms)) {
            next->paused = ++next->epoch;
            next->hot_until_ms = hot_until_ms;
        }
        break;
    case INTENT_STAY_HOT:
        /* What has lapsed cannot be prolonged: readers may already have let go of it. */
        if (unchanged && *hot_until_of(tenant, next) > now_ms) {
            *hot_until_of(tenant, next) = max_i64(*hot_until_of(tenant, next), hot_until_ms);
        }
        break;
    case INTENT_COOL:
        break;
    }
}

static actstore_error *edit_tenancy(struct lease_change *change, struct buffer *body)
{
    struct steering *steering = change->call.user;
    struct mux *mux = steering->tenant->mux;
    int64_t now_ms = mux_now_ms(mux);
    struct tenancy next = steering->before = steering->tenant->tenancy;
    apply_intent(steering, &next, now_ms);
    if (should_resume(mux, &next, now_ms)) {
        next.paused = 0;
        next.writes_from_ms = change_known_ms(&mux->timing, mux->timing.pause_lease_ms, now_ms);
    }
    if (memcmp(&next, &steering->before, sizeof next) != 0) {
        tenancy_encode(&next, body);
    }
    return NULL;
}

static void report(const struct steering *steering)
{
    const struct tenant *tenant = steering->tenant;
    struct runtime *runtime = tenant->mux->runtime;
    const char *trouble = steering->full ? "is full" : "cannot keep up with its writes";
    if (steering->before.paused && !tenant->tenancy.paused) {
        runtime->metrics.resumes++;
        runtime_log(runtime, ACTSTORE_LOG_INFO, "namespace '%s' is copied to the view again",
                    tenant->ns);
    } else if (tenant->tenancy.epoch == steering->before.epoch) {
        return;
    } else if (steering->intent == INTENT_PAUSE_UNREAD) {
        runtime->metrics.pauses++;
        runtime_log(runtime, ACTSTORE_LOG_INFO,
                    "namespace '%s' is not being polled; pausing its copies", tenant->ns);
    } else if (tenant->tenancy.paused) {
        runtime->metrics.pauses++;
        runtime_log(runtime, ACTSTORE_LOG_WARNING,
                    "the view's partition for namespace '%s' %s; pausing its copies, so its lists "
                    "go to the primary",
                    tenant->ns, trouble);
    } else {
        runtime->metrics.reroutes++;
        runtime_log(runtime, ACTSTORE_LOG_WARNING,
                    "the view's partition for namespace '%s' %s; spreading it over %zu keys",
                    tenant->ns, trouble, route_width(steering->depth + 1));
    }
}

static void on_steered(struct call *call, actstore_error *error)
{
    struct steering *steering = call->user;
    struct tenant *tenant = steering->tenant;
    struct mux *mux = tenant->mux;
    if (error && !error_is(error, ACTSTORE_CLOSED)) {
        runtime_log(mux->runtime, ACTSTORE_LOG_WARNING,
                    "cannot store the state of namespace '%s': %s", tenant->ns, error->message);
        tenant->steer_after_ms =
            loop_ms(tenant) +
            (error_is(error, ACTSTORE_DENIED) ? REST_AFTER_DENIAL_MS : REST_AFTER_FAILURE_MS);
    }
    if (steering->change.written) {
        report(steering);
    }
    if (!error && steering->intent == INTENT_PAUSE_UNREAD) {
        forget_unread(tenant);
    }
    actstore_error_free(error);
    tenant->steering = false;
    tenant_release(tenant);
    mux->steering--;
    mux->runtime->background--;
    free(steering);
}

/* If it cannot begin now, the next write or list will bring the same evidence. */
static void steer(struct tenant *tenant, struct steering wanted)
{
    struct mux *mux = tenant->mux;
    bool may = !tenant->steering && loop_ms(tenant) >= tenant->steer_after_ms;
    struct steering *steering = may ? malloc(sizeof *steering) : NULL;
    if (!steering) {
        return;
    }
    *steering = wanted;
    steering->job = job_new(mux->runtime, mux->runtime->settings->timeout_ms);
    steering->change.call = call_new(&steering->job, on_steered, steering);
    steering->change.edit = edit_tenancy;
    steering->tenant = tenant;
    steering->seen_epoch = tenant->tenancy.epoch;
    tenant->steering = true;
    tenant->holds++;
    mux->steering++;
    mux->runtime->background++;
    lease_change(&tenant->lease, &steering->change);
}

static void measure_rate(struct tenant *tenant)
{
    int64_t elapsed_ms = loop_ms(tenant) - tenant->window_ms;
    if (elapsed_ms >= RATE_WINDOW_MS) {
        tenant->writes_per_s = tenant->window_writes * SECOND_MS / (double)elapsed_ms;
        tenant->window_writes = 0;
        tenant->window_ms += elapsed_ms;
    }
    tenant->window_writes++;
}

void steer_offered(struct tenant *tenant)
{
    struct mux *mux = tenant->mux;
    measure_rate(tenant);
    if (tenant->tenancy.epoch == 0) {
        return;
    }
    int64_t now_ms = mux_now_ms(mux);
    int64_t hot_for_ms = *hot_until_of(tenant, &tenant->tenancy) - now_ms;
    bool still_busy = tenant->lagged_at_per_s > 0 && tenant->writes_per_s >= LEAST_HOT_PER_S &&
                      tenant->writes_per_s >= tenant->lagged_at_per_s / 2;
    if (hot_for_ms > 0 && hot_for_ms < HOT_MS / 2 && still_busy) {
        steer(tenant, (struct steering){.intent = INTENT_STAY_HOT});
    } else if (should_resume(mux, &tenant->tenancy, now_ms)) {
        steer(tenant, (struct steering){.intent = INTENT_COOL});
    }
}

static double break_even_charge(struct mux *mux)
{
    double charge = FAN_OUTS_TO_RESUME * RANGE_CHARGE * ((double)mux_primary_ranges(mux) - 1);
    return mux->primary_ranges == 0 || charge > MOST_UNREAD_CHARGE ? MOST_UNREAD_CHARGE : charge;
}

void steer_copied(struct tenant *tenant, double charge)
{
    struct mux *mux = tenant->mux;
    if (!fills_by_demand(mux) || tenant->tenancy.paused ||
        tenant->tenancy.wanted_until_ms > mux_now_ms(mux)) {
        forget_unread(tenant);
        return;
    }
    if (!tenant->unread_since_ms) {
        tenant->unread_since_ms = loop_ms(tenant);
    }
    tenant->unread_charge += charge;
    int64_t unread_ms = loop_ms(tenant) - tenant->unread_since_ms;
    if (unread_ms < LEAST_UNREAD_MS || tenant->unread_charge < LEAST_UNREAD_CHARGE) {
        return;
    }
    double forecast = tenant->unread_charge * (1 + (double)UNREAD_FORECAST_MS / (double)unread_ms);
    if (forecast >= break_even_charge(mux)) {
        steer(tenant, (struct steering){.intent = INTENT_PAUSE_UNREAD});
    }
}

/* A route inherits a backlog, so waiting alone does not show that it is too narrow. It is once
 * the backlog has not shrunk over a whole period. */
static bool is_catching_up(struct tenant *tenant, int64_t period_ms)
{
    int64_t watched_ms = loop_ms(tenant) - tenant->backlog_ms;
    if (watched_ms < period_ms) {
        return true;
    }
    bool comparable = tenant->backlog_ms >= tenant->settled_ms && watched_ms < 2 * period_ms;
    bool shrank = tenant->copies_in_flight < tenant->backlog - tenant->backlog / 50;
    tenant->backlog = tenant->copies_in_flight;
    tenant->backlog_ms = loop_ms(tenant);
    return !comparable || shrank;
}

void steer_overloaded(struct tenant *tenant, size_t depth, bool full)
{
    const struct settings *settings = tenant->mux->runtime->settings;
    if (!settings->lanes || tenant->tenancy.paused || depth != tenant_depth(tenant) ||
        tenant_settled_epoch(tenant) != tenant->tenancy.epoch) {
        return;
    }
    if (depth > 0 && !full && is_catching_up(tenant, settings->reroute_after_ms)) {
        return;
    }
    if (depth == 0 || tenant->lagged_at_per_s == 0) {
        tenant->lagged_at_per_s = tenant->writes_per_s + 1;
    }
    steer(tenant, (struct steering){.intent = INTENT_RELIEVE, .depth = depth, .full = full});
}

void steer_read(struct tenant *tenant, bool polling)
{
    struct mux *mux = tenant->mux;
    int64_t now_ms = mux_now_ms(mux);
    if (loop_ms(tenant) - tenant->lists_since_ms > LISTS_WITHIN_MS) {
        tenant->lists_since_ms = loop_ms(tenant);
        tenant->lists = 0;
    }
    tenant->lists++;
    if (fills_by_demand(mux) && view_can_pay(mux) &&
        (polling || tenant->lists >= LISTS_THAT_WANT) &&
        tenant->tenancy.wanted_until_ms < now_ms + RENEW_WANT_MS) {
        steer(tenant, (struct steering){.intent = INTENT_WANT});
    } else if (should_resume(mux, &tenant->tenancy, now_ms)) {
        steer(tenant, (struct steering){.intent = INTENT_COOL});
    }
}
