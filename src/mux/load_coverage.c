#include "mux/load_coverage.h"

#include "mux/health.h"
#include "mux/internal.h"

enum {
    WATERMARK_CACHE_MS = 2000,
    STALE_WATERMARK_CACHE_MS = 500,
    /* Asking the primary is always right, so a pause that nobody would lift can be cached long. */
    IDLE_PAUSE_CACHE_MS = 60000
};

static void advance(struct mux_load_coverage *load);

static struct coverage coverage_now(struct ns_cache *cache)
{
    struct mux *mux = cache->mux;
    struct coverage coverage =
        coverage_of(&mux->policy, &mux->timing, &cache->state, &mux->watermark, cache->ns,
                    mux_now_ms(mux), mux_latest_ms(mux), mux->runtime->settings->max_lag_ms);
    coverage.recreations = mux->view->ops->recreations(mux->view);
    return coverage;
}

static void distrust(struct mux_load_coverage *load, enum reason reason)
{
    struct mux *mux = load->cache->mux;
    load->coverage = (struct coverage){.distrust = reason, .now_ms = mux_now_ms(mux)};
    call_finish(&load->call, policy_check_format(&mux->policy));
}

static void on_read(struct call *call, actstore_error *error)
{
    struct mux_load_coverage *load = call->user;
    struct ns_cache *cache = load->cache;
    if (!error) {
        advance(load);
    } else if (load->insist) {
        call_finish(&load->call, error);
    } else {
        health_report(cache->mux, load->wait.doc == &cache->doc ? cache : NULL, error);
        distrust(load, REASON_VIEW_FAILED);
    }
}

/* True if it has begun to wait. A lease counts from when the question was put, since whatever a
 * writer skips after it ran out was not yet acknowledged then. */
static bool must_read(struct mux_load_coverage *load, struct cached_doc *doc, int64_t cache_ms)
{
    int64_t since_ms = load->began_tick - cache_ms;
    if (cached_doc_fresh(doc, since_ms)) {
        return false;
    }
    load->wait =
        (struct cached_doc_wait){.call = call_new(load->call.job, on_read, load), .doc = doc};
    cached_doc_wait(doc, since_ms, &load->wait);
    return true;
}

/* Reading the view's definition fails if someone has made the view unfit, say by ending expiry. */
static bool must_describe_view(struct mux_load_coverage *load)
{
    struct tier *view = load->cache->mux->view;
    struct tier_definition unused;
    if (view->ops->definition(view, &unused)) {
        return false;
    }
    load->wait.doc = NULL;
    load->describe.call = call_new(load->call.job, on_read, load);
    view->ops->describe(view, &load->describe);
    return true;
}

/* While the primary does not answer, its last definition stands, so that polls outlast an outage.
 */
static void on_primary_described(struct call *call, actstore_error *error)
{
    struct mux_load_coverage *load = call->user;
    struct mux *mux = load->cache->mux;
    if (error && load->insist) {
        call_finish(&load->call, error);
        return;
    }
    bool stands = !error || mux->primary_definition.incarnation;
    mux->primary_silent_ms = error && stands ? runtime_tick(mux->runtime) : 0;
    actstore_error_free(error);
    if (stands) {
        advance(load);
    } else {
        distrust(load, REASON_VIEW_FAILED);
    }
}

static bool must_describe_primary(struct mux_load_coverage *load)
{
    struct mux *mux = load->cache->mux;
    struct job *job = load->call.job;
    struct tier_definition primary;
    if (mux->primary->ops->definition(mux->primary, &primary)) {
        mux->primary_definition = primary;
        return false;
    }
    if (load->began_tick - mux->primary_silent_ms < DEFINITION_CACHE_MS) {
        return false;
    }
    /* The other half of the time is left for the view. */
    load->describe_job = job_child(job, job_remaining_ms(job) / 2);
    load->describe.call = call_new(&load->describe_job, on_primary_described, load);
    mux->primary->ops->describe(mux->primary, &load->describe);
    return true;
}

static bool lacks_watermark(const struct coverage *coverage)
{
    return coverage->distrust == REASON_NO_WATERMARK ||
           coverage->distrust == REASON_STALE_WATERMARK;
}

static void advance(struct mux_load_coverage *load)
{
    struct ns_cache *cache = load->cache;
    struct mux *mux = cache->mux;
    int64_t cache_ms = mux->timing.reader_cache_ms;
    if (must_read(load, &mux->policy_doc, cache_ms)) {
        return;
    }
    if (!policy_is_usable(&mux->policy)) {
        distrust(load, REASON_NOT_INITIALISED);
        return;
    }
    if (must_describe_view(load) || must_describe_primary(load)) {
        return;
    }
    bool fits = mux_fits(mux, &mux->primary_definition);
    if (!fits || policy_awaits_catch_up(&mux->policy)) {
        mux_adapt(mux);
    }
    if (!fits) {
        distrust(load, REASON_PRIMARY_CHANGED);
        return;
    }
    if (mux->policy.writers == WRITERS_ANY && mux->primary->late_writes) {
        distrust(load, REASON_MULTI_REGION);
        return;
    }
    load->coverage = coverage_now(cache);
    int64_t watermark_cache_ms = load->coverage.distrust == REASON_STALE_WATERMARK
                                     ? STALE_WATERMARK_CACHE_MS
                                     : WATERMARK_CACHE_MS;
    if (mux->policy.writers == WRITERS_ANY &&
        must_read(load, &mux->watermark_doc, min_i64(watermark_cache_ms, cache_ms))) {
        return;
    }
    if (cache->state.paused && mux->policy.fill == FILL_AUTO && mux->primary_ranges == 1) {
        cache_ms = IDLE_PAUSE_CACHE_MS;
    }
    if (lacks_watermark(&load->coverage) || !must_read(load, &cache->doc, cache_ms)) {
        call_finish(&load->call, NULL);
    }
}

void mux_load_coverage(struct mux_load_coverage *load)
{
    struct ns_cache *cache = load->cache;
    struct mux *mux = cache->mux;
    load->began_tick = runtime_tick(mux->runtime);
    if (!load->insist && !health_allows(mux, cache)) {
        distrust(load, REASON_VIEW_FAILED);
        return;
    }
    /* Asking starts both reads if they are due, so that they run beside that of the policy. */
    struct tier_definition unused;
    mux->view->ops->definition(mux->view, &unused);
    mux->primary->ops->definition(mux->primary, &unused);
    advance(load);
}

/* The margin covers the time that the view takes, unless the clock jumps or the process stalls. */
bool mux_coverage_holds(struct mux *mux, const struct coverage *coverage)
{
    return mux_now_ms(mux) - coverage->now_ms <= mux->timing.margin_ms &&
           mux->view->ops->recreations(mux->view) == coverage->recreations;
}
