/* A Kafka topic in the simulated world, and persisters that read it. */
#pragma once

#include "persist/persist.h"
#include "persist/sources/kafka/broker.h"
#include "support/world.h"

#define FAKE_PARTITIONS 2
#define EVERY_PARTITION ((1U << FAKE_PARTITIONS) - 1)

/* Each sink has a consumer group. */
enum sink {
    SINK_VIEW,
    SINK_PRIMARY,
    SINK_BOTH,
    SINK_ARCHIVE
};

/* Zero it and set `name`. */
struct fake_topic {
    const char *name;
    const char *cluster; /* its id, or NULL */
    bool silent;         /* the broker answers nothing */
    struct fake_partition {
        struct buffer messages; /* struct buffer each */
        int64_t low;            /* raise it to let retention drop messages */
        int64_t committed[SINK_ARCHIVE + 1];
        bool has_committed[SINK_ARCHIVE + 1];
    } partitions[FAKE_PARTITIONS];
};

void fake_produce_text(struct fake_topic *topic, int32_t partition, const char *text);
void fake_produce(struct fake_topic *topic, int32_t partition, struct activation activation);
/* Uses up an offset, as a transaction's marker does. */
void fake_skip(struct fake_topic *topic, int32_t partition);
void fake_topic_free(struct fake_topic *topic);

/* The offset that the next message will have. */
int64_t fake_high(const struct fake_partition *partition);

/* A persister on a handle of its own. It must stay where it is until it has ended. */
struct member {
    struct world *world;
    struct fake_topic *topic;
    const char *sink;
    const char *settings; /* or NULL */
    unsigned partitions;  /* a bit each; 0 at the start means all. Changing it rebalances. */
    bool until_idle;
    bool evicted;  /* set it, and its commits are refused until it has rebalanced */
    bool may_fail; /* otherwise ending with an error fails the test */

    actstore_store *store;
    struct persist persist; /* its tally is current */
    char group[KAFKA_NAME_SIZE];
    bool finished;
    actstore_status status; /* once it has */

    /* Private. */
    struct job job;
    struct broker broker;
    struct call delay;
    struct broker_exchange *exchange;
    unsigned assigned;
    int64_t next[FAKE_PARTITIONS];
};

enum sink member_sink(const struct member *member);
void member_start(struct member *member);
/* The same on a handle that is open, and with `partitions` as they are, be it none. */
void member_start_on(struct member *member, actstore_store *store);
/* Makes it end soon, without committing. */
void member_cancel(struct member *member);
/* These wait for its end, and leave its handle open. */
void member_await(struct member *member);
void member_stop(struct member *member);
void member_kill(struct member *member);
