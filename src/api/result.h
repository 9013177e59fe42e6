#pragma once

#include "backend/store.h"

#define CURSOR_SIZE 64
/* Room for the member names and numbers that a form adds to a record's own text. */
#define RENDERING_BYTES 256

struct actstore_result {
    struct buffer json;
    const char *fixed_json;  /* static; stands in for `json`, which then needs no allocation */
    struct buffer offsets;   /* size_t each: where each item begins, then one past the last's end */
    struct buffer summaries; /* an actstore_summary for each record */
    struct buffer names;     /* the texts that those point to, in their order */
    uint64_t count;
    struct verdict verdict;
    int32_t source; /* 0 for what the reason implies */
    struct buffer explanation;
    struct cost cost;
    char cursor[CURSOR_SIZE];
};

/* Builds the result's array, an element at a time. */
void result_add_record(actstore_result *result, const struct record *record, enum record_form form);
void result_add_json(actstore_result *result, struct span json);
void result_end_array(actstore_result *result);
/* Makes one record the whole result. */
void result_set_record(actstore_result *result, const struct record *record, enum record_form form);
/* Renders the rows as the result's array. */
void result_set_rows(actstore_result *result, const struct rows *rows, enum record_form form);
/* The same, but lets go of each record once it is rendered, so that a large answer is never in
 * memory twice. The rows keep their keys. */
void result_take_rows(actstore_result *result, struct rows *rows, enum record_form form);
/* Records who answered, and puts why into words. */
void result_set_verdict(actstore_result *result, struct verdict verdict);
/* Whether building it ran out of memory. */
actstore_error *result_check(const actstore_result *result);
