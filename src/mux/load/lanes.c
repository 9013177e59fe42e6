#include "mux/load/lanes.h"

#include "mux/load/throttle.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    REVIEW_EVERY_MS = 250,
    RANGE_NAME_SIZE = 17
};

/* The queue of background writes. No namespace holds a bar. */
#define BACKGROUND "|"

struct lane_queue {
    struct table_entry entry;
    TAILQ_HEAD(, lane_write) writes;
    TAILQ_ENTRY(lane_queue) link;
    char ns[];
};

struct lane {
    struct table_entry entry;
    struct lanes *lanes;
    struct table queues;            /* by namespace; none is empty */
    TAILQ_HEAD(, lane_queue) turns; /* all of them but the one below */
    struct lane_queue *background;  /* or NULL */
    struct throttle throttle;
    struct timer timer;
    char name[RANGE_NAME_SIZE];
};

static void pump(struct lane *lane);

static bool is_enabled(const struct lanes *lanes)
{
    return lanes->runtime->settings->lanes;
}

/* Half the connections, so that a range that hangs leaves some for the others. */
static size_t widest_window(const struct lanes *lanes)
{
    return lanes->tier->has.networked ? (size_t)(lanes->runtime->settings->connections + 1) / 2
                                      : SIZE_MAX;
}

static int64_t tick_of(const struct lane *lane)
{
    return runtime_tick(lane->lanes->runtime);
}

static bool is_throttled(const struct lane *lane)
{
    return throttle_lately_refused(&lane->throttle, tick_of(lane));
}

static const char *queue_name(const struct lane_write *write)
{
    if (write->background) {
        return BACKGROUND;
    }
    return is_enabled(write->lane->lanes) ? write->put.record->ns : "";
}

static struct lane *lane_of(struct lanes *lanes, const char *key)
{
    char name[RANGE_NAME_SIZE] = "";
    if (is_enabled(lanes) && lanes->tier->has.partitioned) {
        snprintf(name, sizeof name, "%" PRIx64, lanes->tier->ops->range_of(lanes->tier, key));
    }
    struct table_entry *entry = table_find(&lanes->by_range, name);
    if (entry) {
        return CONTAINER_OF(entry, struct lane, entry);
    }
    struct lane *lane = calloc(1, sizeof *lane);
    if (!lane) {
        return NULL;
    }
    lane->lanes = lanes;
    lane->throttle.window = lane->throttle.widest_window = widest_window(lanes);
    TAILQ_INIT(&lane->turns);
    memcpy(lane->name, name, sizeof name);
    if (!table_add(&lanes->by_range, &lane->entry, lane->name)) {
        free(lane);
        return NULL;
    }
    return lane;
}

static struct lane_queue *queue_of(struct lane *lane, const char *ns)
{
    struct table_entry *entry = table_find(&lane->queues, ns);
    if (entry) {
        return CONTAINER_OF(entry, struct lane_queue, entry);
    }
    size_t size = strlen(ns) + 1;
    struct lane_queue *queue = malloc(sizeof *queue + size);
    if (!queue) {
        return NULL;
    }
    memcpy(queue->ns, ns, size);
    if (!table_add(&lane->queues, &queue->entry, queue->ns)) {
        free(queue);
        return NULL;
    }
    TAILQ_INIT(&queue->writes);
    if (strcmp(ns, BACKGROUND) == 0) {
        lane->background = queue;
    } else {
        TAILQ_INSERT_TAIL(&lane->turns, queue, link);
    }
    return queue;
}

/* Returns whether the write's queue still exists. */
static bool dequeue(struct lane_write *write)
{
    struct lane_queue *queue = write->queue;
    TAILQ_REMOVE(&queue->writes, write, link);
    if (!TAILQ_EMPTY(&queue->writes)) {
        return true;
    }
    if (write->background) {
        write->lane->background = NULL;
    } else {
        TAILQ_REMOVE(&write->lane->turns, queue, link);
    }
    table_remove(&write->lane->queues, &queue->entry);
    free(queue);
    return false;
}

static void on_queue_left(struct call *call, actstore_error *why)
{
    struct lane_write *write = call->user;
    dequeue(write);
    if (error_is(why, ACTSTORE_TIMEOUT) && is_throttled(write->lane)) {
        actstore_error_free(why);
        why =
            error_new(ACTSTORE_THROTTLED, "Cosmos DB kept throttling writes until the deadline; "
                                          "raise the container's throughput or write more slowly");
    }
    call_finish(call, why);
}

static void on_sent(struct call *call, actstore_error *error);

static void send_write(struct lane_write *write)
{
    struct store *store = &write->lane->lanes->tier->store;
    write->attempt = job_child(write->call.job, FOREVER_MS);
    write->attempt.no_throttle_retry = true;
    write->put.call = call_new(&write->attempt, on_sent, write);
    store->ops->put(store, &write->put);
}

