/* A Kafka topic as a source. topic.c decides what is due, partitions.c takes in what was read,
 * topic_notes.c tells readers how far it has come, and topic_offsets.c records that for itself. */
#pragma once

#include "persist/sinks/archive/state_file.h"
#include "persist/sources/backfill.h"

/* A partition that the group has given to this member. */
struct partition {
    struct partition_queue queue;
    char key[KAFKA_NAME_SIZE]; /* of its entry in the ledger */
    int64_t next;              /* the offset to be read next */
    int64_t goal;              /* where it first ended */
    int64_t publishing;        /* the position in the note that is being written */
    int64_t committable;

    /* Offsets jump over transactions' markers and compacted messages, and over what retention has
     * dropped. The next bounds show which it was, and the position waits for them. */
    int64_t expected; /* where an earlier run stopped, until the first offset has come */
    int64_t gap;      /* where they first jumped */
    int64_t jumped;   /* over how many, since then */

    /* A record is in the topic before it is in the primary. So all that the primary stored before
     * sample_ms came from below `sample`, where the partition ended at or after that time. */
    int64_t sample; /* not yet reached */
    int64_t sample_ms;
    int64_t at_ms; /* the time of the last sample that was */

    /* For a sink that fills the view. */
    bool has_entry;        /* its entry has been read */
    bool recreated;        /* that entry is from an earlier topic of this name */
    bool publishing_reset; /* and the note that is being written resets it */
    int64_t viewed_below;  /* the view needs nothing from below this */
    int64_t lost_below;    /* some messages below this were never read; a backfill makes up */
    int64_t primary_level; /* the store level of the primary's persister */
    bool primary_writing;
};

enum backfilling {
    BACKFILL_NONE,
    BACKFILL_RUNNING,
    BACKFILL_DONE /* and not yet in the ledger */
};

struct topic {
    struct source source;
    struct persister *persister;
    struct broker *broker;
    char group[KAFKA_NAME_SIZE]; /* empty until it is known */

    /* For topic_offsets.c. An archive has neither document. */
    struct buffer identity;
    struct buffer offsets;
    char offsets_id[64];
    bool identified;
    bool recorded; /* for the last time */
    struct activity recording;
    union {
        struct mux_edit_doc doc;
        struct bookmark_change bookmark;
    } record;

    struct partition **partitions;
    size_t count;
    bool joined;
    uint64_t assignment; /* counts assignments */

    struct activity exchanging;
    struct broker_exchange exchange;
    bool left;
    bool commits_due;
    int64_t polled_tick;
    int64_t bounds_due_tick;
    int64_t bounds_asked_ms; /* on the store's clock */
    int64_t sampled_tick;    /* 0 once that has been published */

    struct activity writing;
    union {
        struct mux_publish publish;
        struct mux_allow_any_writer allow;
    } update;
    bool closed;
    int64_t published_tick;
    uint64_t publishing_assignment; /* of the note that is being written */
    uint64_t published_assignment;
    int64_t write_lease_until_tick; /* the ledger says that this member may write the primary */
    int64_t publishing_lowest_ms;   /* the lowest of this member's watermarks in that note */
    int64_t published_lowest_ms;
    int64_t goal_ms; /* with until_idle */

    struct backfill backfill;
    enum backfilling backfilling;
    bool publishing_backfill;
    bool wants_backfill;
};

actstore_error *topic_open(struct persister *persister, struct source **out);

static inline bool topic_fills(const struct topic *topic, enum sink sink)
{
    return topic->persister->plan->sink == sink;
}

/* Whether this persister says how far the view is filled. */
static inline bool topic_vouches(const struct topic *topic)
{
    return topic_fills(topic, SINK_VIEW) ||
           (topic_fills(topic, SINK_BOTH) &&
            mux_facts(topic->persister->mux).policy.writers == WRITERS_ANY);
}

static inline bool topic_publishes(const struct topic *topic)
{
    return topic_vouches(topic) || topic_fills(topic, SINK_PRIMARY);
}

/* Whether a message that it never reads is a lost record. The view is made good from the primary.
 */
static inline bool topic_can_lose(const struct topic *topic)
{
    return !topic_fills(topic, SINK_VIEW);
}

/* Whether the view may lack records that no message still to be read will bring. */
bool topic_needs_backfill(const struct topic *topic);
/* Gives up a backfill whose view has been deleted since, and asks for another. */
void topic_check_backfill(struct topic *topic);

static inline int64_t partition_done_below(const struct partition *partition)
{
    int64_t below = queue_done_below(&partition->queue, partition->next);
    return partition->gap == OFFSET_UNKNOWN ? below : min_i64(below, partition->gap);
}

/* Takes in the events of an exchange. */
void topic_take_events(struct topic *topic, struct buffer *events);
void topic_drop_partitions(struct topic *topic);

void topic_open_offsets(struct topic *topic);
/* Finds the group at first, and later records the offsets every so often. */
void topic_advance_offsets(struct topic *topic);
/* Only while `recording` is not busy. */
void topic_record_offsets(struct topic *topic);
/* OFFSET_UNKNOWN if there is no record of the partition. */
int64_t topic_recorded_offset(const struct topic *topic, const struct partition *partition);

/* Starts whichever change to a note is due. */
void topic_advance_publishing(struct topic *topic);
void topic_store_position(struct topic *topic);
/* Whether the ledger, if it needs one, has entries for its present partitions. */
bool topic_is_registered(const struct topic *topic);
/* Until when the sink may be written, on the loop's clock. */
int64_t topic_open_until_tick(struct topic *topic);
