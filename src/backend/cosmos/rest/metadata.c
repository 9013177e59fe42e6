#include "backend/cosmos/rest/metadata.h"

#include "backend/cosmos/rest/container.h"
#include "backend/cosmos/rest/failure.h"

#include <stdlib.h>

#define COOLDOWN_MS SECOND_MS
/* The listing of ranges may trail a split. */
#define LISTING_TRIES 6
#define LISTING_PAUSE_MS INT64_C(25)

struct metadata_read {
    struct container *container;
    enum metadata_kind kind;
    struct job job;
    struct request *request;
    struct call pause;
    bool superseded;
    int listings;
    struct range_map ranges;
};

bool metadata_lacks(const struct container *container, enum metadata_kind kind, unsigned needs)
{
    const struct metadata *metadata = &container->metadata[kind];
    if (kind == METADATA_RANGES) {
        return (needs & NEED_LAYOUT) && !metadata->known;
    }
    int64_t age_ms = runtime_tick(container->client->runtime) - metadata->asked_tick;
    return !metadata->known || ((needs & NEED_RECENT) && age_ms > container->plan.cache_ms) ||
           ((needs & NEED_LAYOUT) && container->definition.incarnation == 0);
}

/* ---- Waiting ---- */

static void release(struct container_wait *wait, actstore_error *error)
{
    TAILQ_REMOVE(&wait->container->waiting, wait, link);
    wait->recreations = wait->container->recreations;
    call_finish(&wait->call, error);
}

/* Ends the wait, or starts reading what it lacks. */
static void release_or_load(struct container_wait *wait)
{
    bool lacking = false;
    for (enum metadata_kind kind = 0; kind < METADATA_KINDS; kind++) {
        if (metadata_lacks(wait->container, kind, wait->needs)) {
            lacking = true;
            if (!metadata_start(wait->container, kind)) {
                release(wait, error_no_memory());
                return;
            }
        }
    }
    if (!lacking) {
        release(wait, NULL);
    }
}

static void on_interrupted(struct call *call, actstore_error *why)
{
    struct container_wait *wait = CONTAINER_OF(call, struct container_wait, call);
    const struct metadata *metadata = wait->container->metadata;
    const struct metadata_read *read = metadata[METADATA_DEFINITION].read
                                           ? metadata[METADATA_DEFINITION].read
                                           : metadata[METADATA_RANGES].read;
    release(wait, read ? request_explain(read->request, why) : why);
}

void container_await(struct container *container, struct container_wait *wait, unsigned needs)
{
    /* For the reads that these start in the background. */
    if (needs & NEED_RECENT) {
        container_defined(container);
    }
    if (needs & NEED_LAYOUT) {
        container_known(container);
    }
    wait->container = container;
    wait->needs = needs;
    TAILQ_INSERT_TAIL(&container->waiting, wait, link);
    call_wait(&wait->call, on_interrupted);
    release_or_load(wait);
}

/* ---- Reading ---- */

/* Those who still lack what was read get `error`, or wait on if there is none. */
static void end_read(struct metadata_read *read, actstore_error *error)
{
    struct container *container = read->container;
    struct runtime *runtime = container->client->runtime;
    container->metadata[read->kind].read = NULL;
    container->metadata[read->kind].cooldown_tick = runtime_tick(runtime) + COOLDOWN_MS;
    struct container_wait *next = NULL;
    for (struct container_wait *wait = TAILQ_FIRST(&container->waiting); wait; wait = next) {
        next = TAILQ_NEXT(wait, link);
        if (error && metadata_lacks(container, read->kind, wait->needs)) {
            release(wait, error_copy(error));
        } else {
            release_or_load(wait);
        }
    }
    runtime->background--;
    actstore_error_free(error);
    request_free(read->request);
    range_map_free(&read->ranges);
    free(read);
}

static void send_now(struct metadata_read *read)
{
    if (read->superseded) {
        read->superseded = false;
        range_map_free(&read->ranges);
        if (read->kind == METADATA_RANGES) {
            request_page(read->request, -1, span_of(""));
        }
    }
    request_send(read->request);
}

static void on_paused(struct call *call, actstore_error *error)
{
    if (error) {
        end_read(call->user, error);
    } else {
        send_now(call->user);
    }
}

