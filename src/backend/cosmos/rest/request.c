/* The retry stage: send, judge the reply, remedy what can be remedied, back off, send again.
 *
 * Most refusals by Cosmos DB pass: the key is throttled, a range has split, a replica lags, a token
 * has expired, the write region has moved. failure.c says which remedy a refusal calls for, and
 * this file applies it, so that callers see only an answer or an error that is final. Every attempt
 * is composed afresh, since the date, the signature, the region and the session token may all have
 * changed. A 429 waits as long as the service asks; anything else waits by a jittered backoff. The
 * job's deadline is the limit, and a timeout names the last thing that went wrong.
 *
 * A success is checked too. A handle must read its own writes, so a read carries the session token
 * of its range. The service ignores that token on an account below Session consistency, and when it
 * names a range that has since split. Both show in the reply, and the read is then repeated.
 *
 * Two things are left to the caller. A write whose reply was lost is sent again, and may then meet
 * itself as a conflict. A request to one range that no longer exists ends with `range_gone`, since
 * only the caller knows how to divide its work among the new ranges. */
#include "backend/cosmos/rest/request.h"

#include "backend/cosmos/rest/account.h"
#include "backend/cosmos/rest/breaker.h"
#include "backend/cosmos/rest/container.h"
#include "backend/cosmos/rest/failure.h"
#include "backend/cosmos/rest/wire.h"
#include "base/backoff.h"

#define ATTEMPT_TIMEOUT_MS (10 * SECOND_MS)
#define HURRIED_TIMEOUT_MS (2 * SECOND_MS)
#define SILENCE_MS (4 * SECOND_MS)
#define UNREACHABLE_TIMEOUT_MS SECOND_MS
#define TOKEN_POLL_MS 5

enum {
    SERVER_FAULT_RETRIES = 3,
    PROBES_A_SLOW_ONE = 16,
    CREDENTIAL_RENEWALS = 2,
    LOSSES_BEFORE_FAILOVER = 2,
    REFUSALS_BEFORE_DROPPING_SESSION = 16 /* some 8 s */
};

static const struct backoff retry_backoff = {.first_ms = 10, .longest_ms = SECOND_MS};

static void attempt(struct request *request);

static struct runtime *runtime_of(const struct request *request)
{
    return request->call.job->runtime;
}

static void remember(struct request *request, actstore_error *cause)
{
    actstore_error_free(request->attempts.last_cause);
    request->attempts.last_cause = cause;
}

static bool is_probe(const struct request *request)
{
    return request->call.job == &request->container->breaker.job;
}

/* A request holds its turns only while it is on the wire. */
static void end_turns(struct request *request)
{
    turn_end(&request->connection_turn);
    turn_end(&request->class_turn);
}

static void finish(struct request *request, actstore_error *error)
{
    end_turns(request);
    remember(request, NULL);
    call_finish(&request->call, error);
}

static void on_paused(struct call *call, actstore_error *error)
{
    struct request *request = call->user;
    if (error) {
        finish(request, failure_explain_timeout(request, error));
    } else {
        attempt(request);
    }
}

static void retry_in(struct request *request, int64_t delay_ms, actstore_error *cause)
{
    const struct job *job = request->call.job;
    int64_t first_sent_tick = request->attempts.first_sent_tick;
    if (job->patience_ms && first_sent_tick &&
        runtime_tick(job->runtime) + delay_ms - first_sent_tick >= job->patience_ms) {
        finish(request, cause);
        return;
    }
    end_turns(request);
    remember(request, cause);
    request->step.call = call_new(request->call.job, on_paused, request);
    call_sleep(&request->step.call, delay_ms);
}

static int64_t next_backoff_ms(struct request *request)
{
    static const struct backoff probe_backoff = {.first_ms = 500, .longest_ms = 500};
    return backoff_jittered_ms(is_probe(request) ? probe_backoff : retry_backoff,
                               request->attempts.failures++, runtime_random(runtime_of(request)));
}

static void back_off(struct request *request, actstore_error *cause)
{
    retry_in(request, next_backoff_ms(request), cause);
}

