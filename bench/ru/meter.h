/* Counts request units by container, range and minute, and charges for records as if they were
 * larger than they are.
 *
 * What must be provisioned depends on the busiest range in its busiest minute, which the
 * simulator's own meters do not show. And a hundred records of 100 KB a second would soon fill the
 * memory. So a load stores records of 1 KB, and the meter adds what the simulator's formula asks
 * for the rest. The library is told the sum, since it weighs charges when it decides which
 * namespaces to copy.
 *
 * A program must be linked with --wrap=sim_handle, which leads every request through here. */
#pragma once

#include "support/world.h"

enum {
    METERED_MINUTES = 6,
    MOST_RANGES = 1000
};

/* Request units in one minute on one range. */
struct charge {
    double writes;
    double feed;
    double reads; /* queries, point reads and all else */
};

struct container_usage {
    int ranges; /* 0 if there is no such container */
    double records_written;
    struct charge charges[METERED_MINUTES][MOST_RANGES];
};

struct usage {
    struct container_usage tiers[TIER_COUNT];
};

struct meter {
    struct world *world;
    double record_kb;
    int64_t from_ms; /* METERED_MINUTES from then are counted */
    struct usage *usage;
};

/* One meter is in use at a time. It is borrowed until the next call; NULL for none. */
void meter_use(struct meter *meter);
/* The index of the present minute, or -1 if that is not counted. */
int meter_minute(const struct meter *meter);
/* A record whose document is about 1 KB. */
struct activation meter_record(const char *ns, uint64_t number, int64_t start_ms);
