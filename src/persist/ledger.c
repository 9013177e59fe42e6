#include "persist/ledger.h"

#include "persist/deliver.h"

#include <inttypes.h>

/* An entry that nobody has served for this long belongs to a retired topic. */
#define RETIRED_AFTER_MS (2 * MINUTE_MS)

struct entry {
    int64_t until_ms; /* no write to the primary lands later; 0 if there never was one */
    int64_t stored;   /* every message below has been stored in the primary, or never will be */
    int64_t level;
    int64_t viewed; /* and likewise in the view */
    bool copied;    /* a persister has filled the view from it */
    struct low_watermark frontier;
};

/* One pass over the ledger, which builds the next. */
struct pass {
    struct topic *topic;
    struct mux *mux;
    int64_t now_ms;
    bool vouching;
    bool fed; /* some persister has written the primary */
    struct low_watermark lowest;
    struct buffer entries;
};

static void entry_decode(struct span json, struct entry *entry)
{
    entry->until_ms = doc_number(json, "until");
    entry->stored = doc_number(json, "stored");
    entry->level = doc_number(json, "level");
    entry->viewed = doc_number(json, "viewed");
    entry->copied = doc_number(json, "copied");
    low_watermark_decode(json, &entry->frontier);
}

static bool is_covered(const struct entry *entry)
{
    return low_watermark_lowest_ms(&entry->frontier) >= entry->until_ms;
}

static bool is_retired(const struct entry *entry, int64_t now_ms)
{
    return max_i64(entry->until_ms, entry->frontier.at_ms) < now_ms - RETIRED_AFTER_MS;
}

static bool is_own(const struct topic *topic, struct span key)
{
    for (size_t i = 0; i < topic->count; i++) {
        if (span_is(key, topic->partitions[i]->key)) {
            return true;
        }
    }
    return false;
}

/* ---- Reading ---- */

static void learn(struct pass *pass, struct partition *partition, const struct entry *entry)
{
    if (!partition->adopted) {
        partition->adopted = true;
        partition->viewed_below = entry->viewed;
        pass->topic->wants_backfill |=
            entry->stored > entry->viewed &&
            (!entry->copied || backfill_is_cheaper(pass->mux, entry->frontier.at_ms));
    }
    partition->primary_level = entry->level;
    partition->primary_writing = entry->until_ms > pass->now_ms;
    if (!partition->reborn) {
        notices_release(&partition->strand, entry->stored);
    }
}

static void learn_all(struct pass *pass, struct span ledger)
{
    struct topic *topic = pass->topic;
    struct span entries = json_member(ledger, "partitions");
    struct entry entry;
    for (size_t i = 0; i < topic->count; i++) {
        entry_decode(json_member(entries, topic->partitions[i]->key), &entry);
        learn(pass, topic->partitions[i], &entry);
    }
    if (topic->backfilling != BACKFILL_NONE) {
        return;
    }
    struct filled_from reach = filled_from_decode(ledger);
    topic->wants_backfill |=
        reach.writes_from_ms == 0 || reach.generation < mux_facts(pass->mux).policy.generation;
    /* What a retired topic wrote and nobody copied is made up for, so that it can be forgotten. */
    struct json_cursor cursor = json_cursor_of(entries);
    struct span key;
    for (bool entered = json_enter(&cursor, '{'); entered && json_next_member(&cursor, &key);) {
        entry_decode(json_take(&cursor), &entry);
        topic->wants_backfill |=
            !is_own(topic, key) && is_retired(&entry, pass->now_ms) && !is_covered(&entry);
    }
}

/* ---- Writing ---- */

static void add_entry(struct pass *pass, struct span key, struct entry *entry, bool own)
{
    const struct topic *topic = pass->topic;
    if (topic->backfill_noted && entry->frontier.at_ms < topic->backfill.at_ms) {
        entry->frontier = (struct low_watermark){.at_ms = topic->backfill.at_ms};
    }
    if (!own && is_retired(entry, pass->now_ms) && is_covered(entry)) {
        return;
    }
    pass->fed |= entry->until_ms > 0;
    if (own || !is_covered(entry)) {
        low_watermark_merge(&pass->lowest, &entry->frontier);
    }
    struct buffer *out = &pass->entries;
    buffer_append_text(out, out->length ? "," : "");
    doc_append_member(key, span_of("{"), out);
    buffer_printf(out,
                  "\"until\":%" PRId64 ",\"stored\":%" PRId64 ",\"level\":%" PRId64
                  ",\"viewed\":%" PRId64 ",\"copied\":%d,",
                  entry->until_ms, entry->stored, entry->level, entry->viewed, entry->copied);
    low_watermark_encode(&entry->frontier, out);
    buffer_append_text(out, "}");
}

