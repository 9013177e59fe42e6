/* When a Kafka persister fills the view from the primary, and not from the topic.
 *
 * The topic cannot bring what the primary held before the first start, what retention dropped
 * unread, or what was copied to an earlier generation of the view. In each case this member stops
 * vouching, runs a backfill (sources/backfill.h), and publishes its time for every partition. The
 * messages that the primary's persister had stored before it began need not be read at all. */
#include "persist/sources/kafka/topic.h"

bool topic_needs_backfill(const struct topic *topic)
{
    bool needed = topic->wants_backfill;
    for (size_t i = 0; i < topic->count; i++) {
        const struct partition *partition = topic->partitions[i];
        needed |= partition->has_entry && partition->read.lost_below > partition->viewed_below;
    }
    return needed && topic_vouches(topic);
}

/* The primary's persister may hold messages that the topic has lost, and must store them first.
 * And until every writer knows of a new generation, or of a new view, some copy to the old one or
 * not at all, and the topic does not bring what they wrote. The policy must be the present view's,
 * or the backfill would vouch for a generation that nobody reads. */
static bool may_begin_backfill(const struct topic *topic)
{
    struct mux *mux = topic->persister->mux;
    struct mux_facts facts = mux_facts(mux);
    bool may = topic_knows_bounds(topic) && !topic->backfill.running &&
               mux_has_policy(mux, persister_tick(topic->persister)) &&
               generation_is_known(&facts.policy, &facts.timing, mux_now_ms(mux)) &&
               mux_now_ms(mux) >= facts.policy.announced_ms;
    for (size_t i = 0; may && topic_fills_only_view(topic) && i < topic->count; i++) {
        const struct partition *partition = topic->partitions[i];
        may = !partition->primary_writing || partition->stored_below >= partition->read.lost_below;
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

void topic_advance_backfill(struct topic *topic)
{
    topic_check_backfill(topic);
    if (topic->backfilling == BACKFILL_NONE && topic_needs_backfill(topic) &&
        may_begin_backfill(topic)) {
        for (size_t i = 0; i < topic->count; i++) {
            struct partition *partition = topic->partitions[i];
            partition->viewed_below =
                max_i64(max_i64(partition->viewed_below, partition->read.lost_below),
                        partition->stored_below);
        }
        topic->wants_backfill = false;
        topic->backfilling = BACKFILL_RUNNING;
        backfill_begin(&topic->backfill, FOREVER_MS);
    }
    if (topic->backfilling == BACKFILL_RUNNING && backfill_advance(&topic->backfill) &&
        TAILQ_EMPTY(&topic->backfill.queue.items)) {
        topic->backfilling = BACKFILL_DONE;
    }
    int64_t span_ms = mux_facts(topic->persister->mux).policy.view_ttl_ms;
    persister_report_unfilled(topic->persister,
                              topic->backfilling == BACKFILL_RUNNING ? span_ms : 0);
}
