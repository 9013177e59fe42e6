#pragma once

#include "api/result.h"

#define QUERY_MAX_SKIP 100000

/* A time, or an age that becomes one when the query runs. */
struct moment {
    enum {
        MOMENT_NONE,
        MOMENT_TIME,
        MOMENT_AGE
    } kind;
    int64_t ms;
};

/* Plain data, so it is copied by assignment. */
struct actstore_query {
    char ns[NAME_SIZE];
    struct filter filter;
    struct moment since;
    struct moment upto;
    int64_t skip;
    int64_t limit;     /* or SETTING_UNSET */
    int64_t max_bytes; /* or 0 */
    enum record_form form;
    struct sort_key after; /* none while its id is "" */
    int64_t skip_after;    /* what was left of the skip of the search that gave the cursor */
    actstore_progress_fn progress;
    void *progress_user;
};

static inline bool query_is_of_all(const actstore_query *query)
{
    return strcmp(query->ns, EVERY_NAMESPACE) == 0;
}

actstore_error *query_check_limit(const actstore_query *query, int64_t limit_max);
/* For an operation that needs one namespace. */
actstore_error *query_check_namespace(const actstore_query *query);
/* For one that takes all, whose records have no order to skip or go on in. */
actstore_error *query_check_order(const actstore_query *query);
/* The store's form of the query, which borrows from it. */
struct query query_resolve(const actstore_query *query, int64_t limit_max, int64_t now_ms);
/* "START-ID", or "START-ID-SKIP" if matches are still to be skipped. */
void cursor_format(const struct sort_key *last, size_t skip, char out[CURSOR_SIZE]);
