/* Gives each request the transaction that it needs, without ever sleeping on a lock.
 *
 * A read runs at once, on one snapshot, or if it is long in slices (slices.h).
 *
 * A commit waits for the disk, and one for each put would be
 * slow. So writes queue, and those of one loop turn share a commit (group commit). None is reported
 * before that commit is durable, and if the commit fails they all do.
 *
 * Other processes may use the file too. SQLite's busy handler would sleep on the I/O thread and
 * hold up every other request, so whatever meets a lock is tried again from a timer. The wait for
 * the disk itself does block the thread; the bounds on a group limit for how long. */
#pragma once

#include "backend/sqlite/database.h"

struct task;

/* Runs in a transaction, with the tier's state and the database's now_ms loaded. A write that
 * fails with ACTSTORE_CONFLICT has changed nothing; any other error fails its whole group. */
typedef actstore_error *task_step(struct task *task);

struct task {
    struct sqlite_tier *tier;
    struct call *request;
    /* A step sets this to go on, instead of finishing, once its transaction has succeeded. It must
     * call one of the functions that read, write or finish. */
    void (*then)(struct task *task);
    int64_t asked_ms; /* by the machine's clock */
    int64_t carried;  /* for a step to hand to `then` or the next step */

    /* For a read in slices. A step that has spent its slice sets `unfinished`, and is run again. */
    struct sliced_read sliced;
    bool unfinished;
    struct rows *rows; /* NULL, or what it has gathered, which a failure frees */

    /* Private to task.c. */
    task_step *step;
    struct call wait; /* stands in for `request`, so that an interruption can find the task */
    struct timer retry;
    actstore_error *outcome;
    int64_t started_tick;
    bool queued;
    TAILQ_ENTRY(task) link;
};

/* Makes a zeroed struct of `size` bytes that begins with a task, for task_read or task_write. If
 * the request cannot begin, this fails it and returns NULL. */
void *task_new(struct store *store, struct call *request, size_t size);
/* These two begin a request that needs only a plain task. */
void task_start_read(struct store *store, struct call *request, task_step *step);
void task_start_write(struct store *store, struct call *request, task_step *step);

void task_read(struct task *task, task_step *step);
/* `ns` is the namespace whose turns it takes, or NULL. */
void task_read_in_slices(struct task *task, const char *ns, task_step *step);
void task_write(struct task *task, task_step *step);
/* The same, once the loop has served whatever arrived during the last commit. */
void task_write_later(struct task *task, task_step *step);
void task_finish(struct task *task, actstore_error *error);
