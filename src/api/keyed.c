/* actstore_get and actstore_delete. */
#include "api/operation.h"
#include "base/backoff.h"

/* Each look for an awaited record is a point read. */
static const struct backoff look_again = {.first_ms = 25, .longest_ms = 500};

/* What a get asks for, beyond its key. */
struct wish {
    enum record_form form;
    size_t max_bytes;
    int64_t wait_ms;
};

struct keyed_operation {
    struct operation operation;
    struct wish wish;
    int64_t until_tick;
    int64_t looks;
    struct job look_job;
    struct call sleep;
    union {
        struct store_get get;
        struct store_delete del;
    };
    char id[ACTIVATION_ID_SIZE];
    char ns[NAME_SIZE];
};

static void complete(struct keyed_operation *self, actstore_error *error)
{
    if (error_is(error, ACTSTORE_NOT_FOUND)) {
        actstore_error_free(error);
        error = error_new(ACTSTORE_NOT_FOUND, "there is no activation %s in namespace '%s'",
                          self->id, self->ns);
    }
    self->operation.result->count = 1;
    operation_complete(&self->operation, error);
}

static void look(struct keyed_operation *self);

static void on_slept(struct call *call, actstore_error *error)
{
    struct keyed_operation *self = call->user;
    if (!error && handle_is_closing(self->operation.store)) {
        error = error_new(ACTSTORE_CLOSED, "the store is closing");
    }
    if (error) {
        complete(self, error);
    } else {
        look(self);
    }
}

/* A record that was deleted never comes back, so nobody waits for it. */
static bool waits_on(struct keyed_operation *self, const actstore_error *error)
{
    int64_t left_ms = self->until_tick - runtime_tick(self->operation.job.runtime);
    if (!error_is(error, ACTSTORE_NOT_FOUND) || self->get.deleted || self->get.foreign ||
        left_ms <= 0) {
        return false;
    }
    store_get_free(&self->get);
    self->sleep = operation_call(&self->operation, on_slept);
    call_sleep(&self->sleep, min_i64(backoff_ms(look_again, self->looks++), left_ms));
    return true;
}

static void on_got(struct call *call, actstore_error *error)
{
    struct keyed_operation *self = call->user;
    if (waits_on(self, error)) {
        actstore_error_free(error);
        return;
    }
    error = error ? error : check_max_bytes(self->get.row.record->size, self->wish.max_bytes);
    if (!error) {
        result_set_record(self->operation.result, self->get.row.record, self->wish.form);
    }
    if (error && self->get.foreign) {
        actstore_error_free(error);
        error =
            error_new(ACTSTORE_CONFLICT, "the key %s/%s holds something other than an activation",
                      self->ns, self->id);
    }
    store_get_free(&self->get);
    complete(self, error);
}

static void look(struct keyed_operation *self)
{
    struct job *job = &self->operation.job;
    struct store *front = self->operation.store->front;
    self->look_job = job_child(job, job->runtime->settings->timeout_ms);
    self->get = (struct store_get){.call = call_new(&self->look_job, on_got, self),
                                   .ns = self->ns,
                                   .id = self->id,
                                   .max_bytes = self->wish.max_bytes};
    front->ops->get(front, &self->get);
}

static void start_get(struct operation *operation)
{
    struct keyed_operation *self = (struct keyed_operation *)operation;
    operation_reads(operation, self->ns);
    self->until_tick = runtime_tick(operation->job.runtime) + self->wish.wait_ms;
    look(self);
}

static void on_deleted(struct call *call, actstore_error *error)
{
    struct keyed_operation *self = call->user;
    buffer_free(&self->del.kept);
    self->operation.result->fixed_json = "{\"deleted\":true}";
    complete(self, error);
}

static void start_delete(struct operation *operation)
{
    struct keyed_operation *self = (struct keyed_operation *)operation;
    operation->job.owner = self->ns;
    self->del = (struct store_delete){
        .call = operation_call(operation, on_deleted), .ns = self->ns, .id = self->id};
    operation->store->front->ops->del(operation->store->front, &self->del);
}

