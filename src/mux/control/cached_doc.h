/* A handle's copy of one control document, and how old that copy is.
 *
 * Processes that share a store agree through a few small documents in the view. Reading them for
 * every operation would double its cost, so each process keeps a copy and relies on it for a fixed
 * time. Whoever changes a document then waits that long before counting on the others to know. That
 * is why a copy's age counts from when its read was sent, and not from when the reply came.
 *
 * Everyone who waits for a fresher copy shares one read. A change is a compare-and-swap, and is
 * made again on fresh content if another process came first. */
#pragma once

#include "backend/tier.h"

/* How long one attempt to store a change may take. Times inside a document allow for it. A stalled
 * process or network can still make a change land later; see cached_doc_delay. */
#define CHANGE_TIMEOUT_MS (2 * SECOND_MS)

struct cached_doc;
struct cached_doc_wait;

/* Decodes new content, absent if there is no such document, into the struct that embeds `doc`.
 * `json` lives until the next success. After an error the old content stands, and grows older. */
typedef actstore_error *(*cached_doc_decode_fn)(struct cached_doc *doc, struct span json,
                                                int64_t modified_ms);

struct cached_doc {
    struct runtime *runtime;
    struct tier *tier;
    const char *id;
    cached_doc_decode_fn decode;
    bool optional;      /* a missing container counts as a missing document */
    bool may_be_denied; /* and so does one that this handle may not read */
    bool dated; /* each change, which must be a JSON object with members, says when it was sent */

    /* The content was current at or after this. 0 until first read. */
    int64_t asked_tick;
    struct buffer body;
    char version[DOC_VERSION_SIZE];
    bool out_of_reach; /* it only counts as missing, by `optional` or `may_be_denied` */

    /* Private to cached_doc.c. */
    struct cached_doc_read *read; /* in flight */
    uint64_t recreations;         /* of the tier, when the content came */
    int64_t tried_tick;
    TAILQ_HEAD(, cached_doc_wait) waiters;
};

struct cached_doc_wait {
    struct call call;
    struct cached_doc *doc;
    int64_t since_tick;
    TAILQ_ENTRY(cached_doc_wait) link;
};

struct cached_doc_change {
    struct call call;
    /* Appends the next body, judging by the cached content, or nothing to leave it. Runs
     * again, on fresh content, whenever another process came first or a reply was lost. */
    actstore_error *(*edit)(struct cached_doc_change *change, struct buffer *body);
    int64_t ttl_ms; /* as in tier_doc */
    bool written;   /* out */

    struct cached_doc *doc; /* out, for `edit` */
};

/* Borrows `id`. */
void cached_doc_init(struct cached_doc *doc, struct runtime *runtime, struct tier *tier,
                     const char *id, cached_doc_decode_fn decode);
/* Only while cached_doc_idle. */
void cached_doc_free(struct cached_doc *doc);

static inline bool cached_doc_idle(const struct cached_doc *doc)
{
    return !doc->read;
}

static inline bool cached_doc_fresh(const struct cached_doc *doc, int64_t since_tick)
{
    return doc->asked_tick > 0 && doc->asked_tick >= since_tick &&
           doc->recreations == doc->tier->ops->recreations(doc->tier);
}

/* How much later than its writer had reckoned with a change was stored. */
struct delay {
    int64_t sent_ms;
    int64_t by_ms;
};

/* A change names times by which everyone will know of it. This puts off such a time, if it was
 * still to come when the change was sent. The next change stores the result. */
static inline int64_t delay_put_off(int64_t time_ms, struct delay delay)
{
    return time_ms > delay.sent_ms ? min_i64(time_ms + delay.by_ms, FOREVER_MS) : time_ms;
}

/* For the decoder of a dated document. Everyone who reads it comes to the same result. */
struct delay cached_doc_delay(struct span json, int64_t modified_ms);

/* Finishes once the content is as recent as `since_tick`. */
void cached_doc_wait(struct cached_doc *doc, int64_t since_tick, struct cached_doc_wait *wait);
/* The document has changed in some other way than by cached_doc_change, so the next wait reads it.
 */
void cached_doc_forget(struct cached_doc *doc);
/* Reads in the background, unless a read was tried within `age_ms`. */
void cached_doc_refresh(struct cached_doc *doc, int64_t age_ms);
void cached_doc_change(struct cached_doc *doc, struct cached_doc_change *change);
