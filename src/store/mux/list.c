/* list and count: the view from complete_from on, and the primary for the remainder. */
#include "store/mux/assess.h"
#include "store/mux/health.h"
#include "store/mux/marks.h"
#include "store/mux/steer.h"

#include <stdlib.h>

/* A longer skip is made over keys alone, so that the records skipped are never loaded. */
enum {
    LONGEST_LOADED_SKIP = 256
};

struct listing {
    struct mux *mux;
    struct store_list *request;
    bool counting;
    bool skipping;
    struct query query; /* of the pass under way */
    struct sort_key last_skipped;

    struct job view_job;
    struct mux_assess assess;
    struct store_list part;
    bool knew_time;
    int64_t asked_ms; /* the answer shows what was stored by then */
};

static void begin_pass(struct listing *listing);

static size_t rows_needed(const struct listing *listing)
{
    return listing->query.skip + listing->query.limit;
}

static bool takes_two_passes(const struct listing *listing)
{
    return !listing->counting && listing->request->query.skip > LONGEST_LOADED_SKIP;
}

static bool is_trusted(const struct listing *listing)
{
    return listing->assess.coverage.distrust == REASON_DIRECT;
}

static void finish(struct listing *listing, actstore_error *error)
{
    tenant_release(listing->assess.tenant);
    call_finish(&listing->request->call, error);
    free(listing);
}

static void record_ages(const struct listing *listing)
{
    const struct query *query = &listing->request->query;
    const struct rows *rows = &listing->request->rows;
    struct metrics *metrics = &listing->mux->runtime->metrics;
    int64_t now_ms = listing->assess.coverage.now_ms;
    int64_t oldest_ms = rows->count ? rows->items[rows->count - 1].key.start_ms : 0;
    if (query->since_ms) {
        histogram_add(&metrics->since_age, age_bounds_ms, now_ms - query->since_ms);
    }
    if (rows->count) {
        histogram_add(&metrics->oldest_age, age_bounds_ms, now_ms - oldest_ms);
    }
    int64_t needed_from_ms = rows->count == query->limit ? oldest_ms : query->since_ms;
    bool by_mark = listing->request->verdict.complete_from_ms <= needed_from_ms &&
                   needed_from_ms < listing->assess.coverage.starts_from_ms;
    histogram_add(&metrics->reach, age_bounds_ms,
                  (by_mark ? 0 : now_ms - needed_from_ms) + listing->mux->timing.margin_ms);
}

static void tell_of_reader(struct listing *listing)
{
    const struct query *query = &listing->request->query;
    enum reason distrust = listing->assess.coverage.distrust;
    if ((distrust == REASON_DIRECT || distrust == REASON_PAUSED) && query->upto_ms == FOREVER_MS &&
        !query->after) {
        steer_read(listing->assess.tenant, query->since_ms > 0 && query->skip == 0);
    }
}

static void after_skipping(struct listing *listing)
{
    struct rows *rows = &listing->request->rows;
    listing->last_skipped = rows->items[rows->count - 1].key;
    rows_free(rows);
    listing->skipping = false;
    listing->query = listing->request->query;
    listing->query.after = &listing->last_skipped;
    listing->query.skip = 0;
    begin_pass(listing);
}

static void conclude(struct listing *listing)
{
    struct store_list *request = listing->request;
    struct mux *mux = listing->mux;
    if (listing->counting) {
        request->count -=
            request->count < request->query.skip ? request->count : request->query.skip;
    } else {
        /* While the view is not trusted, each mark simply replaces the last. */
        marks_learn(&mux->marks, &listing->query, &request->rows, listing->asked_ms,
                    is_trusted(listing) ? listing->assess.coverage.writes_from_ms : FOREVER_MS);
        if (request->rows.count > rows_needed(listing)) {
            request->verdict.more = ACTSTORE_MORE_YES;
        }
        rows_slice(&request->rows, listing->query.skip, listing->query.limit);
        if (listing->skipping && request->rows.count > 0) {
            after_skipping(listing);
            return;
        }
        record_ages(listing);
    }
    mux->runtime->metrics.answers[request->verdict.reason]++;
    tell_of_reader(listing);
    finish(listing, NULL);
}

