/* actstore_metrics: one table of families, written as JSON or as Prometheus text. */
#include "api/operation.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MOST_LABELS = 2,
    NUMBER_SIZE = 48
};

/* A handle's counters, and the gauges that are kept elsewhere. */
struct snapshot {
    struct metrics counters;
    int64_t uptime_ms;
    int64_t view_ttl_ms;
    int64_t primary_ttl_ms;
    uint64_t primary_ranges;
    int64_t watermark_age_ms;
};

enum shape {
    SHAPE_COUNT,        /* uint64_t */
    SHAPE_MILLISECONDS, /* int64_t, shown as seconds */
    SHAPE_CHARGE,       /* double */
    SHAPE_ANSWERS,      /* uint64_t[REASON_COUNT] */
    SHAPE_FAILURES,     /* uint64_t[FAILURE_KINDS] */
    SHAPE_SPENDERS,
    SHAPE_HISTOGRAM
};

struct family {
    const char *name;
    const char *type;
    const char *help;
    enum shape shape;
    bool per_container; /* `offset` is then within struct tier_metrics */
    size_t offset;
    const int64_t *bounds_ms;
};

#define FAMILY(family, kind, form, text)                                                           \
    .name = (family), .type = (kind), .shape = SHAPE_##form, .help = (text)
#define AT(field) .offset = offsetof(struct snapshot, field)
#define PER_CONTAINER(field) .per_container = true, .offset = offsetof(struct tier_metrics, field)

static const struct family families[] = {
    {FAMILY("uptime_seconds", "gauge", MILLISECONDS, "Time since the store was opened."),
     AT(uptime_ms)},
    {FAMILY("view_ttl_seconds", "gauge", MILLISECONDS, "The store's view.ttl; 0 until read."),
     AT(view_ttl_ms)},
    {FAMILY("primary_ttl_seconds", "gauge", MILLISECONDS,
            "The store's primary.ttl; 0 until read, or for ever."),
     AT(primary_ttl_ms)},
    {FAMILY("primary_ranges", "gauge", COUNT, "Physical partitions of the primary; 0 until read."),
     AT(primary_ranges)},
    {FAMILY("watermark_age_seconds", "gauge", MILLISECONDS,
            "How far the view trails the primary, as readers see it."),
     AT(watermark_age_ms)},

    {FAMILY("operations_total", "counter", COUNT, "Operations that ended, or were refused."),
     AT(counters.operations)},
    {FAMILY("operation_failures_total", "counter", FAILURES, "Operations that failed."),
     AT(counters.operation_failures)},
    {FAMILY("namespace_request_units_total", "counter", SPENDERS,
            "Request units charged to the namespaces that have lately cost most."),
     AT(counters.spenders)},

    {FAMILY("request_units_total", "counter", CHARGE, "Request units charged."),
     PER_CONTAINER(charge)},
    {FAMILY("requests_total", "counter", COUNT, "Requests sent, retries included."),
     PER_CONTAINER(requests)},
    {FAMILY("queries_total", "counter", COUNT, "Requests that were queries."),
     PER_CONTAINER(queries)},
    {FAMILY("throttled_total", "counter", COUNT, "Requests answered with 429."),
     PER_CONTAINER(throttled)},
    {FAMILY("failures_total", "counter", COUNT, "Requests that failed otherwise."),
     PER_CONTAINER(failures)},
    {FAMILY("request_duration_seconds", "histogram", HISTOGRAM, "Time taken by each request."),
     PER_CONTAINER(latency), .bounds_ms = latency_bounds_ms},

    {FAMILY("answers_total", "counter", ANSWERS, "Lists, counts and follow rounds answered."),
     AT(counters.answers)},
    {FAMILY("since_age_seconds", "histogram", HISTOGRAM, "Age of since, in lists that give it."),
     AT(counters.since_age), .bounds_ms = age_bounds_ms},
    {FAMILY("oldest_age_seconds", "histogram", HISTOGRAM,
            "Age of the oldest record that a list returned."),
     AT(counters.oldest_age), .bounds_ms = age_bounds_ms},
    {FAMILY("reach_seconds", "histogram", HISTOGRAM,
            "The shortest view.ttl at which the view alone would answer a list."),
     AT(counters.reach), .bounds_ms = age_bounds_ms},

    {FAMILY("records_total", "counter", COUNT, "Records put in the primary or read from its feed."),
     AT(counters.records_written)},
    {FAMILY("record_bytes_total", "counter", COUNT, "The size of those records."),
     AT(counters.record_bytes)},
    {FAMILY("answers_shared_total", "counter", COUNT,
            "Lists and counts that shared an identical one's answer."),
     AT(counters.answers_shared)},
    {FAMILY("copies_written_total", "counter", COUNT, "Copies written to the view."),
     AT(counters.copies_written)},
    {FAMILY("copies_skipped_total", "counter", COUNT, "Copies left out of the view."),
     AT(counters.copies_skipped)},
    {FAMILY("reroutes_total", "counter", COUNT,
            "Times that a namespace was spread over more keys."),
     AT(counters.reroutes)},
    {FAMILY("pauses_total", "counter", COUNT, "Times that copying a namespace was stopped."),
     AT(counters.pauses)},
    {FAMILY("resumes_total", "counter", COUNT, "Times that copying a namespace was resumed."),
     AT(counters.resumes)},

    {FAMILY("persist_stored_total", "counter", COUNT, "Records that persisters stored."),
     AT(counters.persist_stored)},
    {FAMILY("persist_skipped_total", "counter", COUNT, "Messages with nothing to store."),
     AT(counters.persist_skipped)},
    {FAMILY("persist_set_aside_total", "counter", COUNT, "Messages that can never be stored."),
     AT(counters.persist_set_aside)},
    {FAMILY("persist_lost_total", "counter", COUNT,
            "Records that a source dropped unread, at most."),
     AT(counters.persist_lost)},
    {FAMILY("persist_active", "gauge", COUNT, "Persisters that are at work, unlike standbys."),
     AT(counters.persist_active)},
    {FAMILY("persist_lag_seconds", "gauge", MILLISECONDS, "How far a persister trails its source."),
     AT(counters.persist_lag_ms)},
    {FAMILY("persist_backfill_seconds", "gauge", MILLISECONDS,
            "The span of older records that a persister has yet to copy."),
     AT(counters.persist_backfill_ms)},
};

