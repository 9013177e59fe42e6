#include "faults/op.h"

#include <inttypes.h>
#include <stdlib.h>

/* How long a handle that can reach the primary may take to notice a change to its container. */
#define NOTICE_MS (12 * SECOND_MS)
/* A request that hangs fails after 10 s, and the next probe follows within a second. */
#define PROBE_MS (11 * SECOND_MS)

struct op *op_new(struct run *run, struct op draft)
{
    struct op *op = malloc(sizeof *op);
    assert_non_null(op);
    *op = draft;
    op->run = run;
    op->client_id = op->client->id;
    op->asked_ms = run_now_ms(run);
    op->primary_queries = op->client->store->runtime.metrics.tiers[TIER_PRIMARY].queries;
    op->earlier = run->last_op;
    run->last_op = op;
    run->in_flight++;
    return op;
}

void op_submitted(struct op *op, actstore_status status)
{
    if (status != ACTSTORE_OK) {
        run_fail(op->run, op, op->entry, "refused as %s", actstore_status_name(status));
    }
    op->submitted = true;
}

void ops_free(struct run *run)
{
    while (run->last_op) {
        struct op *op = run->last_op;
        run->last_op = op->earlier;
        free(op);
    }
}

void op_describe(const struct op *op, struct buffer *out)
{
    buffer_printf(out, "client %d: %s asked at %" PRId64, op->client_id,
                  op->is_poll ? "poll" : op->name, op->asked_ms);
    if (op->entry) {
        buffer_printf(out, " of %016" PRIx64 " in '%s'", op->entry->number,
                      space_names[op->entry->space]);
    } else if (op->question.limit) {
        buffer_printf(out, " of '%s' ", space_names[op->question.space]);
        question_render(&op->question, out);
    }
    if (op->question.after) {
        buffer_printf(out, " after %016" PRIx64, op->question.after->number);
    }
}

int64_t op_primary_troubled_until_ms(const struct op *op)
{
    return max_i64(op->run->weather.troubled_until_ms[TIER_PRIMARY], op->client->troubled_until_ms);
}

struct vantage op_vantage(const struct op *op, int64_t asked_ms)
{
    const struct run *run = op->run;
    struct vantage vantage = model_vantage(&run->model, asked_ms, op->answered_ms);
    vantage.client = op->client_id;
    vantage.worker = op->client->role == ROLE_WORKER ? (int)(op->client - run->clients) : ANY;
    if (run->scenario.intake == NO_KAFKA) {
        vantage.fed_since_ms = run->operator_state.fed_since_ms;
    }
    if (op->client->has_local_view) {
        vantage.has_local_view = true;
        /* What another process has read into the file, this handle's replica may still lack. */
        vantage.fed_since_ms = op->client->shares_local_view ? FOREVER_MS : 0;
    }
    if (!run->scenario.sqlite) {
        bool reaches_primary =
            asked_ms - NOTICE_MS > op_primary_troubled_until_ms(op) + run->scenario.timeout_ms;
        vantage.informed_ms = min_i64(
            max_i64(op->client->opened_ms, reaches_primary ? asked_ms - NOTICE_MS : 0), asked_ms);
    }
    return vantage;
}

int64_t op_oldest_instant_ms(const struct op *op, int64_t asked_ms)
{
    bool is_direct = op->run->operator_state.direct_since_ms <= asked_ms;
    return is_direct && !op->client->has_local_view ? FOREVER_MS : asked_ms - VIEW_MAX_LAG_MS;
}

/* Trouble leaves a backlog, which may take one timeout to clear. */
static bool had_trouble(const struct op *op)
{
    const struct run *run = op->run;
    int64_t until_ms = op_primary_troubled_until_ms(op);
    if (op->needs == NEEDS_BOTH) {
        until_ms = max_i64(until_ms, run->weather.troubled_until_ms[TIER_VIEW]);
    }
    /* Only init, check and persist, which are about the local view itself, need its disk. */
    if (op->untimed && op->client->has_local_view) {
        until_ms = max_i64(until_ms, run->weather.disk_troubled_until_ms);
    }
    return op->asked_ms <= until_ms + run->scenario.timeout_ms;
}

/* Replacing what an earlier record left in the view waits out replica.max_lag twice. */
static bool outwaits_replicas(const struct op *op)
{
    const struct entry *entry = op->entry;
    return strcmp(op->name, "put") == 0 && op->run->scenario.timeout_ms <= 2 * REPLICA_MAX_LAG_MS &&
           entry->version_count > 1 &&
           entry->versions[entry->version_count - 1].content == CONTENT_RECORD;
}

/* Writes that hang on the view leave a quarter of the connections to the rest. Far below the
 * default `connections`, fan-outs then queue up, though the primary must have been asked all the
 * while. */
