#include "support/fake_kafka.h"

#include <stdio.h>

enum {
    EXCHANGE_MS = 50,
    BATCH_MESSAGES = 200
};

int64_t fake_high(const struct fake_partition *partition)
{
    return (int64_t)(partition->messages.length / sizeof(struct buffer));
}

static struct buffer *message_at(const struct fake_partition *partition, int64_t offset)
{
    return (struct buffer *)(void *)partition->messages.data + offset;
}

void fake_skip(struct fake_topic *topic, int32_t partition)
{
    buffer_append(&topic->partitions[partition].messages, &(struct buffer){0},
                  sizeof(struct buffer));
}

void fake_produce_text(struct fake_topic *topic, int32_t partition, const char *text)
{
    struct buffer message = {0};
    buffer_append_text(&message, text);
    buffer_append(&topic->partitions[partition].messages, &message, sizeof message);
}

void fake_produce(struct fake_topic *topic, int32_t partition, struct activation activation)
{
    struct buffer json = {0};
    activation_render(activation, &json);
    fake_produce_text(topic, partition, json.data);
    buffer_free(&json);
}

void fake_topic_free(struct fake_topic *topic)
{
    for (size_t i = 0; i < FAKE_PARTITIONS; i++) {
        for (int64_t offset = 0; offset < fake_high(&topic->partitions[i]); offset++) {
            buffer_free(message_at(&topic->partitions[i], offset));
        }
        buffer_free(&topic->partitions[i].messages);
    }
}

enum sink member_sink(const struct member *member)
{
    const struct sink_type *sink = member->persist.plan.sink;
    if (sink->writes_primary) {
        return sink->writes_view ? SINK_BOTH : SINK_PRIMARY;
    }
    return sink->writes_view ? SINK_VIEW : SINK_ARCHIVE;
}

static void emit(struct member *member, struct event event)
{
    buffer_append(&member->exchange->events, &event, sizeof event);
}

static void rebalance(struct member *member)
{
    member->assigned = member->partitions;
    member->evicted = false;
    emit(member, (struct event){.kind = EVENT_REVOKED});
    for (int32_t i = 0; i < FAKE_PARTITIONS; i++) {
        if (member->assigned >> i & 1) {
            const struct fake_partition *partition = &member->topic->partitions[i];
            enum sink sink = member_sink(member);
            member->next[i] =
                partition->has_committed[sink] ? partition->committed[sink] : OFFSET_UNKNOWN;
            emit(member,
                 (struct event){.kind = EVENT_ASSIGNED, .partition = i, .offset = member->next[i]});
        }
    }
    struct event joined = {.kind = EVENT_JOINED};
    if (member->topic->cluster) {
        buffer_append_text(&joined.text, member->topic->cluster);
    }
    emit(member, joined);
}

static void serve(struct member *member, int32_t number)
{
    const struct fake_partition *partition = &member->topic->partitions[number];
    int64_t high = fake_high(partition);
    if (member->exchange->wants_bounds) {
        emit(member,
             (struct event){
                 .kind = EVENT_BOUNDS, .partition = number, .offset = high, .low = partition->low});
    }
    if (member->exchange->intake != INTAKE_READ) {
        return;
    }
    int64_t next = max_i64(member->next[number], partition->low);
    for (int64_t end = min_i64(high, next + BATCH_MESSAGES); next < end; next++) {
        struct event event = {.kind = EVENT_MESSAGE, .partition = number, .offset = next};
        if (message_at(partition, next)->data) {
            buffer_append_span(&event.text, buffer_span(message_at(partition, next)));
            emit(member, event);
        }
    }
    if (next == high) {
        emit(member, (struct event){.kind = EVENT_END, .partition = number, .offset = high});
    }
    member->next[number] = next;
}

static void answer(struct member *member)
{
    struct broker_exchange *exchange = member->exchange;
    const struct partition_offset *commits = (const void *)exchange->commits.data;
    for (size_t i = 0; !member->evicted && i < exchange->commits.length / sizeof *commits; i++) {
        struct fake_partition *partition = &member->topic->partitions[commits[i].partition];
        partition->committed[member_sink(member)] = commits[i].offset;
        partition->has_committed[member_sink(member)] = true;
    }
    if ((member->evicted || member->assigned != member->partitions) &&
        exchange->intake != INTAKE_NONE) {
        rebalance(member);
    } else {
        for (int32_t i = 0; i < FAKE_PARTITIONS; i++) {
            if (member->assigned >> i & 1) {
                serve(member, i);
            }
        }
    }
}

static void on_exchange_ended(struct call *call, actstore_error *error)
{
    struct member *member = call->user;
    if (!error) {
        answer(member);
    }
    call_finish(&member->exchange->call, error);
}

static void start_exchange(struct broker *broker, struct broker_exchange *exchange)
{
    struct member *member = CONTAINER_OF(broker, struct member, broker);
    member->exchange = exchange;
    snprintf(member->group, sizeof member->group, "%s", exchange->group);
    member->delay = call_new(exchange->call.job, on_exchange_ended, member);
    call_sleep(&member->delay, member->topic->silent ? DAY_MS : EXCHANGE_MS);
}

static void free_broker(struct broker *broker)
{
    plan_free(&CONTAINER_OF(broker, struct member, broker)->persist.plan);
}

static void on_finished(struct call *call, actstore_error *error)
{
    struct member *member = call->user;
    member->finished = true;
    member->status = actstore_error_status(error);
    actstore_status expected = member->job.cancelled ? ACTSTORE_CANCELLED : ACTSTORE_OK;
    assert_fails(error, member->may_fail ? member->status : expected, "");
}

void member_start(struct member *member)
{
    member->partitions = member->partitions ? member->partitions : EVERY_PARTITION;
    member_start_on(member, world_open(member->world, member->settings ? member->settings : ""));
}

void member_start_on(struct member *member, actstore_store *store)
{
    member->store = store;
    member->assigned = 0;
    member->finished = false;
    member->job = job_new(&member->store->runtime, FOREVER_MS);
    member->broker = (struct broker){start_exchange, free_broker};
    member->persist = (struct persist){.call = call_new(&member->job, on_finished, member),
                                       .plan.until_idle = member->until_idle,
                                       .tiers = member->store->tiers,
                                       .mux = member->store->mux,
                                       .front = member->store->front,
                                       .broker = &member->broker};
    char source[NAME_SIZE];
    snprintf(source, sizeof source, "kafka://fake/%s", member->topic->name);
    assert_ok(plan_parse(source, member->sink, &member->persist.plan));
    persist_start(&member->persist);
}

void member_await(struct member *member)
{
    int64_t until_tick = loop_tick(member->world->loop) + 5 * MINUTE_MS;
    while (!member->finished && loop_tick(member->world->loop) < until_tick) {
        loop_turn(member->world->loop, until_tick);
    }
    assert_true(member->finished);
}

void member_stop(struct member *member)
{
    persist_stop(&member->persist);
    member_await(member);
}

void member_cancel(struct member *member)
{
    job_cancel(&member->job);
}

void member_kill(struct member *member)
{
    world_handle_of(member->store)->transport->dead = true;
    member_cancel(member);
    member_await(member);
}
