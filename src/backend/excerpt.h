/* Another program can store a record that leaves no room for the members that a copy adds. The view
 * then holds an excerpt: the record's summary, marked as shortened. Whoever needs more of it reads
 * the primary, as for any shortened record. */
#pragma once

#include "record/record.h"

/* The size to expect of the whole record: the limit of a document in Cosmos DB. */
#define EXCERPT_WHOLE_BYTES ((size_t)2 << 20)

/* A draft, which borrows the text of `record`. */
struct record excerpt_of(const struct record *record);
/* Whether the member "_packed" is that of an excerpt. */
bool marks_excerpt(struct span packed);
/* Whether `copy` equals `original`, or is its excerpt. */
actstore_error *copy_agrees(const struct record *original, const struct record *copy, bool *agrees);