/* A label of the Prometheus text is one level of nesting in the JSON. */
struct writer {
    struct buffer *out;
    bool json;
    size_t most_spenders;
    const struct family *family;
    size_t depth;
    struct label {
        const char *name;
        const char *value;
    } labels[MOST_LABELS];
};

/* Without a fraction printf writes no decimal point, which the locale could make a comma. */
static const char *format_thousandths(double thousandths, char out[NUMBER_SIZE])
{
    char digits[NUMBER_SIZE - 1];
    snprintf(digits, sizeof digits, "%04.0f", thousandths > 0 ? thousandths : 0.0);
    size_t length = strlen(digits);
    size_t whole = length - 3;
    while (length > whole && digits[length - 1] == '0') {
        length--;
    }
    memcpy(out, digits, whole);
    out[whole] = '.';
    memcpy(out + whole + 1, digits + whole, length - whole);
    out[length > whole ? length + 1 : whole] = '\0';
    return out;
}

static const char *format_count(uint64_t count, char out[NUMBER_SIZE])
{
    snprintf(out, NUMBER_SIZE, "%" PRIu64, count);
    return out;
}

/* The first member of an object also opens it. */
static void begin_member(struct writer *writer, const char *name)
{
    struct buffer *out = writer->out;
    if (writer->json) {
        bool first = out->length == 0 || out->data[out->length - 1] == ':';
        buffer_printf(out, "%c\"%s\":", first ? '{' : ',', name);
    }
}

static void end_object(struct writer *writer)
{
    struct buffer *out = writer->out;
    if (writer->json) {
        bool is_empty = out->length > 0 && out->data[out->length - 1] == ':';
        buffer_append_text(out, is_empty ? "{}" : "}");
    }
}

