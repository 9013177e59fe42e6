/* The member "kafka" of the watermark document, through which Kafka persisters know of each other:
 *
 *   {"starts_from":..., "writes_from":..., "primary_session":"...",
 *    "partitions":{"activations 3 9ae16a3b":{...}, ...}}
 *
 * A key names a topic, a partition and a cluster, and its value is explained in progress.h. Each
 * edit first learns what the others have stored, then enters this member's progress, and totals all
 * of it. An edit may run many times before one is stored, so what it enters is kept in the topic's
 * `publishing` members, and counts only once publish.c has seen the write succeed. */
#include "persist/sources/kafka/progress.h"
#include "persist/sources/kafka/topic.h"

/* One pass over the table, which builds the next. */
struct pass {
    struct topic *topic;
    struct mux *mux;
    int64_t now_ms;
    bool vouching;
    struct progress_total total;
    struct buffer entries;
};

/* ---- Reading ---- */

static void learn(struct pass *pass, struct partition *partition, const struct progress *entry)
{
    if (!partition->has_entry) {
        partition->has_entry = true;
        partition->viewed_below = entry->viewed;
        /* One query for the recent records costs less than a read for each of many old messages. */
        pass->topic->wants_backfill |=
            entry->stored > entry->viewed &&
            (!entry->copied || backfill_is_cheaper(pass->mux, entry->watermark.at_ms));
    }
    partition->primary_level = entry->level;
    partition->primary_writing = entry->lease_until_ms > pass->now_ms;
    if (!partition->recreated) {
        notices_release(partition, entry->stored);
    }
}

static void learn_all(struct pass *pass, struct span state)
{
    struct topic *topic = pass->topic;
    struct span entries = json_member(state, "partitions");
    struct progress entry;
    for (size_t i = 0; i < topic->count; i++) {
        progress_decode(json_member(entries, topic->partitions[i]->key), &entry);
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
        progress_decode(json_take(&cursor), &entry);
        topic->wants_backfill |= !topic_partition_at(topic, key) &&
                                 progress_is_retired(&entry, pass->now_ms) &&
                                 !progress_is_covered(&entry);
    }
}

/* ---- Writing ---- */

static void add_entry(struct pass *pass, struct span key, struct progress *entry, bool own)
{
    if (pass->topic->publishing_backfill) {
        progress_backfilled(entry, pass->topic->backfill.at_ms);
    }
    if (progress_total_add(&pass->total, entry, own, pass->now_ms)) {
        buffer_append_text(&pass->entries, pass->entries.length ? "," : "");
        doc_append_member(key, span_of(""), &pass->entries);
        progress_encode(entry, &pass->entries);
    }
}

/* A persister that ends with nothing unfinished gives its lease up. An unfinished put may still
 * land, so otherwise the lease runs its time. */
static void enter_writing(struct pass *pass, struct partition *partition, struct progress *entry)
{
    const struct topic *topic = pass->topic;
    bool done = topic->closed && TAILQ_EMPTY(&partition->queue.items);
    progress_lease(entry, mux_goal_watermark_ms(pass->mux) + (done ? 0 : WRITE_LEASE_MS),
                   mux_safe_watermark_ms(pass->mux, pass->now_ms));
    entry->level = topic->persister->runtime->settings->level_nonblocking;
    partition->publishing = partition_done_below(partition);
    entry->stored = partition->publishing == OFFSET_UNKNOWN ? entry->stored : partition->publishing;
}

static void enter_copying(struct pass *pass, struct partition *partition, struct progress *entry)
{
    partition->publishing = partition_done_below(partition);
    entry->copied = true;
    entry->viewed = max_i64(max_i64(entry->viewed, partition->viewed_below), partition->publishing);
    struct low_watermark watermark = {.at_ms = partition->read.at_ms};
    queue_hold_watermark(&partition->queue, &watermark);
    progress_advance(entry, &watermark, mux_goal_watermark_ms(pass->mux));
    pass->topic->publishing_lowest_ms =
        min_i64(pass->topic->publishing_lowest_ms, low_watermark_lowest_ms(&watermark));
}

static void add_own_entry(struct pass *pass, struct partition *partition, struct span json)
{
    struct progress entry;
    progress_decode(json, &entry);
    partition->publishing_reset = partition->recreated;
    if (partition->recreated) {
        entry.stored = entry.viewed = 0;
    }
    partition->publishing = OFFSET_UNKNOWN;
    if (pass->topic->sink->writes_primary) {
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
        struct progress entry;
        progress_decode(json_take(&cursor), &entry);
        if (!topic_partition_at(topic, key)) {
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
        .topic = topic, .mux = mux, .now_ms = mux_now_ms(mux), .total = progress_total_new()};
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

    update->vouches = pass.vouching && pass.total.feeds_primary;
    update->watermark = pass.total.watermark;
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
