#include "backend/scan.h"

#define LIST_PAGE_ROWS ((size_t)1000)

/* ---- Pages ---- */

/* Both callbacks run from the loop, so they can pass the outcome straight on. */

static void on_walked(struct call *call, actstore_error *error)
{
    struct scan *scan = call->user;
    scan->page = scan->step.walk.rows;
    scan->finished = !error && scan->step.walk.finished;
    scan->page_call.done(&scan->page_call, error);
}

static void on_listed(struct call *call, actstore_error *error)
{
    struct scan *scan = call->user;
    struct rows *rows = &scan->step.list.rows;
    size_t limit = scan->step.list.query.limit;
    if (error) {
        rows_free(rows);
    }
    if (error_is(error, ACTSTORE_TOO_LARGE) && limit > 1) {
        actstore_error_free(error);
        scan->halvings++;
        scan_read_page(scan, scan->page_call);
        return;
    }
    scan->page = *rows;
    scan->finished = !error && rows->count < limit;
    if (rows->count > 0) {
        scan->last = rows->items[rows->count - 1].key;
    }
    scan->page_call.done(&scan->page_call, error);
}

static void list_page(struct scan *scan)
{
    struct store_list *list = &scan->step.list;
    *list = (struct store_list){.call = call_new(scan->page_call.job, on_listed, scan),
                                .query = scan->query};
    list->query.after = scan->last.id[0] ? &scan->last : NULL;
    list->query.limit = LIST_PAGE_ROWS >> scan->halvings;
    list->query.detail = DETAIL_FULL;
    scan->tier->store.ops->list(&scan->tier->store, list);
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
    (scan->in_list_order ? list_page : walk_page)(scan);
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