static void wait_out_throttling(struct request *request, actstore_error *cause)
{
    const struct job *job = request->call.job;
    int64_t asked_ms = request->reply.retry_after_ms;
    asked_ms = asked_ms > 0 ? asked_ms : next_backoff_ms(request);
    /* The extra millisecond covers the fraction that the loop's clock drops. */
    int64_t delay_ms = asked_ms + 1 + jitter_ms(0, asked_ms / 8, runtime_random(job->runtime));
    if (error_is(cause, ACTSTORE_THROTTLED)) {
        cause->retry_after_ms = asked_ms;
    }
    if (job->no_throttle_retry || delay_ms >= job_remaining_ms(job)) {
        finish(request, cause);
    } else {
        retry_in(request, delay_ms, cause);
    }
}

/* Does what the refusal calls for, and tells whether the same request is worth sending again. */
static bool apply_remedy(struct request *request, enum remedy remedy)
{
    struct container *container = request->container;
    struct attempts *attempts = &request->attempts;
    switch (remedy) {
    case REMEDY_RETRY:
        return true;
    case REMEDY_RETRY_BRIEFLY:
        return attempts->server_faults++ < SERVER_FAULT_RETRIES;
    case REMEDY_NEW_CREDENTIALS:
        return attempts->renewals++ < CREDENTIAL_RENEWALS &&
               credentials_renew(container->client->credentials, attempts->credentials);
    case REMEDY_NEW_REGION:
        account_report(container, REGION_READ_ONLY, attempts->sent_tick);
        return true;
    case REMEDY_OTHER_REPLICA:
        /* One lagging replica is routine. If it goes on, the container may be another one. */
        if (attempts->failures >= SERVER_FAULT_RETRIES) {
            container_refresh(container, METADATA_DEFINITION);
        }
        if (attempts->failures >= REFUSALS_BEFORE_DROPPING_SESSION) {
            container_drop_unverified_session(container);
        }
        return true;
    case REMEDY_NEW_RANGES:
        container_suspect_ranges(container);
        return true;
    case REMEDY_RANGE_GONE:
        container_retire(container, request->range_id);
        request->range_gone = *request->range_id;
        return !request->range_gone;
    case REMEDY_NEW_CONTAINER:
        if (attempts->recreations == container->recreations) {
            container_forget(container);
        }
        request->range_gone = *request->range_id;
        return !request->range_gone;
    default:
        return false;
    }
}

/* A timeout counts against the container only if the attempt was given a fair time. */
static void report_failure(struct request *request, const actstore_error *cause)
{
    int64_t waited_ms = runtime_tick(runtime_of(request)) - request->attempts.sent_tick;
    bool was_hurried =
        request->reply.status == 0 && cause->status == ACTSTORE_TIMEOUT && waited_ms < SILENCE_MS;
    if (request->kind != READ_ACCOUNT && !was_hurried) {
        breaker_saw_failure(request->container, request->attempts.sent_tick, cause);
    }
}

static void on_refused(struct request *request)
{
    enum remedy remedy = failure_remedy(&request->reply);
    actstore_error *cause = failure_describe(request);
    if (failure_is_outage(&request->reply)) {
        report_failure(request, cause);
    }
    if (remedy == REMEDY_WAIT) {
        wait_out_throttling(request, cause);
    } else if (apply_remedy(request, remedy)) {
        back_off(request, cause);
    } else {
        finish(request, cause);
    }
}

static void on_lost(struct request *request, actstore_error *cause)
{
    struct attempts *attempts = &request->attempts;
    int64_t tick = runtime_tick(runtime_of(request));
    bool transient = cause->status == ACTSTORE_UNAVAILABLE || cause->status == ACTSTORE_TIMEOUT;
    /* An endpoint that has never replied is more likely mistyped than down. */
    bool may_be_mistyped =
        request->exchange.unreachable && !request->container->client->has_had_reply;
    if (!may_be_mistyped) {
        attempts->unreachable_since_tick = 0;
    } else if (attempts->unreachable_since_tick == 0) {
        attempts->unreachable_since_tick = tick;
    } else if (tick - attempts->unreachable_since_tick >= UNREACHABLE_TIMEOUT_MS) {
        transient = false;
    }
    cause = error_context(cause, "%s", request->container->client->region.url);
    if (!transient) {
        finish(request, cause);
        return;
    }
    if (!may_be_mistyped) {
        report_failure(request, cause);
    }
    if (request->kind != READ_ACCOUNT && ++attempts->lost_in_a_row >= LOSSES_BEFORE_FAILOVER) {
        account_report(request->container, REGION_UNREACHABLE, attempts->sent_tick);
    }
    back_off(request, cause);
}

