/* A Kafka persister's group, and its own record of how far each partition has come.
 *
 * Kafka forgets the offsets of a group that has been idle for a week, which by default is also when
 * it drops messages. Only this record then shows that some were lost. It is never used to skip
 * messages. It is kept by the sink if that can (see state.h), and otherwise in the view:
 *
 *   {"offsets":{"activations 3 9ae16a3b":41, ...}}
 *
 * A sink's own record also has its "group". The other groups are named after the store.
 */
#include "io/coroutine.h"
#include "persist/sources/kafka/topic.h"

#include <inttypes.h>
#include <stdio.h>

#define RECORD_EVERY_MS (10 * SECOND_MS)

struct recording {
    struct coroutine co;
    struct topic *topic;
    struct buffer identity;
    char doc_id[64];
    union {
        struct mux_edit_doc doc;
        struct state_change state;
    } step;
};

static struct span record_of(const struct topic *topic)
{
    return buffer_span(topic->sink->change_state ? &topic->persister->kept.value : &topic->offsets);
}

static int64_t offset_in(struct span record, const struct partition *partition)
{
    struct span offsets = json_member(record, "offsets");
    return json_member(offsets, partition->key).length ? doc_number(offsets, partition->key)
                                                       : OFFSET_UNKNOWN;
}

int64_t topic_recorded_offset(const struct topic *topic, const struct partition *partition)
{
    return offset_in(record_of(topic), partition);
}

static void append_offsets(const struct topic *topic, struct span record, struct buffer *out)
{
    const char *separator = "";
    struct json_cursor cursor = json_cursor_of(json_member(record, "offsets"));
    struct span key;
    for (bool entered = json_enter(&cursor, '{'); entered && json_next_member(&cursor, &key);) {
        struct span value = json_take(&cursor);
        const struct partition *own = topic_partition_at(topic, key);
        if (!own || own->committable == OFFSET_UNKNOWN) {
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

static bool has_moved(const struct topic *topic, struct span record)
{
    bool moved = false;
    for (size_t i = 0; i < topic->count; i++) {
        const struct partition *partition = topic->partitions[i];
        moved |= partition->committable != OFFSET_UNKNOWN &&
                 partition->committable != offset_in(record, partition);
    }
    return moved;
}

/* The topic is part of a group's name, so that one topic's members do not rebalance another's. */
static void name_group(const struct topic *topic, uint64_t number, char name[KAFKA_NAME_SIZE])
{
    const struct plan *plan = topic->persister->plan;
    snprintf(name, KAFKA_NAME_SIZE, GROUP_FORMAT, plan->sink->name, plan->topic, number);
}

/* A sink that keeps the record gets its group here, so the name is stored before it is used. */
static void edit_record(void *user, struct span record, struct buffer *out)
{
    struct topic *topic = ((struct recording *)user)->topic;
    bool has_group = topic->sink->change_state;
    if (!(has_group && !*topic->group) && !has_moved(topic, record)) {
        return;
    }
    buffer_append_text(out, "{");
    if (has_group) {
        struct span group = json_inside(json_member(record, "group"));
        char name[KAFKA_NAME_SIZE];
        name_group(topic, runtime_random(topic->persister->runtime), name);
        buffer_append_text(out, "\"group\":\"");
        buffer_append_span(out, group.length ? group : span_of(name));
        buffer_append_text(out, "\",");
    }
    buffer_append_text(out, "\"offsets\":{");
    append_offsets(topic, record, out);
    buffer_append_text(out, "}}");
}

static void edit_identity(void *user, struct span body, struct buffer *next)
{
    identity_edit(((struct recording *)user)->topic->persister->runtime, body, next);
}

static actstore_error *not_recorded(actstore_error *error)
{
    return error_context(error, "cannot store the persister's position");
}

static actstore_error *record_in_sink(struct coroutine *co, actstore_error *error)
{
    struct recording *self = (struct recording *)co;
    struct topic *topic = self->topic;

    CO_BEGIN(co);
    self->step.state = (struct state_change){.call = co_call(co), .edit = edit_record};
    CO_AWAIT(co, topic->sink->change_state(topic->persister->sink, &self->step.state));
    if (error) {
        return not_recorded(error);
    }
    if (!*topic->group) {
        struct span name = json_inside(json_member(record_of(topic), "group"));
        snprintf(topic->group, sizeof topic->group, "%.*s", (int)name.length, name.data);
    }
    CO_END();
}

/* The record is read before the group is named, and so before any partition is assigned. */
static actstore_error *record_in_view(struct coroutine *co, actstore_error *error)
{
    struct recording *self = (struct recording *)co;
    struct topic *topic = self->topic;
    struct persister *persister = topic->persister;
    const char *name = persister->plan->topic;

    CO_BEGIN(co);
    if (!*topic->group) {
        self->step.doc = (struct mux_edit_doc){
            .call = co_call(co), .id = IDENTITY_ID, .edit = edit_identity, .body = &self->identity};
        CO_TRY(co, mux_edit_doc(persister->mux, &self->step.doc));
    }
    if (topic_can_lose(topic)) {
        /* "primary" and "both" have a group each, and so a record each. */
        snprintf(self->doc_id, sizeof self->doc_id, DOC_PREFIX "offsets-%s-%016" PRIx64,
                 topic->sink->name, hash_bytes(name, strlen(name)));
        self->step.doc = (struct mux_edit_doc){
            .call = co_call(co), .id = self->doc_id, .edit = edit_record, .body = &topic->offsets};
        CO_AWAIT(co, mux_edit_doc(persister->mux, &self->step.doc));
        if (error) {
            return not_recorded(error);
        }
    }
    if (!*topic->group) {
        /* 0.1.0 mixed in the hash of an archive's path, which is empty for the other sinks. */
        name_group(topic, identity_of(buffer_span(&self->identity)) ^ hash_bytes("", 0),
                   topic->group);
        persister_warm_up(persister);
    }
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    buffer_free(&((struct recording *)co)->identity);
}

static void on_recorded(struct call *call, actstore_error *error)
{
    struct topic *topic = call->user;
    struct persister *persister = topic->persister;
    if (activity_end(persister, &topic->recording, error)) {
        topic->recording.due_tick = persister_tick(persister) + RECORD_EVERY_MS;
    }
}

void topic_record_offsets(struct topic *topic)
{
    bool in_sink = topic->sink->change_state;
    /* Before the group is known there are two documents to change. A slow disk is waited for. */
    int64_t timeout_ms = (*topic->group ? 1 : 2) * DOC_TIMEOUT_MS;
    struct job *job = activity_begin(&topic->recording, &topic->persister->job,
                                     in_sink ? FOREVER_MS : timeout_ms);
    topic->record = call_new(job, on_recorded, topic);
    struct recording *self =
        co_new(sizeof *self, &topic->record, in_sink ? record_in_sink : record_in_view, clean_up);
    if (self) {
        self->topic = topic;
        co_run(&self->co);
    }
}

void topic_advance_offsets(struct topic *topic)
{
    if ((!*topic->group || topic_can_lose(topic)) &&
        activity_due(topic->persister, &topic->recording)) {
        topic_record_offsets(topic);
    }
}
