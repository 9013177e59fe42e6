/* A read claims memory in a lane (budget.h), asks the store within that lane's bound, and moves to
 * the next lane if that was too little. It keeps its claim until its reply has gone. Everything
 * here runs on the endpoint's thread, except on_store_finished. */
#include "serve/read.h"

#include "base/backoff.h"
#include "base/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define CURSOR_HEADER "X-Next-Cursor"

enum {
    /* The keys that a list skips take memory too, and many more would not fit the first lane. */
    LONGEST_SMALL_SKIP = 2000
};

struct read {
    struct api *api;
    struct reply reply;
    char ns[NAME_MAX_BYTES + 1];
    struct resource resource;
    struct parameters parameters;
    int64_t awaited_until_tick; /* 0, or a missing record is looked for again until then */
    int64_t looks;
    bool is_resting; /* between two looks, without a claim */

    enum lane_id lane;
    struct claim claim;
    /* Ends each wait: the claim was granted, the wait for it was too long, or the store is done. */
    struct event *wake;

    /* Written by the store's thread before it activates `wake`. */
    actstore_result *result;
    actstore_error *error;
};

static void read_free(struct read *read)
{
    if (read->wake) {
        event_free(read->wake);
    }
    actstore_result_free(read->result);
    actstore_error_free(read->error);
    claim_end(&read->claim);
    free(read);
}

/* ---- Replies ---- */

static void refuse(struct read *read, int status, const char *text)
{
    reply_error(&read->reply, status, text);
    read_free(read);
}

/* The cause goes to the log alone: it is the operator's business, not the caller's. */
static void log_failure(const struct read *read, struct log_limit *limit, const char *cause)
{
    char subject[sizeof "request  failed in namespace ''" + REQUEST_ID_SIZE + NAME_MAX_BYTES];
    snprintf(subject, sizeof subject, "request %s failed in namespace '%s'", read->reply.id,
             read->ns);
    limit->log = read->api->log;
    log_limited(limit, subject, cause);
}

static void refuse_for_memory(struct read *read)
{
    bool own = claim_is_past_share(&read->claim);
    log_failure(read, &read->api->budget_log,
                own ? "the namespace has used up its share of --memory"
                    : "other namespaces have used up --memory");
    refuse(read, own ? HTTP_TOO_MANY_REQUESTS : HTTP_SERVUNAVAIL,
           own ? TEXT_TOO_MANY : TEXT_UNAVAILABLE);
}

static void refuse_for_store(struct read *read)
{
    const actstore_error *error = read->error;
    actstore_status status = actstore_error_status(error);
    if (status == ACTSTORE_NOT_FOUND) {
        refuse(read, HTTP_NOTFOUND, TEXT_NOT_FOUND);
        return;
    }
    if (status == ACTSTORE_CONFLICT) {
        refuse(read, HTTP_CONFLICT, TEXT_CONFLICT);
        return;
    }
    log_failure(read, &read->api->store_logs[status % STATUS_COUNT], actstore_error_message(error));
    read->reply.retry_after_ms = error->retry_after_ms;
    if (status == ACTSTORE_BUSY && claim_is_past_share(&read->claim)) {
        refuse(read, HTTP_TOO_MANY_REQUESTS, TEXT_TOO_MANY);
    } else if (actstore_error_retriable(error)) {
        refuse(read, HTTP_SERVUNAVAIL, TEXT_UNAVAILABLE);
    } else {
        refuse(read, HTTP_INTERNAL, status == ACTSTORE_CORRUPT ? TEXT_CORRUPT : TEXT_INTERNAL);
    }
}

static void on_reply_gone(const void *data, size_t length, void *read)
{
    (void)data;
    (void)length;
    read_free(read);
}

static void send_result(struct read *read)
{
    struct span json;
    json.data = actstore_result_json(read->result, &json.length);
    event_free(read->wake); /* now, since the reply may outlive the loop */
    read->wake = NULL;
    claim_resize(&read->claim, json.length);
    /* A request that OpenWhisk could have answered gets exactly what OpenWhisk sends. */
    const char *cursor = actstore_result_cursor(read->result);
    if (cursor && (read->parameters.has_extra || read->resource.kind == RESOURCE_STATS)) {
        reply_header(&read->reply, CURSOR_HEADER, cursor);
        reply_header(&read->reply, "Access-Control-Expose-Headers", CURSOR_HEADER);
    }
    bool unfinished = actstore_result_more(read->result) == ACTSTORE_MORE_UNFINISHED;
    reply_json(read->reply, unfinished ? HTTP_PARTIAL : HTTP_OK, json, on_reply_gone, read);
}

/* ---- The store ---- */

/* On the store's I/O thread, which must neither block nor touch evhttp. */
static void on_store_finished(actstore_status status, actstore_result *result,
                              actstore_error *error, void *user)
{
    (void)status;
    struct read *read = user;
    read->result = result;
    read->error = error;
    event_active(read->wake, 0, 0);
}

