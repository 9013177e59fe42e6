#include "store/mux/assess.h"

#include "store/mux/health.h"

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
    return coverage_of(&mux->policy, &mux->timing, &tenant->tenancy, &mux->watermark, tenant->ns,
                       mux_now_ms(mux), mux->runtime->settings->max_lag_ms);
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
    if (lease_fresh(lease, assess->began_ms - lease_ms)) {
        return false;
    }
    assess->wait =
        (struct lease_wait){.call = call_new(assess->call.job, on_read, assess), .lease = lease};
    lease_wait(lease, assess->began_ms - lease_ms, &assess->wait);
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
    if (mux->policy.format != STORE_FORMAT) {
        distrust(assess, REASON_NOT_INITIALISED);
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
    advance(assess);
}
