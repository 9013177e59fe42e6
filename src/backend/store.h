/* The interface that every store fills: the tiers (tier.h), the multiplexer over two of them, and
 * the layer that packs what Cosmos DB cannot hold. All of it runs on the I/O thread.
 *
 * A request is zeroed, given its inputs and a call, and passed to the store. Inputs are borrowed
 * until the call is done. Outputs are then the caller's to free, also after a failure. */
#pragma once

#include "backend/filter.h"
#include "backend/rows.h"
#include "io/call.h"

/* A namespace, with suffixes for the view's generation and for a route. */
#define PARTITION_SIZE (NAME_SIZE + 48)

#define GENERATION_MARK "|g"

/* The generation of the view that a partition belongs to. No namespace holds a bar. */
int64_t partition_generation(struct span partition);

#define DOC_VERSION_SIZE 96

/* How much of each record a list needs. A store may return more. */
enum detail {
    DETAIL_KEYS,
    DETAIL_SUMMARY,
    DETAIL_FULL
};

struct query {
    const char *ns; /* only a walk, or a count of the primary, may leave it NULL for all */
    const struct filter *filter; /* NULL for every record */
    int64_t since_ms;            /* inclusive bounds on start; 0 and FOREVER_MS leave them open */
    int64_t upto_ms;
    const struct sort_key *after; /* NULL, or only rows listed after this one */
    int64_t written_before_ms;    /* 0, or only rows that the primary stored before this */
    int64_t written_after_ms; /* view: 0, or only copies of what the primary stored after this */
    int64_t arrived_from_ms;  /* 0, or only rows that this tier stored at or after this */
    int64_t sequence_from;    /* walks of a tier that has `locate`: 0, or bounds on row.sequence */
    int64_t sequence_before;
    bool by_others;     /* walks of the primary: only records that another program wrote */
    size_t skip;        /* a tier is never asked to skip */
    size_t limit;       /* for a tier, 0 means every match, in any order */
    bool asks_for_most; /* the caller gave limit=0, as `wsk activation poll` does */
    /* It is a later page of a question whose verdict said so, and need be no fresher than that. */
    bool has_had_round;
    enum detail detail;
    /* 0, or about how much memory the list may take. A store that finds it needs more fails with
     * ACTSTORE_TOO_LARGE, as early as it can. */
    size_t max_bytes;
};

/* Whether the query reaches up to the newest record. */
static inline bool query_is_open_ended(const struct query *query)
{
    return query->upto_ms == FOREVER_MS && !query->after;
}

#define QUERY_KEY_SIZE (FILTER_KEY_SIZE + 160)

/* Equal for two users' queries only if they have the same answer. */
void query_key(const struct query *query, char out[QUERY_KEY_SIZE]);

/* Every record of a namespace, as keys, with no limit. */
static inline struct query query_all(const char *ns)
{
    return (struct query){.ns = ns, .upto_ms = FOREVER_MS};
}

/* Who answered a list or count, and why. Only the multiplexer fills it. */
struct verdict {
    enum reason reason;
    int64_t complete_from_ms; /* when the view was trusted */
    int64_t watermark_ms;     /* 0 unless a persister's watermark was consulted */
    int64_t as_of_ms;   /* a poll shows what the primary stored before this; 0 in a fresh answer */
    int32_t more;       /* ACTSTORE_MORE_* */
    bool has_had_round; /* a round of the local view has brought all that was stored when asked */
};

/* A write to the view that a primary with `commits_view` makes in the same commit as its own.
 * Unless the view's control document `if_doc` still has `if_version`, neither is made, and the
 * request fails with ACTSTORE_CONFLICT. */
struct view_write {
    char partition[PARTITION_SIZE];
    int64_t ttl_ms;
    const char *if_doc;
    char if_version[DOC_VERSION_SIZE];
};

/* In the requests below, `partition` is for the view tier alone, which requires it. */

struct store_put {
    struct call call;
    struct record *record;
    const char *partition;
    int64_t ttl_ms; /* view: how long the copy lives, rounded down to what the tier can keep */
    bool replace;   /* view: overwrite whatever the key holds */
    /* View: where the primary `commits_view`, it is ACTSTORE_CONFLICT unless that has the record.
     */
    bool needs_original;
    /* A watermark will be compared with written_ms: the primary must report it exactly, and the
     * view must hide the copy from queries whose written_before_ms is not later. Otherwise the
     * primary may be a clock_error_ms off, and the view may show the copy to any query. */
    bool stamped;
    int64_t written_ms;                 /* out from the primary, in to the view */
    bool primary_only;                  /* multiplexer: leave the copy to a persister */
    const struct view_write *with_view; /* primary: NULL, or the copy */
};

struct store_get {
    struct call call;
    const char *ns;
    const char *id;
    const char *partition;
    size_t max_bytes;      /* as in a query */
    struct row row;        /* out */
    bool deleted;          /* out, with ACTSTORE_NOT_FOUND: the key holds a tombstone */
    bool foreign;          /* out, likewise: it holds a document that is no record */
    struct buffer remains; /* out, likewise: what the tombstone keeps */
    size_t room;           /* the tier's own: what is left of max_bytes */
};

static inline void store_get_free(struct store_get *get)
{
    row_free(&get->row);
    buffer_free(&get->remains);
}

struct store_delete {
    struct call call;
    const char *ns;
    const char *id;
    const char *partition;
    int64_t ttl_ms; /* view: how long the tombstone lives */
    /* View: a request that is held up must not replace what the key has taken since it was sent.
     * That costs a read. */
    bool guarded;
    struct span remains; /* absent, or JSON that the primary's tombstone keeps as "_packed" */
    struct buffer kept;  /* out from the multiplexer, also with ACTSTORE_NOT_FOUND: that JSON */
    const struct view_write *with_view; /* primary: NULL, or the view's tombstone */
};

struct store_list {
    struct call call;
    struct query query;
    const char *partition;
    struct rows rows; /* out from list */
    uint64_t count;   /* out from count */
    struct verdict verdict;
};

struct store;

struct store_ops {
    /* A tier only creates: ACTSTORE_CONFLICT if the key holds anything, be it the same record.
     * Above the tiers, the same record again is a success. */
    void (*put)(struct store *store, struct store_put *put);
    /* ACTSTORE_NOT_FOUND for a missing, expired or deleted record. */
    void (*get)(struct store *store, struct store_get *get);
    /* A tier writes a tombstone whatever the key holds. Above the tiers, ACTSTORE_NOT_FOUND if
     * there was no live record. */
    void (*del)(struct store *store, struct store_delete *del);
    /* Exactly the first `limit` live matches, in list order. With a scanned term (filter.h) there
     * may be other rows among them, with or without their records, and there is no count. */
    void (*list)(struct store *store, struct store_list *list);
    void (*count)(struct store *store, struct store_list *list);
    /* Only when no call is in flight. */
    void (*close)(struct store *store);
};

struct store {
    const struct store_ops *ops;
};
