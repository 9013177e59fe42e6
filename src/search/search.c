#include "search/search.h"

#include "backend/scan.h"
#include "io/coroutine.h"
#include "packing/packing.h"

#include <inttypes.h>

enum {
    PAGES_AT_ONCE = 16,
    PAGES_OF_A_NAMESPACE = 2,
    /* What has not been spent in this long may be spent at once. */
    BURST_MS = 1000,
    /* Searches stand back for this long when Cosmos DB throttles any of the handle's requests. */
    THROTTLED_REST_MS = 1000
};

/* ---- What searches share ---- */

void searcher_init(struct searcher *searcher, struct store *front, struct tier *primary,
                   struct mux *mux)
{
    *searcher = (struct searcher){.front = front, .primary = primary, .mux = mux};
    fair_queue_init(&searcher->turns, PAGES_AT_ONCE, PAGES_OF_A_NAMESPACE);
}

void searcher_free(struct searcher *searcher)
{
    fair_queue_free(&searcher->turns);
}

struct search_budget search_budget_new(const struct job *job)
{
    return (struct search_budget){.stop_tick =
                                      runtime_tick(job->runtime) + job_remaining_ms(job) / 2};
}

bool search_budget_is_spent(const struct search_budget *budget, const struct runtime *runtime)
{
    return budget->examined >= (uint64_t)runtime->settings->scan_max ||
           (budget->examined > 0 && runtime_tick(runtime) >= budget->stop_tick);
}

static uint64_t throttled_requests(const struct runtime *runtime)
{
    return runtime->metrics.tiers[TIER_PRIMARY].throttled +
           runtime->metrics.tiers[TIER_VIEW].throttled;
}

/* A page's price is known only afterwards, so it is the next page that waits. */
static void pay_for_page(struct searcher *searcher, const struct job *job, bool met_throttling)
{
    int64_t per_s = job->runtime->settings->scan_max_ru;
    int64_t tick = runtime_tick(job->runtime);
    if (per_s > 0) {
        searcher->ready_tick = max_i64(searcher->ready_tick, tick - BURST_MS) +
                               (int64_t)(job->cost.charge * SECOND_MS / (double)per_s);
    }
    if (met_throttling) {
        searcher->ready_tick = max_i64(searcher->ready_tick, tick + THROTTLED_REST_MS);
    }
}

/* ---- One scan, to its end or the budget's ---- */

struct scanning {
    struct coroutine co;
    struct search *search;
    struct scan *scan;
    struct turn turn;
    struct job page_job;
    uint64_t throttled_before;
    struct rows shortened; /* one row of a walk, while it is unpacked */
    struct unpack unpack;
};

static actstore_error *examine(struct search *search, const struct row *row)
{
    bool matches = row->record && filter_matches(search->query.filter, row->record);
    return matches ? search->visit(search, row) : NULL;
}

static void read_page(struct scanning *self)
{
    const struct runtime *runtime = self->co.job->runtime;
    uint64_t left = (uint64_t)runtime->settings->scan_max - self->search->budget->examined;
    self->scan->most_rows = (size_t)left + 1; /* the last shows whether there are more */
    self->throttled_before = throttled_requests(runtime);
    self->page_job = job_child(self->co.job, runtime->settings->timeout_ms);
    scan_read_page(self->scan, co_call_in(&self->co, &self->page_job));
}

/* A walk gives records as the tier holds them. A page of them might not fit in memory when whole.
 */
static void unpack_row(struct scanning *self, const struct row *row)
{
    const struct query *query = &self->search->query;
    self->page_job = job_child(self->co.job, self->co.job->runtime->settings->timeout_ms);
    self->unpack = (struct unpack){.call = co_call_in(&self->co, &self->page_job),
                                   .rows = &self->shortened,
                                   .detail = query->detail,
                                   .max_bytes = query->max_bytes};
    actstore_error *error = rows_add(&self->shortened, row_of(record_retain(row->record), 0));
    if (error) {
        call_finish(&self->unpack.call, error);
    } else {
        packing_unpack(self->search->searcher->front, &self->unpack);
    }
}

static void count_page(struct search *search, const struct scan *scan)
{
    struct search_budget *budget = search->budget;
    search->examined += scan->page.count;
    budget->examined += scan->page.count;
    if (scan->lists) {
        search->last = scan->last;
        search->verdict = scan->verdict;
        search->sources = scan->sources;
    }
    if (budget->progress && !scan->finished) {
        budget->progress(budget->examined, search->last.start_ms, budget->progress_user);
    }
}

static actstore_error *scan_pages(struct coroutine *co, actstore_error *error)
{
    struct scanning *self = (struct scanning *)co;
    struct search *search = self->search;
    struct searcher *searcher = search->searcher;
    struct scan *scan = self->scan;
    const struct runtime *runtime = co->job->runtime;

    CO_BEGIN(co);
    while (!scan->finished) {
        CO_TRY(co, turn_wait(&self->turn, &searcher->turns, false, co_call(co)));
        if (search_budget_is_spent(search->budget, runtime) ||
            searcher->ready_tick >= search->budget->stop_tick) {
            search->end = SEARCH_UNFINISHED;
            return NULL;
        }
        if (searcher->ready_tick > runtime_tick(runtime)) {
            CO_TRY(co, co_sleep(co, searcher->ready_tick - runtime_tick(runtime)));
        }
        CO_AWAIT(co, read_page(self));
        pay_for_page(searcher, &self->page_job,
                     throttled_requests(runtime) > self->throttled_before);
        for (; !error && scan->next < scan->page.count; scan->next++) {
            const struct record *record = scan->page.items[scan->next].record;
            if (scan->lists || !record || !record->packed.data) {
                error = examine(search, &scan->page.items[scan->next]);
                continue;
            }
            if (searcher->ready_tick > runtime_tick(runtime)) {
                CO_TRY(co, co_sleep(co, searcher->ready_tick - runtime_tick(runtime)));
            }
            CO_TRY(co, unpack_row(self, &scan->page.items[scan->next]));
            pay_for_page(searcher, &self->page_job, false);
            error = self->shortened.count ? examine(search, self->shortened.items) : NULL;
            rows_free(&self->shortened);
        }
        if (error) {
            return error;
        }
        count_page(search, scan);
        rows_free(&scan->page);
        turn_end(&self->turn);
        if (!scan->finished && search->has_enough && search->has_enough(search)) {
            search->end = SEARCH_HAD_ENOUGH;
            return NULL;
        }
    }
    CO_END();
}