static void on_primary_answered(struct call *call, actstore_error *error)
{
    struct listing *listing = call->user;
    struct store_list *request = listing->request;
    request->count += listing->part.count;
    error = error ? error : rows_move(&request->rows, &listing->part.rows);
    rows_free(&listing->part.rows);
    if (error) {
        finish(listing, error);
        return;
    }
    listing->mux->primary_ranges = listing->mux->primary->ops->range_count(listing->mux->primary);
    conclude(listing);
}

/* One row more than is needed tells whether more exist. */
static void prepare_part(struct listing *listing, struct job *job,
                         void (*done)(struct call *, actstore_error *))
{
    listing->part =
        (struct store_list){.call = call_new(job, done, listing), .query = listing->query};
    listing->part.query.skip = 0;
    listing->part.query.limit = rows_needed(listing) + 1 - listing->request->rows.count;
    listing->part.query.written_before_ms = listing->assess.coverage.watermark_ms;
}

static void send_to_primary(struct listing *listing, enum reason reason)
{
    struct store *primary = &listing->mux->primary->store;
    listing->request->verdict.reason = reason;
    (listing->counting ? primary->ops->count : primary->ops->list)(primary, &listing->part);
}

static void ask_primary_alone(struct listing *listing, enum reason reason)
{
    rows_free(&listing->request->rows);
    listing->request->count = 0;
    listing->asked_ms = listing->knew_time ? listing->assess.coverage.now_ms : 0;
    prepare_part(listing, listing->request->call.job, on_primary_answered);
    listing->part.query.written_before_ms = 0;
    send_to_primary(listing, reason);
}

static void ask_primary_for_remainder(struct listing *listing)
{
    prepare_part(listing, listing->request->call.job, on_primary_answered);
    listing->part.query.upto_ms = listing->request->verdict.complete_from_ms - 1;
    send_to_primary(listing, REASON_REMAINDER);
}

/* The margin covers the time that the view takes, unless the clock jumps or the process stalls. */
static bool answered_in_time(const struct listing *listing)
{
    return mux_now_ms(listing->mux) - listing->assess.coverage.now_ms <=
           listing->mux->timing.margin_ms;
}

/* Whether the view's answer may include a record that has expired in the primary: after
 * primary.ttl was lowered, or because a copy's TTL began to count late. */
static bool may_be_outlived(const struct listing *listing)
{
    const struct policy *policy = &listing->mux->policy;
    const struct rows *rows = &listing->request->rows;
    int64_t now_ms = listing->assess.coverage.now_ms;
    bool outlived = listing->counting && now_ms < policy->outliving_until_ms;
    for (size_t i = 0; i < rows->count; i++) {
        outlived |= rows->items[i].written_ms + policy->primary_ttl_ms <= now_ms;
    }
    return outlived && policy->primary_ttl_ms;
}

static void on_view_answered(struct call *call, actstore_error *error)
{
    struct listing *listing = call->user;
    struct store_list *request = listing->request;
    struct verdict *verdict = &request->verdict;
    request->rows = listing->part.rows;
    request->count = listing->part.count;
    bool filled = !listing->counting && request->rows.count >= rows_needed(listing);
    bool complete = verdict->complete_from_ms <= listing->query.since_ms;
    if (error || !answered_in_time(listing)) {
        if (error) {
            health_report(listing->mux, listing->assess.tenant, error);
        }
        ask_primary_alone(listing, REASON_VIEW_FAILED);
    } else if (may_be_outlived(listing)) {
        ask_primary_alone(listing, REASON_TTL_SHORTENED);
    } else if (!filled && listing->mux->runtime->settings->fallback == FALLBACK_ALWAYS &&
               complete) {
        ask_primary_alone(listing, REASON_FALLBACK_ALWAYS);
    } else if (filled || complete) {
        verdict->reason = filled ? REASON_VIEW_FILLED : REASON_VIEW_COMPLETE;
        verdict->more = complete ? ACTSTORE_MORE_NO : ACTSTORE_MORE_UNKNOWN;
        conclude(listing);
    } else {
        ask_primary_for_remainder(listing);
    }
}

