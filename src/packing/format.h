/* What a shortened record and its parts look like (docs/reference/packing.md). No I/O. */
#pragma once

#include "record/record.h"

#define PART_BYTES ((size_t)1 << 20)
#define SHA256_HEX_SIZE 65
/* A primary that OpenWhisk created takes keys of up to 101 bytes. The hash covers the record's key,
 * so no two records share a part. */
#define PART_ID_SIZE (SHA256_HEX_SIZE + 32)

/* The member "_packed", which describes the whole record's stored form. */
struct manifest {
    size_t size;
    size_t part_count; /* 0 if the bytes are in "_bytes" */
    char sha256[SHA256_HEX_SIZE];
    /* "annotationsKept": the record has all that a summary shows, and only the marker besides. */
    bool summary_kept;
    bool is_excerpt; /* see excerpt.h: there are no bytes, parts, hash or marker */
};

/* ACTSTORE_CORRUPT if it is not one. */
actstore_error *manifest_parse(struct span packed, struct manifest *manifest);
void part_id(const struct manifest *manifest, size_t index, char out[PART_ID_SIZE]);

/* Appends bytes as a JSON string of base64. */
void bytes_encode(struct span bytes, struct buffer *out);
/* The reverse. False if `value` is no such string; lack of memory shows in the buffer. */
bool bytes_decode(struct span value, struct buffer *out);

/* Describes `bytes`, the stored form of a record. */
actstore_error *manifest_of(struct span bytes, struct manifest *manifest);
void manifest_render(const struct manifest *manifest, struct buffer *out);

/* Whether Cosmos DB would refuse or change the record, or OpenWhisk could not read it. */
actstore_error *record_needs_packing(const struct record *record, bool *needed);
/* Makes the shortened record, and the `bytes` that its manifest describes. The same record always
 * gives the same one, so that a repeated put is no conflict. */
actstore_error *record_shorten(const struct record *record, struct buffer *bytes,
                               struct manifest *manifest, struct record **out);
/* A copy of only what a summary shows. */
actstore_error *summary_copy(const struct record *record, struct record **out);
/* The exact summary of a shortened record whose manifest says `summary_kept`. */
actstore_error *shortened_summary(const struct record *shortened, struct record **out);
/* The whole record, once `bytes` have been checked against the manifest. */
actstore_error *shortened_restore(const struct record *shortened, const struct manifest *manifest,
                                  struct span bytes, struct record **out);
