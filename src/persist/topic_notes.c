/* What a Kafka persister tells the store's readers, and when it writes it. */
#include "mux/coverage/policy_change.h"
#include "persist/ledger.h"

static void update_note(struct topic *topic, struct cached_doc *lease,
                        actstore_error *(*edit)(struct cached_doc_change *, struct buffer *),
                        void (*done)(struct call *, actstore_error *))
{
    struct job *job = activity_begin(&topic->writing, &topic->persister->job, NOTE_TIMEOUT_MS);
    topic->update =
        (struct note_update){.change = {.call = call_new(job, done, topic), .edit = edit},
                             .lease = lease,
                             .read_first = true};
    note_update(topic->persister->mux, &topic->update);
}

static actstore_error *edit_policy(struct cached_doc_change *change, struct buffer *body)
{
    struct mux *mux = ((struct topic *)change->call.user)->persister->mux;
    struct policy next = mux->policy;
    if (policy_is_usable(&next) && next.writers != WRITERS_ANY) {
        policy_allow_any_writer(&next, &mux->timing, mux_now_ms(mux));
        next.unshared = 1;
        policy_encode(&next, body);
    }
    return NULL;
}

static void on_policy_changed(struct call *call, actstore_error *error)
{
    struct topic *topic = call->user;
    if (activity_end(topic->persister, &topic->writing, error) && topic->update.change.written) {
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
        topic->noted_generation != topic->generation || !topic->update.change.written) {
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
        update_note(topic, &topic->persister->mux->watermark_doc, ledger_edit, on_ledger_written);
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
    if (topic_fills(topic, SINK_PRIMARY) && mux->policy.writers != WRITERS_ANY) {
        update_note(topic, &mux->policy_doc, edit_policy, on_policy_changed);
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
    bool trusted_still =
        mux->policy.writers != WRITERS_ANY ||
        (mux->view->has.replicated && mux_now_ms(mux) < mux->policy.writes_from_ms);
    return topic_fills(topic, SINK_PRIMARY) && trusted_still ? 0 : topic->licensed_until_ms;
}
