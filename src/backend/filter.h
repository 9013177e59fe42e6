/* Which of a namespace's records a query is about, apart from their times.
 *
 * What is learnt from one answer is kept under the filter's key, and used for later queries with
 * the same key. If the key left out a term, a narrow list would vouch for a wide one, which would
 * then come back short. So a filter is nothing but an array of texts, one for each term, and its
 * key, hash and copy cover a new term without being told of it.
 *
 * To add a term, see docs/internals/architecture.md. */
#pragma once

#include "record/record.h"

enum term {
    TERM_NAME,   /* the record's nspath: "namespace/action" or "namespace/package/action" */
    TERM_STATUS, /* a number whose bit N selects status code N; the bits are one unbroken run */
    TERM_COUNT
};

#define TERM_SIZE NSPATH_SIZE

/* Plain data, copied by assignment. Zeroed, or a NULL pointer to one, it matches every record. */
struct filter {
    char terms[TERM_COUNT][TERM_SIZE]; /* "" where a term is not set */
};

#define FILTER_KEY_SIZE (NAME_SIZE + TERM_COUNT * (TERM_SIZE + 8))

/* NULL if it is not set. */
static inline const char *filter_term(const struct filter *filter, enum term term)
{
    return filter && filter->terms[term][0] ? filter->terms[term] : NULL;
}

/* TERM_STATUS as a number; all four bits if it is not set. */
unsigned filter_status_codes(const struct filter *filter);

/* The term that users call `key`, or TERM_COUNT. */
enum term filter_term_named(const char *key);
/* Appends the keys of all terms, each followed by ", ". */
void filter_list_keys(struct buffer *out);
/* Takes a value as users write it; an empty one clears the term. An error changes nothing. */
actstore_error *filter_set(struct filter *filter, const char *ns, enum term term,
                           const char *value);

/* What a filter means. Each backend says the same in its own query language, and its tests hold it
 * to this. */
bool filter_matches(const struct filter *filter, const struct record *record);

/* Equal for two filters of a namespace only if all their terms are. */
void filter_key(const struct filter *filter, const char *ns, char out[FILTER_KEY_SIZE]);
/* Stands for the same. Resume tokens hold it, so its value for a filter must never change. */
uint64_t filter_hash(const struct filter *filter, const char *ns);
