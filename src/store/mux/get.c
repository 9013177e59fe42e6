/* A get goes to the primary. It only has to learn, once, that the store's format is known. */
#include "store/mux/health.h"

#include <stdlib.h>

struct getting {
    struct mux *mux;
    struct store_get *request;
    struct job view_job;
    struct lease_wait wait;
};

static void get_from_primary(struct mux *mux, struct store_get *get)
{
    actstore_error *error = policy_check_format(&mux->policy);
    if (error) {
        call_finish(&get->call, error);
    } else {
        mux->primary->store.ops->get(&mux->primary->store, get);
    }
}

static void on_policy(struct call *call, actstore_error *error)
{
    struct getting *getting = call->user;
    if (error) {
        health_report(getting->mux, NULL, error);
    }
    get_from_primary(getting->mux, getting->request);
    free(getting);
}

void mux_get(struct store *store, struct store_get *get)
{
    struct mux *mux = mux_of(store);
    if (mux->policy_lease.asked_ms || !health_allows(mux, NULL)) {
        get_from_primary(mux, get);
        return;
    }
    struct getting *getting = calloc(1, sizeof *getting);
    if (!getting) {
        call_finish(&get->call, error_no_memory());
        return;
    }
    getting->mux = mux;
    getting->request = get;
    getting->view_job = health_view_job(get->call.job);
    getting->wait.call = call_new(&getting->view_job, on_policy, getting);
    lease_wait(&mux->policy_lease, 0, &getting->wait);
}
