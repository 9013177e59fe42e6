/* A list, count or follower's query, and which records it selects. */
#pragma once

#include "faults/entry.h"

enum {
    LIMIT_MAX = 200,
    BATCH_MAX = 200, /* of a follower */
    /* Each action or none, with each status code, "failure" or none. */
    FILTERS = (ACTIONS + 1) * (STATUS_CODES + 2)
};

struct question {
    int space;
    int action;      /* or ANY */
    int status_code; /* or ANY */
    bool failures;   /* any code but 0 */
    int64_t since_ms;
    int64_t upto_ms;
    const struct entry *after;
    size_t skip;
    size_t limit;
    bool spells_limit_0; /* which means LIMIT_MAX, as `wsk activation poll` has it */
    bool docs;
};

/* The newest summaries, as many as are allowed. */
struct question question_of(int space);
bool question_selects(const struct question *question, const struct entry *entry);
/* Stands for its name and status; below FILTERS. */
size_t question_filter(const struct question *question);
/* As query terms, without the cursor. */
void question_render(const struct question *question, struct buffer *out);
/* Likewise without the cursor. The caller frees it. */
actstore_query *question_query(const struct question *question);
