/* actstore_inspect and actstore_probe. */
#include "inspect/inspect.h"
#include "api/operation.h"
#include "persist/plan.h"

/* Long enough for a few retries, and short enough for a health check. */
#define PROBE_TIMEOUT_MS (3 * SECOND_MS)

struct inspect_operation {
    struct operation operation;
    struct inspection inspection;
    char archive[];
};

struct probe_operation {
    struct operation operation;
    struct job job;
    struct mux_probe probe;
};

static void on_inspected(struct call *call, actstore_error *error)
{
    struct inspect_operation *self = call->user;
    self->operation.result->count = self->inspection.problem_count;
    operation_complete(&self->operation, error);
}

static void start_inspecting(struct operation *operation)
{
    struct inspection *inspection = &((struct inspect_operation *)operation)->inspection;
    operation_reads(operation, NULL);
    inspection->call = operation_call(operation, on_inspected);
    inspection->tiers = operation->store->tiers;
    inspection->mux = operation->store->mux;
    inspection->threaded = operation->store->threaded;
    inspection->report = &operation->result->json;
    inspection_start(inspection);
}

actstore_status actstore_inspect_async(actstore_store *store, const char *archive,
                                       actstore_callback callback, void *user,
                                       actstore_ticket *ticket, actstore_error **error)
{
    static const struct operation_kind kind = {.start = start_inspecting, .untimed = true};
    actstore_error *refusal = plan_archive_location(&archive);
    size_t archive_size = archive ? strlen(archive) + 1 : 0;
    struct inspect_operation *self =
        refusal ? NULL : operation_new(store, &kind, sizeof *self + archive_size);
    if (self && archive) {
        self->inspection.archive = memcpy(self->archive, archive, archive_size);
    }
    return operation_submit((struct operation *)self, refusal,
                            (struct reply_to){callback, user, ticket, error});
}

actstore_status actstore_inspect(actstore_store *store, const char *archive, actstore_result **out,
                                 actstore_error **error)
{
    struct waiter waiter = {0};
    return waiter_wait(&waiter, actstore_inspect_async(store, archive, REPLY_TO_WAITER(waiter)),
                       out, error);
}

static void on_probed(struct call *call, actstore_error *error)
{
    struct operation *operation = call->user;
    operation->result->fixed_json = "{\"ready\":true}";
    operation_complete(operation, error);
}

static void start_probing(struct operation *operation)
{
    struct probe_operation *self = (struct probe_operation *)operation;
    self->job = job_child(&operation->job, PROBE_TIMEOUT_MS);
    self->job.fails_fast = true;
    self->probe.call = call_new(&self->job, on_probed, operation);
    mux_probe(operation->store->mux, &self->probe);
}

actstore_status actstore_probe_async(actstore_store *store, uint32_t flags,
                                     actstore_callback callback, void *user,
                                     actstore_ticket *ticket, actstore_error **error)
{
    /* Unmetered, because a full queue is no sign that the store is down. */
    static const struct operation_kind kind = {.start = start_probing, .unmetered = true};
    actstore_error *refusal = error_unknown_flags(flags, ACTSTORE_PROBE_VIEW);
    struct probe_operation *self = refusal ? NULL : operation_new(store, &kind, sizeof *self);
    if (self) {
        self->probe.with_view = flags & ACTSTORE_PROBE_VIEW;
    }
    return operation_submit((struct operation *)self, refusal,
                            (struct reply_to){callback, user, ticket, error});
}

actstore_status actstore_probe(actstore_store *store, uint32_t flags, actstore_error **error)
{
    struct waiter waiter = {0};
    return waiter_wait(&waiter, actstore_probe_async(store, flags, REPLY_TO_WAITER(waiter)), NULL,
                       error);
}