static void enter_writing(struct pass *pass, struct partition *partition, struct entry *entry)
{
    const struct topic *topic = pass->topic;
    /* Nothing can have come from a partition before its first licence. */
    if (entry->until_ms == 0) {
        entry->frontier.at_ms =
            max_i64(entry->frontier.at_ms, mux_safe_watermark_ms(pass->mux, pass->now_ms));
    }
    bool done = topic->closed && TAILQ_EMPTY(&partition->strand.items);
    entry->until_ms = mux_goal_watermark_ms(pass->mux) + (done ? 0 : LEDGER_LICENCE_MS);
    entry->level = topic->persister->runtime->settings->level_nonblocking;
    partition->noted = partition_done_below(partition);
    entry->stored = partition->noted == OFFSET_UNKNOWN ? entry->stored : partition->noted;
}

static void enter_copying(struct pass *pass, struct partition *partition, struct entry *entry)
{
    partition->noted = partition_done_below(partition);
    entry->copied = true;
    entry->viewed = max_i64(max_i64(entry->viewed, partition->viewed_below), partition->noted);
    struct low_watermark frontier = {.at_ms = partition->at_ms};
    strand_hold_watermark(&partition->strand, &frontier);
    if (frontier.at_ms >= entry->frontier.at_ms ||
        entry->frontier.at_ms > mux_goal_watermark_ms(pass->mux)) {
        entry->frontier = frontier;
    }
    pass->topic->noted_lowest_ms =
        min_i64(pass->topic->noted_lowest_ms, low_watermark_lowest_ms(&frontier));
}

static void add_own_entry(struct pass *pass, struct partition *partition, struct span json)
{
    struct entry entry;
    entry_decode(json, &entry);
    partition->reset_noted = partition->reborn;
    if (partition->reborn) {
        entry.stored = entry.viewed = 0;
    }
    partition->noted = OFFSET_UNKNOWN;
    if (pass->topic->persister->plan->sink != SINK_VIEW) {
        enter_writing(pass, partition, &entry);
    }
    if (pass->vouching) {
        enter_copying(pass, partition, &entry);
    }
    add_entry(pass, span_of(partition->key), &entry, true);
}

static void add_entries(struct pass *pass, struct span entries)
{
    struct topic *topic = pass->topic;
    for (size_t i = 0; i < topic->count; i++) {
        add_own_entry(pass, topic->partitions[i], json_member(entries, topic->partitions[i]->key));
    }
    struct json_cursor cursor = json_cursor_of(entries);
    struct span key;
    for (bool entered = json_enter(&cursor, '{'); entered && json_next_member(&cursor, &key);) {
        struct entry entry;
        entry_decode(json_take(&cursor), &entry);
        if (!is_own(topic, key)) {
            add_entry(pass, key, &entry, false);
        }
    }
}

static struct filled_from next_reach(const struct topic *topic, struct span ledger)
{
    struct filled_from reach = filled_from_decode(ledger);
    if (topic->backfill_noted) {
        reach.starts_from_ms = max_i64(reach.starts_from_ms, topic->backfill.reach.starts_from_ms);
        reach.writes_from_ms = max_i64(reach.writes_from_ms, topic->backfill.reach.writes_from_ms);
        reach.generation = max_i64(reach.generation, topic->backfill.reach.generation);
    }
    return reach;
}

actstore_error *ledger_edit(void *user, struct span ledger, struct watermark_update *update)
{
    struct topic *topic = user;
    struct mux *mux = topic->persister->mux;
    struct tier *primary = topic->persister->primary;
    struct pass pass = {
        .topic = topic, .mux = mux, .now_ms = mux_now_ms(mux), .lowest.at_ms = FOREVER_MS};
    topic->noted_generation = topic->generation;
    topic_check_backfill(topic);
    topic->backfill_noted = topic->backfilling == BACKFILL_DONE;
    /* With that session, a read of the primary sees all that is below any entry's "stored". */
    if (!doc_import_session(primary, json_member(ledger, "primary_session"))) {
        return error_new(ACTSTORE_CORRUPT, "the primary's session cannot be read");
    }
    if (!topic->joined || topic->count == 0) {
        return NULL;
    }
    if (topic_vouches(topic)) {
        learn_all(&pass, ledger);
        pass.vouching = !topic_needs_backfill(topic) && topic->backfilling != BACKFILL_RUNNING;
    }
    topic->noted_lowest_ms = pass.vouching ? FOREVER_MS : 0;
    add_entries(&pass, json_member(ledger, "partitions"));

    /* If no persister writes the primary from Kafka, something else does, which no topic covers. */
    update->vouches = pass.vouching && pass.fed;
    update->watermark = pass.lowest;
    update->filled = next_reach(topic, ledger);
    struct buffer *body = &update->state;
    buffer_append_text(body, "{");
    filled_from_encode(update->filled, body);
    buffer_append_text(body, ",\"primary_session\":");
    doc_append_session(primary, body);
    buffer_printf(body, ",\"partitions\":{%s}}", buffer_text(&pass.entries));
    body->failed |= pass.entries.failed;
    buffer_free(&pass.entries);
    return NULL;
}
