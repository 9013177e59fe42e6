/* A tier is a store that keeps documents itself: the primary or the view, in Cosmos DB or SQLite.
 * It knows nothing of the other tier. */
#pragma once

#include "backend/capabilities.h"
#include "backend/entries.h"
#include "backend/store.h"

/* A small named document that no list, count or walk shows. In the view these are the store's
 * control documents, and never expire. In the primary they are the parts of packed records, and
 * expire as its records do. */
struct tier_doc {
    struct call call;
    const char *id;   /* begins with '|'; then letters, digits and "|_@.&- " but no last blank */
    struct span body; /* write: one JSON value */
    bool overwrite;   /* write: whatever the version */
    int64_t ttl_ms;   /* write, to a view that is `networked`: 0, or it does expire, after this */
    /* Out from read and write. In to write, which is ACTSTORE_CONFLICT unless the document still
     * has this version ("" if it must not exist). A write whose reply was lost can end so too. */
    char version[DOC_VERSION_SIZE];
    struct buffer found; /* out from read, which is ACTSTORE_NOT_FOUND if there is none */
    int64_t modified_ms; /* out from read: when it was last written, by the store's clock */
};

/* A purge writes this document of the primary, since the change feed does not carry removals. */
#define PURGE_MARKER_ID "|purge"

enum walk_kind {
    WALK_RECORDS,          /* every live record that matches the query, each once */
    WALK_TOMBSTONES,       /* the primary's tombstones, from the query's arrived_from_ms on */
    WALK_CHANGES,          /* the primary's records and tombstones, from the oldest it holds */
    WALK_CHANGES_FROM_NOW, /* likewise, but an empty position means now */
    /* All that is kept under the query's namespace, in any generation, be it no record. In a view
     * that is `networked`, the "namespace" may be the start of tier_docs' ids, up to a bar. */
    WALK_ENTRIES
};

/* One step through a whole tier. It returns a bounded batch of full rows, which may be empty.
 *
 * Changes are read in rounds. Set `target_ms` to the tier's now_ms and set `begins_round`. Once a
 * step has succeeded, clear `begins_round`, and step on with the same target until `finished`. The
 * round has then returned all that was acknowledged to this handle before it began, and all that
 * was stored by then as far as the replicas that answered knew. It may return later changes too. */
struct tier_walk {
    struct call call;
    enum walk_kind kind;
    bool begins_round;         /* changes: no range counts as read up to the target yet */
    const struct query *query; /* records and tombstones; its limit, skip and cursor are ignored */
    int64_t generation;        /* records of the view: copies of other generations are left out */
    int64_t target_ms;         /* changes: ranges already read up to this time are left alone */
    /* In and out: printable JSON that may be stored, and empty at first. A failed step leaves it
     * unchanged and returns no rows. */
    struct buffer *position;
    struct buffer entries; /* out, for WALK_ENTRIES, in place of rows; see entries.h */
    struct rows rows;      /* out */
    bool finished;  /* out. Records: that was the last batch. Changes: as_of_ms >= target_ms. */
    bool met_purge; /* out, for changes: PURGE_MARKER_ID was among them */
    /* Out, for changes: all that the store's clock dated before this has been returned, as far as
     * the replicas that answered knew. It keeps advancing under a steady stream of writes. */
    int64_t as_of_ms;
    /* Out, for changes: at most how many writes the step has passed whose documents were gone,
     * because they had expired or been written again. */
    int64_t passed_over;
};

/* Removes an entry, and leaves no tombstone. It succeeds if there is none. Where the primary
 * `commits_view`, either tier removes both the record and its copy in `partition`, in one commit.
 */
struct tier_remove {
    struct call call;
    const char *ns;
    const char *partition;
    const char *id; /* as in the entry */
    bool had_copy;  /* out, where the primary `commits_view` */
};

/* Finds out whether a tier exists and is usable, and optionally creates or changes it. */
struct tier_setup {
    struct call call;
    bool create;     /* if it is missing; and correct a view's TTL and indexes if it is not */
    bool change_ttl; /* of one that exists */
    int64_t ttl_ms;  /* in for those two; out, the default in force, or 0 if nothing expires */
    bool existed;    /* out */
};

/* A tier's definition is relied on for this long after it was asked for. */
#define DEFINITION_CACHE_MS (12 * SECOND_MS)

/* What somebody else may change about a tier while a handle is open. */
struct tier_definition {
    /* From 1 to below FOREVER_MS, and another number once the tier has been deleted and created
     * anew. 0 if it does not exist. */
    int64_t incarnation;
    int64_t ttl_ms;      /* 0 if nothing expires by default */
    int64_t modified_ms; /* when it was created or last altered; 0 if only `init` can do that */
};

struct tier_describe {
    struct call call;
    struct tier_definition definition; /* out */
};

/* Relates time to the sequence numbers of a tier that numbers its rows in the order of commits. */
struct tier_locate {
    struct call call;
    int64_t after_ms;
    int64_t first;     /* out: the lowest number among rows written after that time, or `end` */
    int64_t end;       /* out: every row with a lower number is visible, and no other */
    int64_t latest_ms; /* out: the present, or later if some row is dated later */
};

/* What one commit does to a local view, as its `edit` decides. */
enum ingest_action {
    INGEST_NOTHING,
    INGEST_APPLY,
    INGEST_CLEAR /* empties the view; only for a request without changes */
};