static void on_turn(struct call *call, actstore_error *error)
{
    struct lane_write *write = call->user;
    if (error || write->recalled) {
        call_finish(&write->call, error);
    } else {
        send_write(write);
    }
}

static void enqueue(struct lane_write *write, bool at_head)
{
    struct lane *lane = write->lane;
    write->queue = queue_of(lane, queue_name(write));
    if (!write->queue) {
        call_finish(&write->call, error_no_memory());
        return;
    }
    if (at_head) {
        TAILQ_INSERT_HEAD(&write->queue->writes, write, link);
    } else {
        TAILQ_INSERT_TAIL(&write->queue->writes, write, link);
    }
    write->put.call = call_new(write->call.job, on_turn, write);
    call_wait(&write->put.call, on_queue_left);
}

/* Recalls unwanted writes from the head of the queue. Returns the first wanted one, or NULL if
 * the queue is gone. */
static struct lane_write *review(struct lane *lane, struct lane_queue *queue)
{
    int64_t tick = tick_of(lane);
    for (bool exists = true; exists;) {
        struct lane_write *write = TAILQ_FIRST(&queue->writes);
        if (!write->still_wanted ||
            write->still_wanted(write, tick - write->queued_tick, is_throttled(lane))) {
            return write;
        }
        write->recalled = true;
        exists = dequeue(write);
        call_finish(&write->put.call, NULL);
    }
    return NULL;
}

static void on_tick(struct timer *timer)
{
    struct lane *lane = CONTAINER_OF(timer, struct lane, timer);
    struct lane_queue *next = NULL;
    for (struct lane_queue *queue = TAILQ_FIRST(&lane->turns); queue; queue = next) {
        next = TAILQ_NEXT(queue, link);
        review(lane, queue);
    }
    pump(lane);
}

static int64_t next_wait_ms(const struct lane *lane)
{
    return TAILQ_EMPTY(&lane->turns) ? throttle_background_wait_ms(&lane->throttle, tick_of(lane))
                                     : throttle_wait_ms(&lane->throttle, true, tick_of(lane));
}

static struct lane_queue *take_turn(struct lane *lane)
{
    struct lane_queue *queue = TAILQ_FIRST(&lane->turns);
    if (!queue) {
        return lane->background;
    }
    TAILQ_REMOVE(&lane->turns, queue, link);
    TAILQ_INSERT_TAIL(&lane->turns, queue, link);
    return queue;
}

static void pump(struct lane *lane)
{
    int64_t wait_ms = 0;
    while (lane->queues.count > 0 && (wait_ms = next_wait_ms(lane)) == 0) {
        struct lane_write *write = review(lane, take_turn(lane));
        if (write) {
            dequeue(write);
            throttle_sent(&lane->throttle, tick_of(lane));
            if (write->background) {
                throttle_background_sent(&lane->throttle, tick_of(lane));
            }
            call_finish(&write->put.call, NULL);
        }
    }
    if (wait_ms > 0 && (wait_ms < REVIEW_EVERY_MS || !timer_running(&lane->timer))) {
        timer_start(lane->lanes->runtime->loop, &lane->timer, min_i64(wait_ms, REVIEW_EVERY_MS),
                    on_tick);
    }
}

static void on_sent(struct call *call, actstore_error *error)
{
    struct lane_write *write = call->user;
    struct lane *lane = write->lane;
    if (error_is(error, ACTSTORE_THROTTLED)) {
        throttle_refused(&lane->throttle, error->retry_after_ms, tick_of(lane));
        actstore_error_free(error);
        enqueue(write, true);
    } else {
        throttle_answered(&lane->throttle, tick_of(lane));
        call_finish(&write->call, error);
    }
    pump(lane);
}

void lanes_write(struct lanes *lanes, const char *key, struct lane_write *write)
{
    struct lane *lane = write->lane = lane_of(lanes, key);
    write->recalled = false;
    write->background = write->background && lanes->tier->has.metered && is_enabled(lanes);
    write->queued_tick = runtime_tick(lanes->runtime);
    if (!lane) {
        call_finish(&write->call, error_no_memory());
    } else if (!write->background && !table_find(&lane->queues, queue_name(write)) &&
               throttle_wait_ms(&lane->throttle, false, write->queued_tick) == 0) {
        throttle_sent(&lane->throttle, write->queued_tick);
        send_write(write);
    } else {
        enqueue(write, false);
        pump(lane);
    }
}

bool lanes_throttled(struct lanes *lanes, const char *key)
{
    const struct lane *lane = lane_of(lanes, key);
    return lane && is_throttled(lane);
}

static void release_lane(struct table_entry *entry)
{
    struct lane *lane = CONTAINER_OF(entry, struct lane, entry);
    timer_stop(lane->lanes->runtime->loop, &lane->timer);
    table_free(&lane->queues, NULL);
    free(lane);
}

void lanes_free(struct lanes *lanes)
{
    table_free(&lanes->by_range, release_lane);
}
