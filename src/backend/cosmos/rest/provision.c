#include "backend/cosmos/rest/provision.h"

#include "backend/cosmos/rest/container.h"
#include "backend/cosmos/rest/request.h"

static void finish(struct request *request, actstore_error *error)
{
    struct provision *provision = request->call.user;
    request_free(request);
    call_finish(&provision->call, error);
}

static void next_step(struct request *request, enum request_kind kind,
                      void (*done)(struct call *, actstore_error *))
{
    request->kind = kind;
    request->call.done = done;
    buffer_clear(&request->headers);
    buffer_clear(&request->body);
}

/* -1 keeps expiry on, for the documents that have a TTL of their own. */
static void append_ttl(struct buffer *out, int64_t ttl_s)
{
    buffer_append_text(out, "\"defaultTtl\":");
    buffer_append_int(out, ttl_s > 0 ? ttl_s : -1);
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

static actstore_error *take_definition(struct request *request, struct definition *definition)
{
    actstore_error *error =
        definition_read(request->reply.body, &request->container->plan, definition);
    if (!error) {
        container_define(request->container, definition, request->attempts.sent_tick);
    }
    return error;
}

static void on_replaced(struct call *call, actstore_error *error)
{
    struct provision *provision = call->user;
    struct request *request = request_of(call);
    struct definition definition = {0};
    error = error ? error : take_definition(request, &definition);
    provision->ttl_s = definition.ttl_s;
    finish(request, error);
}

static void on_corrected(struct call *call, actstore_error *error)
{
    const struct container_plan *plan = &request_of(call)->container->plan;
    if (error_is(error, ACTSTORE_DENIED) || error_is(error, ACTSTORE_INVALID)) {
        error = error_context(error,
                              "container %s needs changes that could not be made. In its settings, "
                              "turn Time to Live on and set the indexing policy to %s",
                              plan->name, plan->indexing_policy);
    } else if (!error) {
        runtime_log(call->job->runtime, ACTSTORE_LOG_INFO,
                    "container %s now has TTL on, and the indexes that actstore needs", plan->name);
    }
    on_replaced(call, error);
}

static void on_defined(struct call *call, actstore_error *error)
{
    struct provision *provision = call->user;
    struct request *request = request_of(call);
    const struct container_plan *plan = &request->container->plan;
    struct span json = request->reply.body;
    struct definition definition = {0};
    error = error ? error : take_definition(request, &definition);
    bool correcting =
        provision->create && plan->owned && !(definition.expires && definition.indexes_as_planned);
    bool sets_ttl = provision->change_ttl || (correcting && !definition.expires);
    provision->ttl_s = sets_ttl ? provision->ttl_s : definition.ttl_s;
    if (error || request->kind != READ_CONTAINER ||
        (!correcting && provision->ttl_s == definition.ttl_s)) {
        provision->ttl_s = definition.ttl_s;
        finish(request, error);
        return;
    }
    /* A definition cut short must not replace the real one. */
    struct json_cursor cursor = json_cursor_of(json);
    if (!json_take(&cursor).data) {
        finish(request, reply_damaged("the container's definition"));
        return;
    }
    next_step(request, REPLACE_CONTAINER, correcting ? on_corrected : on_replaced);
    append_changed(&request->body, json, provision->ttl_s,
                   correcting ? plan->indexing_policy : NULL);
    request_send(request);
}

static void on_container_created(struct call *call, actstore_error *error)
{
    struct request *request = request_of(call);
    if (error_is(error, ACTSTORE_CONFLICT)) {
        actstore_error_free(error);
        next_step(request, READ_CONTAINER, on_defined);
        request_send(request);
        return;
    }
    if (error_is(error, ACTSTORE_INVALID) && request->container->plan.throughput > 0) {
        error = error_context(error, "check the throughput (0 on a serverless account, else at "
                                     "least 400, or 1000 with autoscale)");
    }
    on_defined(call, error);
}

static void describe_container(struct request *request, int64_t ttl_s)
{
    const struct container_plan *plan = &request->container->plan;
    if (plan->throughput > 0) {
        buffer_printf(&request->headers,
                      request->container->client->runtime->settings->autoscale
                          ? "x-ms-cosmos-offer-autopilot-settings: {\"maxThroughput\":%lld}\r\n"
                          : "x-ms-offer-throughput: %lld\r\n",
                      (long long)plan->throughput);
    }
    struct buffer *body = &request->body;
    buffer_append_text(body, "{\"id\":");
    buffer_append_quoted(body, span_of(plan->name));
    buffer_printf(body,
                  ",\"partitionKey\":{\"paths\":[\"%s\"],\"kind\":\"Hash\",\"version\":2},"
                  "\"indexingPolicy\":%s,",
                  plan->key_path, plan->indexing_policy);
    append_ttl(body, ttl_s);
    buffer_append_text(body, "}");
}

static void on_database_created(struct call *call, actstore_error *error)
{
    struct provision *provision = call->user;
    struct request *request = request_of(call);
    if (error && !error_is(error, ACTSTORE_CONFLICT)) {
        finish(request, error);
        return;
    }
    actstore_error_free(error);
    next_step(request, CREATE_CONTAINER, on_container_created);
    describe_container(request, provision->ttl_s);
    request_send(request);
}

static void on_looked(struct call *call, actstore_error *error)
{
    struct provision *provision = call->user;
    struct request *request = request_of(call);
    provision->existed = !error;
    if (!error_is(error, ACTSTORE_SETUP)) {
        on_defined(call, error);
        return;
    }
    actstore_error_free(error);
    if (!provision->create) {
        container_define(request->container, &(struct definition){0}, request->attempts.sent_tick);
        provision->ttl_s = 0;
        finish(request, NULL);
        return;
    }
    next_step(request, CREATE_DATABASE, on_database_created);
    buffer_append_text(&request->body, "{\"id\":");
    buffer_append_quoted(&request->body, span_of(call->job->runtime->settings->database));
    buffer_append_text(&request->body, "}");
    request_send(request);
}

void container_provision(struct container *container, struct provision *provision)
{
    struct request *request =
        request_new(container, READ_CONTAINER, call_new(provision->call.job, on_looked, provision));
    if (request) {
        request_send(request);
    } else {
        call_finish(&provision->call, error_no_memory());
    }
}
