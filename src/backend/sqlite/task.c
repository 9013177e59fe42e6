#include "backend/sqlite/task.h"

#include "backend/sqlite/failure.h"
#include "backend/sqlite/transaction.h"
#include "base/backoff.h"

#include <stdlib.h>

enum {
    /* A group ends at either bound, so that it holds up neither reads nor other processes long. */
    GROUP_WRITES = 1024,
    GROUP_BYTES = 4 << 20,
    /* SQLite's lock has no queue. A writer that has kept it for TURN_MS therefore leaves it alone
     * for YIELD_MS, which is longer than the others wait between their tries. */
    RETRY_MS = 2,
    YIELD_MS = 3,
    TURN_MS = 100
};

static struct runtime *runtime_of(const struct task *task)
{
    return task->tier->database->runtime;
}

static int64_t retry_delay_ms(struct runtime *runtime)
{
    return jitter_ms(1, RETRY_MS, runtime_random(runtime));
}

static void end(struct task *task, actstore_error *error)
{
    sliced_read_end(&task->sliced);
    if (error && task->rows) {
        rows_free(task->rows);
    }
    struct runtime *runtime = runtime_of(task);
    struct tier_metrics *metrics = &runtime->metrics.tiers[task->tier->id];
    metrics->requests++;
    metrics->failures +=
        error && !error_is(error, ACTSTORE_NOT_FOUND) && !error_is(error, ACTSTORE_CONFLICT);
    histogram_add(&metrics->latency, latency_bounds_ms, runtime_tick(runtime) - task->started_tick);
    struct call *request = task->request;
    free(task);
    request->done(request, error);
}

static void on_step_ended(struct call *wait, actstore_error *error);

static void on_slice_due(struct call *wait, actstore_error *error)
{
    struct task *task = wait->user;
    if (error) {
        end(task, error_context(error, "in a long read"));
        return;
    }
    wait->done = on_step_ended;
    task->unfinished = false;
    task_read(task, task->step);
}

static void await_slice(struct task *task)
{
    task->wait.done = on_slice_due;
    sliced_read_wait(&task->sliced, &task->wait);
}

static void on_step_ended(struct call *wait, actstore_error *error)
{
    struct task *task = wait->user;
    if (error || !task->unfinished) {
        end(task, error);
        return;
    }
    await_slice(task);
}

void task_finish(struct task *task, actstore_error *error)
{
    call_finish(&task->wait, error);
}

static void conclude_step(struct task *task, actstore_error *error)
{
    void (*then)(struct task *) = task->then;
    task->then = NULL;
    if (then && !error) {
        then(task);
    } else {
        task_finish(task, error);
    }
}

static void dequeue(struct task *task)
{
    if (task->queued) {
        TAILQ_REMOVE(&task->tier->database->writes, task, link);
        task->queued = false;
    }
}

static void on_interrupted(struct call *wait, actstore_error *why)
{
    struct task *task = wait->user;
    dequeue(task);
    timer_stop(runtime_of(task)->loop, &task->retry);
    if (error_is(why, ACTSTORE_TIMEOUT)) {
        why = failure_in_file(task->tier->database, error_context(why, "waiting for its lock"));
    }
    task_finish(task, why);
}

static void on_write_due(struct timer *timer)
{
    struct task *task = CONTAINER_OF(timer, struct task, retry);
    task_write(task, task->step);
}

void task_write_later(struct task *task, task_step *step)
{
    task->step = step;
    call_wait(&task->wait, on_interrupted);
    timer_yield(runtime_of(task)->loop, &task->retry, on_write_due);
}

static void on_read_due(struct timer *timer)
{
    struct task *task = CONTAINER_OF(timer, struct task, retry);
    task_read(task, task->step);
}

/* A damaged local view is replaced when the next transaction begins, so trying again will help. */
static bool met_damage(const struct database *database, const actstore_error *error)
{
    return error && database->view_file && database->view_file->is_damaged;
}

void task_read(struct task *task, task_step *step)
{
    struct database *database = task->tier->database;
    task->step = step;
    actstore_error *error = transaction_begin_read(database);
    bool locked_out = error_is(error, ACTSTORE_BUSY);
    error = error ? error : step(task);
    transaction_end(database);
    /* The rows that a read has gathered so far cannot be joined to those of a new file. */
    if (locked_out || (met_damage(database, error) && !task->rows)) {
        actstore_error_free(error);
        call_wait(&task->wait, on_interrupted);
        timer_start(runtime_of(task)->loop, &task->retry, retry_delay_ms(runtime_of(task)),
                    on_read_due);
        return;
    }
    sliced_read_pause(&task->sliced);
    conclude_step(task, error);
}

