/* A Kafka topic as a source.
 *
 * librdkafka's consumer blocks, so the loop talks to it in exchanges, one at a time. An exchange
 * commits offsets, may ask where the partitions end, and may read. A member that cannot take more
 * messages must still exchange now and then, or the group would take it for dead.
 *
 * Closing has a fixed order: the progress is stored, and only then does the member commit its
 * offsets and leave the group, so that whoever gets its partitions finds both. */
#include "persist/sources/kafka/topic.h"

#include <stdlib.h>

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

enum {
    /* A member that has no room still polls this often, to take part in rebalances. */
    KEEP_ALIVE_MS = 2000,
    BLOCKED_PATIENCE_MS = 6000
};

/* ---- Exchanges ---- */

static void on_exchanged(struct call *call, actstore_error *error)
{
    struct topic *topic = call->user;
    struct persister *persister = topic->persister;
    struct buffer *events = &topic->exchange.events;
    topic_take_events(topic, events);
    if (events->failed) {
        persister_fail(persister, error_no_memory());
    }
    events_free(events);
    if (error_is(error, ACTSTORE_INVALID) ||
        (error_is(error, ACTSTORE_NOT_FOUND) && persister->plan->until_idle)) {
        persister_fail(persister, error);
        error = NULL;
    }
    activity_end(persister, &topic->exchanging, error);
}

static void exchange(struct topic *topic, enum intake intake, bool wants_bounds)
{
    struct persister *persister = topic->persister;
    struct broker_exchange *exchange = &topic->exchange;
    buffer_clear(&exchange->commits);
    for (size_t i = 0; topic->commits_due && i < topic->count; i++) {
        const struct partition *partition = topic->partitions[i];
        struct partition_offset commit = {partition->queue.partition, partition->committable};
        if (commit.offset != OFFSET_UNKNOWN) {
            buffer_append(&exchange->commits, &commit, sizeof commit);
        }
    }
    topic->commits_due = false;
    if (wants_bounds) {
        topic->bounds_asked_ms = mux_now_ms(persister->mux);
        topic->bounds_due_tick =
            persister_tick(persister) + persister_gap_ms(persister, topic->bounds_asked_ms);
    }
    if (intake != INTAKE_NONE) {
        topic->polled_tick = persister_tick(persister);
    }
    exchange->call = call_new(activity_begin(&topic->exchanging, &persister->job, FOREVER_MS),
                              on_exchanged, topic);
    exchange->group = topic->group;
    exchange->intake = intake;
    exchange->wants_bounds = wants_bounds;
    topic->broker->exchange(topic->broker, exchange);
}

/* The view's persister first finds out which messages a backfill saves it from reading. */
static bool may_read(struct topic *topic)
{
    struct persister *persister = topic->persister;
    bool prepared = !topic_fills_only_view(topic) ||
                    (topic_knows_bounds(topic) && !topic_needs_backfill(topic) &&
                     topic->backfilling != BACKFILL_RUNNING);
    return topic->count == 0 ||
           (prepared && persister->backlog.open_until_tick > persister_tick(persister) &&
            backlog_wants_more(&persister->backlog));
}

static bool has_gap(const struct topic *topic)
{
    bool has = false;
    for (size_t i = 0; i < topic->count; i++) {
        has |= topic->partitions[i]->read.gap != OFFSET_UNKNOWN;
    }
    return has;
}

static void advance_exchanges(struct topic *topic)
{
    struct persister *persister = topic->persister;
    if (!*topic->group || persister->phase != PHASE_RUNNING ||
        !activity_due(persister, &topic->exchanging)) {
        return;
    }
    bool wants_bounds = topic->count > 0 && topic_is_registered(topic) &&
                        (topic_vouches(topic) || has_gap(topic) ||
                         (persister->plan->until_idle && !topic_knows_bounds(topic))) &&
                        persister_is_due(persister, topic->bounds_due_tick);
    if (may_read(topic)) {
        exchange(topic, INTAKE_READ, wants_bounds);
    } else if (persister_is_due(persister, topic->polled_tick + KEEP_ALIVE_MS)) {
        exchange(topic, INTAKE_PAUSE, wants_bounds);
    } else if (wants_bounds || topic->commits_due) {
        exchange(topic, INTAKE_NONE, wants_bounds);
    }
}

/* ---- The source ---- */

