/* What a seed fixes for its whole run. Each draws its own settings and its own subset of the
 * faults, since a fault that is always on hides the bugs that need its absence. */
#pragma once

#include "base/buffer.h"
#include "faults/dice.h"

#define VIEW_MAX_LAG_MS (10 * SECOND_MS)

enum fault {
    FAULT_THROTTLING,
    FAULT_ERRORS,
    FAULT_LOST_REPLIES,
    FAULT_ODD_PAGES,
    FAULT_SPLITS,
    FAULT_OUTAGES,
    FAULT_BUDGETS,
    FAULT_FULL_PARTITIONS,
    FAULT_CRASHES,
    FAULT_CUT_OFFS,
    FAULT_CANCELS,
    FAULT_TTL_CHANGES,
    FAULT_WRITERS_CHANGES,
    FAULT_COUNT
};

struct scenario {
    int primary_ranges;
    int view_ranges;
    bool adopted; /* OpenWhisk made the primary, and wrote to it before init */
    bool fed;     /* writers=any at first */
    bool fill_all;
    bool fallback_always;
    bool oversized_records;
    bool bulk_imports;
    int64_t primary_ttl_ms;
    int64_t view_ttl_ms;
    int64_t margin_ms;
    int64_t lag_ms;
    int64_t latency_ms; /* a round trip takes from once to twice this */
    int64_t timeout_ms;
    int64_t reroute_after_ms;
    bool faults[FAULT_COUNT];
};

struct scenario scenario_draw(struct dice *dice);
/* A view.ttl that suits the scenario's primary. */
int64_t scenario_draw_view_ttl(const struct scenario *scenario, struct dice *dice);
void scenario_describe(const struct scenario *scenario, struct buffer *out);
