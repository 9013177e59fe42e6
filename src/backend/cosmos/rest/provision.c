/* Reads a container's definition, creates what is missing, and changes what differs.
 *
 * The read comes first, so that a key that may only read is enough when nothing has to change.
 * Several processes may do all this at once, so a conflict while creating is no failure: whatever
 * the other one created is read, and then treated as a container that already existed. */
#include "backend/cosmos/rest/provision.h"

#include "backend/cosmos/rest/container.h"
#include "backend/cosmos/rest/request.h"
#include "io/coroutine.h"

struct provisioning {
    struct coroutine co;
    struct provision *provision;
    struct request *request; /* used for every step */
    struct definition found;
    bool correcting; /* an owned container has lost its TTL or its indexes */
};

static void reuse(struct request *request, enum request_kind kind)
{
    request->kind = kind;
    buffer_clear(&request->headers);
    buffer_clear(&request->body);
}

/* -1 keeps expiry on, for the documents that have a TTL of their own. */
static void append_ttl(struct buffer *out, int64_t ttl_s)
{
    buffer_append_text(out, "\"defaultTtl\":");
    buffer_append_int(out, ttl_s > 0 ? ttl_s : -1);
}

void provision_append_definition(struct buffer *out, const struct container_plan *plan,
                                 int64_t ttl_s)
{
    buffer_append_text(out, "{\"id\":");
    buffer_append_quoted(out, span_of(plan->name));
    buffer_printf(out,
                  ",\"partitionKey\":{\"paths\":[\"%s\"],\"kind\":\"Hash\",\"version\":2},"
                  "\"indexingPolicy\":%s,",
                  plan->key_path, plan->indexing_policy);
    append_ttl(out, ttl_s);
    buffer_append_text(out, "}");
}

/* Only a whole definition can be replaced, so all else goes back as it came. `policy` may be NULL,
 * to keep the indexes. */
static void append_changed(struct buffer *out, struct span definition, int64_t ttl_s,
                           const char *policy)
{
    struct json_cursor cursor = json_cursor_of(definition);
    json_enter(&cursor, '{');
    buffer_append_text(out, "{");
    for (struct span name; json_next_member(&cursor, &name);) {
        struct span value = json_take(&cursor);
        if (value.data && !span_is(name, "defaultTtl") &&
            !(policy && span_is(name, "indexingPolicy"))) {
            buffer_printf(out, "\"%.*s\":%.*s,", (int)name.length, name.data, (int)value.length,
                          value.data);
        }
    }
    if (policy) {
        buffer_printf(out, "\"indexingPolicy\":%s,", policy);
    }
    append_ttl(out, ttl_s);
    buffer_append_text(out, "}");
}

static void read_container(struct request *request)
{
    reuse(request, READ_CONTAINER);
    request_send(request);
}

static void create_database(struct request *request)
{
    reuse(request, CREATE_DATABASE);
    buffer_append_text(&request->body, "{\"id\":");
    buffer_append_quoted(&request->body, span_of(request->container->plan.database));
    buffer_append_text(&request->body, "}");
    request_send(request);
}

static void create_container(struct request *request, int64_t ttl_s)
{
    reuse(request, CREATE_CONTAINER);
    const struct container_plan *plan = &request->container->plan;
    if (plan->throughput > 0) {
        buffer_printf(&request->headers,
                      request->container->client->runtime->settings->autoscale
                          ? "x-ms-cosmos-offer-autopilot-settings: {\"maxThroughput\":%lld}\r\n"
                          : "x-ms-offer-throughput: %lld\r\n",
                      (long long)plan->throughput);
    }
    provision_append_definition(&request->body, plan, ttl_s);
    request_send(request);
}

static actstore_error *take_definition(struct provisioning *self)
{
    const struct request *request = self->request;
    actstore_error *error =
        definition_read(request->reply.body, &request->container->plan, &self->found);
    if (!error) {
        container_define(request->container, &self->found, request->attempts.sent_tick);
    }
    return error;
}

