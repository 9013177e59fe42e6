/* actstore_persist. */
#include "persist/persist.h"
#include "api/operation.h"

#include <inttypes.h>

struct persist_operation {
    struct operation operation;
    struct persist persist;
};

static struct persist *persist_of(struct operation *operation)
{
    return &((struct persist_operation *)operation)->persist;
}

static void on_persisted(struct call *call, actstore_error *error)
{
    struct operation *operation = call->user;
    const struct tally *tally = &persist_of(operation)->tally;
    operation->result->count = tally->stored;
    buffer_printf(&operation->result->json,
                  "{\"stored\":%" PRIu64 ",\"skipped\":%" PRIu64 ",\"set_aside\":%" PRIu64
                  ",\"lost\":%" PRIu64 ",\"waiting\":%" PRIu64 "}",
                  tally->stored, tally->skipped, tally->set_aside, tally->lost, tally->waiting);
    operation_complete(operation, error);
}

static void start(struct operation *operation)
{
    struct persist *persist = persist_of(operation);
    persist->call = operation_call(operation, on_persisted);
    persist->tiers = operation->store->tiers;
    persist->mux = operation->store->mux;
    persist->front = operation->store->front;
    persist->threaded = operation->store->threaded;
    persist_start(persist);
}

static void stop(struct operation *operation)
{
    persist_stop(persist_of(operation));
}

static void clean_up(struct operation *operation)
{
    plan_free(&persist_of(operation)->plan);
}

actstore_status actstore_persist_async(actstore_store *store, const char *source, const char *sink,
                                       uint32_t flags, actstore_callback callback, void *user,
                                       actstore_ticket *ticket, actstore_error **error)
{
    static const struct operation_kind kind = {
        .start = start, .stop = stop, .clean_up = clean_up, .untimed = true};
    actstore_error *refusal = source && sink
                                  ? error_unknown_flags(flags, ACTSTORE_PERSIST_UNTIL_IDLE)
                                  : error_null_argument();
    struct persist_operation *self = refusal ? NULL : operation_new(store, &kind, sizeof *self);
    if (self) {
        self->persist.plan.until_idle = flags & ACTSTORE_PERSIST_UNTIL_IDLE;
        refusal = plan_parse(source, sink, &self->persist.plan);
        if (!refusal && store->local_view) {
            refusal = plan_for_local_view(&self->persist.plan);
        }
    }
    return operation_submit((struct operation *)self, refusal,
                            (struct reply_to){callback, user, ticket, error});
}

actstore_status actstore_persist(actstore_store *store, const char *source, const char *sink,
                                 uint32_t flags, actstore_result **out, actstore_error **error)
{
    struct waiter waiter = {0};
    return waiter_wait(&waiter,
                       actstore_persist_async(store, source, sink, flags, REPLY_TO_WAITER(waiter)),
                       out, error);
}

void actstore_persist_stop(actstore_store *store)
{
    if (store) {
        operations_stop(store);
    }
}
