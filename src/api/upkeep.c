/* actstore_init and actstore_check. */
#include "api/operation.h"

#include <inttypes.h>

struct init_operation {
    struct operation operation;
    struct mux_init init;
};

struct check_operation {
    struct operation operation;
    struct mux_check check;
};

static void on_initialised(struct call *call, actstore_error *error)
{
    struct operation *operation = call->user;
    struct mux_facts facts = mux_facts(operation->store->mux);
    policy_describe(&facts.policy, &operation->result->json);
    operation_complete(operation, error);
}

static void start_init(struct operation *operation)
{
    struct mux_init *init = &((struct init_operation *)operation)->init;
    init->call = operation_call(operation, on_initialised);
    mux_init(operation->store->mux, init);
}

actstore_status actstore_init_async(actstore_store *store, actstore_callback callback, void *user,
                                    actstore_ticket *ticket, actstore_error **error)
{
    static const struct operation_kind kind = {.start = start_init, .untimed = true};
    return operation_submit(operation_new(store, &kind, sizeof(struct init_operation)), NULL,
                            (struct reply_to){callback, user, ticket, error});
}

actstore_status actstore_init(actstore_store *store, actstore_result **out, actstore_error **error)
{
    struct waiter waiter = {0};
    return waiter_wait(&waiter, actstore_init_async(store, REPLY_TO_WAITER(waiter)), out, error);
}

static void on_checked(struct call *call, actstore_error *error)
{
    struct check_operation *self = call->user;
    struct mux_check *check = &self->check;
    actstore_result *result = self->operation.result;
    const uint64_t *mismatches = check->mismatches;
    result->count =
        mismatches[MISMATCH_MISSING] + mismatches[MISMATCH_DIFFERENT] + mismatches[MISMATCH_EXTRA];
    result->source = ACTSTORE_VIEW | ACTSTORE_PRIMARY;
    result_set_verdict(
        result,
        (struct verdict){.reason = check->trusted ? REASON_DIRECT : check->reason,
                         .watermark_ms = mux_facts(self->operation.store->mux).watermark_ms});
    buffer_printf(&result->json,
                  "{\"trusted\":%s,\"since\":%" PRId64 ",\"records\":%" PRIu64
                  ",\"missing\":%" PRIu64 ",\"different\":%" PRIu64 ",\"extra\":%" PRIu64
                  ",\"repaired\":%" PRIu64 ",\"written_since\":%" PRId64 ",\"paused\":%" PRIu64
                  ",\"too_new\":%" PRIu64 ",\"examples\":[%s]}",
                  check->trusted ? "true" : "false", check->since_ms, check->records,
                  mismatches[MISMATCH_MISSING], mismatches[MISMATCH_DIFFERENT],
                  mismatches[MISMATCH_EXTRA], check->repair ? result->count : 0, check->written_ms,
                  check->paused, check->too_new, buffer_text(&check->examples));
    buffer_free(&check->examples);
    operation_complete(&self->operation, error);
}

static void start_check(struct operation *operation)
{
    struct mux_check *check = &((struct check_operation *)operation)->check;
    check->call = operation_call(operation, on_checked);
    mux_check(operation->store->mux, check);
}

actstore_status actstore_check_async(actstore_store *store, uint32_t flags,
                                     actstore_callback callback, void *user,
                                     actstore_ticket *ticket, actstore_error **error)
{
    static const struct operation_kind kind = {.start = start_check, .untimed = true};
    actstore_error *refusal = error_unknown_flags(flags, ACTSTORE_CHECK_REPAIR);
    struct check_operation *self = refusal ? NULL : operation_new(store, &kind, sizeof *self);
    if (self) {
        self->check.repair = flags & ACTSTORE_CHECK_REPAIR;
    }
    return operation_submit((struct operation *)self, refusal,
                            (struct reply_to){callback, user, ticket, error});
}

actstore_status actstore_check(actstore_store *store, uint32_t flags, actstore_result **out,
                               actstore_error **error)
{
    struct waiter waiter = {0};
    return waiter_wait(&waiter, actstore_check_async(store, flags, REPLY_TO_WAITER(waiter)), out,
                       error);
}
