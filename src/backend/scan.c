#include "backend/scan.h"

/* A list's limit follows the size of the records, so that a page has about PAGE_BYTES. One that
 * turns out to pass MOST_PAGE_BYTES is given up and asked for again, with a lower limit. */
#define FIRST_PAGE_ROWS ((size_t)1000)
#define MOST_PAGE_ROWS ((size_t)2000)
#define PAGE_BYTES ((size_t)4 << 20)
#define MOST_PAGE_BYTES ((size_t)16 << 20)
#define PAGE_GROWTH 4
#define GENEROUS_ROW_BYTES ((size_t)4 << 10)

/* ---- Pages ---- */

/* Both callbacks run from the loop, so they can pass the outcome straight on. */

static void on_walked(struct call *call, actstore_error *error)
{
    struct scan *scan = call->user;
    scan->page = scan->step.walk.rows;
    scan->finished = !error && scan->step.walk.finished;
    scan->page_call.done(&scan->page_call, error);
}

static size_t most_page_bytes(const struct scan *scan)
{
    size_t callers = scan->query.max_bytes;
    return callers ? min_size(callers, MOST_PAGE_BYTES) : MOST_PAGE_BYTES;
}

static void take_list(struct scan *scan, const struct store_list *list)
{
    const struct rows *rows = &list->rows;
    int32_t source = reason_source(list->verdict.reason);
    if (!scan->sources || source & ACTSTORE_PRIMARY) {
        scan->verdict = list->verdict;
    }
    scan->sources |= source;
    scan->query.has_had_round = list->verdict.has_had_round;
    scan->page = *rows;
    scan->finished = rows->count < list->query.limit;
    if (rows->count > 0) {
        size_t bytes = min_size(PAGE_BYTES, most_page_bytes(scan) / 2);
        size_t fitting = bytes / (rows_footprint(rows) / rows->count) + 1;
        scan->list_rows = min_size(fitting, min_size(PAGE_GROWTH * rows->count, MOST_PAGE_ROWS));
        scan->last = rows->items[rows->count - 1].key;
    }
}

static void on_listed(struct call *call, actstore_error *error)
{
    struct scan *scan = call->user;
    if (error) {
        rows_free(&scan->step.list.rows);
    } else {
        take_list(scan, &scan->step.list);
    }
    if (error_is(error, ACTSTORE_TOO_LARGE) && scan->list_rows > 1) {
        actstore_error_free(error);
        scan->list_rows = (scan->list_rows + PAGE_GROWTH - 1) / PAGE_GROWTH;
        scan_read_page(scan, scan->page_call);
        return;
    }
    scan->page_call.done(&scan->page_call, error);
}

static void list_page(struct scan *scan)
{
    if (scan->list_rows == 0) {
        scan->list_rows = min_size(scan->query.limit ? scan->query.limit : FIRST_PAGE_ROWS,
                                   most_page_bytes(scan) / GENEROUS_ROW_BYTES + 1);
    }
    if (scan->most_rows) {
        scan->list_rows = min_size(scan->list_rows, scan->most_rows);
    }
    struct store_list *list = &scan->step.list;
    *list = (struct store_list){.call = call_new(scan->page_call.job, on_listed, scan),
                                .query = scan->query};
    list->query.after = scan->last.id[0] ? &scan->last : scan->query.after;
    list->query.skip = 0;
    list->query.limit = scan->list_rows;
    list->query.max_bytes = scan->list_rows > 1 ? most_page_bytes(scan) : scan->query.max_bytes;
    scan->lists->ops->list(scan->lists, list);
}

static void walk_page(struct scan *scan)
{
    scan->step.walk = (struct tier_walk){.call = call_new(scan->page_call.job, on_walked, scan),
                                         .kind = scan->kind,
                                         .query = &scan->query,
                                         .generation = scan->generation,
                                         .position = &scan->position};
    scan->tier->ops->walk(scan->tier, &scan->step.walk);
}

void scan_read_page(struct scan *scan, struct call call)
{
    rows_free(&scan->page);
    scan->next = 0;
    scan->page_call = call;
    scan->read_tick = runtime_tick(call.job->runtime);
    (scan->lists ? list_page : walk_page)(scan);
}

/* ---- Rows ---- */

static void on_page(struct call *call, actstore_error *error)
{
    struct scan *scan = call->user;
    if (error) {
        call_finish(&scan->row_call, error);
    } else {
        scan_next(scan, scan->row_call);
    }
}

void scan_next(struct scan *scan, struct call call)
{
    scan->row_call = call;
    scan->row = NULL;
    actstore_error *error = job_check(call.job);
    if (!error && scan_needs_page(scan)) {
        scan->page_job = job_child(call.job, call.job->runtime->settings->timeout_ms);
        scan_read_page(scan, call_new(&scan->page_job, on_page, scan));
        return;
    }
    if (!error && scan->next < scan->page.count) {
        scan->row = &scan->page.items[scan->next++];
    }
    call_finish(&scan->row_call, error);
}

void scan_free(struct scan *scan)
{
    rows_free(&scan->page);
    buffer_free(&scan->position);
    *scan = (struct scan){0};
}
