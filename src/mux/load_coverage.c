/* Brings a reader's cached control documents up to date, and works out its coverage from them.
 *
 * Five things go into that: the policy, the definitions of both containers, the watermark, and the
 * namespace's state. Each may be only so old. Any of them can change while another is being read,
 * so this is no sequence: `advance` goes through all of them again after every read, and ends when
 * it finds nothing left to read. Usually that is so at once. */
#include "mux/health.h"
#include "mux/view_reader.h"

enum {
    WATERMARK_CACHE_MS = 2000,
    STALE_WATERMARK_CACHE_MS = 500,
    /* Asking the primary is always right, so a pause that nobody would lift can be cached long. */
    IDLE_PAUSE_CACHE_MS = 60000,
    /* This only delays what other processes have read. A change that voids the state is noticed at
     * once. */
    LOCAL_STATE_CACHE_MS = 250,
    /* The gap between two rounds, and the patience that any view gets. */
    ROUND_PATIENCE_MS = 1200
};

static void advance(struct view_reader *reader);

static struct coverage coverage_now(struct ns_cache *cache)
{
    struct mux *mux = cache->mux;
    struct coverage coverage =
        coverage_of(&mux->policy, &mux->timing, &cache->state, &mux->watermark, cache->ns,
                    mux_now_ms(mux), mux_latest_ms(mux), mux->runtime->settings->max_lag_ms);
    coverage.recreations = mux->view->ops->recreations(mux->view);
    return coverage;
}

static void pass_over(struct view_reader *reader, enum reason reason)
{
    struct mux *mux = reader->cache->mux;
    reader->coverage = (struct coverage){
        .reason = reason, .is_local = mux->local != NULL, .now_ms = mux_now_ms(mux)};
    call_finish(&reader->call, policy_check_format(&mux->policy));
}

static void on_read(struct call *call, actstore_error *error)
{
    struct view_reader *reader = call->user;
    struct ns_cache *cache = reader->cache;
    if (!error) {
        advance(reader);
    } else if (reader->insists) {
        call_finish(&reader->call, error);
    } else {
        health_report(cache->mux, reader->wait.doc == &cache->doc ? cache : NULL, error);
        pass_over(reader, REASON_VIEW_FAILED);
    }
}

/* True if it has begun to wait. A document's age counts from when the question was put. A writer
 * may skip a copy once that age has run out, but its put was then not acknowledged before the
 * question. */
static bool must_read(struct view_reader *reader, struct cached_doc *doc, int64_t cache_ms)
{
    int64_t since_tick = reader->began_tick - cache_ms;
    if (cached_doc_fresh(doc, since_tick)) {
        return false;
    }
    reader->wait =
        (struct cached_doc_wait){.call = call_new(&reader->job, on_read, reader), .doc = doc};
    cached_doc_wait(doc, since_tick, &reader->wait);
    return true;
}

/* Reading the view's definition fails if someone has made the view unfit, say by ending expiry. */
static bool must_describe_view(struct view_reader *reader)
{
    struct tier *view = reader->cache->mux->view;
    struct tier_definition unused;
    if (view->ops->definition(view, &unused)) {
        return false;
    }
    reader->wait.doc = NULL;
    reader->describe.call = call_new(&reader->job, on_read, reader);
    view->ops->describe(view, &reader->describe);
    return true;
}

/* While the primary does not answer, its last definition stands, so that polls outlast an outage.
 */
static void on_primary_described(struct call *call, actstore_error *error)
{
    struct view_reader *reader = call->user;
    struct mux *mux = reader->cache->mux;
    if (error && reader->insists) {
        call_finish(&reader->call, error);
        return;
    }
    bool stands = !error || mux->primary_definition.incarnation;
    mux->primary_silent_tick = error && stands ? runtime_tick(mux->runtime) : 0;
    actstore_error_free(error);
    if (stands) {
        advance(reader);
    } else {
        pass_over(reader, REASON_VIEW_FAILED);
    }
}

static bool must_describe_primary(struct view_reader *reader)
{
    struct mux *mux = reader->cache->mux;
    struct job *job = &reader->job;
    struct tier_definition primary;
    if (mux->primary->ops->definition(mux->primary, &primary)) {
        mux->primary_definition = primary;
        return false;
    }
    if (reader->began_tick - mux->primary_silent_tick < DEFINITION_CACHE_MS) {
        return false;
    }
    /* The other half of the time is left for the view. */
    reader->step_job = job_child(job, job_remaining_ms(job) / 2);
    reader->describe.call = call_new(&reader->step_job, on_primary_described, reader);
    mux->primary->ops->describe(mux->primary, &reader->describe);
    return true;
}

static bool lacks_watermark(const struct coverage *coverage)
{
    return coverage->reason == REASON_NO_WATERMARK || coverage->reason == REASON_STALE_WATERMARK;
}

static int64_t watermark_cache_ms(const struct mux *mux, const struct coverage *coverage)
{
    bool stale = coverage->reason == REASON_STALE_WATERMARK;
    return min_i64(stale ? STALE_WATERMARK_CACHE_MS : WATERMARK_CACHE_MS,
                   mux->timing.reader_cache_ms);
}

static int64_t state_cache_ms(const struct ns_cache *cache)
{
    const struct mux *mux = cache->mux;
    bool stays_paused =
        cache->state.paused && mux->policy.fill == FILL_AUTO && mux->primary_ranges == 1;
    return stays_paused ? IDLE_PAUSE_CACHE_MS : mux->timing.reader_cache_ms;
}

