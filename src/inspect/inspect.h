/* Finds out how a store is, and whether anything needs a person. It only reads.
 * docs/reference/status.md describes the report. */
#pragma once

#include "mux/mux.h"

/* Zero it, and set the inputs. Everything is borrowed until the call is done. */
struct inspection {
    struct call call;
    const char *archive; /* NULL, or its location */
    struct tier **tiers;
    struct mux *mux;
    bool threaded;

    struct buffer *report; /* out: a JSON object is appended */
    uint64_t problem_count;

    /* Private to this folder: the report's arrays, without their brackets. */
    struct buffer problems;
    struct buffer persisters;
    struct buffer namespaces;
    struct buffer busiest;
};

/* Fails only if the primary cannot be read. Other trouble is a problem in the report. */
void inspection_start(struct inspection *inspection);