static void submit(struct read *read, const actstore_query *query, actstore_error **error)
{
    actstore_store *store = read->api->store;
    const struct resource *resource = &read->resource;
    if (resource->kind == RESOURCE_TREE) {
        actstore_tree_async(store, query, resource->id, on_store_finished, read, NULL, error);
    } else {
        (resource->kind == RESOURCE_STATS ? actstore_stats_async
         : read->parameters.count
             ? actstore_count_async
             : actstore_list_async)(store, query, on_store_finished, read, NULL, error);
    }
}

static void ask_store(struct read *read)
{
    actstore_query *query = NULL;
    actstore_error *error = NULL;
    char bound[sizeof "18446744073709551615"];
    snprintf(bound, sizeof bound, "%zu", lane_bound(read->lane));
    if (read->resource.kind == RESOURCE_RECORD) {
        actstore_get_within_async(read->api->store, read->ns, read->resource.id,
                                  read->resource.part, lane_bound(read->lane), 0, on_store_finished,
                                  read, NULL, &error);
    } else if (actstore_query_new(read->ns, &query, &error) == ACTSTORE_OK &&
               actstore_query_set(query, "max_bytes", bound, &error) == ACTSTORE_OK &&
               !(error = parameters_apply(&read->parameters, query))) {
        submit(read, query, &error);
    }
    actstore_query_free(query);
    if (error) {
        read->error = error;
    }
    if (error_is(error, ACTSTORE_INVALID)) {
        refuse(read, HTTP_BADREQUEST, actstore_error_message(error));
    } else if (error) {
        refuse_for_store(read);
    }
}

/* ---- Lanes ---- */

static void on_granted(struct claim *claim)
{
    event_active(CONTAINER_OF(claim, struct read, claim)->wake, 0, 0);
}

static void enter_lane(struct read *read, enum lane_id lane)
{
    read->lane = lane;
    if (!claim_begin(&read->claim, &read->api->budget, lane, read->ns)) {
        refuse(read, HTTP_SERVUNAVAIL, TEXT_UNAVAILABLE);
    } else if (read->claim.granted) {
        ask_store(read);
    } else {
        evtimer_add(read->wake, &(struct timeval){.tv_sec = read->api->max_wait_s});
    }
}

/* The library could do the waiting, but the read would hold its claim meanwhile. */
static void rest(struct read *read)
{
    static const struct backoff backoff = {.first_ms = 50, .longest_ms = 500};
    actstore_error_free(read->error);
    read->error = NULL;
    claim_end(&read->claim);
    read->is_resting = true;
    struct timeval wait = timeval_of(min_i64(backoff_ms(backoff, read->looks++),
                                             max_i64(read->awaited_until_tick - clock_tick(), 0)));
    evtimer_add(read->wake, &wait);
}

static void on_wake(evutil_socket_t fd, short events, void *user)
{
    (void)fd;
    (void)events;
    struct read *read = user;
    bool client_has_left = !evhttp_request_get_connection(read->reply.request);
    if (client_has_left || (read->is_resting && endpoint_is_stopping(read->reply.endpoint))) {
        refuse(read, HTTP_SERVUNAVAIL, TEXT_UNAVAILABLE);
    } else if (read->is_resting) {
        read->is_resting = false;
        enter_lane(read, LANE_SMALL);
    } else if (error_is(read->error, ACTSTORE_NOT_FOUND) &&
               clock_tick() < read->awaited_until_tick) {
        rest(read);
    } else if (read->result) {
        send_result(read);
    } else if (error_is(read->error, ACTSTORE_TOO_LARGE) && read->lane != LANE_LARGE) {
        actstore_error_free(read->error);
        read->error = NULL;
        claim_end(&read->claim);
        enter_lane(read, read->lane + 1);
    } else if (read->error) {
        refuse_for_store(read);
    } else if (read->claim.granted) {
        ask_store(read);
    } else {
        refuse_for_memory(read);
    }
}

void read_begin(struct api *api, const struct reply *reply, const char *ns,
                const struct resource *resource, const struct parameters *parameters,
                int64_t wait_s)
{
    struct read *read = malloc(sizeof *read);
    struct event *wake = read ? evtimer_new(endpoint_base(reply->endpoint), on_wake, read) : NULL;
    if (!wake) {
        free(read);
        reply_error(reply, HTTP_SERVUNAVAIL, TEXT_UNAVAILABLE);
        return;
    }
    *read = (struct read){.api = api,
                          .reply = *reply,
                          .resource = *resource,
                          .parameters = *parameters,
                          .awaited_until_tick = wait_s ? clock_tick() + wait_s * SECOND_MS : 0,
                          .claim.on_granted = on_granted,
                          .wake = wake};
    snprintf(read->ns, sizeof read->ns, "%s", ns);
    bool long_skip = parameters->skip > LONGEST_SMALL_SKIP && !parameters->count;
    enter_lane(read, long_skip ? LANE_MEDIUM : LANE_SMALL);
}
