/* Turns the broker's events into items, and follows how far each partition has come. */
#include "backend/level.h"
#include "persist/rejects.h"
#include "persist/sources/kafka/topic.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void topic_drop_partitions(struct topic *topic)
{
    for (size_t i = 0; i < topic->count; i++) {
        queue_abandon(&topic->partitions[i]->queue);
        free(topic->partitions[i]);
    }
    free(topic->partitions);
    topic->partitions = NULL;
    topic->count = 0;
    topic->joined = topic->wants_backfill = false;
    topic->assignment++;
    topic->write_lease_until_tick = topic->goal_ms = topic->bounds_due_tick = 0;
    backfill_abandon(&topic->backfill);
    topic->backfilling = BACKFILL_NONE;
}

static void add_partition(struct topic *topic, const struct event *event)
{
    struct partition **all = reallocarray(topic->partitions, topic->count + 1, sizeof *all);
    topic->partitions = all ? all : topic->partitions;
    struct partition *partition = all ? malloc(sizeof *partition) : NULL;
    if (!partition) {
        persister_fail(topic->persister, error_no_memory());
        return;
    }
    *partition = (struct partition){
        .read = read_position_new(topic_can_lose(topic) ? event->offset : OFFSET_UNKNOWN),
        .goal = OFFSET_UNKNOWN,
        .publishing = OFFSET_UNKNOWN,
        .committable = OFFSET_UNKNOWN};
    queue_init(&partition->queue, event->partition);
    all[topic->count++] = partition;
}

static void join(struct topic *topic, struct span cluster)
{
    struct persister *persister = topic->persister;
    for (size_t i = 0; i < topic->count; i++) {
        struct partition *partition = topic->partitions[i];
        snprintf(partition->key, sizeof partition->key, "%s %" PRId32 " %08" PRIx32,
                 persister->plan->topic, partition->queue.partition,
                 (uint32_t)hash_bytes(cluster.data, cluster.length));
        int64_t recorded = topic_recorded_offset(topic, partition);
        if (partition->read.expected == OFFSET_UNKNOWN && recorded > 0) {
            persister_warn(persister, "Kafka gave no offset for this consumer group, which it "
                                      "forgets after a long stop; some messages may be read again");
        }
        partition->read.expected = max_i64(partition->read.expected, recorded);
    }
    topic->joined = persister->established = true;
    runtime_log(persister->runtime, ACTSTORE_LOG_INFO, "reading %zu partition%s of topic %s",
                topic->count, topic->count == 1 ? "" : "s", persister->plan->topic);
}

static struct partition *find_partition(const struct topic *topic, int32_t number)
{
    for (size_t i = 0; i < topic->count; i++) {
        if (topic->partitions[i]->queue.partition == number) {
            return topic->partitions[i];
        }
    }
    return NULL;
}

static void report_loss(struct topic *topic, const struct partition *partition,
                        struct dropped dropped)
{
    struct persister *persister = topic->persister;
    persister_count_lost(persister, dropped.count);
    runtime_log(persister->runtime, ACTSTORE_LOG_ERROR,
                "Kafka dropped %" PRId64
                " message%s of topic %s before they were read (partition %" PRId32
                ", from offset %" PRId64 "); raise the topic's retention, or stop this persister "
                "for less long",
                dropped.count, dropped.count == 1 ? "" : "s", persister->plan->topic,
                partition->queue.partition, dropped.from);
}

static void take_bounds(struct topic *topic, struct partition *partition, const struct event *event)
{
    if (partition->goal == OFFSET_UNKNOWN) {
        partition->goal = event->offset;
        /* A partition that ends before what has been done with it is a new one of that name. */
        if (event->offset < max_i64(partition->viewed_below, partition->stored_below)) {
            partition->recreated = topic->wants_backfill = true;
            partition->viewed_below = partition->stored_below = 0;
        }
    }
    struct dropped dropped = read_position_take_bounds(
        &partition->read, event->low, event->offset,
        mux_safe_watermark_ms(topic->persister->mux, topic->bounds_asked_ms));
    if (dropped.count > 0 && topic_can_lose(topic)) {
        report_loss(topic, partition, dropped);
    }
    topic->sampled_tick = persister_tick(topic->persister);
}

