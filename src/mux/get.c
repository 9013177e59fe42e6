/* Reads that need only the primary. They have to learn, once, that the store's format is known. */
#include "mux/health.h"

#include <stdlib.h>

struct getting {
    struct mux_check_format check_format;
    struct store_get *request;
};

static bool is_greeted(struct mux *mux)
{
    return mux->policy_doc.asked_ms || !health_allows(mux, NULL);
}

static void on_policy(struct call *call, actstore_error *error)
{
    struct mux_check_format *check_format = call->user;
    if (error) {
        health_report(check_format->mux, NULL, error);
    }
    call_finish(&check_format->call, policy_check_format(&check_format->mux->policy));
}

void mux_check_format(struct mux *mux, struct mux_check_format *check_format)
{
    check_format->mux = mux;
    if (is_greeted(mux)) {
        call_finish(&check_format->call, policy_check_format(&mux->policy));
        return;
    }
    check_format->view_job = health_view_job(check_format->call.job);
    check_format->wait = (struct cached_doc_wait){
        .call = call_new(&check_format->view_job, on_policy, check_format)};
    cached_doc_wait(&mux->policy_doc, 0, &check_format->wait);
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
    get_from_primary(getting->check_format.mux, getting->request, error);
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
    getting->check_format.call = call_new(get->call.job, on_greeted, getting);
    mux_check_format(mux, &getting->check_format);
}
