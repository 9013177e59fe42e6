/* The order of an inspection, and what the view's condition means for an operator. */
#include "inspect/parts.h"

#include "base/timestamp.h"
#include "io/coroutine.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

/* A view that hangs is a finding, and must not keep the rest of the report back for long. */
#define VIEW_PATIENCE_MS (5 * SECOND_MS)

struct inspecting {
    struct coroutine co;
    struct inspection *inspection;
    struct mux_condition condition;
    struct job step_job;
    struct call step;
};

void inspection_add_problem(struct inspection *inspection, const char *code, const char *format,
                            ...)
{
    char message[2 * ERROR_MESSAGE_SIZE];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    message_sanitize(message);
    buffer_printf(next_element(&inspection->problems), "{\"code\":\"%s\",\"message\":", code);
    buffer_append_quoted(&inspection->problems, span_of(message));
    buffer_append_text(&inspection->problems, "}");
    inspection->problem_count++;
}

/* Consumes the error, unless it is one that ends the inspection. */
static actstore_error *note_failure(struct inspecting *self, const char *code,
                                    actstore_error *error)
{
    if (!error || error_is(error, ACTSTORE_NO_MEMORY) || error_is(error, ACTSTORE_CANCELLED) ||
        error_is(error, ACTSTORE_CLOSED)) {
        return error;
    }
    inspection_add_problem(self->inspection, code, "%s", error->message);
    actstore_error_free(error);
    return NULL;
}

static bool has_shared_view(const struct inspecting *self)
{
    enum reason reason = self->condition.reason;
    return !mux_facts(self->inspection->mux).has_local_view && reason != REASON_NOT_INITIALISED &&
           reason != REASON_VIEW_FAILED;
}

static void judge_watermark(struct inspecting *self)
{
    struct inspection *inspection = self->inspection;
    bool is_filled = inspect_view_persisters(inspection);
    int64_t age_ms = mux_watermark_age_ms(inspection->mux);
    char age[TIMESTAMP_SIZE];
    if (mux_facts(inspection->mux).policy.writers != WRITERS_ANY) {
        return;
    }
    if (!is_filled) {
        inspection_add_problem(inspection, "no_persister",
                               "no persister keeps the view filled, so polls go to the primary; "
                               "start `actstore persist`");
    } else if (self->condition.reason == REASON_STALE_WATERMARK && age_ms > WORRYING_LAG_MS) {
        inspection_add_problem(inspection, "persister_behind",
                               "the view is %s behind, so polls go to the primary; if that does "
                               "not shrink, give the view more throughput",
                               format_duration(age_ms / SECOND_MS * SECOND_MS, age));
    }
    inspect_lagging(inspection);
}

static void judge_condition(struct inspecting *self)
{
    if (self->condition.reason == REASON_NOT_INITIALISED) {
        inspection_add_problem(self->inspection, "not_initialised",
                               "there is no view, so all lists go to the primary; set "
                               "view.connection, or run `actstore init`");
    } else if (self->condition.reason == REASON_MULTI_REGION) {
        inspection_add_problem(self->inspection, "multi_region",
                               "the account takes writes in several regions, so all lists go to "
                               "the primary");
    }
    if (has_shared_view(self)) {
        judge_watermark(self);
    }
}

static void write_view(const struct inspecting *self, const struct mux_facts *facts)
{
    struct inspection *inspection = self->inspection;
    bool trusted = self->condition.reason == REASON_VIEW_COMPLETE;
    buffer_printf(inspection->report, "{\"local\":%s,\"trusted\":%s",
                  facts->has_local_view ? "true" : "false", trusted ? "true" : "false");
    if (!trusted) {
        buffer_printf(inspection->report, ",\"reason\":\"%s\"",
                      reason_name(self->condition.reason));
    }
    if (facts->watermark_ms && facts->policy.writers == WRITERS_ANY) {
        buffer_printf(inspection->report, ",\"watermark_age_ms\":%" PRId64,
                      max_i64(mux_now_ms(inspection->mux) - facts->watermark_ms, 0));
    }
    buffer_append_text(inspection->report, "}");
}

static void write_report(const struct inspecting *self)
{
    struct inspection *inspection = self->inspection;
    struct buffer *report = inspection->report;
    struct tier *primary = inspection->tiers[TIER_PRIMARY];
    struct mux_facts facts = mux_facts(inspection->mux);
    struct tier_definition definition;
    if (primary->ops->definition(primary, &definition)) {
        facts.policy.primary_ttl_ms = definition.ttl_ms; /* a policy may not know of a change yet */
    }
    buffer_printf(report, "{\"healthy\":%s,\"problems\":[%s],\"settings\":",
                  inspection->problem_count ? "false" : "true", buffer_text(&inspection->problems));
    if (facts.has_local_view || facts.policy.format) {
        policy_describe(&facts.policy, report);
    } else {
        buffer_append_text(report, "null");
    }
    buffer_printf(report, ",\"primary_ranges\":%zu,\"view\":", primary->ops->range_count(primary));
    write_view(self, &facts);
    buffer_printf(report, ",\"persisters\":[%s],\"namespaces\":[%s],\"busiest\":{%s}}",
                  buffer_text(&inspection->persisters), buffer_text(&inspection->namespaces),
                  buffer_text(&inspection->busiest));
    report->failed |= inspection->problems.failed || inspection->persisters.failed ||
                      inspection->namespaces.failed || inspection->busiest.failed;
}

static struct call *step(struct inspecting *self, int64_t timeout_ms)
{
    self->step_job = job_child(self->co.job, timeout_ms);
    self->step = co_call_in(&self->co, &self->step_job);
    return &self->step;
}

static actstore_error *inspect(struct coroutine *co, actstore_error *error)
{
    struct inspecting *self = (struct inspecting *)co;
    struct inspection *inspection = self->inspection;
    int64_t timeout_ms = co->job->runtime->settings->timeout_ms;

    CO_BEGIN(co);
    CO_TRY(co, inspect_busiest(inspection, step(self, timeout_ms)));

    self->condition.call = *step(self, min_i64(timeout_ms, VIEW_PATIENCE_MS));
    CO_AWAIT(co, mux_read_condition(inspection->mux, &self->condition));
    if ((error = note_failure(self, "view_failed", error))) {
        return error;
    }
    judge_condition(self);
    if (has_shared_view(self) && inspection->tiers[TIER_VIEW]->has.networked) {
        CO_AWAIT(co, inspect_states(inspection, step(self, timeout_ms)));
        if ((error = note_failure(self, "view_failed", error))) {
            return error;
        }
    }
    if (inspection->archive) {
        CO_AWAIT(co, inspect_archive(inspection, step(self, timeout_ms)));
        if ((error = note_failure(self, "archive_failed", error))) {
            return error;
        }
    }
    write_report(self);
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    struct inspection *inspection = ((struct inspecting *)co)->inspection;
    buffer_free(&inspection->problems);
    buffer_free(&inspection->persisters);
    buffer_free(&inspection->namespaces);
    buffer_free(&inspection->busiest);
}

void inspection_start(struct inspection *inspection)
{
    struct inspecting *self = co_new(sizeof *self, &inspection->call, inspect, clean_up);
    if (self) {
        self->inspection = inspection;
        co_run(&self->co);
    }
}
