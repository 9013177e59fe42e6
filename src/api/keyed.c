/* actstore_get and actstore_delete. */
#include "api/operation.h"

struct keyed_operation {
    struct operation operation;
    enum record_form form;
    size_t max_bytes;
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

static void on_got(struct call *call, actstore_error *error)
{
    struct keyed_operation *self = call->user;
    error = error ? error : check_max_bytes(self->get.row.record->size, self->max_bytes);
    if (!error) {
        struct buffer *json = &self->operation.result->json;
        buffer_reserve(json, self->get.row.record->size + RENDERING_BYTES);
        record_render(self->get.row.record, self->form, json);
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

static void start_get(struct operation *operation)
{
    struct keyed_operation *self = (struct keyed_operation *)operation;
    operation_reads(operation, self->ns);
    self->get = (struct store_get){.call = operation_call(operation, on_got),
                                   .ns = self->ns,
                                   .id = self->id,
                                   .max_bytes = self->max_bytes};
    operation->store->front->ops->get(operation->store->front, &self->get);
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
                              const char *ns, const char *id, enum record_form form,
                              size_t max_bytes, struct reply_to reply_to)
{
    actstore_error *refusal = check_key(ns, id);
    struct keyed_operation *self = refusal ? NULL : operation_new(store, kind, sizeof *self);
    if (self) {
        self->form = form;
        self->max_bytes = max_bytes;
        memcpy(self->ns, ns, strlen(ns) + 1);
        memcpy(self->id, id, sizeof self->id);
    }
    return operation_submit((struct operation *)self, refusal, reply_to);
}

actstore_status actstore_get_within_async(actstore_store *store, const char *ns, const char *id,
                                          int32_t part, size_t max_bytes,
                                          actstore_callback callback, void *user,
                                          actstore_ticket *ticket, actstore_error **error)
{
    static const struct operation_kind kind = {.start = start_get};
    static const enum record_form forms[] = {[ACTSTORE_GET_RECORD] = FORM_EXTENDED,
                                             [ACTSTORE_GET_RESULT] = FORM_RESULT,
                                             [ACTSTORE_GET_LOGS] = FORM_LOGS,
                                             [ACTSTORE_GET_STORED] = FORM_STORED};
    struct reply_to reply_to = {callback, user, ticket, error};
    if (part < 0 || (size_t)part >= COUNT_OF(forms)) {
        return operation_submit(NULL, error_new(ACTSTORE_INVALID, "a record has no part %d", part),
                                reply_to);
    }
    return submit(store, &kind, ns, id, forms[part], max_bytes, reply_to);
}

actstore_status actstore_get_async(actstore_store *store, const char *ns, const char *id,
                                   int32_t part, actstore_callback callback, void *user,
                                   actstore_ticket *ticket, actstore_error **error)
{
    return actstore_get_within_async(store, ns, id, part, 0, callback, user, ticket, error);
}

actstore_status actstore_delete_async(actstore_store *store, const char *ns, const char *id,
                                      actstore_callback callback, void *user,
                                      actstore_ticket *ticket, actstore_error **error)
{
    static const struct operation_kind kind = {.start = start_delete};
    return submit(store, &kind, ns, id, FORM_STORED, 0,
                  (struct reply_to){callback, user, ticket, error});
}

actstore_status actstore_get_within(actstore_store *store, const char *ns, const char *id,
                                    int32_t part, size_t max_bytes, actstore_result **out,
                                    actstore_error **error)
{
    struct waiter waiter = {0};
    return waiter_wait(
        &waiter, actstore_get_within_async(store, ns, id, part, max_bytes, REPLY_TO_WAITER(waiter)),
        out, error);
}

actstore_status actstore_get(actstore_store *store, const char *ns, const char *id, int32_t part,
                             actstore_result **out, actstore_error **error)
{
    return actstore_get_within(store, ns, id, part, 0, out, error);
}

actstore_status actstore_delete(actstore_store *store, const char *ns, const char *id,
                                actstore_result **out, actstore_error **error)
{
    struct waiter waiter = {0};
    return waiter_wait(&waiter, actstore_delete_async(store, ns, id, REPLY_TO_WAITER(waiter)), out,
                       error);
}
