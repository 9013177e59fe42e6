#include "persist/sources/kafka/progress_table.h"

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
    struct low_watermark watermark;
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
    low_watermark_decode(json, &entry->watermark);
}

static bool is_covered(const struct entry *entry)
{
    return low_watermark_lowest_ms(&entry->watermark) >= entry->until_ms;
}

static bool is_retired(const struct entry *entry, int64_t now_ms)
{
    return max_i64(entry->until_ms, entry->watermark.at_ms) < now_ms - RETIRED_AFTER_MS;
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
    if (!partition->has_entry) {
        partition->has_entry = true;
        partition->viewed_below = entry->viewed;
        pass->topic->wants_backfill |=
            entry->stored > entry->viewed &&
            (!entry->copied || backfill_is_cheaper(pass->mux, entry->watermark.at_ms));
    }
    partition->primary_level = entry->level;
    partition->primary_writing = entry->until_ms > pass->now_ms;
    if (!partition->recreated) {
        notices_release(&partition->queue, entry->stored);
    }
}

static void learn_all(struct pass *pass, struct span state)
{
    struct topic *topic = pass->topic;
    struct span entries = json_member(state, "partitions");
    struct entry entry;
    for (size_t i = 0; i < topic->count; i++) {
        entry_decode(json_member(entries, topic->partitions[i]->key), &entry);
        learn(pass, topic->partitions[i], &entry);
    }
    if (topic->backfilling != BACKFILL_NONE) {
        return;
    }
    struct filled_from filled = filled_from_decode(state);
    topic->wants_backfill |=
        filled.writes_from_ms == 0 || filled.generation < mux_facts(pass->mux).policy.generation;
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
    if (topic->publishing_backfill && entry->watermark.at_ms < topic->backfill.at_ms) {
        entry->watermark = (struct low_watermark){.at_ms = topic->backfill.at_ms};
    }
    if (!own && is_retired(entry, pass->now_ms) && is_covered(entry)) {
        return;
    }
    pass->fed |= entry->until_ms > 0;
    if (own || !is_covered(entry)) {
        low_watermark_merge(&pass->lowest, &entry->watermark);
    }
    struct buffer *out = &pass->entries;
    buffer_append_text(out, out->length ? "," : "");
    doc_append_member(key, span_of("{"), out);
    buffer_printf(out,
                  "\"until\":%" PRId64 ",\"stored\":%" PRId64 ",\"level\":%" PRId64
                  ",\"viewed\":%" PRId64 ",\"copied\":%d,",
                  entry->until_ms, entry->stored, entry->level, entry->viewed, entry->copied);
    low_watermark_encode(&entry->watermark, out);
    buffer_append_text(out, "}");
}

static void enter_writing(struct pass *pass, struct partition *partition, struct entry *entry)
{
    const struct topic *topic = pass->topic;
    /* Nothing can have come from a partition before its first licence. */
    if (entry->until_ms == 0) {
        entry->watermark.at_ms =
            max_i64(entry->watermark.at_ms, mux_safe_watermark_ms(pass->mux, pass->now_ms));
    }
    bool done = topic->closed && TAILQ_EMPTY(&partition->queue.items);
    entry->until_ms = mux_goal_watermark_ms(pass->mux) + (done ? 0 : WRITE_LEASE_MS);
    entry->level = topic->persister->runtime->settings->level_nonblocking;
    partition->publishing = partition_done_below(partition);
    entry->stored = partition->publishing == OFFSET_UNKNOWN ? entry->stored : partition->publishing;
}

static void enter_copying(struct pass *pass, struct partition *partition, struct entry *entry)
{
    partition->publishing = partition_done_below(partition);
    entry->copied = true;
    entry->viewed = max_i64(max_i64(entry->viewed, partition->viewed_below), partition->publishing);
    struct low_watermark watermark = {.at_ms = partition->at_ms};
    queue_hold_watermark(&partition->queue, &watermark);
    if (watermark.at_ms >= entry->watermark.at_ms ||
        entry->watermark.at_ms > mux_goal_watermark_ms(pass->mux)) {
        entry->watermark = watermark;
    }
    pass->topic->publishing_lowest_ms =
        min_i64(pass->topic->publishing_lowest_ms, low_watermark_lowest_ms(&watermark));
}

static void add_own_entry(struct pass *pass, struct partition *partition, struct span json)
{
    struct entry entry;
    entry_decode(json, &entry);
    partition->publishing_reset = partition->recreated;
    if (partition->recreated) {
        entry.stored = entry.viewed = 0;
    }
    partition->publishing = OFFSET_UNKNOWN;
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

static struct filled_from next_filled(const struct topic *topic, struct span state)
{
    struct filled_from filled = filled_from_decode(state);
    if (topic->publishing_backfill) {
        filled.starts_from_ms =
            max_i64(filled.starts_from_ms, topic->backfill.filled.starts_from_ms);
        filled.writes_from_ms =
            max_i64(filled.writes_from_ms, topic->backfill.filled.writes_from_ms);
        filled.generation = max_i64(filled.generation, topic->backfill.filled.generation);
    }
    return filled;
}

actstore_error *progress_table_edit(void *user, struct span state, struct watermark_update *update)
{
    struct topic *topic = user;
    struct mux *mux = topic->persister->mux;
    struct tier *primary = topic->persister->primary;
    struct pass pass = {
        .topic = topic, .mux = mux, .now_ms = mux_now_ms(mux), .lowest.at_ms = FOREVER_MS};
    topic->publishing_assignment = topic->assignment;
    topic_check_backfill(topic);
    topic->publishing_backfill = topic->backfilling == BACKFILL_DONE;
    /* With that session, a read of the primary sees all that is below any entry's "stored". */
    if (!doc_import_session(primary, json_member(state, "primary_session"))) {
        return error_new(ACTSTORE_CORRUPT, "the primary's session cannot be read");
    }
    if (!topic->joined || topic->count == 0) {
        return NULL;
    }
    if (topic_vouches(topic)) {
        learn_all(&pass, state);
        pass.vouching = !topic_needs_backfill(topic) && topic->backfilling != BACKFILL_RUNNING;
    }
    topic->publishing_lowest_ms = pass.vouching ? FOREVER_MS : 0;
    add_entries(&pass, json_member(state, "partitions"));

    /* If no persister writes the primary from Kafka, something else does, which no topic covers. */
    update->vouches = pass.vouching && pass.fed;
    update->watermark = pass.lowest;
    update->filled = next_filled(topic, state);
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