static void end_scanning(struct coroutine *co)
{
    struct scanning *self = (struct scanning *)co;
    turn_end(&self->turn);
    rows_free(&self->shortened);
}

/* ---- Which scans a search takes ---- */

struct searching {
    struct coroutine co;
    struct search *search;
    struct scan scan;
    struct call scanned;
    struct mux_check_format check_format;
    struct view_reader *reader;
    int64_t view_from_ms; /* the local view has given all that starts from here on */
};

static void run_scan(struct searching *self, struct scan scan)
{
    scan_free(&self->scan);
    self->scan = scan;
    self->scanned = co_call(&self->co);
    struct scanning *scanning = co_new(sizeof *scanning, &self->scanned, scan_pages, end_scanning);
    if (scanning) {
        scanning->search = self->search;
        scanning->scan = &self->scan;
        co_run(&scanning->co);
    }
}

static actstore_error *search_namespace(struct coroutine *co, actstore_error *error)
{
    struct searching *self = (struct searching *)co;
    struct search *search = self->search;
    CO_BEGIN(co);
    CO_AWAIT(co, run_scan(self,
                          (struct scan){.lists = search->searcher->front, .query = search->query}));
    return error;
    CO_END();
}

/* A tier's terms name a namespace, so here it applies none of them. */
static void walk(struct searching *self, struct tier *tier, int64_t since_ms, int64_t upto_ms)
{
    struct query query = query_all(NULL);
    query.since_ms = max_i64(self->search->query.since_ms, since_ms);
    query.upto_ms = min_i64(self->search->query.upto_ms, upto_ms);
    run_scan(self, (struct scan){.tier = tier, .kind = WALK_RECORDS, .query = query});
}

/* The view's trouble costs request units, and never the answer. */
static void judge_local_walk(struct searching *self, actstore_error *error)
{
    struct search *search = self->search;
    if (error || !view_reader_still_holds(self->reader)) {
        search->budget->examined = 0;
        search->verdict.reason = REASON_VIEW_FAILED;
        search->start_over(search);
    } else {
        self->view_from_ms = view_reader_coverage(self->reader)->starts_from_ms;
        search->verdict.complete_from_ms = self->view_from_ms;
        search->verdict.reason =
            self->view_from_ms > search->query.since_ms ? REASON_REMAINDER : REASON_VIEW_COMPLETE;
    }
    actstore_error_free(error);
}

/* A view in Cosmos DB leaves out some namespaces, so only a local view can stand for them all. */
static actstore_error *search_store(struct coroutine *co, actstore_error *error)
{
    struct searching *self = (struct searching *)co;
    struct search *search = self->search;
    struct searcher *searcher = search->searcher;

    CO_BEGIN(co);
    self->view_from_ms = FOREVER_MS;
    if (!mux_facts(searcher->mux).has_local_view) {
        self->check_format.call = co_call(co);
        CO_TRY(co, mux_check_format(searcher->mux, &self->check_format));
    } else if ((self->reader = view_reader_open(searcher->mux, EVERY_NAMESPACE, true))) {
        CO_TRY(co, view_reader_load(self->reader, co_call(co)));
    }
    if (self->reader && view_reader_fresh_local_view(self->reader)) {
        CO_AWAIT(co, walk(self, view_reader_fresh_local_view(self->reader),
                          view_reader_coverage(self->reader)->starts_from_ms, FOREVER_MS));
        judge_local_walk(self, error);
    }
    if (search->end == SEARCH_FINISHED && self->view_from_ms > search->query.since_ms) {
        CO_TRY(co, walk(self, searcher->primary, 0, self->view_from_ms - 1));
    }
    search->sources = reason_source(search->verdict.reason);
    return search->end == SEARCH_FINISHED
               ? NULL
               : error_new(ACTSTORE_TOO_LARGE,
                           "the range has more than %" PRId64 " records (scan.max); shorten it, "
                           "or name a namespace",
                           co->job->runtime->settings->scan_max);
    CO_END();
}

static void end_searching(struct coroutine *co)
{
    struct searching *self = (struct searching *)co;
    scan_free(&self->scan);
    view_reader_close(self->reader);
}

void search_run(struct search *search)
{
    struct query *query = &search->query;
    bool needs_whole = query->detail == DETAIL_FULL || filter_term(query->filter, TERM_GREP);
    query->detail = needs_whole ? DETAIL_FULL : DETAIL_SUMMARY;
    struct searching *self = co_new(sizeof *self, &search->call,
                                    query->ns ? search_namespace : search_store, end_searching);
    if (self) {
        self->search = search;
        co_run(&self->co);
    }
}