/* The `deliver` of a message that is no record. */
static void reject(struct item *item)
{
    struct record *record = NULL;
    actstore_error *why = record_import(buffer_span(&item->message), &record);
    record_release(record);
    if (!why || error_is(why, ACTSTORE_NO_MEMORY)) {
        item_retry(item, why);
    } else {
        item_reject(item, why);
    }
}

/* The primary decides what the view needs, so a notice is left out only if its persister would
 * leave the record out too. */
static bool is_wanted(const struct topic *topic, const struct partition *partition,
                      const struct record *record)
{
    const struct settings *settings = topic->persister->runtime->settings;
    return level_admits(settings, record, 0) ||
           (topic_fills_only_view(topic) && partition->primary_level < settings->level_nonblocking);
}

static void take_message(struct topic *topic, struct partition *partition, struct event *event)
{
    struct persister *persister = topic->persister;
    bool is_notice = topic_fills_only_view(topic);
    bool needless =
        event->text.length == 0 || (is_notice && event->offset < partition->viewed_below);
    struct record *record = NULL;
    actstore_error *error = needless ? NULL : record_import(buffer_span(&event->text), &record);
    if (error_is(error, ACTSTORE_NO_MEMORY)) {
        persister_fail(persister, error);
        return;
    }
    if (!error && (!record || !is_wanted(topic, partition, record))) {
        record_release(record);
        backlog_count(&persister->backlog, OUTCOME_SKIPPED);
        read_position_pass(&partition->read);
        return;
    }
    struct item draft = {.persister = persister,
                         .deliver = reject,
                         .offset = event->offset,
                         .hold_ms = partition->read.at_ms};
    if (record) {
        draft.deliver = is_notice ? notice_deliver : topic->sink->deliver;
        draft.row = row_of(record, 0);
    }
    if (error || topic->sink->writes_primary) {
        draft.message = event->text; /* it may have to be set aside */
        event->text = (struct buffer){0};
    }
    actstore_error_free(error);
    struct item *item = queue_add(&partition->queue, &draft);
    if (!item) {
        return;
    }
    read_position_pass(&partition->read);
    if (item->deliver == notice_deliver) {
        notice_added(item);
    }
}

static void take_partition_event(struct topic *topic, struct event *event)
{
    struct partition *partition = find_partition(topic, event->partition);
    /* Once it is stopping, the position stays before whatever else arrives. */
    if (!partition || topic->persister->phase != PHASE_RUNNING) {
        return;
    }
    if (event->kind == EVENT_BOUNDS) {
        take_bounds(topic, partition, event);
        return;
    }
    read_position_arrive(&partition->read, event->offset);
    if (event->kind == EVENT_MESSAGE) {
        take_message(topic, partition, event);
    }
}

void topic_take_events(struct topic *topic, struct buffer *events)
{
    struct event *each = (void *)events->data;
    for (size_t i = 0; i < events->length / sizeof *each; i++) {
        struct event *event = &each[i];
        switch (event->kind) {
        case EVENT_REVOKED:
            /* Leaving revokes them too, but what still waits then is yet to be counted. */
            if (!topic->left) {
                topic_drop_partitions(topic);
            }
            break;
        case EVENT_ASSIGNED:
            add_partition(topic, event);
            break;
        case EVENT_JOINED:
            join(topic, buffer_span(&event->text));
            break;
        case EVENT_WARNING:
            persister_warn(topic->persister, buffer_text(&event->text));
            break;
        case EVENT_DEBUG:
            runtime_log(topic->persister->runtime, ACTSTORE_LOG_INFO, "%s",
                        buffer_text(&event->text));
            break;
        default:
            take_partition_event(topic, event);
        }
    }
}
