#include "mux/internal.h"

#include "mux/coverage/quiet_since.h"
#include "mux/internal.h"

#include <stdlib.h>

/* Also how many namespaces it takes to hold all the turns. */
#define FEWEST_DEAR_LISTS ((size_t)4)

struct store *mux_store(struct mux *mux)
{
    return &mux->store;
}

struct mux_facts mux_facts(const struct mux *mux)
{
    const struct local_view *local = mux->local;
    return (struct mux_facts){.policy = local ? local->policy : mux->policy,
                              .timing = local ? local->timing : mux->timing,
                              .watermark_ms = local ? local->state.round_ms : mux->watermark.at_ms,
                              .has_local_view = local != NULL,
                              .primary_ranges = mux->primary_ranges,
                              .knows_time = mux_knows_time(mux),
                              .is_storing = mux->state_changes > 0,
                              .lists_are_waiting = fair_queue_has_waiters(&mux->dear_lists),
                              .local_rounds = local ? local->rounds_begun : 0,
                              .local_evicted_ms = local ? local->state.evicted_ms : 0};
}

int64_t mux_now_ms(struct mux *mux)
{
    int64_t now_ms = mux->view->ops->now_ms(mux->view);
    if (now_ms < mux->latest_now_ms - mux->view->clock_error_ms) {
        quiet_clear(&mux->quiet);
    }
    mux->latest_now_ms = now_ms;
    return now_ms;
}

int64_t mux_latest_ms(struct mux *mux)
{
    return max_i64(mux->primary->ops->latest_ms(mux->primary),
                   mux->view->ops->latest_ms(mux->view));
}

int64_t mux_time_to_settle_ms(const struct mux *mux)
{
    return mux->generation_settles_tick - runtime_tick(mux->runtime);
}

int64_t mux_settles_tick(struct mux *mux, int64_t modified_ms)
{
    /* The document was stored before it was read, and before its own date had passed. */
    int64_t age_ms = max_i64(mux_now_ms(mux) - modified_ms - mux->timing.clock_error_ms, 0);
    int64_t settling_ms = max_i64(mux->timing.reader_cache_ms, mux->timing.lag_ms) + 1;
    return runtime_tick(mux->runtime) + settling_ms - age_ms;
}

size_t mux_primary_ranges(struct mux *mux)
{
    mux->primary_ranges = mux->primary->ops->range_count(mux->primary);
    if (mux->primary_ranges) {
        /* Twice as many fan-outs as fill the connections, since each also spends time on the view.
         */
        size_t fitting = 2 * (size_t)mux->runtime->settings->connections / mux->primary_ranges;
        mux->dear_lists.capacity = fitting > FEWEST_DEAR_LISTS ? fitting : FEWEST_DEAR_LISTS;
        mux->dear_lists.share = mux->dear_lists.capacity / FEWEST_DEAR_LISTS;
    }
    return mux->primary_ranges;
}

bool mux_fits(struct mux *mux, const struct tier_definition *primary)
{
    return policy_fits(&mux->policy, primary, mux_now_ms(mux));
}

/* Such a view is never paused or rerouted, since nothing throttles it. */
void mux_prepare_view_write(struct mux *mux, const char *ns, int64_t ttl_ms, struct view_write *out)
{
    route_partition(ns, mux->policy.generation, NULL, 0, 0, out->partition);
    out->ttl_ms = ttl_ms;
    out->if_doc = POLICY_ID;
    memcpy(out->if_version, mux->policy_doc.version, sizeof out->if_version);
}

/* Under the default view.container, a second primary would otherwise list the first's records. */
static actstore_error *check_primary(const struct mux *mux, const struct policy *policy)
{
    const struct settings *settings = mux->runtime->settings;
    if (!policy_is_usable(policy) || policy->primary == policy_primary(settings, mux->view)) {
        return NULL;
    }
    return error_new(
        ACTSTORE_SETUP,
        "container %s is the view of another primary than %s; correct "
        "primary.container, or set view.container to a new name and run `actstore init`",
        settings->view_container, settings->primary_container);
}

