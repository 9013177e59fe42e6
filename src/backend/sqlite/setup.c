/* The tables come with the file. A tier exists once its default TTL is recorded. */
#include "backend/sqlite/expiry.h"
#include "backend/sqlite/operations.h"
#include "backend/sqlite/task.h"

enum {
    PURGE_ROWS = 4096,
    PURGE_BYTES = 8 << 20
};

static void change_ttl(struct task *task);

/* Whether the request has a TTL to record; if not, it is answered. */
static bool wants_change(const struct sqlite_tier *tier, struct tier_setup *setup)
{
    int64_t ttl_ms = tier->state.ttl_ms;
    setup->existed = ttl_ms != SETTING_UNSET;
    if (setup->existed ? setup->change_ttl && setup->ttl_ms != ttl_ms : setup->create) {
        return true;
    }
    setup->ttl_ms = setup->existed ? ttl_ms : 0;
    return false;
}

static actstore_error *change_step(struct task *task)
{
    struct tier_setup *setup = CONTAINER_OF(task->request, struct tier_setup, call);
    struct sqlite_tier *tier = task->tier;
    if (!wants_change(tier, setup)) {
        return NULL;
    }
    /* A longer TTL would revive the primary's expired rows, so those go first, a commit at a time.
     */
    bool more = false;
    actstore_error *error = NULL;
    if (tier->id == TIER_PRIMARY && (setup->ttl_ms == 0 || setup->ttl_ms > tier->state.ttl_ms)) {
        error = expiry_purge(tier, PURGE_ROWS, PURGE_BYTES, &more);
    }
    if (more) {
        task->then = change_ttl;
    } else {
        tier->state.ttl_ms = setup->ttl_ms;
    }
    tier->database->rows_written++;
    return error;
}

static void change_ttl(struct task *task)
{
    task_write(task, change_step);
}

/* Most setups change nothing, and must then work on a read-only file. */
static actstore_error *inspect_step(struct task *task)
{
    if (wants_change(task->tier, CONTAINER_OF(task->request, struct tier_setup, call))) {
        task->then = change_ttl;
    }
    return NULL;
}

void sqlite_setup(struct tier *tier, struct tier_setup *setup)
{
    task_start_read(&tier->store, &setup->call, inspect_step);
}
