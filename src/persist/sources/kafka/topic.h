/* A Kafka topic as a source: what its files share. Each calls only those below it here.
 *
 *   topic.c           decides what is due, and talks to the broker
 *   events.c          turns what was read into items
 *   publish.c         decides when progress is stored
 *   progress_table.c  edits the progress that all Kafka persisters share
 *   offsets.c         names the consumer group, and records offsets in order to notice a loss
 *   backfills.c       decides when the view is filled from the primary instead
 *   notices.c         finds a message's record in the primary, for a sink that is only the view
 *
 * read_position.h and progress.h have the reasoning that makes the watermark safe. */
#pragma once

#include "persist/sources/backfill.h"
#include "persist/sources/kafka/read_position.h"

/* A partition that the group has given to this member. */
struct partition {
    struct partition_queue queue;
    struct read_position read;
    char key[KAFKA_NAME_SIZE]; /* of its entry in the progress table */
    int64_t goal;              /* where it first ended */
    int64_t publishing;        /* the offset in the progress that is being stored */
    int64_t committable;

    /* For a sink that fills the view, mostly from the partition's entry. */
    bool has_entry;        /* that has been read */
    bool recreated;        /* it is from an earlier topic of this name */
    bool publishing_reset; /* and the write in flight resets it */
    int64_t viewed_below;  /* the view needs nothing from below this */
    int64_t stored_below;  /* the primary's persister has dealt with every earlier offset */
    int64_t primary_level; /* its store level */
    bool primary_writing;  /* its write lease is running */

    /* For notices.c. */
    bool blocked;   /* the latest read of the primary found nothing */
    size_t seeking; /* notices that are neither stalled nor found */
};

enum backfilling {
    BACKFILL_NONE,
    BACKFILL_RUNNING,
    BACKFILL_DONE /* and not yet published */
};

struct topic {
    struct persister *persister;
    const struct sink_type *sink;
    struct partition **partitions;
    size_t count;
    bool joined;
    uint64_t assignment; /* grows with each rebalance */

    /* For topic.c. */
    struct broker *broker;
    struct activity exchanging;
    struct broker_exchange exchange;
    bool commits_due;
    int64_t polled_tick;
    int64_t bounds_due_tick;
    int64_t bounds_asked_ms;
    int64_t goal_ms; /* with until_idle */
    bool closed;     /* these three are the steps of closing, each set as it begins */
    bool left;
    bool recorded;

    /* For publish.c. `publishing_*` describe the write in flight, `published_*` the last stored. */
    struct activity writing;
    union {
        struct mux_publish publish;
        struct mux_allow_any_writer allow;
    } update;
    int64_t sampled_tick;   /* when bounds last came; 0 once they have been published */
    int64_t published_tick; /* when the last write began */
    uint64_t publishing_assignment;
    uint64_t published_assignment;
    int64_t publishing_lowest_ms; /* the lowest of this member's watermarks */
    int64_t published_lowest_ms;
    bool publishing_backfill;
    int64_t write_lease_until_tick;

    /* For offsets.c. */
    char group[KAFKA_NAME_SIZE]; /* empty until it is known */
    struct buffer offsets;       /* the record, if it is kept in the view */
    struct activity recording;
    struct call record;

    /* For backfills.c. */
    struct backfill backfill;
    enum backfilling backfilling;
    bool wants_backfill;
};

static inline bool topic_fills_only_view(const struct topic *topic)
{
    return topic->sink->writes_view && !topic->sink->writes_primary;
}

static inline bool topic_fills_only_primary(const struct topic *topic)
{
    return topic->sink->writes_primary && !topic->sink->writes_view;
}

/* Whether this persister says how far the view is filled. One that puts in both tiers of a store
 * with writers=actstore is a direct writer like any other, and need not. */
static inline bool topic_vouches(const struct topic *topic)
{
    return topic->sink->writes_view &&
           (!topic->sink->writes_primary ||
            mux_facts(topic->persister->mux).policy.writers == WRITERS_ANY);
}

/* Whether its partitions have entries in the progress table. */
static inline bool topic_publishes(const struct topic *topic)
{
    return topic_vouches(topic) || topic_fills_only_primary(topic);
}

/* Whether a message that it never reads is a lost record. The view can be backfilled instead. */
static inline bool topic_can_lose(const struct topic *topic)
{
    return !topic_fills_only_view(topic);
}

static inline bool topic_knows_bounds(const struct topic *topic)
{
    bool known = topic->joined;
    for (size_t i = 0; known && i < topic->count; i++) {
        known = topic->partitions[i]->goal != OFFSET_UNKNOWN;
    }
    return known;
}

/* NULL unless this member reads the partition with that key. */
static inline const struct partition *topic_partition_at(const struct topic *topic, struct span key)
{
    for (size_t i = 0; i < topic->count; i++) {
        if (span_is(key, topic->partitions[i]->key)) {
            return topic->partitions[i];
        }
    }
    return NULL;
}

static inline int64_t partition_done_below(const struct partition *partition)
{
    return read_position_committable(&partition->read,
                                     queue_done_below(&partition->queue, partition->read.next));
}

/* ---- events.c ---- */

void topic_take_events(struct topic *topic, struct buffer *events);
void topic_drop_partitions(struct topic *topic);

/* ---- publish.c ---- */

/* Starts whichever change to a control document is due. */
void topic_advance_publishing(struct topic *topic);
/* Only while `writing` is not busy. */
void topic_store_position(struct topic *topic);
/* Whether the progress table, if it needs one, has entries for its present partitions. */
bool topic_is_registered(const struct topic *topic);
/* Until when the sink may be written. */
int64_t topic_open_until_tick(struct topic *topic);

/* ---- progress_table.c ---- */

/* The `edit` of a mux_publish whose call's user is a topic. */
actstore_error *progress_table_edit(void *user, struct span state, struct watermark_update *update);

/* ---- offsets.c ---- */

/* Finds the group at first, and later records the offsets every so often. */
void topic_advance_offsets(struct topic *topic);
/* Only while `recording` is not busy. */
void topic_record_offsets(struct topic *topic);
/* OFFSET_UNKNOWN if there is no record of the partition. */
int64_t topic_recorded_offset(const struct topic *topic, const struct partition *partition);

/* ---- backfills.c ---- */

/* Whether the view may lack records that no message still to be read will bring. */
bool topic_needs_backfill(const struct topic *topic);
/* Gives up a backfill whose view has been deleted since, and asks for another. */
void topic_check_backfill(struct topic *topic);
void topic_advance_backfill(struct topic *topic);

/* ---- notices.c ---- */

/* An item's `deliver`. Call notice_added once the item is in its partition's queue. */
void notice_deliver(struct item *item);
void notice_added(struct item *item);
/* The primary's persister has come this far. */
void notices_release(struct partition *partition, int64_t stored_below);