static actstore_error *check_key(const char *ns, const char *id)
{
    if (!ns || !id) {
        return error_null_argument();
    }
    actstore_error *error = check_entity_name("namespace", span_of(ns));
    return error ? error : check_activation_id(span_of(id));
}

static actstore_status submit(actstore_store *store, const struct operation_kind *kind,
                              const char *ns, const char *id, struct wish wish,
                              struct reply_to reply_to)
{
    actstore_error *refusal = check_key(ns, id);
    struct keyed_operation *self = refusal ? NULL : operation_new(store, kind, sizeof *self);
    if (self) {
        self->wish = wish;
        memcpy(self->ns, ns, strlen(ns) + 1);
        memcpy(self->id, id, sizeof self->id);
    }
    return operation_submit((struct operation *)self, refusal, reply_to);
}

actstore_status actstore_get_within_async(actstore_store *store, const char *ns, const char *id,
                                          int32_t part, size_t max_bytes, int64_t wait_ms,
                                          actstore_callback callback, void *user,
                                          actstore_ticket *ticket, actstore_error **error)
{
    static const struct operation_kind kind = {.start = start_get, .untimed = true};
    static const enum record_form forms[] = {[ACTSTORE_GET_RECORD] = FORM_EXTENDED,
                                             [ACTSTORE_GET_RESULT] = FORM_RESULT,
                                             [ACTSTORE_GET_LOGS] = FORM_LOGS,
                                             [ACTSTORE_GET_STORED] = FORM_STORED};
    struct reply_to reply_to = {callback, user, ticket, error};
    if (part < 0 || (size_t)part >= COUNT_OF(forms)) {
        return operation_submit(NULL, error_new(ACTSTORE_INVALID, "a record has no part %d", part),
                                reply_to);
    }
    if (wait_ms < 0 || wait_ms > FOREVER_MS) {
        return operation_submit(
            NULL, error_new(ACTSTORE_INVALID, "a wait must be from 0 to 2^53-1 ms"), reply_to);
    }
    return submit(store, &kind, ns, id, (struct wish){forms[part], max_bytes, wait_ms}, reply_to);
}

actstore_status actstore_get_async(actstore_store *store, const char *ns, const char *id,
                                   int32_t part, actstore_callback callback, void *user,
                                   actstore_ticket *ticket, actstore_error **error)
{
    return actstore_get_within_async(store, ns, id, part, 0, 0, callback, user, ticket, error);
}

actstore_status actstore_delete_async(actstore_store *store, const char *ns, const char *id,
                                      actstore_callback callback, void *user,
                                      actstore_ticket *ticket, actstore_error **error)
{
    static const struct operation_kind kind = {.start = start_delete};
    return submit(store, &kind, ns, id, (struct wish){0},
                  (struct reply_to){callback, user, ticket, error});
}

actstore_status actstore_get_within(actstore_store *store, const char *ns, const char *id,
                                    int32_t part, size_t max_bytes, int64_t wait_ms,
                                    actstore_result **out, actstore_error **error)
{
    struct waiter waiter = {0};
    return waiter_wait(
        &waiter,
        actstore_get_within_async(store, ns, id, part, max_bytes, wait_ms, REPLY_TO_WAITER(waiter)),
        out, error);
}

actstore_status actstore_get(actstore_store *store, const char *ns, const char *id, int32_t part,
                             actstore_result **out, actstore_error **error)
{
    return actstore_get_within(store, ns, id, part, 0, 0, out, error);
}

actstore_status actstore_delete(actstore_store *store, const char *ns, const char *id,
                                actstore_result **out, actstore_error **error)
{
    struct waiter waiter = {0};
    return waiter_wait(&waiter, actstore_delete_async(store, ns, id, REPLY_TO_WAITER(waiter)), out,
                       error);
}