/* Every document of an owned container has a TTL of its own, so its default need only be on. That
 * lets an Entra ID token, which may not change a container, change view.ttl. */
static int64_t wanted_ttl_s(const struct provisioning *self)
{
    bool sets_ttl = self->request->container->plan.owned ? self->correcting && !self->found.expires
                                                         : self->provision->change_ttl;
    return sets_ttl ? self->provision->ttl_s : self->found.ttl_s;
}

/* The request still holds the reply with the definition. */
static void replace_container(struct provisioning *self)
{
    struct request *request = self->request;
    struct span json = request->reply.body;
    /* A definition cut short must not replace the real one. */
    struct json_cursor cursor = json_cursor_of(json);
    if (!json_take(&cursor).data) {
        call_finish(&request->call, reply_damaged("the container's definition"));
        return;
    }
    reuse(request, REPLACE_CONTAINER);
    append_changed(&request->body, json, wanted_ttl_s(self),
                   self->correcting ? request->container->plan.indexing_policy : NULL);
    request_send(request);
}

static actstore_error *explain_creation(const struct container_plan *plan, actstore_error *error)
{
    if (error_is(error, ACTSTORE_INVALID) && plan->throughput > 0) {
        return error_context(error, "check the throughput (0 on a serverless account, else at "
                                    "least 400, or 1000 with autoscale)");
    }
    return error;
}

static actstore_error *report_correction(const struct container *container, actstore_error *error)
{
    const struct container_plan *plan = &container->plan;
    if (error_is(error, ACTSTORE_DENIED) || error_is(error, ACTSTORE_INVALID)) {
        return error_context(error,
                             "container %s needs changes that could not be made. In its settings, "
                             "turn Time to Live on and set the indexing policy to %s",
                             plan->name, plan->indexing_policy);
    }
    if (!error) {
        runtime_log(container->client->runtime, ACTSTORE_LOG_INFO,
                    "container %s now has TTL on, and the indexes that actstore needs", plan->name);
    }
    return error;
}

static actstore_error *provision_container(struct coroutine *co, actstore_error *error)
{
    struct provisioning *self = (struct provisioning *)co;
    struct provision *provision = self->provision;
    struct request *request = self->request;
    if (!request) {
        return error_no_memory();
    }
    struct container *container = request->container;

    CO_BEGIN(co);
    CO_AWAIT(co, read_container(request));
    provision->existed = !error;
    if (error_is(error, ACTSTORE_SETUP)) {
        actstore_error_free(error);
        if (!provision->create) {
            container_define(container, &(struct definition){0}, request->attempts.sent_tick);
            provision->ttl_s = 0;
            return NULL;
        }
        CO_AWAIT(co, create_database(request));
        if (error && !error_is(error, ACTSTORE_CONFLICT)) {
            return error;
        }
        actstore_error_free(error);
        CO_AWAIT(co, create_container(request, provision->ttl_s));
        error = explain_creation(&container->plan, error);
        if (error_is(error, ACTSTORE_CONFLICT)) {
            actstore_error_free(error);
            CO_AWAIT(co, read_container(request));
        }
    }
    error = error ? error : take_definition(self);

    self->correcting = provision->create && container->plan.owned &&
                       !(self->found.expires && self->found.indexes_as_planned);
    if (!error && request->kind == READ_CONTAINER &&
        (self->correcting || wanted_ttl_s(self) != self->found.ttl_s)) {
        CO_AWAIT(co, replace_container(self));
        error = self->correcting ? report_correction(container, error) : error;
        error = error ? error : take_definition(self);
    }
    provision->ttl_s = self->found.ttl_s;
    return error;
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    request_free(((struct provisioning *)co)->request);
}

void container_provision(struct container *container, struct provision *provision)
{
    struct provisioning *self =
        co_new(sizeof *self, &provision->call, provision_container, clean_up);
    if (self) {
        self->provision = provision;
        self->request = request_new(container, READ_CONTAINER, co_call(&self->co));
        co_run(&self->co);
    }
}
