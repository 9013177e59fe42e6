/* The multiplexer: a store over two tiers that gives the primary's answer, from the view where it
 * can. This is the only header of mux/ that other layers include, and all of it runs on the I/O
 * thread. docs/internals/multiplexer.md follows a put and a list through it.
 *
 * Requests are as in backend/store.h: zeroed, given their inputs and a call, and left alone until
 * that is done. Names that end in `_ms` are durations or times on the store's clock. */
#pragma once

#include "mux/control/cached_doc.h"
#include "mux/control/watermark.h"
#include "mux/coverage/coverage.h"

struct mux;

/* Borrows the tiers. `local_view` is NULL, or answers in place of the view. Sends nothing. */
actstore_error *mux_open(struct runtime *runtime, struct tier *tiers[TIER_COUNT],
                         struct tier *local_view, struct mux **out);
/* Put, get, delete, list, count and close. */
struct store *mux_store(struct mux *mux);

/* ---- What it knows ---- */

/* As last read. Nothing here is kept up to date while the handle is idle. */
struct mux_facts {
    struct policy policy;
    struct timing timing;
    int64_t watermark_ms;
    size_t primary_ranges;    /* 0 until something has needed them */
    bool has_local_view;      /* `policy`, `timing` and `watermark_ms` are then its own */
    bool knows_time;          /* false while mux_now_ms may still be this machine's clock */
    bool is_storing;          /* a change to a namespace's state is in flight */
    bool lists_are_waiting;   /* for a turn to ask the primary */
    uint64_t local_rounds;    /* how many this handle has begun */
    int64_t local_evicted_ms; /* 0, or the local view has dropped copies written before this */
};

struct mux_facts mux_facts(const struct mux *mux);

/* The store's clock. */
int64_t mux_now_ms(struct mux *mux);

/* How old the watermark is to a reader, as last read. 0 if readers need none. If there is none, it
 * is the time since the handle was opened. */
int64_t mux_watermark_age_ms(struct mux *mux);

/* Reads the policy and the watermark anew, or the state of a local view. */
struct mux_condition {
    struct call call;
    enum reason reason; /* out: why readers do not trust the view, or REASON_VIEW_COMPLETE */
};

void mux_read_condition(struct mux *mux, struct mux_condition *request);
/* The watermark's member "behind" as last read, lent until the loop turns. */
struct span mux_lagging_namespaces(const struct mux *mux);

/* Succeeds if the primary answers a read, and the store's format is not known to be too new. */
struct mux_probe {
    struct call call;
    bool with_view; /* that must answer too */

    struct tier_doc doc; /* private */
};

void mux_probe(struct mux *mux, struct mux_probe *request);

/* ---- The policy ---- */

/* Finishes once a writer may rely on the policy: there is one, it is recent, and its format is
 * known. */
struct mux_load_policy {
    struct call call;
    int64_t began_tick; /* when the write began */
};

void mux_load_policy(struct mux *mux, struct mux_load_policy *request);
/* Whether mux_load_policy would succeed without waiting. */
bool mux_has_policy(struct mux *mux, int64_t began_tick);

/* For readers of the primary alone: fails if the store's format is known to be too new. */
struct mux_check_format {
    struct call call;
};

void mux_check_format(struct mux *mux, struct mux_check_format *request);

/* Creates a store, adopts a primary, or changes the policy of a live store. */
struct mux_init {
    struct call call;
    bool only_if_new; /* leave an initialised store exactly as it is */
};

void mux_init(struct mux *mux, struct mux_init *request);

/* Reads the primary's definition in the background. If the primary was created anew or altered,
 * starts a new generation of the view. Also finishes a catch-up that is due. Readers notice such
 * changes for themselves, so no answer depends on this. */
void mux_adapt(struct mux *mux);

/* Only with a local view. Fills it if need be, and finishes once it has all that the primary holds
 * now. */
void mux_update_local_view(struct mux *mux, struct call *call);

/* ---- Checking ---- */

enum mismatch {
    MISMATCH_NONE,
    MISMATCH_MISSING,   /* the view has no copy */
    MISMATCH_DIFFERENT, /* it has another record, or a tombstone */
    MISMATCH_EXTRA,     /* it has a copy of what the primary no longer has */
    MISMATCH_COUNT
};

/* Compares the whole view with the primary, wherever readers trust it. */
struct mux_check {
    struct call call;
    bool repair;

    /* Out. */
    bool trusted;       /* false if there was nothing to compare */
    enum reason reason; /* why not */
    int64_t since_ms;   /* it compared the records that start from here on */
    int64_t written_ms; /* and those that were written from here on */
    uint64_t records;   /* of the primary that were compared */
    uint64_t paused;    /* left out, because their namespace is not, or was not, being copied */
    uint64_t too_new;   /* left out, because no watermark covers them yet */
    uint64_t mismatches[MISMATCH_COUNT];
    struct buffer examples; /* the first mismatches, as JSON objects between commas */
};

