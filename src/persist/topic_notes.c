/* What a Kafka persister tells the store's readers, and when it writes it. */
#include "persist/ledger.h"

static struct call begin_writing(struct topic *topic, void (*done)(struct call *, actstore_error *))
{
    return call_new(activity_begin(&topic->writing, &topic->persister->job, NOTE_TIMEOUT_MS), done,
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

static void on_ledger_written(struct call *call, actstore_error *error)
{
    struct topic *topic = call->user;
    struct persister *persister = topic->persister;
    if (!activity_end(persister, &topic->writing,
                      error_context(error, "cannot store the persister's position")) ||
        topic->noted_generation != topic->generation || !topic->update.publish.written) {
        return;
    }
    topic->stored_generation = topic->generation;
    topic->licensed_until_ms = topic->written_ms + LEDGER_LICENCE_MS;
    topic->stored_lowest_ms = topic->noted_lowest_ms;
    topic->commits_due = true;
    if (topic->backfill_noted) {
        topic->backfilling = BACKFILL_NONE;
    }
    for (size_t i = 0; i < topic->count; i++) {
        topic->partitions[i]->committable = topic->partitions[i]->noted;
        topic->partitions[i]->reborn &= !topic->partitions[i]->reset_noted;
    }
}

/* Kafka's offsets follow the ledger's, so that they are never ahead of it. */
void topic_store_position(struct topic *topic)
{
    topic->written_ms = persister_tick(topic->persister);
    topic->sampled_ms = 0;
    if (topic_keeps_ledger(topic)) {
        topic->update.publish =
            (struct mux_publish){.call = begin_writing(topic, on_ledger_written),
                                 .source = WATERMARK_KAFKA,
                                 .edit = ledger_edit,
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
    return !topic_keeps_ledger(topic) || topic->stored_generation == topic->generation;
}

static bool position_is_due(struct topic *topic)
{
    struct persister *persister = topic->persister;
    if (!topic_is_registered(topic) || topic->backfilling == BACKFILL_DONE) {
        return true;
    }
    int64_t due_ms = topic->written_ms + persister_interval_ms(persister);
    if (!topic_vouches(topic)) {
        return persister_reached(persister, due_ms);
    }
    if (!topic->sampled_ms) {
        return persister_reached(persister, due_ms + SECOND_MS);
    }
    bool settled = backlog_settled(&persister->backlog);
    for (size_t i = 0; settled && i < topic->count; i++) {
        settled = topic->partitions[i]->sample == OFFSET_UNKNOWN;
    }
    return settled || persister_reached(persister, topic->sampled_ms + SETTLING_PATIENCE_MS);
}

void topic_advance_notes(struct topic *topic)
{
    struct mux *mux = topic->persister->mux;
    if (topic->count == 0 || !activity_due(topic->persister, &topic->writing)) {
        return;
    }
    if (topic_fills(topic, SINK_PRIMARY) && mux_facts(mux).policy.writers != WRITERS_ANY) {
        topic->update.allow =
            (struct mux_allow_any_writer){.call = begin_writing(topic, on_policy_changed)};
        mux_allow_any_writer(mux, &topic->update.allow);
    } else if (position_is_due(topic)) {
        topic_store_position(topic);
    }
}

/* The primary alone is written only once no reader still
 * trusts the view without a watermark. */
int64_t topic_open_until_ms(struct topic *topic)
{
    struct mux *mux = topic->persister->mux;
    if (!topic_keeps_ledger(topic) || topic_fills(topic, SINK_VIEW)) {
        return FOREVER_MS;
    }
    struct policy policy = mux_facts(mux).policy;
    bool trusted_still = policy.writers != WRITERS_ANY || (topic->persister->view->has.replicated &&
                                                           mux_now_ms(mux) < policy.writes_from_ms);
    return topic_fills(topic, SINK_PRIMARY) && trusted_still ? 0 : topic->licensed_until_ms;
}
