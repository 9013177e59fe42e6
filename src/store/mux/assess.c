#include "store/mux/assess.h"

#include "store/mux/health.h"
#include "store/mux/init.h"

enum {
    WATERMARK_LEASE_MS = 2000,
    STALE_WATERMARK_LEASE_MS = 500,
    /* Asking the primary is always right, so a pause that nobody would lift can be cached long. */
    IDLE_PAUSE_LEASE_MS = 60000
};

static void advance(struct mux_assess *assess);

static struct coverage coverage_now(struct tenant *tenant)
{
    struct mux *mux = tenant->mux;
    struct coverage coverage =
        coverage_of(&mux->policy, &mux->timing, &tenant->tenancy, &mux->watermark, tenant->ns,
                    mux_now_ms(mux), mux_latest_ms(mux), mux->runtime->settings->max_lag_ms);
    coverage.recreations = mux->view->ops->recreations(mux->view);
    return coverage;
}

static void distrust(struct mux_assess *assess, enum reason reason)
{
    struct mux *mux = assess->tenant->mux;
    assess->coverage = (struct coverage){.distrust = reason, .now_ms = mux_now_ms(mux)};
    call_finish(&assess->call, policy_check_format(&mux->policy));
}

static void on_read(struct call *call, actstore_error *error)
{
    struct mux_assess *assess = call->user;
    struct tenant *tenant = assess->tenant;
    if (!error) {
        advance(assess);
    } else if (assess->insist) {
        call_finish(&assess->call, error);
    } else {
        health_report(tenant->mux, assess->wait.lease == &tenant->lease ? tenant : NULL, error);
        distrust(assess, REASON_VIEW_FAILED);
    }
}

/* True if it has begun to wait. A lease counts from when the question was put, since whatever a
 * writer skips after it ran out was not yet acknowledged then. */
static bool must_read(struct mux_assess *assess, struct lease *lease, int64_t lease_ms)
{
    int64_t since_ms = assess->began_ms - lease_ms;
    if (lease_fresh(lease, since_ms)) {
        return false;
    }
    assess->wait =
        (struct lease_wait){.call = call_new(assess->call.job, on_read, assess), .lease = lease};
    lease_wait(lease, since_ms, &assess->wait);
    return true;
}

/* Reading the view's definition fails if someone has made the view unfit, say by ending expiry. */
static bool must_describe_view(struct mux_assess *assess)
{
    struct tier *view = assess->tenant->mux->view;
    struct tier_definition unused;
    if (view->ops->definition(view, &unused)) {
        return false;
    }
    assess->wait.lease = NULL;
    assess->describe.call = call_new(assess->call.job, on_read, assess);
    view->ops->describe(view, &assess->describe);
    return true;
}

/* While the primary does not answer, its last definition stands, so that polls outlast an outage.
 */
static void on_primary_described(struct call *call, actstore_error *error)
{
    struct mux_assess *assess = call->user;
    struct mux *mux = assess->tenant->mux;
    if (error && assess->insist) {
        call_finish(&assess->call, error);
        return;
    }
    bool stands = !error || mux->primary_definition.incarnation;
    mux->primary_silent_ms = error && stands ? runtime_now_ms(mux->runtime) : 0;
    actstore_error_free(error);
    if (stands) {
        advance(assess);
    } else {
        distrust(assess, REASON_VIEW_FAILED);
    }
}

static bool must_describe_primary(struct mux_assess *assess)
{
    struct mux *mux = assess->tenant->mux;
    struct job *job = assess->call.job;
    struct tier_definition primary;
    if (mux->primary->ops->definition(mux->primary, &primary)) {
        mux->primary_definition = primary;
        return false;
    }
    if (assess->began_ms - mux->primary_silent_ms < DEFINITION_LEASE_MS) {
        return false;
    }
    /* The other half of the time is left for the view. */
    assess->describe_job = job_child(job, job_remaining_ms(job) / 2);
    assess->describe.call = call_new(&assess->describe_job, on_primary_described, assess);
    mux->primary->ops->describe(mux->primary, &assess->describe);
    return true;
}

static bool lacks_watermark(const struct coverage *coverage)
{
    return coverage->distrust == REASON_NO_WATERMARK ||
           coverage->distrust == REASON_STALE_WATERMARK;
}

static void advance(struct mux_assess *assess)
{
    struct tenant *tenant = assess->tenant;
    struct mux *mux = tenant->mux;
    int64_t lease_ms = mux->timing.reader_lease_ms;
    if (must_read(assess, &mux->policy_lease, lease_ms)) {
        return;
    }
    if (!policy_is_usable(&mux->policy)) {
        distrust(assess, REASON_NOT_INITIALISED);
        return;
    }
    if (must_describe_view(assess) || must_describe_primary(assess)) {
        return;
    }
    bool fits = mux_fits(mux, &mux->primary_definition);
    if (!fits || !mux->policy.incarnation || policy_awaits_catch_up(&mux->policy)) {
        mux_adapt(mux);
    }
    if (!fits) {
        distrust(assess, REASON_PRIMARY_CHANGED);
        return;
    }
    if (mux->policy.writers == WRITERS_ANY && mux->primary->late_writes) {
        distrust(assess, REASON_MULTI_REGION);
        return;
    }
    assess->coverage = coverage_now(tenant);
    int64_t watermark_lease_ms = assess->coverage.distrust == REASON_STALE_WATERMARK
                                     ? STALE_WATERMARK_LEASE_MS
                                     : WATERMARK_LEASE_MS;
    if (mux->policy.writers == WRITERS_ANY &&
        must_read(assess, &mux->watermark_lease, min_i64(watermark_lease_ms, lease_ms))) {
        return;
    }
    if (tenant->tenancy.paused && mux->policy.fill == FILL_AUTO && mux->primary_ranges == 1) {
        lease_ms = IDLE_PAUSE_LEASE_MS;
    }
    if (lacks_watermark(&assess->coverage) || !must_read(assess, &tenant->lease, lease_ms)) {
        call_finish(&assess->call, NULL);
    }
}

void mux_assess(struct mux_assess *assess)
{
    struct tenant *tenant = assess->tenant;
    struct mux *mux = tenant->mux;
    assess->began_ms = runtime_now_ms(mux->runtime);
    if (!assess->insist && !health_allows(mux, tenant)) {
        distrust(assess, REASON_VIEW_FAILED);
        return;
    }
    /* Asking starts both reads if they are due, so that they run beside that of the policy. */
    struct tier_definition unused;
    mux->view->ops->definition(mux->view, &unused);
    mux->primary->ops->definition(mux->primary, &unused);
    advance(assess);
}

/* The margin covers the time that the view takes, unless the clock jumps or the process stalls. */
bool mux_coverage_holds(struct mux *mux, const struct coverage *coverage)
{
    return mux_now_ms(mux) - coverage->now_ms <= mux->timing.margin_ms &&
           mux->view->ops->recreations(mux->view) == coverage->recreations;
}
