/* Runs a persister: reads a source and writes a sink until it is stopped. */
#pragma once

#include "mux/mux.h"
#include "persist/plan.h"

struct broker;

struct tally {
    uint64_t stored;
    uint64_t skipped;
    uint64_t set_aside;
    uint64_t lost;    /* at most: what the source dropped before it was read */
    uint64_t waiting; /* read but not stored at the end, and so left for the next start */
};

struct persist {
    struct call call;
    struct plan plan;
    struct tier *const *tiers; /* TIER_COUNT of them */
    struct mux *mux;
    struct store *front;
    bool threaded;         /* false in a simulation, which then writes files on the loop */
    struct broker *broker; /* NULL, or what a simulation hands in for librdkafka; taken over */
    struct tally tally;    /* out */

    struct persister *persister; /* private */
};

void persist_start(struct persist *persist);
/* Makes it store what it holds, commit and finish. Only starts a timer. */
void persist_stop(struct persist *persist);
