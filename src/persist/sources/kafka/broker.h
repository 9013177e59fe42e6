/* A member of a Kafka consumer group, driven one exchange at a time. */
#pragma once

#include "io/call.h"

#define OFFSET_UNKNOWN INT64_C(-1)
/* Room for a topic's name, and a few words around it. */
#define KAFKA_NAME_SIZE 288

struct partition_offset {
    int32_t partition;
    int64_t offset;
};

enum event_kind {
    EVENT_REVOKED,  /* every partition is gone */
    EVENT_ASSIGNED, /* then one for each new one; `offset` is the group's, or OFFSET_UNKNOWN */
    EVENT_JOINED,   /* and this at the end; `text` names the cluster */
    EVENT_BOUNDS,   /* it held the offsets from `low` up to `offset`, after the exchange began */
    EVENT_MESSAGE,
    EVENT_END,     /* the next message will have `offset` */
    EVENT_WARNING, /* `text`, without any value of a kafka.* setting */
    EVENT_DEBUG
};

struct event {
    enum event_kind kind;
    int32_t partition;
    int64_t offset;
    int64_t low;
    struct buffer text;
};

enum intake {
    INTAKE_READ, /* waits a moment for messages */
    INTAKE_NONE,
    INTAKE_PAUSE, /* stays in the group without reading */
    INTAKE_LEAVE  /* the last exchange */
};

/* Its events count even if it fails. ACTSTORE_INVALID means that no later one can succeed. It ends
 * with its job whatever the broker does, and must then be the last. */
struct broker_exchange {
    struct call call;
    const char *group;     /* unless kafka.group.id says otherwise */
    struct buffer commits; /* struct partition_offset each */
    bool wants_bounds;
    enum intake intake;

    struct buffer events; /* out: struct event each */
};

static inline void events_free(struct buffer *events)
{
    struct event *each = (void *)events->data;
    for (size_t i = 0; i < events->length / sizeof *each; i++) {
        buffer_free(&each[i].text);
    }
    buffer_free(events);
}

struct broker {
    void (*exchange)(struct broker *broker, struct broker_exchange *exchange);
    void (*free)(struct broker *broker); /* never waits */
};

/* Loads librdkafka, and connects in the first exchange. Copies its arguments. */
actstore_error *kafka_open(const struct settings *settings, const char *brokers, const char *topic,
                           struct broker **out);
