/* The watermark document: how far persisters have filled the view. Times are on the store's clock.
 *
 *   {"at":1700000004000, "behind":{"busy":1699999990000}, "starts_from":..., "writes_from":...,
 *    "session":"...", "changes":{...}, "kafka":{...}}
 *
 * The last two members are the state of the two kinds of source, and the others are for readers.
 * They share a document so that one compare-and-swap moves a source's position and the promise that
 * rests on it. A source rewrites its own member and passes the other through.
 *
 * Readers decode strictly, and use no watermark if the document is damaged. Persisters take a
 * damaged member for 0, which promises nothing. */
#pragma once

#include "mux/control/codec.h"
#include "mux/coverage/low_watermark.h"

#define WATERMARK_ID "|watermark"
#define WATERMARK_CHANGES "changes"
#define WATERMARK_KAFKA "kafka"

/* ---- For readers ---- */

struct watermark {
    int64_t at_ms;          /* "at": all that the primary stored before this is in the view */
    int64_t starts_from_ms; /* "starts_from" and "writes_from": as in the policy */
    int64_t writes_from_ms;
    int64_t generation;  /* of the view that all this is about */
    bool from_kafka;     /* it may vouch only for the records that came through Kafka */
    struct span behind;  /* "behind": {"namespace": an earlier at, ...} */
    struct span session; /* "session": the view's session, as a JSON string */
};

/* An absent `json` decodes to all zeroes. The watermark borrows from it. */
actstore_error *watermark_decode(struct span json, struct watermark *watermark);
/* The watermark of one namespace, which may be behind the others. */
int64_t watermark_of(const struct watermark *watermark, const char *ns);

/* ---- For persisters ---- */

/* From when on the view has been filled. It has every record that starts from the first time, and
 * every record that was written from the second. */
struct filled_from {
    int64_t starts_from_ms;
    int64_t writes_from_ms;
    int64_t generation; /* of the view that this is about */
};

/* What a source wants the document to say next. */
struct watermark_update {
    struct low_watermark watermark; /* readers' members are changed only if `vouches` */
    struct filled_from filled;
    bool vouches;
    struct buffer state; /* the source's own member; while it is empty, nothing is written */
};

/* These append members without braces, and read them from an object that has them. */
void low_watermark_encode(const struct low_watermark *watermark, struct buffer *out);
void low_watermark_decode(struct span json, struct low_watermark *watermark);
void filled_from_encode(struct filled_from filled, struct buffer *out);
struct filled_from filled_from_decode(struct span json);

/* Appends the document that follows `old`, with the session of `view`. The store's watermark does
 * not go back, unless it is later than `latest_ms`, which shows that the clock was set back. */
void watermark_encode(struct span old, const char *source, const struct watermark_update *update,
                      int64_t latest_ms, struct tier *view, struct buffer *out);
