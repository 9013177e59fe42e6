/* A get needs only the primary. The first one has to learn that the store's format is known. */
#include "mux/internal.h"

#include <stdlib.h>

struct getting {
    struct mux_check_format check;
    struct mux *mux;
    struct store_get *request;
};

static void get_from_primary(struct mux *mux, struct store_get *get, actstore_error *error)
{
    if (error) {
        call_finish(&get->call, error);
    } else {
        mux->primary->store.ops->get(&mux->primary->store, get);
    }
}

static void on_format_checked(struct call *call, actstore_error *error)
{
    struct getting *getting = call->user;
    get_from_primary(getting->mux, getting->request, error);
    free(getting);
}

void mux_get(struct store *store, struct store_get *get)
{
    struct mux *mux = mux_of(store);
    if (mux_has_checked_format(mux)) {
        get_from_primary(mux, get, policy_check_format(&mux->policy));
        return;
    }
    struct getting *getting = malloc(sizeof *getting);
    if (!getting) {
        call_finish(&get->call, error_no_memory());
        return;
    }
    *getting = (struct getting){.check.call = call_new(get->call.job, on_format_checked, getting),
                                .mux = mux,
                                .request = get};
    mux_check_format(mux, &getting->check);
}