static void push_label(struct writer *writer, const char *name, const char *value)
{
    writer->labels[writer->depth++] = (struct label){name, value};
    begin_member(writer, value);
}

static void pop_label(struct writer *writer)
{
    writer->depth--;
}

static void write_sample(struct writer *writer, const char *suffix, const char *number)
{
    struct buffer *out = writer->out;
    if (writer->json) {
        buffer_append_text(out, number);
        return;
    }
    buffer_printf(out, "actstore_%s%s", writer->family->name, suffix);
    for (size_t i = 0; i < writer->depth; i++) {
        const struct label *label = &writer->labels[i];
        buffer_printf(out, "%c%s=\"%s\"", i ? ',' : '{', label->name, label->value);
    }
    buffer_printf(out, "%s %s\n", writer->depth ? "}" : "", number);
}

static void write_histogram(struct writer *writer, const struct histogram *histogram)
{
    char bound[NUMBER_SIZE];
    char number[NUMBER_SIZE];
    uint64_t count = 0;
    begin_member(writer, "buckets");
    for (size_t i = 0; i <= HISTOGRAM_BOUNDS; i++) {
        count += histogram->buckets[i];
        push_label(writer, "le",
                   i < HISTOGRAM_BOUNDS
                       ? format_thousandths((double)writer->family->bounds_ms[i], bound)
                       : "+Inf");
        write_sample(writer, "_bucket", format_count(count, number));
        pop_label(writer);
    }
    end_object(writer);
    begin_member(writer, "sum");
    write_sample(writer, "_sum", format_thousandths(histogram->sum_ms, number));
    begin_member(writer, "count");
    write_sample(writer, "_count", format_count(count, number));
    end_object(writer);
}

static void write_answers(struct writer *writer, const uint64_t answers[REASON_COUNT])
{
    static const char *const sources[] = {[ACTSTORE_VIEW] = "view",
                                          [ACTSTORE_PRIMARY] = "primary",
                                          [ACTSTORE_VIEW | ACTSTORE_PRIMARY] = "both"};
    char number[NUMBER_SIZE];
    for (int32_t source = ACTSTORE_VIEW; source < (int32_t)COUNT_OF(sources); source++) {
        push_label(writer, "source", sources[source]);
        for (enum reason reason = 0; reason < REASON_COUNT; reason++) {
            if (reason_source(reason) == source) {
                push_label(writer, "reason", reason_name(reason));
                write_sample(writer, "", format_count(answers[reason], number));
                pop_label(writer);
            }
        }
        end_object(writer);
        pop_label(writer);
    }
    end_object(writer);
}

static void write_failures(struct writer *writer, const uint64_t failures[FAILURE_KINDS])
{
    char number[NUMBER_SIZE];
    for (actstore_status status = ACTSTORE_OK + 1; status < FAILURE_KINDS; status++) {
        push_label(writer, "status", actstore_status_name(status));
        write_sample(writer, "", format_count(failures[status], number));
        pop_label(writer);
    }
    end_object(writer);
}

static void write_spenders(struct writer *writer, const struct spenders *spenders)
{
    char number[NUMBER_SIZE];
    const struct spender *ranked[SPENDERS_TRACKED];
    size_t count = min_size(spenders_rank(spenders, ranked), writer->most_spenders);
    for (size_t i = 0; i < count; i++) {
        push_label(writer, "tenant", ranked[i]->ns);
        write_sample(writer, "", format_thousandths(ranked[i]->charge * 1000, number));
        pop_label(writer);
    }
    end_object(writer);
}

static void write_value(struct writer *writer, const void *holder)
{
    const void *value = (const char *)holder + writer->family->offset;
    char number[NUMBER_SIZE];
    switch (writer->family->shape) {
    case SHAPE_COUNT:
        write_sample(writer, "", format_count(*(const uint64_t *)value, number));
        break;
    case SHAPE_MILLISECONDS:
        write_sample(writer, "", format_thousandths((double)*(const int64_t *)value, number));
        break;
    case SHAPE_CHARGE:
        write_sample(writer, "", format_thousandths(*(const double *)value * 1000, number));
        break;
    case SHAPE_ANSWERS:
        write_answers(writer, value);
        break;
    case SHAPE_FAILURES:
        write_failures(writer, value);
        break;
    case SHAPE_SPENDERS:
        write_spenders(writer, value);
        break;
    case SHAPE_HISTOGRAM:
        write_histogram(writer, value);
        break;
    }
}

