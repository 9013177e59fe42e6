/* The reference load of docs/reference/cost.md, played against one way of storing and listing. */
#pragma once

#include "support/world.h"

enum strategy {
    OPENWHISK,    /* its own container and queries, and no view */
    FALLBACK,     /* view.fill=all, fallback=always */
    FULL_VIEW,    /* view.fill=all, fallback=needed */
    DEFAULT_VIEW, /* view.fill=auto, fallback=needed */
    STRATEGY_COUNT
};

struct load {
    int ranges;
    int pollers;
    int controllers; /* handles that list */
    int invokers;    /* handles that write */
    int sample;      /* OPENWHISK sends one poll in this many, and scales up their charge */
    uint64_t seed;
};

/* Request units over the measured hours. */
struct charges {
    double lists; /* queries, and the control documents that readers read and write */
    double total;
};

struct bill {
    double lists;
    double fan_outs;
    double records;
    double record_charge; /* of one write to OpenWhisk's container; only OPENWHISK sets it */
    struct charges full;  /* by the simulator's whole formula */
    struct charges plain; /* without its surcharge for a sort that no composite index serves */
};

#define LOAD_MEASURED_MS (2 * HOUR_MS)

struct bill load_run(struct load load, enum strategy strategy);