static void on_round(struct call *call, actstore_error *error)
{
    struct view_reader *reader = call->user;
    reader->has_had_round = !error;
    if (error && reader->insists) {
        call_finish(&reader->call, error);
    } else {
        actstore_error_free(error);
        advance(reader);
    }
}

static bool must_await_round(struct view_reader *reader)
{
    struct local_view *local = reader->cache->mux->local;
    if (reader->has_tried_round || !(reader->insists || local_is_worth_waiting(local))) {
        return false;
    }
    reader->has_tried_round = true;
    reader->step_job = job_child(&reader->job, reader->insists ? FOREVER_MS : ROUND_PATIENCE_MS);
    reader->round = (struct local_wait){.call = call_new(&reader->step_job, on_round, reader)};
    local_await_round(local, &reader->round);
    return true;
}

static void advance_local(struct view_reader *reader)
{
    struct mux *mux = reader->cache->mux;
    struct local_view *local = mux->local;
    if (must_describe_primary(reader) || must_read(reader, &local->doc, LOCAL_STATE_CACHE_MS)) {
        return;
    }
    if (mux->primary->late_writes) {
        pass_over(reader, REASON_MULTI_REGION);
        return;
    }
    if (!local_state_fits(local, &local->state, &mux->primary_definition, mux_now_ms(mux))) {
        local_want_round(local, true);
        pass_over(reader, REASON_NO_WATERMARK);
        return;
    }
    struct coverage *coverage = &reader->coverage;
    *coverage = local_coverage_of(&local->state, &local->timing, mux_now_ms(mux));
    coverage->recreations = local->tier->ops->recreations(local->tier);
    reader->has_had_round &= local_has_round(local, local->rounds_finished);
    bool is_stale = !reader->has_had_round &&
                    !local_is_recent(&local->state, &local->timing, mux_latest_ms(mux),
                                     mux->runtime->settings->max_lag_ms);
    if (coverage->trusted && (is_stale || reader->wants_round) && must_await_round(reader)) {
        return;
    }
    if (coverage->trusted && is_stale) {
        coverage->trusted = false;
        coverage->reason = REASON_STALE_WATERMARK;
    }
    local_want_round(local, false);
    call_finish(&reader->call, NULL);
}

static void advance(struct view_reader *reader)
{
    struct ns_cache *cache = reader->cache;
    struct mux *mux = cache->mux;
    if (mux->local) {
        advance_local(reader);
        return;
    }
    if (must_read(reader, &mux->policy_doc, mux->timing.reader_cache_ms)) {
        return;
    }
    if (!policy_is_usable(&mux->policy)) {
        pass_over(reader, REASON_NOT_INITIALISED);
        return;
    }
    if (must_describe_view(reader) || must_describe_primary(reader)) {
        return;
    }
    bool fits = mux_fits(mux, &mux->primary_definition);
    if (!fits || policy_awaits_catch_up(&mux->policy)) {
        mux_adapt(mux);
    }
    if (!fits) {
        pass_over(reader, REASON_PRIMARY_CHANGED);
        return;
    }
    if (mux->policy.writers == WRITERS_ANY && mux->primary->late_writes) {
        pass_over(reader, REASON_MULTI_REGION);
        return;
    }
    reader->coverage = coverage_now(cache);
    if (mux->policy.writers == WRITERS_ANY &&
        must_read(reader, &mux->watermark_doc, watermark_cache_ms(mux, &reader->coverage))) {
        return;
    }
    if (lacks_watermark(&reader->coverage) ||
        !must_read(reader, &cache->doc, state_cache_ms(cache))) {
        call_finish(&reader->call, NULL);
    }
}

/* `advance` waits for one thing at a time. Starting all that are due makes that one round trip. */
static void start_due_reads(struct view_reader *reader)
{
    struct ns_cache *cache = reader->cache;
    struct mux *mux = cache->mux;
    if (mux->local && !mux->primary_ranges) {
        mux_primary_ranges(mux);
    }
    if (!mux_read_view(mux)->has.networked) {
        return;
    }
    struct tier_definition unused;
    mux->view->ops->definition(mux->view, &unused);
    mux->primary->ops->definition(mux->primary, &unused);
    if (!mux->policy_doc.asked_tick) {
        mux->view->ops->range_count(mux->view); /* a query needs the ranges to name its session */
    } else if (!policy_is_usable(&mux->policy)) {
        return;
    }
    struct coverage last = coverage_now(cache);
    if (mux->policy.writers == WRITERS_ANY) {
        cached_doc_refresh(&mux->watermark_doc, watermark_cache_ms(mux, &last) + 1);
    }
    /* Without a persister the state is not needed. One that has stopped lately may be back. */
    if (!lacks_watermark(&last) || last.now_ms - last.watermark_ms < MINUTE_MS) {
        cached_doc_refresh(&cache->doc, state_cache_ms(cache) + 1);
    }
}

void view_reader_load(struct view_reader *reader, struct call call)
{
    reader->call = call;
    reader->job = reader->insists ? job_child(call.job, FOREVER_MS) : health_view_job(call.job);
    struct ns_cache *cache = reader->cache;
    struct mux *mux = cache->mux;
    reader->began_tick = runtime_tick(mux->runtime);
    if (!reader->insists && !health_allows(mux, cache)) {
        pass_over(reader, REASON_VIEW_FAILED);
        return;
    }
    start_due_reads(reader);
    advance(reader);
}
