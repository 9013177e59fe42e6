#include "faults/run.h"

#include "api/result.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void run_trace(const struct run *run, const char *format, ...)
{
    if (run->tracing) {
        va_list arguments;
        va_start(arguments, format);
        printf("%" PRId64 " ", run_now_ms(run));
        vprintf(format, arguments);
        putchar('\n');
        va_end(arguments);
    }
}

static void describe_op(const struct op *op, struct buffer *out)
{
    buffer_printf(out, "client %d: %s asked at %" PRId64, op->vantage.client, op->name,
                  op->vantage.asked_ms);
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
    if (op->vantage.watermark_ms) {
        buffer_printf(out, ", as of %" PRId64, op->vantage.watermark_ms);
    }
}

void run_fail(const struct run *run, const struct op *op, const struct entry *entry,
              const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("FAILED seed %" PRIu64 " at %" PRId64 ": ", run->seed, run_now_ms(run));
    vprintf(format, arguments);
    va_end(arguments);
    struct buffer text = {0};
    if (op) {
        describe_op(op, &text);
        buffer_append_text(&text, "\n");
    }
    if (entry) {
        entry_describe(entry, &text);
    }
    scenario_describe(&run->scenario, &text);
    printf("\n%s\n%sreplay: fault_runs --seed %" PRIu64 " --trace\n", buffer_text(&text),
           buffer_text(&run->setup), run->seed);
    fflush(stdout);
    _Exit(EXIT_FAILURE); /* from inside a callback, with everything still allocated */
}

struct op *op_new(struct run *run, struct op draft)
{
    struct op *op = malloc(sizeof *op);
    assert_non_null(op);
    *op = draft;
    op->run = run;
    op->vantage = (struct vantage){.client = op->client->id, .asked_ms = run_now_ms(run)};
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

/* Trouble leaves a backlog, which may take one timeout to clear. */
static bool had_trouble(const struct op *op)
{
    const struct run *run = op->run;
    int64_t until_ms = max_i64(run->troubled_until_ms[TIER_PRIMARY], op->client->cut_off_until_ms);
    if (op->needs == NEEDS_BOTH) {
        until_ms = max_i64(until_ms, run->troubled_until_ms[TIER_VIEW]);
    }
    return op->vantage.asked_ms <= until_ms + run->scenario.timeout_ms;
}

static bool is_excused(const struct op *op, actstore_status status)
{
    switch (status) {
    case ACTSTORE_OK:
        return true;
    case ACTSTORE_NOT_FOUND:
    case ACTSTORE_CONFLICT:
        return op->entry != NULL; /* answers, which the checker judges */
    case ACTSTORE_CANCELLED:
        return op->cancelled || op->client->closing;
    case ACTSTORE_TIMEOUT:
    case ACTSTORE_THROTTLED:
    case ACTSTORE_UNAVAILABLE:
    case ACTSTORE_BUSY:
    case ACTSTORE_FULL:
        return op->client->closing || had_trouble(op);
    default:
        return false;
    }
}

static void trace_outcome(const struct op *op, const actstore_result *result,
                          const actstore_error *error)
{
    struct buffer text = {0};
    describe_op(op, &text);
    if (result) {
        run_trace(op->run, "%s -> %" PRIu64 " %s, complete from %" PRId64, text.data,
                  actstore_result_count(result), actstore_result_reason(result),
                  result->verdict.complete_from_ms);
    } else {
        run_trace(op->run, "%s -> %s", text.data, actstore_error_message(error));
    }
    buffer_free(&text);
}

void op_callback(actstore_status status, actstore_result *result, actstore_error *error, void *user)
{
    struct op *op = user;
    struct run *run = op->run;
    if (!op->submitted || op->vantage.answered_ms) {
        run_fail(run, op, op->entry, "called back twice, or inside the call");
    }
    op->vantage.answered_ms = run_now_ms(run);
    run->in_flight--;
    /* The watermark is only a witness: the checker bounds it, and holds the answer to it. */
    if (result && op->question.limit) {
        enum reason reason = result->verdict.reason;
        op->vantage.watermark_ms = result->verdict.as_of_ms;
        op->vantage.ahead_of_view = reason == REASON_VIEW_BEHIND || reason == REASON_NO_NEWS;
    }
    if (run->tracing) {
        trace_outcome(op, result, error);
    }
    if (!op->untimed && op->vantage.answered_ms > op->vantage.asked_ms + run->scenario.timeout_ms) {
        run_fail(run, op, op->entry, "called back after its deadline");
    }
    if (!is_excused(op, status)) {
        run_fail(run, op, op->entry, "failed for no good reason: %s: %s",
                 actstore_status_name(status), actstore_error_message(error));
    }
    run_count(run, TALLY_FAILURES, status > ACTSTORE_CONFLICT);
    op->done(op, status, result);
    actstore_result_free(result);
    actstore_error_free(error);
}

void ops_free(struct run *run)
{
    while (run->last_op) {
        struct op *op = run->last_op;
        run->last_op = op->earlier;
        free(op);
    }
}