static actstore_error *decode_policy(struct cached_doc *doc, struct span json, int64_t modified_ms)
{
    struct mux *mux = CONTAINER_OF(doc, struct mux, policy_doc);
    bool same_view = doc->recreations == mux->view->ops->recreations(mux->view);
    if (same_view && json.data && span_equal(json, buffer_span(&doc->body))) {
        return NULL;
    }
    struct policy policy;
    actstore_error *error = policy_decode(json, modified_ms, &policy);
    error = error ? error : check_primary(mux, &policy);
    if (mux->local && error_is(error, ACTSTORE_SETUP)) {
        actstore_error_free(error); /* that view is no concern of this handle's */
        error = policy_decode((struct span){0}, 0, &policy);
    }
    if (error) {
        return error;
    }
    bool starts_over = !same_view || policy.generation != mux->policy.generation ||
                       policy.incarnation != mux->policy.incarnation;
    mux->policy = policy;
    mux->timing = timing_of(&policy, mux->view);
    policy_allow_for_delay(&mux->policy, cached_doc_delay(json, modified_ms));
    if (starts_over) {
        mux->started_over_tick = runtime_tick(mux->runtime);
    }
    if (starts_over && policy.generation && mux->timing.reader_cache_ms) {
        mux->generation_settles_tick = mux_settles_tick(mux, modified_ms);
    }
    return NULL;
}

static actstore_error *decode_watermark(struct cached_doc *doc, struct span json,
                                        int64_t modified_ms)
{
    (void)modified_ms;
    struct mux *mux = CONTAINER_OF(doc, struct mux, watermark_doc);
    struct watermark watermark;
    struct buffer session = {0};
    actstore_error *error = watermark_decode(json, &watermark);
    /* Without the session, a replica could answer from before the watermark. */
    if (!error && watermark.session.data &&
        (!json_unquote(watermark.session, &session) || session.failed ||
         !mux->view->ops->session_import(mux->view, buffer_span(&session)))) {
        error = error_new(ACTSTORE_CORRUPT, "its session cannot be read");
    }
    if (!error) {
        mux->watermark = watermark;
    }
    buffer_free(&session);
    return error;
}

static void mux_close(struct store *store)
{
    struct mux *mux = mux_of(store);
    for (size_t tier = 0; tier < TIER_COUNT; tier++) {
        lanes_free(&mux->lanes[tier]);
    }
    quiet_clear(&mux->quiet);
    local_close(mux->local);
    table_free(&mux->questions, NULL);
    fair_queue_free(&mux->dear_lists);
    ns_caches_free(mux);
    cached_doc_free(&mux->watermark_doc);
    cached_doc_free(&mux->policy_doc);
    free(mux);
}

actstore_error *mux_open(struct runtime *runtime, struct tier *tiers[TIER_COUNT],
                         struct tier *local_view, struct mux **out)
{
    static const struct store_ops ops = {.put = mux_put,
                                         .get = mux_get,
                                         .del = mux_delete,
                                         .list = mux_list,
                                         .count = mux_count,
                                         .close = mux_close};
    struct mux *mux = *out = calloc(1, sizeof *mux);
    if (!mux) {
        return error_no_memory();
    }
    mux->store.ops = &ops;
    mux->runtime = runtime;
    fair_queue_init(&mux->dear_lists, FEWEST_DEAR_LISTS, 1);
    mux->primary = tiers[TIER_PRIMARY];
    mux->view = tiers[TIER_VIEW];
    mux->timing = timing_of(&mux->policy, mux->view);
    cached_doc_init(&mux->policy_doc, runtime, mux->view, POLICY_ID, decode_policy);
    mux->policy_doc.optional = mux->policy_doc.dated = true;
    cached_doc_init(&mux->watermark_doc, runtime, mux->view, WATERMARK_ID, decode_watermark);
    for (size_t tier = 0; tier < TIER_COUNT; tier++) {
        mux->lanes[tier] = (struct lanes){.runtime = runtime, .tier = tiers[tier]};
    }
    if (local_view) {
        mux->policy_doc.may_be_denied = true;
        mux->local = local_open(mux, local_view);
    }
    return local_view && !mux->local ? error_no_memory() : NULL;
}