/* Changes of the primary for a local view, and the document that says how far they go. The tier
 * may need several commits, to store the changes in parts and to make room for them.
 *
 * Several processes ingest into one file, each at its own pace, so a change may come twice or after
 * a later one. Under one key the later written_ms wins, and at equal dates a tombstone does. */
struct tier_ingest {
    struct call call;
    const char *doc_id;
    /* Runs inside each commit, with the document as it is stored (absent if there is none). It
     * appends the next body, or else returns INGEST_NOTHING, which ends the request. It may run
     * again if the commit is tried again. It must not log. */
    enum ingest_action (*edit)(struct tier_ingest *ingest, struct span stored, struct buffer *next);
    /* For `edit`: this commit completes the request. */
    bool is_last;
    /* For `edit`: 0, or this commit drops some of the copies that were written before this, and
     * start before this plus margin_ms. */
    int64_t evicted_ms;

    /* For INGEST_APPLY. A row's partition is its namespace, and it arrives at its written_ms. */
    const struct rows *changes; /* NULL, or records and tombstones */
    int64_t (*expires_ms)(struct tier_ingest *ingest, const struct row *row);
    int64_t max_bytes; /* of the view; ACTSTORE_FULL if evicting cannot keep it below that */
    int64_t margin_ms; /* a copy that starts later than this after its writing is never evicted */

    size_t news; /* out: how many of the changes the view did not have yet */
};

struct tier;

struct tier_ops {
    void (*doc_read)(struct tier *tier, struct tier_doc *doc);
    void (*doc_write)(struct tier *tier, struct tier_doc *doc);
    /* Succeeds if there is no such document. */
    void (*doc_delete)(struct tier *tier, struct tier_doc *doc);
    void (*walk)(struct tier *tier, struct tier_walk *walk);
    void (*setup)(struct tier *tier, struct tier_setup *setup);
    void (*remove)(struct tier *tier, struct tier_remove *remove);
    /* Rids both tiers' storage of what was removed. It may hold up the loop for long. NULL where
     * that is the service's job. */
    void (*compact)(struct tier *tier, struct call *call);
    /* NULL for a tier that has no sequence numbers. */
    void (*locate)(struct tier *tier, struct tier_locate *locate);

    /* Only for a local view, which is written by this alone, apart from its documents. */
    void (*ingest)(struct tier *tier, struct tier_ingest *ingest);

    /* Gives the definition as last read. False if there is none, if it is older than
     * DEFINITION_CACHE_MS, or if a reply has since come from another incarnation. One that is
     * past half of that age is read again in the background. */
    bool (*definition)(struct tier *tier, struct tier_definition *out);
    /* Waits for a definition that is as recent as that. All who wait share one read. */
    void (*describe)(struct tier *tier, struct tier_describe *describe);

    /* Grows whenever a reply shows that the tier is no longer the incarnation that it was. All
     * that was read from it before then is void. For a local view: whenever a transaction finds
     * that some process has cleared it, evicted from it, or replaced a damaged file. */
    uint64_t (*recreations)(struct tier *tier);

    /* The clock that dates and expires documents, in epoch ms: for Cosmos DB the service's, as its
     * replies reveal it. Once one has arrived, never ahead, and at most clock_error_ms behind
     * unless all of them were slow. */
    int64_t (*now_ms)(struct tier *tier);
    /* No document bears a later date: the most that Cosmos DB's clock can show, or what SQLite's
     * showed before it was set back. */
    int64_t (*latest_ms)(struct tier *tier);
    /* How many physical ranges it has; 0 while unknown, which starts finding out. */
    size_t (*range_count)(struct tier *tier);
    /* Names the range that holds a partition (view) or a key "namespace|id" (primary); 0 while
     * unknown, which starts finding out. */
    uint64_t (*range_of)(struct tier *tier, const char *partition);
    /* Appends printable text with which another handle reads at least what this one has seen. */
    void (*session_export)(struct tier *tier, struct buffer *out);
    /* False without memory, or if the text is damaged. */
    bool (*session_import)(struct tier *tier, struct span session);
    /* Replaces the key of both tiers. Safe from any thread. NULL if the backend has no key. */
    actstore_error *(*set_key)(struct tier *tier, const char *key);
};

struct tier {
    struct store store;
    const struct tier_ops *ops;
    struct capabilities has;
    /* Other programs may write in other regions. Such a record arrives here any time after its
     * written_ms, so no watermark can vouch that all before some time has been seen. It may
     * change between turns. */
    bool late_writes;
    bool knows_regions;     /* until then that is a guess; `describe` waits for it */
    int64_t clock_error_ms; /* covers the whole seconds in which Cosmos DB keeps time */
};

/* Both open functions are called before the I/O thread starts. Close the view first. */

/* Opens or creates the file that "connection" names, with both tiers' tables. */
actstore_error *sqlite_tiers_open(struct runtime *runtime, struct tier *tiers[TIER_COUNT]);
/* Opens or creates the file that "view.connection" names, as a view with `ingest`. It keeps time by
 * `primary`, which it borrows. */
actstore_error *sqlite_local_view_open(struct runtime *runtime, struct tier *primary,
                                       struct tier **out);
/* Sends nothing. */
actstore_error *cosmos_tiers_open(struct runtime *runtime, struct tier *tiers[TIER_COUNT]);
/* Appends the definition with which a container would be created. From any thread. */
void cosmos_define(const struct settings *settings, enum tier_id tier, int64_t ttl_ms,
                   struct buffer *out);