static void ask_view(struct listing *listing)
{
    struct tenant *tenant = listing->assess.tenant;
    const struct coverage *coverage = &listing->assess.coverage;
    struct store_list *part = &listing->part;
    prepare_part(listing, &listing->view_job, on_view_answered);
    part->query.since_ms =
        max_i64(part->query.since_ms, listing->request->verdict.complete_from_ms);
    listing->asked_ms = coverage->watermark_ms ? coverage->watermark_ms : coverage->now_ms;
    if (!listing->counting) {
        mux_gather(tenant, coverage, part);
    } else if (mux_is_spread(tenant, coverage, &part->query)) {
        /* A retry can leave a record under two keys, and counts cannot be deduplicated. */
        ask_primary_alone(listing, REASON_REROUTED);
    } else {
        part->partition = tenant->ns;
        listing->mux->view->store.ops->count(&listing->mux->view->store, part);
    }
}

static void on_assessed(struct call *call, actstore_error *error)
{
    struct listing *listing = call->user;
    const struct coverage *coverage = &listing->assess.coverage;
    const struct query *query = &listing->query;
    struct verdict *verdict = &listing->request->verdict;
    if (error) {
        finish(listing, error);
        return;
    }
    listing->knew_time = mux_knows_time(listing->mux);
    *verdict =
        (struct verdict){.complete_from_ms = FOREVER_MS, .watermark_ms = coverage->watermark_ms};
    if (!is_trusted(listing)) {
        ask_primary_alone(listing, coverage->distrust);
        return;
    }
    if (coverage->watermark_ms && takes_two_passes(listing)) {
        ask_primary_alone(listing, REASON_LONG_SKIP);
        return;
    }
    verdict->complete_from_ms =
        min_i64(coverage->starts_from_ms,
                marks_lookup(&listing->mux->marks, query, coverage->writes_from_ms));
    int64_t newest_ms = min_i64(query->upto_ms, query->after ? query->after->start_ms : FOREVER_MS);
    if (newest_ms < verdict->complete_from_ms || verdict->complete_from_ms >= FOREVER_MS) {
        ask_primary_alone(listing, REASON_BEFORE_VIEW);
    } else {
        ask_view(listing);
    }
}

static void begin_pass(struct listing *listing)
{
    listing->view_job = health_view_job(listing->request->call.job);
    listing->assess.call = call_new(&listing->view_job, on_assessed, listing);
    mux_assess(&listing->assess);
}

static void begin(struct mux *mux, struct store_list *list, bool counting)
{
    struct listing *listing = calloc(1, sizeof *listing);
    struct tenant *tenant = listing ? tenant_hold(mux, list->query.ns) : NULL;
    if (!tenant) {
        free(listing);
        call_finish(&list->call, error_no_memory());
        return;
    }
    listing->mux = mux;
    listing->request = list;
    listing->counting = counting;
    listing->query = list->query;
    listing->assess.tenant = tenant;
    listing->skipping = takes_two_passes(listing);
    if (listing->skipping) {
        listing->query.detail = DETAIL_KEYS;
        listing->query.skip--;
        listing->query.limit = 1;
    }
    begin_pass(listing);
}

void mux_list(struct store *store, struct store_list *list)
{
    begin(mux_of(store), list, false);
}

void mux_count(struct store *store, struct store_list *list)
{
    begin(mux_of(store), list, true);
}
