/* actstore_doctor. */
#include "doctor/doctor.h"
#include "api/operation.h"

struct doctor_operation {
    struct operation operation;
    struct doctor doctor;
};

static void on_examined(struct call *call, actstore_error *error)
{
    struct doctor_operation *self = call->user;
    self->operation.result->count = self->doctor.failures;
    operation_complete(&self->operation, error);
}

static void start(struct operation *operation)
{
    struct doctor *doctor = &((struct doctor_operation *)operation)->doctor;
    doctor->call = operation_call(operation, on_examined);
    doctor->tiers = operation->store->tiers;
    doctor->report = &operation->result->json;
    if (config_names_cosmos(operation->store->config)) {
        doctor_start(doctor);
    } else {
        call_finish(&doctor->call,
                    error_new(ACTSTORE_INVALID, "doctor examines a Cosmos DB account, but "
                                                "connection names a SQLite store"));
    }
}

actstore_status actstore_doctor_async(actstore_store *store, uint32_t flags,
                                      actstore_callback callback, void *user,
                                      actstore_ticket *ticket, actstore_error **error)
{
    static const struct operation_kind kind = {.start = start, .untimed = true};
    actstore_error *refusal =
        error_unknown_flags(flags, ACTSTORE_DOCTOR_WRITE | ACTSTORE_DOCTOR_RECORD);
    struct doctor_operation *self = refusal ? NULL : operation_new(store, &kind, sizeof *self);
    if (self) {
        self->doctor.writes = flags & ACTSTORE_DOCTOR_WRITE;
        self->doctor.records = flags & ACTSTORE_DOCTOR_RECORD;
    }
    return operation_submit((struct operation *)self, refusal,
                            (struct reply_to){callback, user, ticket, error});
}

actstore_status actstore_doctor(actstore_store *store, uint32_t flags, actstore_result **out,
                                actstore_error **error)
{
    struct waiter waiter = {0};
    return waiter_wait(&waiter, actstore_doctor_async(store, flags, REPLY_TO_WAITER(waiter)), out,
                       error);
}
