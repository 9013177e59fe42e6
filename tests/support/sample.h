/* Made-up records as text, for the tests of what reads and writes them. */
#pragma once

#include "backend/filter.h"
#include "io/runtime.h"
#include "record/record.h"

#define SAMPLE_ID "0123456789abcdef0123456789abcdef"

/* Appends a valid record in stored form, on one line. The arguments are pairs of a member's name
 * and its JSON, ended by NULL. Each replaces or adds a member, or removes it if its JSON is NULL.
 */
void sample_text(struct buffer *out, ...);
/* Fails the test unless the text is a record. */
struct record *sample_import(struct span text);
/* Appends `piece` `count` times. */
void append_repeated(struct buffer *out, const char *piece, size_t count);
/* A seeded generator; the result is below `bound`. */
size_t random_below(uint64_t *state, size_t bound);

/* Draws a filter for the namespace "ns", with each exact term set half of the time. Its names are
 * "a", "a 0" and "a 00". */
struct filter sample_filter(struct runtime *runtime);
