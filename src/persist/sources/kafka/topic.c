#include "persist/sources/kafka/topic.h"

#include <stdlib.h>

enum {
    /* A member that has no room still polls this often, to take part in rebalances. */
    KEEP_ALIVE_MS = 2000,
    BLOCKED_PATIENCE_MS = 6000
};

/* ---- Backfills ---- */

static bool knows_bounds(const struct topic *topic)
{
    bool known = topic->joined;
    for (size_t i = 0; known && i < topic->count; i++) {
        known = topic->partitions[i]->goal != OFFSET_UNKNOWN;
    }
    return known;
}

/* The primary's persister may hold messages that the topic has lost, and must store them first.
 * And until every member knows of a new generation, some copy to the old one. The policy
 * must be the present view's, or the backfill would vouch for a generation that nobody reads. */
static bool may_begin_backfill(const struct topic *topic)
{
    struct mux *mux = topic->persister->mux;
    struct mux_facts facts = mux_facts(mux);
    bool may = knows_bounds(topic) && !topic->backfill.reading.busy &&
               mux_has_policy(mux, persister_tick(topic->persister)) &&
               generation_is_known(&facts.policy, &facts.timing, mux_now_ms(mux));
    for (size_t i = 0; may && topic_fills(topic, SINK_VIEW) && i < topic->count; i++) {
        const struct partition *partition = topic->partitions[i];
        may = !partition->primary_writing || partition->queue.stored_below >= partition->lost_below;
    }
    return may;
}

void topic_check_backfill(struct topic *topic)
{
    struct tier *view = topic->persister->view;
    if (topic->backfilling != BACKFILL_NONE &&
        topic->backfill.recreations != view->ops->recreations(view)) {
        backfill_abandon(&topic->backfill);
        topic->backfilling = BACKFILL_NONE;
        topic->publishing_backfill = false;
        topic->wants_backfill = true;
    }
}

static void advance_backfill(struct topic *topic)
{
    topic_check_backfill(topic);
    if (topic->backfilling == BACKFILL_NONE && topic_needs_backfill(topic) &&
        may_begin_backfill(topic)) {
        for (size_t i = 0; i < topic->count; i++) {
            struct partition *partition = topic->partitions[i];
            partition->viewed_below =
                max_i64(max_i64(partition->viewed_below, partition->lost_below),
                        partition->queue.stored_below);
        }
        topic->wants_backfill = false;
        topic->backfilling = BACKFILL_RUNNING;
        backfill_begin(&topic->backfill);
    }
    if (topic->backfilling == BACKFILL_RUNNING && backfill_advance(&topic->backfill) &&
        TAILQ_EMPTY(&topic->backfill.queue.items)) {
        topic->backfilling = BACKFILL_DONE;
    }
}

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

/* The view's persister first finds out which messages a backfill saves it from looking up. */
static bool may_read(struct topic *topic)
{
    struct persister *persister = topic->persister;
    bool prepared =
        !topic_fills(topic, SINK_VIEW) || (knows_bounds(topic) && !topic_needs_backfill(topic) &&
                                           topic->backfilling != BACKFILL_RUNNING);
    return topic->count == 0 ||
           (prepared && persister->backlog.open_until_tick > persister_tick(persister) &&
            persister_wants_more(persister));
}

static bool has_gap(const struct topic *topic)
{
    bool has = false;
    for (size_t i = 0; i < topic->count; i++) {
        has |= topic->partitions[i]->gap != OFFSET_UNKNOWN;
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
                         (persister->plan->until_idle && !knows_bounds(topic))) &&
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
    bool read = knows_bounds(topic);
    bool stored = read;
    bool blocked = false;
    for (size_t i = 0; i < topic->count; i++) {
        const struct partition *partition = topic->partitions[i];
        read &= partition->next >= partition->goal;
        stored &= partition_done_below(partition) >= partition->goal;
        blocked |= partition->queue.blocked;
    }
    persister->finishing = read;
    if (stored && !topic->goal_ms) {
        topic->goal_ms = mux_goal_watermark_ms(persister->mux);
    }
    if (stored && (!topic_vouches(topic) || topic->count == 0 ||
                   topic->published_lowest_ms >= topic->goal_ms)) {
        persist_stop(persister->request);
    } else if (blocked && persister_is_due(persister, persister->backlog.progress_tick +
                                                          BLOCKED_PATIENCE_MS)) {
        runtime_log(persister->runtime, ACTSTORE_LOG_WARNING,
                    "%zu records are not in the primary yet, so the view cannot have them; run a "
                    "persister from this topic to the primary",
                    persister->backlog.count);
        persist_stop(persister->request);
    }
}

static bool advance_closing(struct topic *topic)
{
    if (topic->writing.busy || (topic->exchanging.busy && !topic->left) ||
        topic->backfill.reading.busy) {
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

static bool advance(struct source *source)
{
    struct topic *topic = CONTAINER_OF(source, struct topic, source);
    struct persister *persister = topic->persister;
    if (persister->phase == PHASE_CLOSING) {
        return advance_closing(topic);
    }
    persister->backlog.open_until_tick = topic_open_until_tick(topic);
    advance_backfill(topic);
    topic_advance_offsets(topic);
    topic_advance_publishing(topic);
    advance_exchanges(topic);
    persister_report_lag(persister, topic->count ? topic->published_lowest_ms : 0);
    if (persister->plan->until_idle && persister->phase == PHASE_RUNNING) {
        finish_if_idle(topic);
    }
    return false;
}

static void free_topic(struct source *source)
{
    struct topic *topic = CONTAINER_OF(source, struct topic, source);
    topic_drop_partitions(topic);
    backfill_free(&topic->backfill);
    buffer_free(&topic->exchange.commits);
    buffer_free(&topic->identity);
    buffer_free(&topic->offsets);
    if (topic->broker) {
        topic->broker->free(topic->broker);
    }
    free(topic);
}

actstore_error *topic_open(struct persister *persister, struct source **out)
{
    struct topic *topic = calloc(1, sizeof *topic);
    if (!topic) {
        return error_no_memory();
    }
    *out = &topic->source;
    topic->source = (struct source){.advance = advance, .free = free_topic};
    topic->persister = persister;
    topic->assignment = 1;
    backfill_init(&topic->backfill, persister);
    topic->broker = persister->request->broker;
    topic_open_offsets(topic);
    if (topic->broker) {
        return NULL;
    }
#ifdef ACTSTORE_KAFKA
    return kafka_open(persister->runtime->settings, persister->plan->brokers,
                      persister->plan->topic, &topic->broker);
#else
    return error_new(ACTSTORE_SETUP, "this actstore was built without Kafka; install librdkafka's "
                                     "headers and build it with -DACTSTORE_KAFKA=ON");
#endif
}
