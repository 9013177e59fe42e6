/* A semaphore that is fair between owners: it hands out a limited number of turns at something,
 * such as connections.
 *
 * With one line for everybody, a namespace that asks for 10,000 turns would make the next one wait
 * for all of them. So each owner (job.owner) has a line of its own, and the lines are served in
 * rotation. An owner can also be held to a share of the turns, which matters where one turn may
 * last long. For the I/O thread only. */
#pragma once

#include "base/table.h"
#include "io/call.h"

struct fair_queue {
    /* Both may change at any time, and count from the next turn that is asked for or ends. */
    size_t capacity;
    size_t share; /* the most turns of one owner; 0 for no limit, and then it stays 0 */

    /* Private to fair_queue.c. */
    size_t held;
    struct table lines;
    TAILQ_HEAD(, fair_line) rotation; /* the lines that have somebody waiting */
};

/* Zero-initialised is neither held nor waited for. */
struct turn {
    bool held;

    /* Private to fair_queue.c. */
    struct call call;
    struct fair_queue *queue;
    struct fair_line *line;
    TAILQ_ENTRY(turn) link;
};

void fair_queue_init(struct fair_queue *queue, size_t capacity, size_t share);
/* Only when no turn is held or waited for. */
void fair_queue_free(struct fair_queue *queue);

static inline bool fair_queue_has_waiters(const struct fair_queue *queue)
{
    return !TAILQ_EMPTY(&queue->rotation);
}

/* Takes a turn if that needs no wait. */
bool turn_try(struct turn *turn, struct fair_queue *queue, const struct job *job);
/* Finishes `call` once the turn is held. An urgent one goes ahead of all owners. The wait does not
 * count against the job's patience. */
void turn_wait(struct turn *turn, struct fair_queue *queue, bool urgent, struct call call);
/* Gives the turn back, if it is held. */
void turn_end(struct turn *turn);
