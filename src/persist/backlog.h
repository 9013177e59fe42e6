/* What a persister has read and not yet stored.
 *
 * Storing records one after another would be slow, and one throttled namespace would stop all the
 * others. So each record becomes an item, and many items are tried at once, each again and again
 * until it is done. They finish in any order, but a source can only commit a single position. So
 * each item also stays in the queue of its partition, in the order of reading, and the position is
 * that of the oldest item left.
 *
 * Memory is bounded by a count of items and a count of bytes. An item that waits for a busy
 * namespace, for a file, or because the sink refuses it, is parked: it counts only towards the
 * bytes, so that other namespaces go on. A sink that refuses one item for ever keeps the position
 * there for ever. Such an item is never dropped: its namespace's polls go to the primary meanwhile.
 *
 * The items of a backfill or a catch-up are overdue. The view takes them slowly, so they have a
 * window of their own, which leaves the other to new records. Only a few are tried at a time, or
 * their attempts would time out waiting for each other. */
#pragma once

#include "mux/mux.h"
#include "packing/packing.h"

struct persister;
struct item;

TAILQ_HEAD(items, item);

/* The unfinished items of one ordered part of a source, oldest first. */
struct partition_queue {
    struct items items;
    struct items stalled; /* those among them that wait for item_resume */
    int32_t partition;    /* of a topic */
};

enum outcome {
    OUTCOME_STORED,
    OUTCOME_SKIPPED,
    OUTCOME_SET_ASIDE,
    OUTCOME_NONE /* it was no record of the source */
};

/* One try at an item. */
struct attempt {
    struct job job;
    double deposit; /* with the RU limiter */
    /* Room for the request in flight. A delivery that needs another runs a coroutine. */
    union {
        struct sequence_step {
            struct call call; /* the coroutine's caller */
            enum outcome outcome;
        } sequence;
        struct mux_apply apply;
        struct store_get get;
        struct tier_setup setup;
        struct unpack_step {
            struct unpack unpack;
            struct rows rows;
        } unpack;
    } step;
};

enum item_state {
    ITEM_READY,
    ITEM_RUNNING,
    ITEM_SLEEPING,
    ITEM_STALLED
};

struct item {
    /* Set by the source. */
    struct persister *persister;
    /* The sink's, or a step of the source that comes before it. */
    void (*deliver)(struct item *item);
    struct row row;
    bool deleted; /* this and the next two are as in mux_apply */
    bool overdue;
    int64_t seen_tick;
    struct buffer message; /* as the source got it; later the line that a spool is to write */
    int64_t offset;        /* in its queue; items that were read together may share one */
    int64_t hold_ms;       /* while it waits, the watermark of its namespace stays here */

    struct partition_queue *queue; /* NULL once the source has let go of it */
    struct attempt *attempt;
    TAILQ_ENTRY(item) state_link; /* among the ready, the stalled or the spooled */
    TAILQ_ENTRY(item) queue_link;
    size_t bytes;

    /* Private to backlog.c. */
    enum item_state state;
    bool parked;
    unsigned failures;
    unsigned refusals;
    struct timer timer;
};

struct backlog {
    struct persister *persister;
    struct items ready;
    size_t count;
    size_t running;
    size_t parked;
    size_t stalled;
    size_t refused; /* the sink keeps saying that it cannot take them; they are parked */
    size_t bytes;
    struct {
        struct items ready;
        size_t count; /* without those that are parked */
        size_t running;
        uint64_t finished;
    } overdue;
    int64_t progress_tick;   /* when an item last finished, or the first arrived */
    int64_t open_until_tick; /* set by the source: no attempt lasts longer */
};

void backlog_init(struct backlog *backlog, struct persister *persister);
/* Starts the items that may start. */
void backlog_advance(struct backlog *backlog);

/* ---- For sources ---- */

/* Whether a source may read another batch. */
bool backlog_wants_more(struct backlog *backlog);
/* The same, for a batch of overdue items. */
bool backlog_wants_overdue(struct backlog *backlog);
/* For a record that never becomes an item. */
void backlog_count(struct backlog *backlog, enum outcome outcome);

/* Whether all that can be stored right now has been. Overdue items must wait. */
static inline bool backlog_settled(const struct backlog *backlog)
{
    return backlog->count == backlog->parked + backlog->overdue.count;
}

/* Whether a stop would gain nothing by waiting. */
static inline bool backlog_drained(const struct backlog *backlog)
{
    return backlog->count == backlog->stalled + backlog->refused;
}

void queue_init(struct partition_queue *queue, int32_t partition);
/* Copies the members that a source sets, and takes over the row and the message. NULL without
 * memory, which ends the persister: its position has not moved, so a restart loses nothing. */
struct item *queue_add(struct partition_queue *queue, struct item *draft);
/* The offset of its oldest item, or `next` if it has none. */
int64_t queue_done_below(const struct partition_queue *queue, int64_t next);
/* Holds back the namespace of each of its items. */
void queue_hold_watermark(const struct partition_queue *queue, struct low_watermark *watermark);
/* Drops its items; those in flight as their attempts end. */
void queue_abandon(struct partition_queue *queue);

/* ---- For whoever delivers an item ---- */

/* The call for a step of the item's attempt. Its `user` is the item. */
static inline struct call item_call(struct item *item,
                                    void (*done)(struct call *, actstore_error *))
{
    return call_new(&item->attempt->job, done, item);
}

/* Reads the item's key from the primary, into attempt->step.get. */
void item_read_primary(struct item *item, void (*done)(struct call *, actstore_error *));
/* Counts its memory again, after its row or message changed. */
void item_weigh(struct item *item);

/* An attempt has one of these four endings. */
void item_finish(struct item *item, enum outcome outcome);
/* Consumes the error, which is NULL if the wait is nothing to report. */
void item_retry(struct item *item, actstore_error *error);
/* It waits for item_resume. Also for an item that has just been added. */
void item_stall(struct item *item);
/* The sink keeps it, and will call item_finish or item_retry. */
void item_park(struct item *item);

void item_resume(struct item *item);
