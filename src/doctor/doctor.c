/* Runs the checks in order, and writes the report. */
#include "doctor/exam.h"

#define FIRST_CONTACT_MS (10 * SECOND_MS)
/* A check that meets a split starts over. */
#define MOST_TRIES 4

static const char advice_to_retry[] = "Run doctor again. If this stays, check the account's health "
                                      "in Azure, and the network between here and there.";
static const char advice_when_throttled[] =
    "The container has no request units to spare. Run doctor again at a quieter time.";
static const char advice_when_denied[] = "Correct the credentials or their role, and run again.";

static const struct step {
    const char *name;
    coroutine_body *body;
    unsigned needs;
} steps[] = {
    {"name", check_name, 0},
    {"tls", check_tls, HAS_CONNECTED},
    {"clock", check_clock, HAS_REPLY},
    {"credentials", check_credentials, 0},
    {"consistency", check_consistency, HAS_ACCOUNT},
    {"regions", check_regions, HAS_ACCOUNT},
    {"primary", check_primary, HAS_ACCOUNT},
    {"indexes", check_indexes, HAS_PRIMARY},
    {"view", check_view, HAS_PRIMARY},
    {"feed", check_feed, HAS_PRIMARY},
    {"records", check_records, HAS_SAMPLE},
    {"poll", check_poll, HAS_PRIMARY},
    {"queries", check_queries, HAS_SAMPLE},
    {"routing", check_routing, HAS_SAMPLE},
    {"load", check_load, HAS_PRIMARY},
    {"scratch", check_scratch, HAS_ACCOUNT | HAS_LEAVE_TO_WRITE},
    {"writes", check_writes, HAS_SCRATCH},
    {"ids", check_ids, HAS_SCRATCH},
    {"conflicts", check_conflicts, HAS_SCRATCH},
    {"fractions", check_fractions, HAS_SCRATCH},
    {"ties", check_ties, HAS_SCRATCH},
    {"changes", check_changes, HAS_SCRATCH},
    {"ttl", check_ttl, HAS_SCRATCH},
    {"charges", check_charges, HAS_ACCOUNT},
    {"throttling", check_throttling, HAS_PRIMARY},
};

static const struct step removal = {"removal", check_removal, HAS_OWN_DATABASE};

struct examining {
    struct coroutine co;
    struct exam exam;
    size_t next;
    const struct step *step;
    int tries;
    bool met_split;
    struct job step_job;
    struct call step_call;
    actstore_error *ended; /* why the examination was cut short */
};

static bool is_within(const struct job *job, const struct job *ancestor)
{
    while (job && job != ancestor) {
        job = job->parent;
    }
    return job;
}

/* The handle's other operations are left out, but for the reads of metadata that serve them all. */
static void observe(void *observer, const struct request *request, const actstore_error *error)
{
    struct examining *self = observer;
    struct exam *exam = &self->exam;
    const struct reply *reply = &request->reply;
    bool is_document = is_document_request(request->kind);
    if (is_document && !is_within(request->call.job, &self->step_job)) {
        return;
    }
    if (is_document && !error && reply->status < 400) {
        exam->meter.requests++;
        exam->meter.charge += reply->charge;
    }
    exam->throttled += reply->status == 429 && !exam->scratch[TIER_PRIMARY];
    self->met_split |= reply->status == 410;
    if (exam->doctor->records) {
        buffer_append_text(&exam->exchanges, exam->exchanges.length ? "," : "");
        recording_render(exam, request, error, &exam->exchanges);
    }
}

/* Creating and removing containers can take a while. The removal's job has no parent, so that it
 * also runs after the examination has been cancelled. */
static struct job job_of_step(struct examining *self)
{
    struct runtime *runtime = self->exam.runtime;
    int64_t timeout_ms = runtime->settings->timeout_ms;
    if (self->step == &removal) {
        return job_new(runtime, max_i64(timeout_ms, MINUTE_MS));
    }
    return job_child(self->co.job, self->step == steps ? min_i64(timeout_ms, FIRST_CONTACT_MS)
                                   : self->step->body == check_scratch
                                       ? max_i64(timeout_ms, 2 * MINUTE_MS)
                                       : timeout_ms);
}