void mux_check(struct mux *mux, struct mux_check *request);

/* ---- Purging ---- */

/* What the three steps below share. */
struct mux_purge {
    const char *ns;
    bool dry_run; /* only find out the rest */

    /* Out from mux_begin_purge. */
    bool has_view;
    char partition[PARTITION_SIZE]; /* the namespace's own, in the view */
    int64_t settling_ms;            /* until every replica and reader knows of a change */
};

/* Makes readers ask the primary about the namespace, until mux_end_purge. */
void mux_begin_purge(struct mux *mux, struct mux_purge *purge, struct call *call);
/* Tells all who read the change feed that records are gone. Wait `settling_ms` after removing them.
 */
void mux_announce_purge(struct mux *mux, struct mux_purge *purge, struct call *call);
void mux_end_purge(struct mux *mux, struct mux_purge *purge, struct call *call);

/* The feed has told of a purge. A copy that waits is now made only if its record is still there. */
void mux_notice_purge(struct mux *mux);

/* ---- For followers and searches ---- */

/* One slice's use of the view, for one namespace. NULL without memory. A local view is first
 * brought up to date, where that is quick, for a follower that `is_new` or whose handle has written
 * since. */
struct view_reader *view_reader_open(struct mux *mux, const char *ns, bool is_new);
/* Accepts NULL. */
void view_reader_close(struct view_reader *reader);

/* Works out what the view holds. It fails only if the store's format is too new. */
void view_reader_load(struct view_reader *reader, struct call call);
/* What that found, lent. Before it, the view is not trusted. */
const struct coverage *view_reader_coverage(const struct view_reader *reader);

/* Asks a trusted view. Rows come in list order, at most query.limit of them unless that is 0. */
void view_reader_list(struct view_reader *reader, struct store_list *list);
/* Must follow that, and consumes its error. Returns REASON_VIEW_COMPLETE if the rows can be relied
 * on. Otherwise frees them, and says why the primary must be asked. */
enum reason view_reader_judge(struct view_reader *reader, struct store_list *list,
                              actstore_error *error);

/* A local view covers all namespaces alike, so any reader's coverage also holds for a walk of it.
 * NULL unless there is one that is trusted, and has all that was stored when the reader was opened.
 */
struct tier *view_reader_fresh_local_view(const struct view_reader *reader);
/* Whether the coverage still holds, after such a walk. */
bool view_reader_still_holds(const struct view_reader *reader);

/* Counts who answered, and lets writers know that somebody wants this namespace's copies. */
void view_reader_count_round(struct view_reader *reader, enum reason reason);

/* ---- For persisters ---- */

/* Brings the view in line with one change of the primary. Applying a change again is harmless.
 * ACTSTORE_BUSY if the namespace has too many copies waiting on a throttled range. */
struct mux_apply {
    struct call call;
    const struct row *row; /* a record or a tombstone, with its written_ms */
    bool deleted;          /* the row is a record, but the primary has deleted it since */
    int64_t seen_tick;     /* the primary had the record at or after this */
    /* It is part of a backfill or a catch-up. Its copy gets only what the view has to spare, and
     * says nothing of its namespace's load. */
    bool overdue;
    bool skipped; /* out: it is too old or gone, or its namespace is paused */
};

void mux_apply(struct mux *mux, struct mux_apply *request);

/* The watermark that is safe once all that the primary dated before `read_ms` has been applied. */
int64_t mux_safe_watermark_ms(struct mux *mux, int64_t read_ms);
/* The watermark from which lists show all that the primary holds now. */
int64_t mux_goal_watermark_ms(struct mux *mux);

/* The three requests below load the policy, and then change a control document by compare-and-swap.
 * An `edit` gets the call's `user` and what is stored, which is empty at first. It runs again
 * whenever another process came first or a reply was lost. */

/* Stores a watermark and its source's state in one write. */
struct mux_publish {
    struct call call;
    const char *source; /* WATERMARK_CHANGES or WATERMARK_KAFKA */
    actstore_error *(*edit)(void *user, struct span state, struct watermark_update *update);
    bool read_first; /* others are likely to have changed the document */
    bool written;    /* out */
};

void mux_publish(struct mux *mux, struct mux_publish *request);
/* The source's state as last read or written, lent until the loop turns. */
struct span mux_published_state(const struct mux *mux, const char *source);

/* Makes readers rely on a watermark, for a persister that is about to fill only the primary. */
struct mux_allow_any_writer {
    struct call call;
    bool changed; /* out: the store had writers=actstore */
};

void mux_allow_any_writer(struct mux *mux, struct mux_allow_any_writer *request);

/* Changes a document that only persisters read. */
struct mux_edit_doc {
    struct call call;
    const char *id;
    /* Appends the next body, or nothing to leave it. */
    void (*edit)(void *user, struct span body, struct buffer *next);
    struct buffer *body; /* out: as it stands afterwards; unchanged if it could not be read */
};

void mux_edit_doc(struct mux *mux, struct mux_edit_doc *request);
