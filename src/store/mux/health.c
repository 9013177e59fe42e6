#include "store/mux/health.h"

#include <stdlib.h>

enum {
    VIEW_PATIENCE_MS = 950,
    PROBE_EVERY_MS = 1000
};

struct probe {
    struct job job;
    struct tenant *tenant;
    struct lease_wait wait;
    struct store_list list;
    char partition[PARTITION_SIZE];
};

struct job health_view_job(struct job *parent)
{
    struct job job = job_child(parent, min_i64(VIEW_PATIENCE_MS, job_remaining_ms(parent) / 2));
    job.impatient = true;
    return job;
}

static void on_probed(struct call *call, actstore_error *error)
{
    struct probe *probe = call->user;
    struct tenant *tenant = probe->tenant;
    tenant->view_failed = error != NULL;
    tenant->probing = false;
    tenant->mux->runtime->background--;
    tenant_release(tenant);
    actstore_error_free(error);
    rows_free(&probe->list.rows);
    free(probe);
}

static void on_probe_read_note(struct call *call, actstore_error *error)
{
    struct probe *probe = call->user;
    if (error) {
        on_probed(call, error);
        return;
    }
    struct store *view = &probe->tenant->mux->view->store;
    tenant_partition(probe->tenant, 0, "", probe->partition);
    probe->list = (struct store_list){.call = call_new(&probe->job, on_probed, probe),
                                      .query = query_all(probe->tenant->ns),
                                      .partition = probe->partition};
    probe->list.query.limit = 1;
    view->ops->list(view, &probe->list);
}

/* Does what a list would do, under the same limits. */
static void start_probe(struct tenant *tenant)
{
    struct runtime *runtime = tenant->mux->runtime;
    int64_t now_ms = runtime_now_ms(runtime);
    bool due = !tenant->probing && now_ms - tenant->probed_ms >= PROBE_EVERY_MS;
    struct probe *probe = due ? calloc(1, sizeof *probe) : NULL;
    if (!probe) {
        return;
    }
    probe->job = job_new(runtime, VIEW_PATIENCE_MS);
    probe->job.impatient = true;
    probe->tenant = tenant;
    probe->wait.call = call_new(&probe->job, on_probe_read_note, probe);
    tenant->holds++;
    tenant->probing = true;
    tenant->probed_ms = now_ms;
    runtime->background++;
    lease_wait(&tenant->lease, now_ms, &probe->wait);
}

bool health_allows(struct mux *mux, struct tenant *tenant)
{
    /* The view as a whole is back when the policy has been read since it failed. */
    if (mux->view_failed_ms && !lease_fresh(&mux->policy_lease, mux->view_failed_ms)) {
        lease_renew(&mux->policy_lease, PROBE_EVERY_MS);
        return false;
    }
    if (mux->view_failed_ms) {
        mux->view_failed_ms = 0;
        runtime_log(mux->runtime, ACTSTORE_LOG_INFO, "the view answers again");
    }
    if (tenant && tenant->view_failed) {
        start_probe(tenant);
        return false;
    }
    return true;
}

static bool is_views_fault(const actstore_error *error)
{
    return !error_is(error, ACTSTORE_CANCELLED) && !error_is(error, ACTSTORE_CLOSED) &&
           !error_is(error, ACTSTORE_NO_MEMORY) && !error_is(error, ACTSTORE_TOO_LARGE);
}

void health_report(struct mux *mux, struct tenant *tenant, actstore_error *error)
{
    bool news = !mux->view_failed_ms && !(tenant && tenant->view_failed);
    if (is_views_fault(error) && news) {
        runtime_log(mux->runtime, ACTSTORE_LOG_WARNING, "reading from the primary, because: %s",
                    error->message);
    }
    /* A local view fails at once, so there is no wait to spare. */
    if (is_views_fault(error) && mux->view->remote) {
        if (tenant) {
            tenant->view_failed = true;
        }
        /* Throttling is one range's trouble; anything else may be the container's. */
        if (!tenant || !error_is(error, ACTSTORE_THROTTLED)) {
            mux->view_failed_ms = runtime_now_ms(mux->runtime) + 1;
        }
    }
    actstore_error_free(error);
}
