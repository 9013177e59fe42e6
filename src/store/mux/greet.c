/* Reads that need only the primary. They have to learn, once, that the store's format is known. */
#include "store/mux/health.h"

#include <stdlib.h>

struct getting {
    struct mux_greet greet;
    struct store_get *request;
};

static bool is_greeted(struct mux *mux)
{
    return mux->policy_lease.asked_ms || !health_allows(mux, NULL);
}

static void on_policy(struct call *call, actstore_error *error)
{
    struct mux_greet *greet = call->user;
    if (error) {
        health_report(greet->mux, NULL, error);
    }
    call_finish(&greet->call, policy_check_format(&greet->mux->policy));
}

void mux_greet(struct mux *mux, struct mux_greet *greet)
{
    greet->mux = mux;
    if (is_greeted(mux)) {
        call_finish(&greet->call, policy_check_format(&mux->policy));
        return;
    }
    greet->view_job = health_view_job(greet->call.job);
    greet->wait = (struct lease_wait){.call = call_new(&greet->view_job, on_policy, greet)};
    lease_wait(&mux->policy_lease, 0, &greet->wait);
}

static void get_from_primary(struct mux *mux, struct store_get *get, actstore_error *error)
{
    if (error) {
        call_finish(&get->call, error);
    } else {
        mux->primary->store.ops->get(&mux->primary->store, get);
    }
}

static void on_greeted(struct call *call, actstore_error *error)
{
    struct getting *getting = call->user;
    get_from_primary(getting->greet.mux, getting->request, error);
    free(getting);
}

void mux_get(struct store *store, struct store_get *get)
{
    struct mux *mux = mux_of(store);
    if (is_greeted(mux)) {
        get_from_primary(mux, get, policy_check_format(&mux->policy));
        return;
    }
    struct getting *getting = calloc(1, sizeof *getting);
    if (!getting) {
        call_finish(&get->call, error_no_memory());
        return;
    }
    getting->request = get;
    getting->greet.call = call_new(get->call.job, on_greeted, getting);
    mux_greet(mux, &getting->greet);
}