static bool is_success(const struct request *request)
{
    int status = request->reply.status;
    return (status >= 200 && status <= 204) || (status == 304 && request->kind == READ_CHANGES);
}

/* Whether the reply is one that a healthy container gives. */
static bool is_answer(const struct request *request)
{
    const struct reply *reply = &request->reply;
    return is_success(request) || (reply->status == 404 && reply->substatus == 0) ||
           reply->status == 409 || reply->status == 412;
}

static void account_for(struct request *request, const actstore_error *error)
{
    struct runtime *runtime = runtime_of(request);
    enum tier_id tier = request->container->plan.tier;
    struct tier_metrics *metrics = &runtime->metrics.tiers[tier];
    struct reply *reply = &request->reply;
    bool is_query = request->kind == QUERY_DOCUMENTS;
    int64_t tick = runtime_tick(runtime);
    metrics->requests++;
    metrics->queries += is_query;
    metrics->throttled += reply->status == 429;
    /* A reply that we had no room for is not the service's failure. */
    metrics->failures += error ? !(request->room && error_is(error, ACTSTORE_TOO_LARGE))
                               : !(is_answer(request) || reply->status == 429);
    metrics->charge += reply->charge;
    histogram_add(&metrics->latency, latency_bounds_ms, tick - request->attempts.sent_tick);
    job_pay(request->call.job, tier, reply->charge, is_query);
    reply->date_ms = clocks_observe(&request->container->client->clocks, reply->date,
                                    request->attempts.sent_tick, tick);
}

/* The gateway follows a key through a split, but ignores a token that names the old range. True if
 * that happened to this read, which must then be made again under the new range's name. */
static bool missed_its_token(struct request *request)
{
    struct container *container = request->container;
    struct attempts *attempts = &request->attempts;
    struct span token = request->reply.session;
    struct span named = request->reply.range_id;
    char id[RANGE_ID_SIZE];
    if (*request->range_id || !range_id_copy(named.length ? named : text_cut(&token, ':'), id) ||
        strcmp(id, attempts->token_range) == 0) {
        return false;
    }
    if (container->ranges.count > 0 && !range_map_find(&container->ranges, id)) {
        container_suspect_ranges(container);
    }
    if (!*attempts->token_range) {
        return false;
    }
    memcpy(attempts->moved_to, id, sizeof id);
    memcpy(attempts->token_range, id, sizeof id);
    buffer_clear(&request->wire_headers);
    return wire_append_session(request, &request->wire_headers);
}

static void on_miss_explained(struct call *call, actstore_error *error)
{
    struct request *request = call->user;
    if (!error && container_changed(&request->step)) {
        attempt(request);
    } else if (!error && request->container->definition.incarnation == 0) {
        finish(request, failure_missing_container(request->container));
    } else {
        finish(request, error ? error : failure_describe(request));
    }
}

/* The service answers 404/0 for a missing document and for a missing container alike, and names a
 * range only for the document. An emulator may name none for either, so the definition decides. */
static void explain_miss(struct request *request)
{
    container_saw_ambiguous_miss(request->container);
    request->step.call = call_new(request->call.job, on_miss_explained, request);
    container_await(request->container, &request->step, NEED_RECENT);
}

/* Below Session consistency the service ignores a read's token, but the token in its reply still
 * shows how far the replica that answered had come. */
static bool met_lagging_replica(const struct request *request)
{
    size_t at = request->attempts.token_offset;
    return at > 0 && !request->container->client->facts.honours_tokens &&
           session_falls_short(request->reply.session, span_of(request->wire_headers.data + at));
}

