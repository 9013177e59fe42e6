/* Writing the watermark document. */
#pragma once

#include "mux/control/members.h"
#include "mux/coverage/low_watermark.h"

/* The members in which the two kinds of source keep their own state. */
#define WATERMARK_CHANGES "changes"
#define WATERMARK_KAFKA "kafka"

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