void task_read_in_slices(struct task *task, const char *ns, task_step *step)
{
    task->step = step;
    if (sliced_read_begin(&task->sliced, &task->tier->database->slicer, task->request->job, ns)) {
        task_read(task, step);
    } else {
        await_slice(task);
    }
}

/* Runs writes from the head of the queue, counting them in *count, and commits. */
static actstore_error *write_group(struct database *database, size_t *count)
{
    for (struct task *task = TAILQ_FIRST(&database->writes);
         task && *count < GROUP_WRITES && database->bytes_written < GROUP_BYTES;
         task = TAILQ_NEXT(task, link)) {
        ++*count;
        actstore_error *error = task->step(task);
        if (error && !error_is(error, ACTSTORE_CONFLICT)) {
            return error;
        }
        task->outcome = error;
    }
    return transaction_commit(database);
}

/* A failure overrides a conflict too, which may have been with a write of the same group. */
static void conclude_group(struct database *database, size_t count, const actstore_error *failure)
{
    for (; count > 0 && !TAILQ_EMPTY(&database->writes); count--) {
        struct task *task = TAILQ_FIRST(&database->writes);
        dequeue(task);
        actstore_error *error = task->outcome;
        task->outcome = NULL;
        if (failure) {
            actstore_error_free(error);
            error = error_copy(failure);
        }
        conclude_step(task, error);
    }
}

static void count_time_held(struct database *database, int64_t locked_tick)
{
    if (locked_tick - database->released_tick >= YIELD_MS) {
        database->held_ms = 0;
    }
    database->released_tick = runtime_tick(database->runtime);
    database->held_ms += database->released_tick - locked_tick;
}

static void on_commit_due(struct timer *timer);

static void schedule_commit(struct database *database)
{
    if (!TAILQ_EMPTY(&database->writes) && !timer_running(&database->commit_timer)) {
        int64_t delay_ms = 0;
        if (database->held_ms >= TURN_MS) {
            delay_ms = database->released_tick + YIELD_MS - runtime_tick(database->runtime);
        }
        timer_start(database->runtime->loop, &database->commit_timer, delay_ms, on_commit_due);
    }
}

static void on_commit_due(struct timer *timer)
{
    struct database *database = CONTAINER_OF(timer, struct database, commit_timer);
    struct runtime *runtime = database->runtime;
    if (TAILQ_EMPTY(&database->writes)) {
        return;
    }
    int64_t locked_tick = runtime_tick(runtime);
    actstore_error *error = transaction_begin_write(database);
    bool locked_out = error_is(error, ACTSTORE_BUSY);
    size_t count = error ? SIZE_MAX : 0;
    error = error ? error : write_group(database, &count);
    transaction_end(database);
    if (locked_out || met_damage(database, error)) {
        timer_start(runtime->loop, timer, retry_delay_ms(runtime), on_commit_due);
    } else {
        count_time_held(database, locked_tick);
        conclude_group(database, count, error);
        schedule_commit(database);
    }
    actstore_error_free(error);
}

void task_write(struct task *task, task_step *step)
{
    task->step = step;
    task->queued = true;
    TAILQ_INSERT_TAIL(&task->tier->database->writes, task, link);
    call_wait(&task->wait, on_interrupted);
    schedule_commit(task->tier->database);
}

void *task_new(struct store *store, struct call *request, size_t size)
{
    actstore_error *error = job_check(request->job);
    struct task *task = error ? NULL : calloc(1, size);
    if (!task) {
        call_finish(request, error ? error : error_no_memory());
        return NULL;
    }
    task->tier = sqlite_tier_of(store);
    task->request = request;
    task->asked_ms = runtime_wall_ms(request->job->runtime);
    task->wait = call_new(request->job, on_step_ended, task);
    task->started_tick = runtime_tick(request->job->runtime);
    return task;
}

void task_start_read(struct store *store, struct call *request, task_step *step)
{
    struct task *task = task_new(store, request, sizeof *task);
    if (task) {
        task_read(task, step);
    }
}

void task_start_write(struct store *store, struct call *request, task_step *step)
{
    struct task *task = task_new(store, request, sizeof *task);
    if (task) {
        task_write(task, step);
    }
}