/* For an answer from one of the container's ranges. */
static void on_answer(struct request *request)
{
    struct container *container = request->container;
    const struct reply *reply = &request->reply;
    /* Unless the reply names its container, its token may be that of one since forgotten. */
    bool current =
        reply->owner_id.length > 0 || request->attempts.recreations == container->recreations;
    container_saw(container, reply->owner_id);
    if (met_lagging_replica(request)) {
        apply_remedy(request, REMEDY_OTHER_REPLICA);
        back_off(request,
                 error_new(ACTSTORE_UNAVAILABLE, "container %s: the replica has not caught up",
                           container->plan.name));
        return;
    }
    if (current && missed_its_token(request)) {
        back_off(request, error_new(ACTSTORE_UNAVAILABLE, "the key has moved to another range"));
        return;
    }
    /* A miss or a conflict does not name its container. Until something has, nothing would show
     * that the token is an earlier container's, which no replica will ever reach. */
    bool anonymous = container->incarnation == INCARNATION_UNKNOWN;
    current &= !anonymous || reply->status != 404;
    container->session_unverified |= current && anonymous;
    actstore_error *error = current ? session_merge(&container->session, reply->session) : NULL;
    finish(request, error || is_success(request) ? error : failure_describe(request));
}

static void on_reply(struct request *request)
{
    const struct reply *reply = &request->reply;
    bool is_inside = is_document_request(request->kind) || request->kind == READ_RANGES;
    request->attempts.lost_in_a_row = 0;
    request->container->client->has_had_reply = true;
    if (is_document_request(request->kind) && !failure_is_outage(reply)) {
        breaker_saw_answer(request->container, reply->status == 429);
    }
    if (failure_is_missing_container(request)) {
        if (is_inside) {
            container_saw_missing(request->container);
        }
        on_refused(request);
    } else if (!is_answer(request)) {
        on_refused(request);
    } else if (reply->status == 404 && reply->range_id.length == 0) {
        explain_miss(request);
    } else if (is_document_request(request->kind)) {
        on_answer(request);
    } else {
        if (is_inside) {
            container_saw(request->container, reply->owner_id);
        }
        finish(request, is_success(request) ? NULL : failure_describe(request));
    }
}

static void on_exchanged(struct call *call, actstore_error *error)
{
    struct request *request = call->user;
    const struct exchange *exchange = &request->exchange;
    end_turns(request);
    if (!error) {
        error = exchange->reply.failed || exchange->reply_headers.failed
                    ? error_no_memory()
                    : reply_parse(exchange->status, buffer_span(&exchange->reply_headers),
                                  buffer_span(&exchange->reply), &request->reply);
    }
    account_for(request, error);
    const struct client *client = request->container->client;
    if (client->observe) {
        client->observe(client->observer, request, error);
    }
    actstore_error *ended = error ? job_check(call->job) : NULL;
    if (ended) {
        actstore_error_free(error);
        ended = failure_explain_timeout(request, ended);
        if (ended->status == ACTSTORE_TIMEOUT) {
            report_failure(request, ended);
        }
        finish(request, ended);
    } else if (error) {
        on_lost(request, error);
    } else {
        on_reply(request);
    }
}

static void on_transport_done(struct exchange *exchange, actstore_error *error)
{
    call_finish(&CONTAINER_OF(exchange, struct request, exchange)->step.call, error);
}

static void on_interrupted(struct call *call, actstore_error *why)
{
    struct request *request = call->user;
    struct transport *transport = runtime_of(request)->transport;
    transport->abandon(transport, &request->exchange);
    call_finish(call, why);
}

static void on_layout(struct call *call, actstore_error *error)
{
    if (error) {
        finish(call->user, error);
    } else {
        attempt(call->user);
    }
}

/* Only the layout tells which session token belongs to a key. */
static bool needs_layout(const struct request *request)
{
    return is_document_read(request->kind) && !container_has_layout(request->container) &&
           !session_is_empty(&request->container->session);
}

/* An urgent read of the view is small, and many wait for it, so one that hangs is soon sent again.
 * Some attempts get the usual time, in case the network is merely slow. */
static int64_t attempt_timeout_ms(const struct request *request)
{
    int failures = request->attempts.failures;
    bool is_read = request->kind == READ_DOCUMENT || request->kind == READ_CONTAINER;
    bool hurried = is_probe(request) ? (failures + 1) % PROBES_A_SLOW_ONE != 0
                                     : request->container->plan.owned && request->urgent &&
                                           is_read && failures < 2;
    return hurried ? HURRIED_TIMEOUT_MS : ATTEMPT_TIMEOUT_MS;
}

