/* A long read that is taken a batch at a time. Between batches it is only memory. */
#pragma once

#include "mux/mux.h"

/* Each can unpack to 16 MiB. */
#define PACKED_ROWS_PER_BATCH 2

static inline bool stream_needs_parts(const struct row *row)
{
    return row->record->packed.data && !row->record->packed_bytes.data;
}

struct stream_batch {
    struct call call;
    struct mux *mux;
    struct tier *primary;
    struct store *packing;
    /* Takes what it needs from the rows. The stream moves past them only if this succeeds. */
    actstore_error *(*deliver)(struct stream_batch *batch, const struct rows *rows);
    bool more; /* out */
};

struct stream {
    void (*next)(struct stream *stream, struct stream_batch *batch);
    void (*free)(struct stream *stream);
    const char *ns; /* NULL if it takes its turns as nobody's */
};

/* Every record of `ns`, or of the store if it is NULL. */
actstore_error *exporter_new(const char *ns, struct stream **out);
