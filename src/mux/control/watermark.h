/* The watermark: how far persisters have filled the view. Times are on the store's clock. */
#pragma once

#include "backend/tier.h"

#define WATERMARK_ID "|watermark"

/* The members of the document that readers use. Persisters keep more in it. */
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