static void finish_if_idle(struct topic *topic)
{
    struct persister *persister = topic->persister;
    bool read = topic_knows_bounds(topic);
    bool stored = read;
    bool blocked = false;
    for (size_t i = 0; i < topic->count; i++) {
        const struct partition *partition = topic->partitions[i];
        read &= partition->read.next >= partition->goal;
        stored &= partition_done_below(partition) >= partition->goal;
        blocked |= partition->blocked;
    }
    persister->finishing = read;
    if (stored && !topic->goal_ms) {
        topic->goal_ms = mux_goal_watermark_ms(persister->mux);
    }
    if (stored && (!topic_vouches(topic) || topic->count == 0 ||
                   topic->published_lowest_ms >= topic->goal_ms)) {
        persister_stop(persister);
    } else if (blocked && persister_is_due(persister, persister->backlog.progress_tick +
                                                          BLOCKED_PATIENCE_MS)) {
        runtime_log(persister->runtime, ACTSTORE_LOG_WARNING,
                    "%zu records are not in the primary yet, so the view cannot have them; run a "
                    "persister from this topic to the primary",
                    persister->backlog.count);
        persister_stop(persister);
    }
}

static bool advance_closing(struct topic *topic)
{
    if (topic->writing.busy || (topic->exchanging.busy && !topic->left) ||
        topic->backfill.running) {
        return false;
    }
    if (!topic->closed) {
        topic->closed = true;
        if (topic->count > 0) {
            topic_store_position(topic);
        }
        persister_wake(topic->persister);
        return false;
    }
    if (!topic->left) {
        topic->left = true;
        topic->commits_due = true;
        exchange(topic, INTAKE_LEAVE, false);
    }
    if (!topic->recorded && !topic->recording.busy) {
        topic->recorded = true;
        if (topic->count > 0 && topic_can_lose(topic)) {
            topic_record_offsets(topic);
        }
    }
    return !topic->exchanging.busy && !topic->recording.busy;
}

static bool advance(void *self)
{
    struct topic *topic = self;
    struct persister *persister = topic->persister;
    if (persister->phase == PHASE_CLOSING) {
        return advance_closing(topic);
    }
    persister->backlog.open_until_tick = topic_open_until_tick(topic);
    topic_advance_backfill(topic);
    topic_advance_offsets(topic);
    topic_advance_publishing(topic);
    advance_exchanges(topic);
    persister_report_lag(persister, topic->count ? topic->published_lowest_ms : 0);
    persister_report_active(persister, topic->count > 0 && topic->writing.failures == 0);
    if (persister->plan->until_idle && persister->phase == PHASE_RUNNING) {
        finish_if_idle(topic);
    }
    return false;
}

static void free_topic(void *self)
{
    struct topic *topic = self;
    topic_drop_partitions(topic);
    buffer_free(&topic->exchange.commits);
    buffer_free(&topic->offsets);
    if (topic->broker) {
        topic->broker->free(topic->broker);
    }
    free(topic);
}

static actstore_error *open_topic(struct persister *persister, void **self)
{
    struct topic *topic = *self = calloc(1, sizeof *topic);
    if (!topic) {
        return error_no_memory();
    }
    topic->persister = persister;
    topic->sink = persister->plan->sink;
    topic->assignment = 1;
    backfill_init(&topic->backfill, persister);
    topic->broker = persister->request->broker;
    if (topic->broker) {
        return NULL;
    }
#ifdef ACTSTORE_KAFKA
    return kafka_open(persister->runtime->settings, persister->plan->address,
                      persister->plan->topic, &topic->broker);
#else
    return error_new(ACTSTORE_SETUP, "this actstore was built without Kafka; install librdkafka's "
                                     "headers and build it with -DACTSTORE_KAFKA=ON");
#endif
}

static actstore_error *parse(const char *text, struct plan *plan)
{
    size_t brokers_length = strspn(text, WORD_CHARACTERS ":,[]");
    if (brokers_length == 0 || text[brokers_length] != '/') {
        return error_new(ACTSTORE_INVALID,
                         "a Kafka source is kafka://HOST:PORT[,HOST:PORT]/TOPIC; credentials go "
                         "in the kafka.* settings");
    }
    const char *topic = text + brokers_length + 1;
    size_t topic_length = strspn(topic, WORD_CHARACTERS);
    if (topic_length == 0 || topic_length > TOPIC_MAX_LENGTH || topic[topic_length]) {
        return error_new(ACTSTORE_INVALID,
                         "a Kafka topic is 1 to %d letters, digits, '.', '_' and '-'",
                         TOPIC_MAX_LENGTH);
    }
    plan->address = strndup(text, brokers_length);
    plan->topic = strdup(topic);
    return plan->address && plan->topic ? NULL : error_no_memory();
}

const struct source_type kafka_source = {.name = "kafka://",
                                         .address = "BROKERS/TOPIC",
                                         .parse = parse,
                                         .open = open_topic,
                                         .advance = advance,
                                         .free = free_topic};
