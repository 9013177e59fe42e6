#include "backend/cosmos/rest/metadata.h"

#include "backend/cosmos/rest/account.h"
#include "backend/cosmos/rest/breaker.h"
#include "backend/cosmos/rest/container.h"
#include "backend/cosmos/rest/failure.h"
#include "base/backoff.h"

#include <inttypes.h>
#include <stdlib.h>

#define ACCOUNT_TIMEOUT_MS (15 * SECOND_MS)
/* The listing of ranges may trail a split. */
#define LISTING_TRIES 6
static const struct backoff listing_backoff = {.first_ms = 50, .longest_ms = SECOND_MS};

/* ---- The account ---- */

static void on_account(struct call *call, actstore_error *error)
{
    struct client *client = call->user;
    struct request *request = request_of(call);
    account_read_ended(client, &request->reply, error);
    client->runtime->background--;
    request_free(request);
}

void metadata_read_account(struct container *payer)
{
    struct client *client = payer->client;
    client->account_job = job_new(client->runtime, ACCOUNT_TIMEOUT_MS);
    struct request *request =
        request_new(payer, READ_ACCOUNT, call_new(&client->account_job, on_account, client));
    if (request) {
        request->urgent = true;
        client->reading_account = true;
        client->runtime->background++;
        request_send(request);
    }
}

/* ---- A container's definition and ranges ---- */

struct metadata_read {
    struct container *container;
    enum metadata_kind kind;
    struct job job;
    struct request *request;
    struct call pause;
    int listings;
    struct range_map ranges;
};

static struct metadata *cache_of(const struct metadata_read *read)
{
    return &read->container->metadata[read->kind];
}

static void end_read(struct metadata_read *read, actstore_error *error)
{
    container_read_ended(read->container, read->kind, error);
    read->job.runtime->background--;
    actstore_error_free(error);
    request_free(read->request);
    range_map_free(&read->ranges);
    free(read);
}

static void send_now(struct metadata_read *read)
{
    if (cache_of(read)->superseded) {
        cache_of(read)->superseded = false;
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

/* The read's job does not retry on 429, so that each waiter can take that as its own job asks. */
static void on_throttled(struct metadata_read *read, actstore_error *error)
{
    int64_t delay_ms = error->retry_after_ms + 1;
    container_read_throttled(read->container, read->kind, error, delay_ms);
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
        send_after(read, backoff_ms(listing_backoff, read->listings - 1));
    } else if (whole) {
        container_set_ranges(read->container, &read->ranges, request->attempts.sent_tick);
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
    } else if (cache_of(read)->superseded) {
        actstore_error_free(error);
        send_after(read, 0);
    } else if (read->kind == METADATA_DEFINITION) {
        take_definition(read, error);
    } else {
        take_ranges(read, error);
    }
}

bool metadata_read_container(struct container *container, enum metadata_kind kind)
{
    struct runtime *runtime = container->client->runtime;
    struct metadata_read *read = malloc(sizeof *read);
    if (!read) {
        return false;
    }
    *read = (struct metadata_read){.container = container,
                                   .kind = kind,
                                   .job = job_new(runtime, runtime->settings->timeout_ms)};
    read->job.no_throttle_retry = true;
    read->request = request_new(container, kind == METADATA_RANGES ? READ_RANGES : READ_CONTAINER,
                                call_new(&read->job, on_reply, read));
    if (!read->request) {
        free(read);
        return false;
    }
    /* Behind a burst of writes, the cached definition would grow too old to be used. */
    read->request->urgent = true;
    cache_of(read)->request = read->request;
    cache_of(read)->superseded = true; /* so it starts at the first page */
    runtime->background++;
    send_after(read, 0);
    return true;
}

/* ---- The circuit breaker's probe ---- */

static void on_probed(struct call *call, actstore_error *error)
{
    struct request *request = request_of(call);
    breaker_probe_ended(request->container);
    request->container->client->runtime->background--;
    actstore_error_free(error);
    request_free(request);
}

/* It reads a document that does not exist. The key is random, so that each probe asks some range.
 */
bool metadata_probe(struct container *container)
{
    struct runtime *runtime = container->client->runtime;
    struct job *job = &container->breaker.job;
    *job = job_new(runtime, FOREVER_MS);
    struct request *request = request_new(container, READ_DOCUMENT, call_new(job, on_probed, NULL));
    if (request) {
        request->urgent = true;
        buffer_printf(&request->id, "|probe|%" PRIx64, runtime_random(runtime));
        buffer_append_span(&request->key, buffer_span(&request->id));
        runtime->background++;
        request_send(request);
    }
    return request;
}
