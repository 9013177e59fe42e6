/* A store in front of another, which lets what Cosmos DB cannot hold as JSON, or OpenWhisk cannot
 * read, travel as bytes. The inner store sees a valid, marked, shortened record; the bytes ride
 * inside it or, when large, in parts, which are documents of the primary. Ordinary records pass
 * straight through. */
#pragma once

#include "backend/tier.h"

/* Borrows `inner` and `primary`. Over a tier that holds any document it packs nothing. */
actstore_error *packing_open(struct store *inner, struct tier *primary, struct store **out);

/* The size of the record, or of the whole one that it stands for. */
size_t record_whole_size(const struct record *record);

/* For the "_packed" of a record or a tombstone. One that is absent or damaged names no parts. */
size_t packing_part_count(struct span packed);
void packing_delete_parts(struct store *packing, struct span packed, struct call *call);

struct unpack {
    struct call call;
    struct rows *rows;
    enum detail detail;
    size_t max_bytes; /* as in a query */
};

/* Replaces each shortened record among the rows, which came from a tier, by the whole one. A row
 * whose record has meanwhile been deleted or has expired is dropped. ACTSTORE_TOO_LARGE, with the
 * rows unchanged, if their whole sizes add up to more than ROWS_MAX_BYTES or `max_bytes`. */
void packing_unpack(struct store *packing, struct unpack *unpack);
