/* A delete: a tombstone in the primary, then in the view. A repeat writes both again. */
#include "store/mux/copy.h"

#include <stdlib.h>

struct erasing {
    struct mux *mux;
    struct store_erase *request;
    actstore_error *not_found; /* the outcome, if the record was deleted already */
    union {
        struct mux_admit admit;
        struct store_get get;
        struct store_erase erase;
        struct mux_bury bury;
    } step;
};

static struct call step_call(struct erasing *erasing, void (*done)(struct call *, actstore_error *))
{
    return call_new(erasing->request->call.job, done, erasing);
}

static void finish(struct erasing *erasing, actstore_error *error)
{
    if (error) {
        actstore_error_free(erasing->not_found);
    }
    call_finish(&erasing->request->call, error ? error : erasing->not_found);
    free(erasing);
}

static void on_buried(struct call *call, actstore_error *error)
{
    finish(call->user, error_context(error, "deleted from the primary, but not yet from the view"));
}

static void on_primary_erased(struct call *call, actstore_error *error)
{
    struct erasing *erasing = call->user;
    if (error) {
        finish(erasing, error);
        return;
    }
    erasing->step.bury = (struct mux_bury){.call = step_call(erasing, on_buried),
                                           .ns = erasing->request->ns,
                                           .id = erasing->request->id,
                                           .deleted_ms = mux_now_ms(erasing->mux)};
    mux_bury(erasing->mux, &erasing->step.bury);
}

static void on_read(struct call *call, actstore_error *error)
{
    struct erasing *erasing = call->user;
    struct store_erase *request = erasing->request;
    struct store_get *get = &erasing->step.get;
    if (get->deleted) {
        erasing->not_found = error;
        error = NULL;
    }
    buffer_append_span(&request->kept,
                       get->row.record ? get->row.record->packed : buffer_span(&get->remains));
    store_get_free(get);
    if (error || request->kept.failed) {
        finish(erasing, error ? error : error_no_memory());
        return;
    }
    struct store *primary = &erasing->mux->primary->store;
    erasing->step.erase =
        (struct store_erase){.call = step_call(erasing, on_primary_erased),
                             .ns = request->ns,
                             .id = request->id,
                             .remains = {request->kept.data, request->kept.length}};
    primary->ops->erase(primary, &erasing->step.erase);
}

static void on_admitted(struct call *call, actstore_error *error)
{
    struct erasing *erasing = call->user;
    if (error) {
        finish(erasing, error);
        return;
    }
    struct store *primary = &erasing->mux->primary->store;
    erasing->step.get = (struct store_get){.call = step_call(erasing, on_read),
                                           .ns = erasing->request->ns,
                                           .id = erasing->request->id};
    primary->ops->get(primary, &erasing->step.get);
}

void mux_erase(struct store *store, struct store_erase *erase)
{
    struct erasing *erasing = calloc(1, sizeof *erasing);
    if (!erasing) {
        call_finish(&erase->call, error_no_memory());
        return;
    }
    erasing->mux = mux_of(store);
    erasing->request = erase;
    erasing->step.admit = (struct mux_admit){.call = step_call(erasing, on_admitted),
                                             .began_ms = runtime_now_ms(erasing->mux->runtime)};
    mux_admit(erasing->mux, &erasing->step.admit);
}