static void write_family(struct writer *writer, const struct snapshot *snapshot)
{
    const struct family *family = writer->family;
    if (!writer->json) {
        buffer_printf(writer->out, "# HELP actstore_%s %s\n# TYPE actstore_%s %s\n", family->name,
                      family->help, family->name, family->type);
    }
    begin_member(writer, family->name);
    if (!family->per_container) {
        write_value(writer, snapshot);
        return;
    }
    for (enum tier_id tier = 0; tier < TIER_COUNT; tier++) {
        push_label(writer, "container", tier == TIER_VIEW ? "view" : "primary");
        write_value(writer, &snapshot->counters.tiers[tier]);
        pop_label(writer);
    }
    end_object(writer);
}

struct metrics_operation {
    struct operation operation;
    bool json;
};

static void add_refusals(actstore_store *store, struct metrics *counters)
{
    pthread_mutex_lock(&store->lock);
    counters->operations += store->refused;
    counters->operation_failures[ACTSTORE_BUSY] += store->refused;
    pthread_mutex_unlock(&store->lock);
}

/* A lag must never read 0 for want of a persister. So it grows from when it was last known, and if
 * it never was, the watermark says how far the store's persisters trail. */
static int64_t persist_lag_ms(const struct snapshot *snapshot, int64_t tick)
{
    const struct metrics *counters = &snapshot->counters;
    return counters->persist_lag_tick ? counters->persist_lag_ms + tick - counters->persist_lag_tick
                                      : snapshot->watermark_age_ms;
}

static void start_metrics(struct operation *operation)
{
    const struct runtime *runtime = &operation->store->runtime;
    struct mux_facts facts = mux_facts(operation->store->mux);
    struct snapshot snapshot = {.counters = runtime->metrics,
                                .uptime_ms = runtime_tick(runtime) - runtime->metrics.opened_tick,
                                .view_ttl_ms = facts.policy.view_ttl_ms,
                                .primary_ttl_ms = facts.policy.primary_ttl_ms,
                                .primary_ranges = facts.primary_ranges,
                                .watermark_age_ms = mux_watermark_age_ms(operation->store->mux)};
    add_refusals(operation->store, &snapshot.counters);
    snapshot.counters.persist_lag_ms = persist_lag_ms(&snapshot, runtime_tick(runtime));
    struct writer writer = {.out = &operation->result->json,
                            .most_spenders = (size_t)runtime->settings->metrics_namespaces,
                            .json = ((struct metrics_operation *)operation)->json};
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        writer.family = &families[i];
        write_family(&writer, &snapshot);
    }
    end_object(&writer);
    operation_complete(operation, NULL);
}

actstore_status actstore_metrics_async(actstore_store *store, int32_t format,
                                       actstore_callback callback, void *user,
                                       actstore_ticket *ticket, actstore_error **error)
{
    /* Unmetered, because metrics are needed most when the queue is full. */
    static const struct operation_kind kind = {.start = start_metrics, .unmetered = true};
    struct reply_to reply_to = {callback, user, ticket, error};
    if (format != ACTSTORE_METRICS_JSON && format != ACTSTORE_METRICS_PROMETHEUS) {
        return operation_submit(
            NULL, error_new(ACTSTORE_INVALID, "metrics have no format %" PRId32, format), reply_to);
    }
    struct metrics_operation *self = operation_new(store, &kind, sizeof *self);
    if (self) {
        self->json = format == ACTSTORE_METRICS_JSON;
    }
    return operation_submit((struct operation *)self, NULL, reply_to);
}

actstore_status actstore_metrics(actstore_store *store, int32_t format, actstore_result **out,
                                 actstore_error **error)
{
    struct waiter waiter = {0};
    return waiter_wait(&waiter, actstore_metrics_async(store, format, REPLY_TO_WAITER(waiter)), out,
                       error);
}
