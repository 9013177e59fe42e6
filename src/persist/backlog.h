/* What a persister has read and not yet stored. Each item is tried until it is done. */
#pragma once

#include "mux/mux.h"
#include "packing/packing.h"

struct persister;
struct item;

TAILQ_HEAD(items, item);

/* The unfinished items of one ordered part of a source, oldest first. */
struct partition_queue {
    struct items items;
    int32_t partition; /* of a Kafka topic */

    /* For notices (deliver.h). */
    int64_t stored_below; /* the primary's persister has dealt with every earlier offset */
    struct items stalled;
    bool blocked;   /* the latest look found nothing */
    size_t seeking; /* notices that are neither stalled nor found */
};

/* One try at an item. */
struct attempt {
    struct job job;
    double deposit;
    union {
        struct mux_load_policy load_policy;
        struct mux_apply apply;
        struct store_put put;
        struct store_get get;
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
    struct persister *persister;
    void (*deliver)(struct item *item); /* leads to one of the four endings below */
    struct row row;
    int64_t seen_tick;     /* as in mux_apply */
    struct buffer message; /* as Kafka gave it; or the line that a spool is to write */
    int64_t offset;
    int64_t hold_ms; /* while it waits, the watermark of its namespace stays here */
    bool last_read;  /* a notice: if the primary lacks the record now, it always will */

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
    size_t parked; /* wait for a hot namespace or a file, and leave their turn to others */
    size_t stalled;
    size_t refused; /* the sink keeps saying that it cannot take them; they are parked */
    size_t bytes;
    int64_t progress_tick;   /* when an item last finished, or the first arrived */
    int64_t open_until_tick; /* on the loop's clock: no attempt lasts longer */
};

enum outcome {
    OUTCOME_STORED,
    OUTCOME_SKIPPED,
    OUTCOME_SET_ASIDE,
    OUTCOME_NONE /* it was no record of the source */
};

void backlog_init(struct backlog *backlog, struct persister *persister);
/* Starts the items that may start. */
void backlog_advance(struct backlog *backlog);
bool backlog_has_room(const struct backlog *backlog);
void backlog_count(struct backlog *backlog, enum outcome outcome);

/* Whether all that can be stored right now has been. */
static inline bool backlog_settled(const struct backlog *backlog)
{
    return backlog->count == backlog->parked;
}

static inline bool backlog_drained(const struct backlog *backlog)
{
    return backlog->count == backlog->stalled + backlog->refused;
}

void queue_init(struct partition_queue *queue, int32_t partition);
/* Copies the members before `strand`, and takes over the row and the message. NULL without memory,
 * which ends the persister: its position has not moved, so a restart loses nothing. */
struct item *queue_add(struct partition_queue *queue, struct item *draft);
/* The offset of its oldest item, or `next` if it has none. */
int64_t queue_done_below(const struct partition_queue *queue, int64_t next);
/* Holds back the namespace of each of its items. */
void queue_hold_watermark(const struct partition_queue *queue, struct low_watermark *watermark);
/* Drops its items; those in flight as their attempts end. */
void queue_abandon(struct partition_queue *queue);

/* The namespace whose lists lack the item, or NULL. */
const char *item_namespace(const struct item *item);
/* Counts its memory again, after its row or message changed. */
void item_weigh(struct item *item);

/* How an attempt ends. */
void item_finish(struct item *item, enum outcome outcome);
/* Consumes the error, which is NULL if the wait is nothing to report. A record that the sink
 * refuses is tried ever more seldom, but not dropped: while it waits, lists go to the primary. */
void item_retry(struct item *item, actstore_error *error);
/* Sets it aside until item_resume. Also for an item that has just been added. */
void item_stall(struct item *item);
/* Hands it to a spool, which will finish it or try it again. */
void item_park(struct item *item);

void item_resume(struct item *item);
