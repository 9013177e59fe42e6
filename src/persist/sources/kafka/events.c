/* Turns the broker's events into items, and follows how far each partition has come. */
#include "backend/level.h"
#include "persist/deliver.h"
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
    *partition = (struct partition){.next = OFFSET_UNKNOWN,
                                    .goal = OFFSET_UNKNOWN,
                                    .publishing = OFFSET_UNKNOWN,
                                    .committable = OFFSET_UNKNOWN,
                                    .sample = OFFSET_UNKNOWN,
                                    .expected = event->offset,
                                    .gap = OFFSET_UNKNOWN};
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
        if (partition->expected == OFFSET_UNKNOWN && recorded > 0) {
            persister_warn(persister, "Kafka gave no offset for this consumer group, which it "
                                      "forgets after a long stop; some messages may be read again");
        }
        partition->expected = max_i64(partition->expected, recorded);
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

static void pass_sample(struct partition *partition)
{
    if (partition->sample != OFFSET_UNKNOWN && partition->next >= partition->sample &&
        partition->gap == OFFSET_UNKNOWN) {
        partition->at_ms = partition->sample_ms;
        partition->sample = OFFSET_UNKNOWN;
    }
}

static void report_loss(struct topic *topic, const struct partition *partition)
{
    struct persister *persister = topic->persister;
    persister_count_lost(persister, partition->jumped);
    runtime_log(persister->runtime, ACTSTORE_LOG_ERROR,
                "Kafka dropped %" PRId64
                " message%s of topic %s before they were read (partition %" PRId32
                ", from offset %" PRId64 "); raise the topic's retention, or stop this persister "
                "for less long",
                partition->jumped, partition->jumped == 1 ? "" : "s", persister->plan->topic,
                partition->queue.partition, partition->gap);
}

static void take_bounds(struct topic *topic, struct partition *partition, const struct event *event)
{
    if (partition->goal == OFFSET_UNKNOWN) {
        partition->goal = event->offset;
        if (event->offset < max_i64(partition->viewed_below, partition->queue.stored_below)) {
            partition->recreated = topic->wants_backfill = true;
            partition->viewed_below = partition->queue.stored_below = 0;
        }
    }
    /* Transactions and compaction leave gaps too, but only retention moves the low end. */
    if (event->low > (partition->gap == OFFSET_UNKNOWN ? partition->next : partition->gap)) {
        partition->lost_below = max_i64(partition->lost_below, event->low);
        if (partition->gap != OFFSET_UNKNOWN && topic_can_lose(topic)) {
            report_loss(topic, partition);
        }
    }
    partition->gap = OFFSET_UNKNOWN;
    partition->jumped = 0;
    pass_sample(partition);
    if (partition->sample == OFFSET_UNKNOWN) {
        partition->sample = event->offset;
        partition->sample_ms = mux_safe_watermark_ms(topic->persister->mux, topic->bounds_asked_ms);
        pass_sample(partition);
    }
    topic->sampled_tick = persister_tick(topic->persister);
}

static void arrive_at(struct topic *topic, struct partition *partition, int64_t offset)
{
    int64_t expected = partition->next;
    if (expected == OFFSET_UNKNOWN) {
        partition->lost_below = max_i64(partition->lost_below, offset);
        expected = topic_can_lose(topic) ? partition->expected : OFFSET_UNKNOWN;
    }
    if (expected != OFFSET_UNKNOWN && offset > expected) {
        partition->gap = partition->gap == OFFSET_UNKNOWN ? expected : partition->gap;
        partition->jumped += offset - expected;
    }
    partition->next = offset;
    pass_sample(partition);
}

/* The primary decides what the view needs, so a notice is left out only if its persister would
 * leave the record out too. */
static bool is_wanted(const struct topic *topic, const struct partition *partition,
                      const struct record *record)
{
    const struct settings *settings = topic->persister->runtime->settings;
    return level_admits(settings, record, 0) ||
           (topic->persister->plan->sink == SINK_VIEW &&
            partition->primary_level < settings->level_nonblocking);
}

static void take_message(struct topic *topic, struct partition *partition, struct event *event)
{
    static void (*const deliveries[])(struct item *) = {[SINK_VIEW] = deliver_notice,
                                                        [SINK_PRIMARY] = deliver_to_primary,
                                                        [SINK_BOTH] = deliver_to_primary,
                                                        [SINK_ARCHIVE] = deliver_to_archive};
    struct persister *persister = topic->persister;
    enum sink sink = persister->plan->sink;
    bool needless =
        event->text.length == 0 || (sink == SINK_VIEW && event->offset < partition->viewed_below);
    struct record *record = NULL;
    actstore_error *error = needless ? NULL : record_import(buffer_span(&event->text), &record);
    if (error_is(error, ACTSTORE_NO_MEMORY)) {
        persister_fail(persister, error);
        return;
    }
    if (!error && (!record || !is_wanted(topic, partition, record))) {
        record_release(record);
        backlog_count(&persister->backlog, OUTCOME_SKIPPED);
        partition->next++;
        return;
    }
    struct item draft = {.persister = persister,
                         .deliver = error ? deliver_to_rejects : deliveries[sink],

                         .offset = event->offset,
                         .hold_ms = partition->at_ms};
    if (record) {
        draft.row = row_of(record, 0);
    }
    if (error || sink == SINK_PRIMARY || sink == SINK_BOTH) {
        draft.message = event->text; /* it may have to be set aside */
        event->text = (struct buffer){0};
    }
    actstore_error_free(error);
    struct item *item = queue_add(&partition->queue, &draft);
    partition->next += item != NULL;
    if (item && item->deliver == deliver_notice) {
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
    arrive_at(topic, partition, event->offset);
    if (event->kind == EVENT_MESSAGE) {
        take_message(topic, partition, event);
        pass_sample(partition);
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

bool topic_needs_backfill(const struct topic *topic)
{
    bool needed = topic->wants_backfill;
    for (size_t i = 0; i < topic->count; i++) {
        const struct partition *partition = topic->partitions[i];
        needed |= partition->has_entry && partition->lost_below > partition->viewed_below;
    }
    return needed && topic_vouches(topic);
}
