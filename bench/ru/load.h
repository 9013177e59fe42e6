/* Plays a trace, with made-up readers, against one deployment. docs/reference/cost.md lists what is
 * assumed. */
#pragma once

#include "meter.h"
#include "trace.h"

#define PRIMARY_TTL_MS (7 * DAY_MS)
#define VIEW_TTL_MS HOUR_MS

enum deployment {
    OPENWHISK,     /* its own container and queries, and no view */
    DIRECT_WRITES, /* actstore writes both containers */
    PERSISTER,     /* OpenWhisk writes, and a persister fills a view in Cosmos DB */
    LOCAL_VIEW     /* OpenWhisk writes, and each reader has a view of its own */
};

struct load {
    const struct trace *trace;
    double record_kb;
    int ranges; /* of the primary */
    int view_ranges;
    int pollers;
    int latency_ms;
    uint64_t seed;
};

/* Of the metered minutes. It is large: keep it off the stack. */
struct outcome {
    struct usage usage;
    double lists;
    double fan_outs;
    double records_listed; /* only OPENWHISK counts them */
};

/* `readers` is the number of processes that list with actstore, so 0 for OPENWHISK. The caller
 * frees the outcome. */
struct outcome *load_run(struct load load, enum deployment deployment, int readers);