static void start_check(struct examining *self)
{
    self->step_job = job_of_step(self);
    self->step_call = co_call_in(&self->co, &self->step_job);
    self->met_split = false;
    self->exam.meter = (struct meter){0};
    self->exam.sends_tenant_data = false;
    struct check *check = co_new(sizeof *check, &self->step_call, self->step->body, check_clean_up);
    if (check) {
        check->exam = &self->exam;
        check->name = self->step->name;
        co_run(&check->co);
    }
}

/* Turns the error of a check into its verdict, unless it ends the examination. */
static void judge(struct examining *self, actstore_error *error)
{
    struct check check = {.exam = &self->exam, .name = self->step->name};
    switch (actstore_error_status(error)) {
    case ACTSTORE_OK:
        return;
    case ACTSTORE_CANCELLED:
    case ACTSTORE_CLOSED:
    case ACTSTORE_NO_MEMORY:
        actstore_error_free(self->ended);
        self->ended = error;
        return;
    case ACTSTORE_THROTTLED:
        check_warn(&check, advice_when_throttled, "not finished: %s", error->message);
        break;
    case ACTSTORE_TIMEOUT:
    case ACTSTORE_UNAVAILABLE:
        check_fail(&check, advice_to_retry, "%s", error->message);
        self->next = COUNT_OF(steps); /* each of the others would wait as long */
        break;
    default:
        check_fail(&check, error->status == ACTSTORE_DENIED ? advice_when_denied : advice_to_report,
                   "%s", error->message);
    }
    actstore_error_free(error);
}

static actstore_error *write_report(const struct exam *exam)
{
    struct buffer *out = exam->doctor->report;
    buffer_printf(out, "{\"checks\":[%s],\"measured\":", buffer_text(&exam->findings));
    measurements_render(&exam->measured, out);
    if (exam->doctor->records) {
        buffer_printf(out, ",\"record\":{\"version\":\"" ACTSTORE_VERSION "\",\"checks\":[%s],",
                      buffer_text(&exam->verdicts));
        buffer_append_text(out, "\"measured\":");
        measurements_render(&exam->measured, out);
        buffer_printf(out, ",\"exchanges\":[%s]}", buffer_text(&exam->exchanges));
    }
    buffer_append_text(out, "}");
    bool failed = exam->findings.failed || exam->verdicts.failed || exam->exchanges.failed;
    return failed ? error_no_memory() : NULL;
}

static actstore_error *examine(struct coroutine *co, actstore_error *error)
{
    struct examining *self = (struct examining *)co;
    struct exam *exam = &self->exam;

    CO_BEGIN(co);
    while (self->next < COUNT_OF(steps) && !self->ended) {
        self->step = &steps[self->next++];
        if (self->step->needs & ~exam->has) {
            continue;
        }
        for (self->tries = 1;; self->tries++) {
            CO_AWAIT(co, start_check(self));
            if (!error_is(error, ACTSTORE_UNAVAILABLE) || !self->met_split ||
                self->tries == MOST_TRIES) {
                break;
            }
            actstore_error_free(error);
        }
        judge(self, error);
    }
    if (exam->has & removal.needs) {
        self->step = &removal;
        CO_AWAIT(co, start_check(self));
        judge(self, error);
    }
    return self->ended ? self->ended : write_report(exam);
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    struct exam *exam = &((struct examining *)co)->exam;
    exam->client->observe = NULL;
    request_free(exam->account);
    actstore_error_free(exam->account_error);
    row_free(&exam->sample.row);
    buffer_free(&exam->definition);
    buffer_free(&exam->findings);
    buffer_free(&exam->verdicts);
    buffer_free(&exam->exchanges);
}

void doctor_start(struct doctor *doctor)
{
    struct client *client = container_in(doctor->tiers[TIER_PRIMARY])->client;
    if (client->observe) {
        call_finish(&doctor->call, error_new(ACTSTORE_BUSY, "doctor is running on this handle"));
        return;
    }
    struct examining *self = co_new(sizeof *self, &doctor->call, examine, clean_up);
    if (self) {
        self->exam = (struct exam){.doctor = doctor,
                                   .runtime = client->runtime,
                                   .client = client,
                                   .has = doctor->writes ? HAS_LEAVE_TO_WRITE : 0};
        client->observe = observe;
        client->observer = self;
        co_run(&self->co);
    }
}