static actstore_error *transmit(struct request *request)
{
    struct runtime *runtime = runtime_of(request);
    actstore_error *error = wire_compose(request);
    if (error) {
        return error;
    }
    struct attempts *attempts = &request->attempts;
    int64_t patience_ms = request->call.job->patience_ms;
    attempts->sent_tick = runtime_tick(runtime);
    attempts->first_sent_tick =
        attempts->first_sent_tick ? attempts->first_sent_tick : attempts->sent_tick;
    attempts->recreations = request->container->recreations;
    request->exchange.timeout_ms =
        patience_ms ? max_i64(attempts->first_sent_tick + patience_ms - attempts->sent_tick, 1)
                    : attempt_timeout_ms(request);
    request->exchange.done = on_transport_done;
    error = runtime->transport->send(runtime->transport, &request->exchange);
    if (!error) {
        request->step.call = call_new(request->call.job, on_exchanged, request);
        call_wait_in_line(&request->step.call, on_interrupted); /* the exchange has its timeout */
        account_keep_current(request->container);
    }
    return error;
}

/* What is written to the view follows from what that view held, such as its policy and its
 * tombstones. So the sender must decide anew once the container is another. */
static bool is_for_earlier_view(const struct request *request)
{
    const struct container *container = request->container;
    return container->plan.owned && is_document_request(request->kind) &&
           !is_document_read(request->kind) && request->attempts.sent_tick &&
           request->attempts.recreations != container->recreations;
}

static void on_turn(struct call *call, actstore_error *error)
{
    struct request *request = call->user;
    if (error_is(error, ACTSTORE_TIMEOUT) && !request->attempts.last_cause) {
        remember(request, error_new(ACTSTORE_BUSY,
                                    "every connection was busy; consider raising `connections`"));
    }
    on_paused(call, error);
}

/* False if it has begun to wait. */
static bool has_turn(struct request *request, struct turn *turn, struct fair_queue *queue)
{
    struct job *job = request->call.job;
    if (turn->held || turn_try(turn, queue, job)) {
        return true;
    }
    turn_wait(turn, queue, request->urgent, call_new(job, on_turn, request));
    return false;
}

static bool has_turns(struct request *request)
{
    struct client *client = request->container->client;
    bool may_hang_on_view = request->container->plan.owned && !request->call.job->patience_ms;
    struct fair_queue *limit = may_hang_on_view     ? &client->view
                               : *request->range_id ? &client->bulk
                                                    : NULL;
    return (!limit || has_turn(request, &request->class_turn, limit)) &&
           has_turn(request, &request->connection_turn, &client->connections);
}

/* Metadata is read by one request at a time, so only documents need holding back. */
static bool is_held_back(const struct request *request)
{
    return request->container->breaker.cause && is_document_request(request->kind) &&
           !is_probe(request);
}

/* Runs again after each thing that it waits for, since the others may have changed meanwhile. */
static void attempt(struct request *request)
{
    request->reply = (struct reply){0};
    actstore_error *error = failure_explain_timeout(request, job_check(request->call.job));
    if (!error && is_for_earlier_view(request)) {
        error = error_new(ACTSTORE_UNAVAILABLE, "container %s was created anew",
                          request->container->plan.name);
    }
    if (!error && is_held_back(request) &&
        !(error = breaker_refuse(request->container, request->call.job))) {
        end_turns(request);
        remember(request, error_copy(request->container->breaker.cause));
        request->step.call = call_new(request->call.job, on_paused, request);
        breaker_await(request->container, &request->step);
        return;
    }
    if (!error && needs_layout(request)) {
        end_turns(request);
        request->step.call = call_new(request->call.job, on_layout, request);
        container_await(request->container, &request->step, NEED_LAYOUT);
        return;
    }
    if (!error && !has_turns(request)) {
        return;
    }
    error = error ? error : transmit(request);
    if (error_is(error, ACTSTORE_BUSY)) {
        retry_in(request, TOKEN_POLL_MS, error);
    } else if (error) {
        finish(request, error);
    }
}

void request_send(struct request *request)
{
    request->attempts = (struct attempts){0};
    request->range_gone = false;
    attempt(request);
}
