/* When a Kafka persister stores its progress, and what it may do once that is stored.
 *
 * The order is always the same: the progress table first, and then whatever relies on it. The
 * primary is written only under a write lease that has been stored. Kafka's offsets are committed
 * only up to those in the table, so that a restart never begins beyond what the table knows. A
 * write that was made for an earlier assignment of partitions allows neither. */
#include "persist/sources/kafka/progress.h"
#include "persist/sources/kafka/topic.h"

static struct call begin_writing(struct topic *topic, void (*done)(struct call *, actstore_error *))
{
    return call_new(activity_begin(&topic->writing, &topic->persister->job, DOC_TIMEOUT_MS), done,
                    topic);
}

static void on_policy_changed(struct call *call, actstore_error *error)
{
    struct topic *topic = call->user;
    if (activity_end(topic->persister, &topic->writing, error) && topic->update.allow.changed) {
        runtime_log(topic->persister->runtime, ACTSTORE_LOG_WARNING,
                    "this persister fills only the primary, so the store now has writers=any: "
                    "lists use the view only while another persister fills it");
    }
}

static void on_published(struct call *call, actstore_error *error)
{
    struct topic *topic = call->user;
    struct persister *persister = topic->persister;
    if (!activity_end(persister, &topic->writing,
                      error_context(error, "cannot store the persister's position")) ||
        topic->publishing_assignment != topic->assignment || !topic->update.publish.written) {
        return;
    }
    topic->published_assignment = topic->assignment;
    topic->write_lease_until_tick = topic->published_tick + WRITE_LEASE_MS;
    topic->published_lowest_ms = topic->publishing_lowest_ms;
    topic->commits_due = true;
    if (topic->publishing_backfill) {
        topic->backfilling = BACKFILL_NONE;
    }
    for (size_t i = 0; i < topic->count; i++) {
        topic->partitions[i]->committable = topic->partitions[i]->publishing;
        topic->partitions[i]->recreated &= !topic->partitions[i]->publishing_reset;
    }
}

void topic_store_position(struct topic *topic)
{
    topic->published_tick = persister_tick(topic->persister);
    topic->sampled_tick = 0;
    if (topic_publishes(topic)) {
        topic->update.publish = (struct mux_publish){.call = begin_writing(topic, on_published),
                                                     .source = WATERMARK_KAFKA,
                                                     .edit = progress_table_edit,
                                                     .read_first = true};
        mux_publish(topic->persister->mux, &topic->update.publish);
        return;
    }
    for (size_t i = 0; i < topic->count; i++) {
        topic->partitions[i]->committable = partition_done_below(topic->partitions[i]);
    }
    topic->commits_due = true;
}

bool topic_is_registered(const struct topic *topic)
{
    return !topic_publishes(topic) || topic->published_assignment == topic->assignment;
}

static bool position_is_due(struct topic *topic)
{
    struct persister *persister = topic->persister;
    if (!topic_is_registered(topic) || topic->backfilling == BACKFILL_DONE) {
        return true;
    }
    int64_t due_tick = topic->published_tick + persister_interval_ms(persister);
    if (!topic_vouches(topic)) {
        return persister_is_due(persister, due_tick);
    }
    if (!topic->sampled_tick) {
        return persister_is_due(persister, due_tick + SECOND_MS);
    }
    bool settled = backlog_settled(&persister->backlog);
    for (size_t i = 0; settled && i < topic->count; i++) {
        settled = topic->partitions[i]->read.sample == OFFSET_UNKNOWN;
    }
    return settled || persister_is_due(persister, topic->sampled_tick + SETTLING_PATIENCE_MS);
}

void topic_advance_publishing(struct topic *topic)
{
    struct mux *mux = topic->persister->mux;
    if (topic->count == 0 || !activity_due(topic->persister, &topic->writing)) {
        return;
    }
    if (topic_fills_only_primary(topic) && mux_facts(mux).policy.writers != WRITERS_ANY) {
        topic->update.allow =
            (struct mux_allow_any_writer){.call = begin_writing(topic, on_policy_changed)};
        mux_allow_any_writer(mux, &topic->update.allow);
    } else if (position_is_due(topic)) {
        topic_store_position(topic);
    }
}

/* The primary alone is written only once no reader still trusts the view without a watermark. */
int64_t topic_open_until_tick(struct topic *topic)
{
    struct mux *mux = topic->persister->mux;
    if (!topic_publishes(topic) || topic_fills_only_view(topic)) {
        return FOREVER_MS;
    }
    struct policy policy = mux_facts(mux).policy;
    bool trusted_still = policy.writers != WRITERS_ANY || (topic->persister->view->has.replicated &&
                                                           mux_now_ms(mux) < policy.writes_from_ms);
    return topic_fills_only_primary(topic) && trusted_still ? 0 : topic->write_lease_until_tick;
}
