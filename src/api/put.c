/* actstore_put. The record is checked on the caller's thread, which spares the I/O thread. */
#include "api/operation.h"
#include "backend/level.h"
#include "packing/backup.h"
#include "persist/invoker.h"

struct put_operation {
    struct operation operation;
    struct store_put put; /* without a record if there is nothing to store */
    struct mux_load_policy load_policy;
};

static void on_put(struct call *call, actstore_error *error)
{
    struct put_operation *self = call->user;
    actstore_result *result = self->operation.result;
    result->count = self->put.record != NULL;
    result->fixed_json = result->count ? "{\"stored\":true}" : "{\"stored\":false}";
    operation_complete(&self->operation, error);
}

static void on_policy_loaded(struct call *call, actstore_error *error)
{
    struct put_operation *self = call->user;
    actstore_store *store = self->operation.store;
    error = error ? error
                  : invoker_check_store(store->mux, store->tiers[TIER_PRIMARY], self->put.record);
    if (error) {
        call_finish(&self->put.call, error);
    } else {
        store->front->ops->put(store->front, &self->put);
    }
}

static void start_put(struct operation *operation)
{
    struct put_operation *self = (struct put_operation *)operation;
    struct store_put *put = &self->put;
    operation->job.owner = put->record ? put->record->ns : NULL;
    put->call = operation_call(operation, on_put);
    if (put->record && invoker_may_have_sent(put->record, NULL)) {
        self->load_policy =
            (struct mux_load_policy){.call = operation_call(operation, on_policy_loaded),
                                     .began_tick = runtime_tick(operation->job.runtime)};
        mux_load_policy(operation->store->mux, &self->load_policy);
    } else if (put->record) {
        operation->store->front->ops->put(operation->store->front, put);
    } else {
        call_finish(&put->call, NULL);
    }
}

static void clean_up_put(struct operation *operation)
{
    record_release(((struct put_operation *)operation)->put.record);
}

static actstore_error *import(const struct settings *settings, struct span json, uint32_t flags,
                              struct record **out)
{
    actstore_error *error = error_unknown_flags(
        flags, ACTSTORE_PUT_BLOCKING | ACTSTORE_PUT_EXTRA_LOGGING | ACTSTORE_PUT_OPTED_OUT);
    error = error ? error : backup_import(json, out);
    if (*out && !level_admits(settings, *out, flags)) {
        record_release(*out);
        *out = NULL;
    }
    return error;
}

actstore_status actstore_put_async(actstore_store *store, const char *json, size_t length,
                                   uint32_t flags, actstore_callback callback, void *user,
                                   actstore_ticket *ticket, actstore_error **error)
{
    static const struct operation_kind kind = {.start = start_put, .clean_up = clean_up_put};
    actstore_error *refusal = store && json ? NULL : error_null_argument();
    struct put_operation *self = store && json ? operation_new(store, &kind, sizeof *self) : NULL;
    if (self) {
        refusal =
            import(&store->config->settings, (struct span){json, length}, flags, &self->put.record);
    }
    return operation_submit((struct operation *)self, refusal,
                            (struct reply_to){callback, user, ticket, error});
}

actstore_status actstore_put(actstore_store *store, const char *json, size_t length, uint32_t flags,
                             actstore_result **out, actstore_error **error)
{
    struct waiter waiter = {0};
    return waiter_wait(&waiter,
                       actstore_put_async(store, json, length, flags, REPLY_TO_WAITER(waiter)), out,
                       error);
}
