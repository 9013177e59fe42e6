#include "cosmos/container.h"

#include "cosmos/request.h"

#include <stdio.h>
#include <stdlib.h>

#define LAYOUT_FRESH_MS (5 * MINUTE_MS)
#define LAYOUT_REST_MS SECOND_MS
/* The listing of ranges may trail a split. */
#define LISTING_TRIES 6
#define LISTING_PAUSE_MS INT64_C(25)

struct layout_read {
    struct container *container;
    struct job job;
    struct request *request;
    struct call pause;
    int listings;
    bool superseded; /* the container was created while this was under way */
    struct definition definition;
    struct range_map ranges;
};

static void release(struct layout_wait *wait, actstore_error *error)
{
    TAILQ_REMOVE(&wait->container->waiting, wait, link);
    call_finish(&wait->call, error);
}

static void install(struct container *container, struct layout_read *read)
{
    if (*container->definition.resource_id &&
        strcmp(container->definition.resource_id, read->definition.resource_id) != 0) {
        session_clear(&container->session);
    }
    range_map_free(&container->ranges);
    container->ranges = read->ranges;
    read->ranges = (struct range_map){0};
    container->definition = read->definition;
    container->outdated = false;
    container->retired_id[0] = '\0';
    container->refresh_at_ms = runtime_now_ms(container->client->runtime) + LAYOUT_FRESH_MS;
}

static void end_read(struct layout_read *read, actstore_error *error)
{
    struct container *container = read->container;
    struct runtime *runtime = container->client->runtime;
    if (!error) {
        install(container, read);
    }
    while (!TAILQ_EMPTY(&container->waiting)) {
        release(TAILQ_FIRST(&container->waiting), error ? error_copy(error) : NULL);
    }
    container->read = NULL;
    container->rest_until_ms = runtime_now_ms(runtime) + LAYOUT_REST_MS;
    runtime->background--;
    actstore_error_free(error);
    request_free(read->request);
    range_map_free(&read->ranges);
    free(read);
}

static void on_paused(struct call *call, actstore_error *error)
{
    struct layout_read *read = call->user;
    if (error) {
        end_read(read, error);
    } else {
        request_send(read->request);
    }
}

static void send_after(struct layout_read *read, int64_t delay_ms)
{
    read->pause = call_new(&read->job, on_paused, read);
    call_sleep(&read->pause, delay_ms);
}

/* The read's job is impatient so that each waiter can take throttling as its own job asks. */
static void on_throttled(struct layout_read *read, actstore_error *error)
{
    int64_t delay_ms = error->retry_after_ms + 1;
    struct layout_wait *next = NULL;
    for (struct layout_wait *wait = TAILQ_FIRST(&read->container->waiting); wait; wait = next) {
        next = TAILQ_NEXT(wait, link);
        if (wait->call.job->impatient || delay_ms >= job_remaining_ms(wait->call.job)) {
            release(wait, error_copy(error));
        }
    }
    if (delay_ms >= job_remaining_ms(&read->job)) {
        end_read(read, error);
    } else {
        actstore_error_free(error);
        send_after(read, delay_ms);
    }
}

static void on_listed(struct layout_read *read)
{
    bool whole = range_map_seal(&read->ranges);
    bool current = whole && !range_map_find(&read->ranges, read->container->retired_id);
    if (current || ++read->listings == LISTING_TRIES) {
        end_read(read, whole ? NULL : reply_damaged("a list of ranges that covers every key"));
    } else {
        range_map_free(&read->ranges);
        send_after(read, LISTING_PAUSE_MS << read->listings);
    }
}

static void start_over(struct layout_read *read)
{
    read->superseded = false;
    range_map_free(&read->ranges);
    read->request->kind = READ_CONTAINER;
    buffer_clear(&read->request->headers);
    request_send(read->request);
}

static void on_reply(struct call *call, actstore_error *error)
{
    struct layout_read *read = call->user;
    struct request *request = read->request;
    const struct reply *reply = &request->reply;
    bool defining = request->kind == READ_CONTAINER;
    if (read->superseded) {
        actstore_error_free(error);
        start_over(read);
        return;
    }
    if (error_is(error, ACTSTORE_THROTTLED)) {
        on_throttled(read, error);
        return;
    }
    if (!error) {
        error = defining ? definition_read(reply->body, &read->container->plan, &read->definition)
                         : range_map_add(&read->ranges, reply);
    }
    if (error) {
        end_read(read, error);
        return;
    }
    request->kind = READ_RANGES;
    request_page(request, -1, reply->continuation);
    if (defining || reply->continuation.length > 0) {
        request_send(request);
    } else {
        on_listed(read);
    }
}

/* False without memory. */
static bool start_read(struct container *container)
{
    if (container->read) {
        return true;
    }
    struct runtime *runtime = container->client->runtime;
    struct layout_read *read = calloc(1, sizeof *read);
    if (!read) {
        return false;
    }
    read->container = container;
    read->job = job_new(runtime, runtime->settings->timeout_ms);
    read->job.impatient = true;
    read->request = request_new(container, READ_CONTAINER, call_new(&read->job, on_reply, read));
    if (!read->request) {
        free(read);
        return false;
    }
    container->read = read;
    runtime->background++;
    request_send(read->request);
    return true;
}

void container_refresh(struct container *container)
{
    struct runtime *runtime = container->client->runtime;
    container->refresh_at_ms = 0;
    if (!runtime->stopping && runtime_now_ms(runtime) >= container->rest_until_ms) {
        start_read(container);
    }
}

bool container_known(struct container *container)
{
    if (runtime_now_ms(container->client->runtime) >= container->refresh_at_ms) {
        container_refresh(container);
    }
    return container->ranges.count > 0;
}

static void on_interrupted(struct call *call, actstore_error *why)
{
    struct layout_wait *wait = CONTAINER_OF(call, struct layout_wait, call);
    release(wait, request_explain(wait->container->read->request, why));
}

void container_await(struct container *container, struct layout_wait *wait)
{
    if (container_known(container) && !container->outdated) {
        call_finish(&wait->call, NULL);
    } else if (start_read(container)) {
        wait->container = container;
        TAILQ_INSERT_TAIL(&container->waiting, wait, link);
        call_wait(&wait->call, on_interrupted);
    } else {
        call_finish(&wait->call, error_no_memory());
    }
}

const struct range *container_range_of(struct container *container, struct span key)
{
    char epk[EPK_SIZE];
    if (!container_known(container) || !epk_of(key, container->definition.hash_version, epk)) {
        return NULL;
    }
    return range_map_holding(&container->ranges, epk);
}

void container_retire(struct container *container, const char *range_id)
{
    if (range_map_find(&container->ranges, range_id)) {
        container->outdated = true;
        snprintf(container->retired_id, sizeof container->retired_id, "%s", range_id);
    }
}

void container_forget(struct container *container)
{
    session_clear(&container->session);
    container->outdated = true;
    container->refresh_at_ms = 0;
    container->rest_until_ms = 0;
    if (container->read) {
        container->read->superseded = true;
    }
}

void container_init(struct container *container, struct client *client, struct container_plan plan)
{
    *container = (struct container){.client = client, .plan = plan};
    TAILQ_INIT(&container->waiting);
}

void container_close(struct container *container)
{
    session_clear(&container->session);
    range_map_free(&container->ranges);
}
