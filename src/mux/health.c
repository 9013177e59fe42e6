#include "mux/health.h"

#include <stdlib.h>

enum {
    VIEW_PATIENCE_MS = 950,
    PROBE_EVERY_MS = 1000
};

struct probe {
    struct job job;
    struct ns_cache *cache;
    struct cached_doc_wait wait;
    struct store_list list;
    char partition[PARTITION_SIZE];
};

struct job health_view_job(struct job *parent)
{
    struct job job = job_child(parent, job_remaining_ms(parent) / 2);
    job.patience_ms = VIEW_PATIENCE_MS;
    job.no_throttle_retry = true;
    return job;
}

static void on_probed(struct call *call, actstore_error *error)
{
    struct probe *probe = call->user;
    struct ns_cache *cache = probe->cache;
    cache->view_failed = error != NULL;
    cache->probing = false;
    cache->mux->runtime->background--;
    ns_release(cache);
    actstore_error_free(error);
    rows_free(&probe->list.rows);
    free(probe);
}

static void on_probe_read_state(struct call *call, actstore_error *error)
{
    struct probe *probe = call->user;
    if (error) {
        on_probed(call, error);
        return;
    }
    struct store *view = &probe->cache->mux->view->store;
    ns_partition(probe->cache, 0, "", probe->partition);
    probe->list = (struct store_list){.call = call_new(&probe->job, on_probed, probe),
                                      .query = query_all(probe->cache->ns),
                                      .partition = probe->partition};
    probe->list.query.limit = 1;
    view->ops->list(view, &probe->list);
}

/* Does what a list would do, under the same limits. */
static void start_probe(struct ns_cache *cache)
{
    struct runtime *runtime = cache->mux->runtime;
    int64_t tick = runtime_tick(runtime);
    bool due = !cache->probing && tick - cache->probed_tick >= PROBE_EVERY_MS;
    struct probe *probe = due ? calloc(1, sizeof *probe) : NULL;
    if (!probe) {
        return;
    }
    probe->job = job_new(runtime, runtime->settings->timeout_ms);
    probe->job.patience_ms = VIEW_PATIENCE_MS;
    probe->job.no_throttle_retry = true;
    probe->cache = cache;
    probe->wait.call = call_new(&probe->job, on_probe_read_state, probe);
    cache->holds++;
    cache->probing = true;
    cache->probed_tick = tick;
    runtime->background++;
    cached_doc_wait(&cache->doc, tick, &probe->wait);
}

bool health_allows(struct mux *mux, struct ns_cache *cache)
{
    if (mux->local) {
        return true; /* it fails at once, so there is no wait to spare */
    }
    /* The view as a whole is back when the policy has been read since it failed. */
    if (mux->view_failed_tick && !cached_doc_fresh(&mux->policy_doc, mux->view_failed_tick)) {
        cached_doc_refresh(&mux->policy_doc, PROBE_EVERY_MS);
        return false;
    }
    if (mux->view_failed_tick) {
        mux->view_failed_tick = 0;
        runtime_log(mux->runtime, ACTSTORE_LOG_INFO, "the view answers again");
    }
    if (cache && cache->view_failed) {
        start_probe(cache);
        return false;
    }
    return true;
}

static bool is_views_fault(const actstore_error *error)
{
    return !error_is(error, ACTSTORE_CANCELLED) && !error_is(error, ACTSTORE_CLOSED) &&
           !error_is(error, ACTSTORE_NO_MEMORY) && !error_is(error, ACTSTORE_TOO_LARGE);
}

void health_report(struct mux *mux, struct ns_cache *cache, actstore_error *error)
{
    if (mux->local && is_views_fault(error)) {
        local_report(mux->local, error);
        return;
    }
    bool news = !mux->view_failed_tick && !(cache && cache->view_failed);
    if (is_views_fault(error) && news) {
        runtime_log(mux->runtime, ACTSTORE_LOG_WARNING, "reading from the primary, because: %s",
                    error->message);
    }
    if (is_views_fault(error) && mux->view->has.networked) {
        if (cache) {
            cache->view_failed = true;
        }
        /* Throttling is one range's trouble, and so is anything while the view answers others. */
        bool is_alive = runtime_tick(mux->runtime) - mux->view_answered_tick < VIEW_PATIENCE_MS / 2;
        if (!cache || !(is_alive || error_is(error, ACTSTORE_THROTTLED))) {
            mux->view_failed_tick = runtime_tick(mux->runtime) + 1;
        }
    }
    actstore_error_free(error);
}
