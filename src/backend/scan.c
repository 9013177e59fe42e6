#include "backend/scan.h"

static void advance(struct scan *scan);

static void on_batch(struct call *call, actstore_error *error)
{
    struct scan *scan = call->user;
    if (error) {
        call_finish(&scan->call, error);
    } else {
        advance(scan);
    }
}

static void advance(struct scan *scan)
{
    const struct rows *rows = &scan->walk.rows;
    scan->row = scan->next < rows->count ? &rows->items[scan->next++] : NULL;
    actstore_error *error = job_check(scan->call.job);
    if (error || scan->row || scan->walk.finished) {
        call_finish(&scan->call, error);
        return;
    }
    struct runtime *runtime = scan->call.job->runtime;
    rows_free(&scan->walk.rows);
    scan->next = 0;
    scan->read_tick = runtime_tick(runtime);
    scan->batch_job = job_child(scan->call.job, runtime->settings->timeout_ms);
    scan->walk = (struct tier_walk){.call = call_new(&scan->batch_job, on_batch, scan),
                                    .kind = scan->kind,
                                    .query = &scan->query,
                                    .generation = scan->generation,
                                    .position = &scan->position};
    scan->tier->ops->walk(scan->tier, &scan->walk);
}

void scan_next(struct scan *scan, struct call call)
{
    scan->call = call;
    advance(scan);
}

void scan_free(struct scan *scan)
{
    rows_free(&scan->walk.rows);
    buffer_free(&scan->position);
    *scan = (struct scan){0};
}
