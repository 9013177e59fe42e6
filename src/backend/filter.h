/* Which of a namespace's records a query is about, apart from their times.
 *
 * What is learnt from one answer is kept under the filter's key, and used for later queries with
 * the same key. If the key left out a term, a narrow list would vouch for a wide one, which would
 * then come back short. So a filter is nothing but an array of texts, one for each term, and its
 * key, hash and copy cover a new term without being told of it.
 *
 * A tier applies the first two terms exactly. The others are *scanned*: there is not always an
 * index for them, and a tier cannot see inside a packed record. So a tier's list may also hold rows
 * that fail them, and whoever asked for it applies filter_matches. See search/search.h.
 *
 * To add a term, see docs/internals/architecture.md. */
#pragma once

#include "record/record.h"

enum term {
    TERM_NAME,    /* the record's nspath: "namespace/action" or "namespace/package/action" */
    TERM_STATUS,  /* a number whose bit N selects status code N; the bits are one unbroken run */
    TERM_PACKAGE, /* what the nspath begins with: "namespace/package/" */
    TERM_CAUSE,   /* the id of the record's parent */
    TERM_GREP,    /* text in a log line, or in a string of the result */
    TERM_COUNT
};

/* What stands for the namespace in a query of all. No name can be this. */
#define EVERY_NAMESPACE "*"
/* A value of TERM_CAUSE that users cannot give: the records that have neither a cause nor an end.
 */
#define CAUSE_OF_TRIGGERS "-"

#define FIRST_SCANNED_TERM TERM_PACKAGE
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

/* What a filter means, for a whole record of its namespace. Each backend says the same in its own
 * query language, and its tests hold it to this. */
bool filter_matches(const struct filter *filter, const struct record *record);
/* The one value of TERM_CAUSE that the record matches, or NULL. It may be written into `room`. */
const char *filter_cause_of(const struct record *record, char room[ACTIVATION_ID_SIZE]);
/* Whether any scanned term is set. */
bool filter_needs_scan(const struct filter *filter);
/* True only if the record with this JSON text fails a scanned term. Far quicker than parsing it. */
bool filter_rules_out(const struct filter *filter, struct span json);

/* Equal for two filters of a namespace only if all their terms are. */
void filter_key(const struct filter *filter, const char *ns, char out[FILTER_KEY_SIZE]);
/* Stands for the same. Resume tokens hold it, so its value for a filter must never change. */
uint64_t filter_hash(const struct filter *filter, const char *ns);
