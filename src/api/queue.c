#include "api/queue.h"

#include "base/fork.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Nothing else bounds the log of a store whose queue is not read. */
#define MAX_WAITING_LOGS 1024

struct envelope {
    actstore_event event;
    actstore_queue *queue;
    struct envelope *next;
    char message[];
};

struct actstore_queue {
    uint64_t generation; /* see fork_generation. An inherited queue is never touched beyond this. */
    atomic_size_t holders; /* the caller, and each envelope that is yet to be posted */
    struct envelope *lent; /* to the thread that takes events */
    /* Holds a byte while events wait. Some loops, such as Node's, can watch a pipe but no eventfd,
     * and watch it by reading. So the byte may be gone before we look for it. */
    int pipe[2];

    pthread_mutex_t lock;
    /* Guarded by `lock`. */
    struct envelope *first;
    struct envelope *last;
    size_t waiting_logs;
};

static actstore_error *queue_new(actstore_queue **out)
{
    actstore_queue *queue = calloc(1, sizeof *queue);
    if (!queue) {
        return error_no_memory();
    }
    if (pipe2(queue->pipe, O_CLOEXEC | O_NONBLOCK) != 0) {
        actstore_error *error =
            error_new(ACTSTORE_UNAVAILABLE, "cannot make a queue's pipe: %s", strerror(errno));
        free(queue);
        return error;
    }
    queue->generation = fork_generation();
    atomic_init(&queue->holders, 1);
    pthread_mutex_init(&queue->lock, NULL);
    *out = queue;
    return NULL;
}

actstore_status actstore_queue_new(actstore_queue **out, actstore_error **error)
{
    if (out) {
        *out = NULL;
    }
    return error_deliver(out ? queue_new(out) : error_null_argument(), error);
}

static actstore_error *check_owner(const actstore_queue *queue)
{
    if (!queue) {
        return error_null_argument();
    }
    return queue->generation == fork_generation()
               ? NULL
               : error_new(ACTSTORE_MISUSE,
                           "this queue was made before a fork; make a new one in the child");
}

int actstore_queue_fd(const actstore_queue *queue)
{
    return queue && queue->generation == fork_generation() ? queue->pipe[0] : -1;
}

static void free_posted(struct envelope *envelope)
{
    if (envelope) {
        actstore_result_free(envelope->event.result);
        actstore_error_free(envelope->event.error);
        free(envelope);
    }
}

void actstore_queue_free(actstore_queue *queue)
{
    if (actstore_queue_fd(queue) < 0 || atomic_fetch_sub(&queue->holders, 1) > 1) {
        return;
    }
    free_posted(queue->lent);
    for (struct envelope *envelope; (envelope = queue->first);) {
        queue->first = envelope->next;
        free_posted(envelope);
    }
    close(queue->pipe[0]);
    close(queue->pipe[1]);
    pthread_mutex_destroy(&queue->lock);
    free(queue);
}

actstore_error *envelope_new(actstore_queue *queue, const char *message, struct envelope **out)
{
    *out = NULL;
    actstore_error *error = check_owner(queue);
    if (error) {
        return error;
    }
    size_t length = message ? strlen(message) : 0;
    struct envelope *envelope = calloc(1, sizeof *envelope + length + 1);
    if (!envelope) {
        return error_no_memory();
    }
    memcpy(envelope->message, message ? message : "", length + 1);
    envelope->queue = queue;
    queue->holders++;
    *out = envelope;
    return NULL;
}

void envelope_free(struct envelope *envelope)
{
    if (envelope) {
        actstore_queue_free(envelope->queue);
        free(envelope);
    }
}

void envelope_post(struct envelope *envelope, actstore_event event)
{
    actstore_queue *queue = envelope->queue;
    bool is_log = event.kind == ACTSTORE_EVENT_LOG;
    envelope->event = event;
    envelope->event.message = envelope->message;
    pthread_mutex_lock(&queue->lock);
    if (is_log && queue->waiting_logs == MAX_WAITING_LOGS) {
        free_posted(envelope);
    } else {
        if (queue->first) {
            queue->last->next = envelope;
        } else {
            queue->first = envelope;
            (void)!write(queue->pipe[1], "", 1);
        }
        queue->last = envelope;
        queue->waiting_logs += is_log;
    }
    pthread_mutex_unlock(&queue->lock);
    actstore_queue_free(queue);
}

static struct envelope *take_first(actstore_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    struct envelope *envelope = queue->first;
    if (envelope) {
        queue->first = envelope->next;
        queue->waiting_logs -= envelope->event.kind == ACTSTORE_EVENT_LOG;
        if (!queue->first) {
            char byte;
            (void)!read(queue->pipe[0], &byte, 1);
        }
    }
    pthread_mutex_unlock(&queue->lock);
    return envelope;
}

actstore_status actstore_queue_next(actstore_queue *queue, int64_t wait_ms, actstore_event **event,
                                    actstore_error **error)
{
    if (!event) {
        return error_deliver(error_null_argument(), error);
    }
    *event = NULL;
    actstore_error *refusal = check_owner(queue);
    if (refusal) {
        return error_deliver(refusal, error);
    }
    free_posted(queue->lent);
    queue->lent = take_first(queue);
    if (!queue->lent && wait_ms != 0) {
        struct pollfd readable = {.fd = queue->pipe[0], .events = POLLIN};
        (void)poll(&readable, 1, wait_ms < 0 ? -1 : (int)min_i64(wait_ms, INT_MAX));
        queue->lent = take_first(queue);
    }
    *event = queue->lent ? &queue->lent->event : NULL;
    return error_deliver(NULL, error);
}