static bool lacked_connections(const struct op *op)
{
    const struct scenario *scenario = &op->run->scenario;
    uint64_t queries =
        op->client->store->runtime.metrics.tiers[TIER_PRIMARY].queries - op->primary_queries;
    return !scenario->sqlite && scenario->connections / 4 < scenario->primary_ranges &&
           op->asked_ms <= op->run->weather.troubled_until_ms[TIER_VIEW] + scenario->timeout_ms &&
           queries >= (uint64_t)scenario->primary_ranges;
}

/* An outage ends with the answer to a probe, and the one before may hang for its full time. */
static bool awaited_probe(const struct op *op)
{
    return !op->run->scenario.sqlite && op->asked_ms <= op_primary_troubled_until_ms(op) + PROBE_MS;
}

/* An init or a check is about the file itself, which may be damaged or start over under it. */
static bool lost_local_view(const struct op *op)
{
    const struct run *run = op->run;
    return op->untimed && op->client->has_local_view &&
           (run->weather.has_damaged || run->weather.started_over_ms >= op->asked_ms);
}

static bool is_excused(const struct op *op, actstore_status status)
{
    const struct run *run = op->run;
    switch (status) {
    case ACTSTORE_OK:
        return true;
    case ACTSTORE_NOT_FOUND:
    case ACTSTORE_CONFLICT:
        return op->entry != NULL; /* answers, which the checker judges */
    case ACTSTORE_CANCELLED:
        return op->cancelled || op->client->closing;
    case ACTSTORE_TIMEOUT:
        return op->client->closing || had_trouble(op) || outwaits_replicas(op) ||
               lacked_connections(op);
    case ACTSTORE_UNAVAILABLE:
        return op->client->closing || had_trouble(op) || awaited_probe(op) || lost_local_view(op);
    case ACTSTORE_THROTTLED:
        return op->client->closing || had_trouble(op);
    case ACTSTORE_BUSY:
        return op->client->closing || had_trouble(op) || lacked_connections(op);
    case ACTSTORE_FULL:
        /* Deletes and records that start in the future are not evicted. */
        return op->client->closing || had_trouble(op) ||
               (op->untimed && op->client->has_local_view && run->scenario.small_local_views);
    case ACTSTORE_SETUP:
        return op->needs == NEEDS_BOTH && op->asked_ms <= run->operator_state.initialised_ms;
    case ACTSTORE_INVALID:
        /* A walk cannot go on in another container than it began in. */
        return op->may_be_refused ||
               (op->untimed && op->asked_ms <= max_i64(run->model.created_ms + NOTICE_MS,
                                                       run->operator_state.initialised_ms));
    default:
        return false;
    }
}

static bool is_overdue(const struct op *op)
{
    const struct run *run = op->run;
    int64_t timeout_ms = run->scenario.timeout_ms;
    /* A process that is slow, or has stalled, is also slow to start an operation and to end it. */
    if (run->scenario.sqlite && had_trouble(op)) {
        timeout_ms = FOREVER_MS;
    }
    return !op->untimed &&
           op->answered_ms > max_i64(op->asked_ms, op->client->stalled_until_ms) + timeout_ms;
}

static void trace_outcome(const struct op *op, const actstore_result *result,
                          const actstore_error *error)
{
    struct buffer text = {0};
    op_describe(op, &text);
    if (result) {
        const char *json = actstore_result_json(result, NULL);
        run_trace(op->run, "%s -> %" PRIu64 " %s, hash %08" PRIx32 ". %s", text.data,
                  actstore_result_count(result), actstore_result_reason(result),
                  (uint32_t)hash_bytes(json, strlen(json)), actstore_result_explanation(result));
    } else {
        run_trace(op->run, "%s -> %s", text.data, actstore_error_message(error));
    }
    buffer_free(&text);
}

void op_callback(actstore_status status, actstore_result *result, actstore_error *error, void *user)
{
    struct op *op = user;
    struct run *run = op->run;
    if (!op->submitted || op->answered_ms) {
        run_fail(run, op, op->entry, "called back twice, or inside the call");
    }
    op->answered_ms = run_now_ms(run);
    op->vantage = op_vantage(op, op->asked_ms);
    run->in_flight--;
    if (run->tracing) {
        trace_outcome(op, result, error);
    }
    if (is_overdue(op)) {
        run_fail(run, op, op->entry, "called back after its deadline");
    }
    /* A dead process hears nothing. It only winds down, to free its memory. */
    if (op->client->crashed) {
        op->done(op, ACTSTORE_CANCELLED, NULL);
    } else if (is_excused(op, status)) {
        run_count(run, TALLY_FAILURES, status > ACTSTORE_CONFLICT);
        op->done(op, status, result);
    } else {
        run_fail(run, op, op->entry, "failed for no good reason: %s: %s",
                 actstore_status_name(status), actstore_error_message(error));
    }
    actstore_result_free(result);
    actstore_error_free(error);
}
