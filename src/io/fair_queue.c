#include "io/fair_queue.h"

#include <stdlib.h>

/* No owner has this name, since no namespace holds a bar. */
#define URGENT "|"

/* It exists while its owner waits, or holds turns that count against a share. */
struct fair_line {
    struct table_entry entry;
    size_t held;
    TAILQ_HEAD(, turn) waiting;
    TAILQ_ENTRY(fair_line) link;
    char owner[];
};

void fair_queue_init(struct fair_queue *queue, size_t capacity, size_t share)
{
    *queue = (struct fair_queue){.capacity = capacity, .share = share};
    TAILQ_INIT(&queue->rotation);
}

void fair_queue_free(struct fair_queue *queue)
{
    table_free(&queue->lines, NULL);
}

static const char *owner_of(const struct job *job)
{
    return job->owner ? job->owner : "";
}

/* NULL without memory. */
static struct fair_line *line_of(struct fair_queue *queue, const char *owner)
{
    struct table_entry *entry = table_find(&queue->lines, owner);
    if (entry) {
        return CONTAINER_OF(entry, struct fair_line, entry);
    }
    size_t size = strlen(owner) + 1;
    struct fair_line *line = malloc(sizeof *line + size);
    if (!line) {
        return NULL;
    }
    line->held = 0;
    TAILQ_INIT(&line->waiting);
    memcpy(line->owner, owner, size);
    if (!table_add(&queue->lines, &line->entry, line->owner)) {
        free(line);
        return NULL;
    }
    return line;
}

static void free_if_unused(struct fair_queue *queue, struct fair_line *line)
{
    if (line->held == 0 && TAILQ_EMPTY(&line->waiting)) {
        table_remove(&queue->lines, &line->entry);
        free(line);
    }
}

static bool has_room(const struct fair_queue *queue, const struct fair_line *line)
{
    return queue->share == 0 || line->held < queue->share;
}

static void take(struct turn *turn, struct fair_queue *queue, struct fair_line *line)
{
    turn->held = true;
    turn->queue = queue;
    turn->line = queue->share ? line : NULL;
    queue->held++;
    if (turn->line) {
        line->held++;
    }
}

static void join_rotation(struct fair_queue *queue, struct fair_line *line)
{
    if (strcmp(line->owner, URGENT) == 0) {
        TAILQ_INSERT_HEAD(&queue->rotation, line, link);
    } else {
        TAILQ_INSERT_TAIL(&queue->rotation, line, link);
    }
}

/* A line that is passed over holds a turn, so no more than `capacity` of them are. */
static void hand_out(struct fair_queue *queue)
{
    while (queue->held < queue->capacity) {
        struct fair_line *line = TAILQ_FIRST(&queue->rotation);
        while (line && !has_room(queue, line)) {
            line = TAILQ_NEXT(line, link);
        }
        if (!line) {
            return;
        }
        struct turn *turn = TAILQ_FIRST(&line->waiting);
        TAILQ_REMOVE(&line->waiting, turn, link);
        TAILQ_REMOVE(&queue->rotation, line, link);
        if (!TAILQ_EMPTY(&line->waiting)) {
            join_rotation(queue, line);
        }
        take(turn, queue, line);
        free_if_unused(queue, line);
        call_finish(&turn->call, NULL);
    }
}

bool turn_try(struct turn *turn, struct fair_queue *queue, const struct job *job)
{
    hand_out(queue);
    if (queue->held >= queue->capacity) {
        return false;
    }
    struct fair_line *line = queue->share ? line_of(queue, owner_of(job)) : NULL;
    if (queue->share && (!line || !has_room(queue, line))) {
        return false;
    }
    take(turn, queue, line);
    return true;
}

static void on_interrupted(struct call *call, actstore_error *why)
{
    struct turn *turn = CONTAINER_OF(call, struct turn, call);
    struct fair_line *line = turn->line;
    TAILQ_REMOVE(&line->waiting, turn, link);
    if (TAILQ_EMPTY(&line->waiting)) {
        TAILQ_REMOVE(&turn->queue->rotation, line, link);
    }
    free_if_unused(turn->queue, line);
    call_finish(call, why);
}

void turn_wait(struct turn *turn, struct fair_queue *queue, bool urgent, struct call call)
{
    struct fair_line *line = line_of(queue, urgent ? URGENT : owner_of(call.job));
    *turn = (struct turn){.call = call, .queue = queue, .line = line};
    if (!line) {
        call_finish(&turn->call, error_no_memory());
        return;
    }
    if (TAILQ_EMPTY(&line->waiting)) {
        join_rotation(queue, line);
    }
    TAILQ_INSERT_TAIL(&line->waiting, turn, link);
    call_wait_in_line(&turn->call, on_interrupted);
    hand_out(queue);
}

void turn_end(struct turn *turn)
{
    if (!turn->held) {
        return;
    }
    turn->held = false;
    turn->queue->held--;
    if (turn->line) {
        turn->line->held--;
        free_if_unused(turn->queue, turn->line);
    }
    hand_out(turn->queue);
}
