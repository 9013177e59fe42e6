/* A Kafka persister's group, and its own record of how far each partition has come.
 *
 * Kafka forgets the offsets of a group that has been idle for a week, which by default is also when
 * it drops messages. Only this record then shows that some were lost. It is never used to skip
 * messages. An archive keeps it in its bookmark, and the other sinks in a note of the view:
 *
 *   {"offsets":{"activations 3 9ae16a3b":41, ...}}
 *
 * An archive's also has its "group". Those of the other sinks are named after the store.
 */
#include "persist/sinks/archive/archive.h"
#include "persist/sources/kafka/topic.h"

#include <inttypes.h>
#include <stdio.h>

#define RECORD_EVERY_MS (10 * SECOND_MS)

static struct span record_of(const struct topic *topic)
{
    const struct archive *archive = topic->persister->archive;
    if (archive) {
        return buffer_span(&archive->bookmark.value);
    }
    return buffer_span(&topic->offsets);
}

int64_t topic_recorded_offset(const struct topic *topic, const struct partition *partition)
{
    struct span offsets = json_member(record_of(topic), "offsets");
    return json_member(offsets, partition->key).length ? doc_number(offsets, partition->key)
                                                       : OFFSET_UNKNOWN;
}

static bool is_known_here(const struct topic *topic, struct span key)
{
    for (size_t i = 0; i < topic->count; i++) {
        if (span_is(key, topic->partitions[i]->key)) {
            return topic->partitions[i]->committable != OFFSET_UNKNOWN;
        }
    }
    return false;
}

static void append_offsets(const struct topic *topic, struct buffer *out)
{
    const char *separator = "";
    struct json_cursor cursor = json_cursor_of(json_member(record_of(topic), "offsets"));
    struct span key;
    for (bool entered = json_enter(&cursor, '{'); entered && json_next_member(&cursor, &key);) {
        struct span value = json_take(&cursor);
        if (!is_known_here(topic, key)) {
            buffer_append_text(out, separator);
            doc_append_member(key, value, out);
            separator = ",";
        }
    }
    for (size_t i = 0; i < topic->count; i++) {
        const struct partition *partition = topic->partitions[i];
        if (partition->committable != OFFSET_UNKNOWN) {
            buffer_printf(out, "%s\"%s\":%" PRId64, separator, partition->key,
                          partition->committable);
            separator = ",";
        }
    }
}

static bool has_moved(const struct topic *topic)
{
    bool moved = false;
    for (size_t i = 0; i < topic->count; i++) {
        const struct partition *partition = topic->partitions[i];
        moved |= partition->committable != OFFSET_UNKNOWN &&
                 partition->committable != topic_recorded_offset(topic, partition);
    }
    return moved;
}

/* The topic is part of a group's name, so that one topic's members do not rebalance another's. */
static void name_group(const struct topic *topic, uint64_t number, char name[KAFKA_NAME_SIZE])
{
    const struct plan *plan = topic->persister->plan;
    snprintf(name, KAFKA_NAME_SIZE, GROUP_FORMAT, sink_name(plan->sink), plan->topic, number);
}

/* A new archive gets a group here. Its name is stored before it is used. */
static void edit_record(void *user, struct buffer *out)
{
    struct topic *topic = user;
    bool names_group = topic->persister->archive && !*topic->group;
    if (!names_group && !has_moved(topic)) {
        return;
    }
    buffer_append_text(out, "{");
    if (topic->persister->archive) {
        struct span group = json_inside(json_member(record_of(topic), "group"));
        char name[KAFKA_NAME_SIZE];
        name_group(topic, runtime_random(topic->persister->runtime), name);
        buffer_append_text(out, "\"group\":\"");
        buffer_append_span(out, group.length ? group : span_of(name));
        buffer_append_text(out, "\",");
    }
    buffer_append_text(out, "\"offsets\":{");
    append_offsets(topic, out);
    buffer_append_text(out, "}}");
}

static void edit_doc(void *user, struct span body, struct buffer *next)
{
    struct topic *topic = user;
    buffer_clear(&topic->offsets);
    buffer_append_span(&topic->offsets, body);
    next->failed |= topic->offsets.failed;
    edit_record(topic, next);
}

static void edit_identity(void *user, struct span body, struct buffer *next)
{
    identity_edit(((struct topic *)user)->persister->runtime, body, next);
}

static void take_group(struct topic *topic)
{
    if (topic->persister->archive) {
        struct span name = json_inside(json_member(record_of(topic), "group"));
        snprintf(topic->group, sizeof topic->group, "%.*s", (int)name.length, name.data);
    } else {
        /* 0.1.0 mixed in the hash of an archive's path, which is empty for the other sinks. */
        name_group(topic, identity_of(buffer_span(&topic->identity)) ^ hash_bytes("", 0),
                   topic->group);
        persister_warm_up(topic->persister);
    }
}

static void on_recorded(struct call *call, actstore_error *error)
{
    struct topic *topic = call->user;
    struct persister *persister = topic->persister;
    if (activity_end(persister, &topic->recording,
                     error_context(error, "cannot store the persister's position"))) {
        topic->recording.due_tick = persister_tick(persister) + RECORD_EVERY_MS;
        if (!*topic->group) {
            take_group(topic);
        }
    }
}

void topic_record_offsets(struct topic *topic)
{
    struct persister *persister = topic->persister;
    struct job *job = activity_begin(&topic->recording, &persister->job,
                                     persister->archive ? FOREVER_MS : DOC_TIMEOUT_MS);
    struct call call = call_new(job, on_recorded, topic);
    if (persister->archive) {
        topic->record.bookmark = (struct bookmark_change){.call = call, .edit = edit_record};
        bookmark_change(&persister->archive->bookmark, &topic->record.bookmark);
        return;
    }
    topic->record.doc = (struct mux_edit_doc){
        .call = call, .id = topic->offsets_id, .edit = edit_doc, .body = &topic->offsets};
    mux_edit_doc(persister->mux, &topic->record.doc);
}

static void on_identified(struct call *call, actstore_error *error)
{
    struct topic *topic = call->user;
    topic->identified = activity_end(topic->persister, &topic->recording, error);
    if (topic->identified && !topic_can_lose(topic)) {
        take_group(topic);
    }
}

void topic_advance_offsets(struct topic *topic)
{
    struct persister *persister = topic->persister;
    if (!activity_due(persister, &topic->recording)) {
        return;
    }
    if (!persister->archive && !topic->identified) {
        struct job *job = activity_begin(&topic->recording, &persister->job, DOC_TIMEOUT_MS);
        topic->record.doc = (struct mux_edit_doc){.call = call_new(job, on_identified, topic),
                                                  .id = IDENTITY_ID,
                                                  .edit = edit_identity,
                                                  .body = &topic->identity};
        mux_edit_doc(persister->mux, &topic->record.doc);
    } else if (topic_can_lose(topic)) {
        topic_record_offsets(topic);
    }
}

void topic_open_offsets(struct topic *topic)
{
    const struct plan *plan = topic->persister->plan;
    /* "primary" and "both" have a group each, and so a record each. */
    snprintf(topic->offsets_id, sizeof topic->offsets_id, DOC_PREFIX "offsets-%s-%016" PRIx64,
             sink_name(plan->sink), hash_bytes(plan->topic, strlen(plan->topic)));
}
