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
    /* Out, and set before `deliver` but for `more`. */
    struct verdict verdict;
    int32_t sources;    /* 0 for what the verdict implies */
    uint64_t examined;  /* by an exporter so far */
    int64_t reached_ms; /* 0, or the last start that it examined */
    bool more;
};

struct stream {
    void (*next)(struct stream *stream, struct stream_batch *batch);
    void (*free)(struct stream *stream);
    const char *ns; /* NULL if it takes its turns as nobody's */
};

/* Every match of the query, which is copied, whatever its limit. One namespace is read as lists
 * are, unless `from_primary`. */
actstore_error *exporter_new(const struct query *query, bool from_primary, struct stream **out);
/* Drops the rows that fail the filter. Their records must be whole. */
void stream_keep_matches(struct rows *rows, const struct filter *filter);