static void send_after(struct metadata_read *read, int64_t delay_ms)
{
    int64_t tick = runtime_tick(read->job.runtime);
    delay_ms = max_i64(delay_ms, read->container->reads_from_tick - tick);
    if (delay_ms == 0) {
        send_now(read);
        return;
    }
    read->pause = call_new(&read->job, on_paused, read);
    call_sleep(&read->pause, delay_ms);
}

/* The read's job is impatient so that each waiter can take throttling as its own job asks. */
static void on_throttled(struct metadata_read *read, actstore_error *error)
{
    struct container *container = read->container;
    int64_t delay_ms = error->retry_after_ms + 1;
    struct container_wait *next = NULL;
    for (struct container_wait *wait = TAILQ_FIRST(&container->waiting); wait; wait = next) {
        next = TAILQ_NEXT(wait, link);
        if (metadata_lacks(container, read->kind, wait->needs) &&
            (wait->call.job->no_throttle_retry || delay_ms >= job_remaining_ms(wait->call.job))) {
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

static void take_definition(struct metadata_read *read, actstore_error *error)
{
    const struct request *request = read->request;
    struct definition definition = {0};
    if (!error) {
        error = definition_read(request->reply.body, &read->container->plan, &definition);
    }
    if (!error || failure_is_missing_container(request)) {
        container_define(read->container, &definition, request->attempts.sent_tick);
    }
    end_read(read, error);
}

static void install_ranges(struct metadata_read *read)
{
    struct container *container = read->container;
    range_map_free(&container->ranges);
    container->ranges = read->ranges;
    read->ranges = (struct range_map){0};
    container->retired_id[0] = '\0';
    container->metadata[METADATA_RANGES].known = true;
    container->metadata[METADATA_RANGES].asked_tick = read->request->attempts.sent_tick;
}

static void take_ranges(struct metadata_read *read, actstore_error *error)
{
    struct request *request = read->request;
    error = error ? error : range_map_add(&read->ranges, &request->reply);
    if (error) {
        end_read(read, error);
        return;
    }
    request_page(request, -1, request->reply.continuation);
    if (request->reply.continuation.length > 0) {
        request_send(request);
        return;
    }
    bool whole = range_map_seal(&read->ranges);
    bool current = whole && !range_map_find(&read->ranges, read->container->retired_id);
    if (!current && ++read->listings < LISTING_TRIES) {
        range_map_free(&read->ranges);
        send_after(read, LISTING_PAUSE_MS << read->listings);
    } else if (whole) {
        install_ranges(read);
        end_read(read, NULL);
    } else {
        end_read(read, reply_damaged("a list of ranges that covers every key"));
    }
}

static void on_reply(struct call *call, actstore_error *error)
{
    struct metadata_read *read = call->user;
    if (error_is(error, ACTSTORE_THROTTLED)) {
        on_throttled(read, error);
    } else if (read->superseded) {
        actstore_error_free(error);
        send_after(read, 0);
    } else if (read->kind == METADATA_DEFINITION) {
        take_definition(read, error);
    } else {
        take_ranges(read, error);
    }
}

bool metadata_start(struct container *container, enum metadata_kind kind)
{
    if (container->metadata[kind].read) {
        return true;
    }
    struct runtime *runtime = container->client->runtime;
    struct metadata_read *read = malloc(sizeof *read);
    if (!read) {
        return false;
    }
    *read = (struct metadata_read){.container = container,
                                   .kind = kind,
                                   .job = job_new(runtime, runtime->settings->timeout_ms),
                                   .superseded = true /* so it starts at the first page */};
    read->job.no_throttle_retry = true;
    read->request = request_new(container, kind == METADATA_RANGES ? READ_RANGES : READ_CONTAINER,
                                call_new(&read->job, on_reply, read));
    if (!read->request) {
        free(read);
        return false;
    }
    /* A definition's lease would run out behind a burst of records. */
    read->request->urgent = true;
    container->metadata[kind].read = read;
    runtime->background++;
    send_after(read, 0);
    return true;
}

void metadata_supersede(struct container *container, enum metadata_kind kind)
{
    if (container->metadata[kind].read) {
        container->metadata[kind].read->superseded = true;
    }
}
