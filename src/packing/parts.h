/* The requests that the packing store makes for one record. */
#pragma once

#include "backend/tier.h"
#include "packing/format.h"

/* A record is stored within this time of its first part, so it outlives its parts by no more. */
#define PARTS_LEAD_MAX_MS (5 * MINUTE_MS)

struct packing {
    struct store store;
    struct store *inner;
    struct tier *primary;
};

/* These two go through the manifest's parts one after another. `bytes` is borrowed. */
void parts_write(struct packing *packing, const struct manifest *manifest, struct span bytes,
                 struct call *call);
void parts_delete(struct packing *packing, const struct manifest *manifest, struct call *call);

/* Fetches the whole form of a shortened record. */
struct restore {
    struct call call;
    const struct record *shortened;
    struct record *whole;     /* out; NULL if the record was deleted or has expired */
    struct buffer bytes;      /* out: its stored form, as the parts hold it */
    struct manifest manifest; /* out */
};

void restore_start(struct packing *packing, struct restore *restore);
/* Frees the outputs. */
void restore_free(struct restore *restore);

/* Whether `record` is shortened, and stands for the bytes that `manifest` describes. */
bool has_manifest(const struct record *record, const struct manifest *manifest);

/* Packs and stores a record; or, given the `conflict` that a plain put of it met, settles that. */
void packed_put_start(struct packing *packing, struct store_put *put, actstore_error *conflict);
