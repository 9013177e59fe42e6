#include "faults/scenario.h"

#include <inttypes.h>

static const char *const fault_names[FAULT_COUNT] = {
    "throttling", "errors",      "lost-replies",    "odd-pages", "splits",
    "outages",    "budgets",     "full-partitions", "crashes",   "cut-offs",
    "cancels",    "ttl-changes", "writers-changes"};

int64_t scenario_draw_view_ttl(const struct scenario *scenario, struct dice *dice)
{
    return min_i64(ONE_OF(dice, 30, 90, 150, 300, 600, 3600) * SECOND_MS, scenario->primary_ttl_ms);
}

struct scenario scenario_draw(struct dice *dice)
{
    struct scenario scenario = {0};
    /* A first reroute needs 6 ranges in the primary, and a second 22. */
    scenario.primary_ranges = one_in(dice, 16) ? 22 : (int)ONE_OF(dice, 1, 2, 3, 6, 6, 7);
    scenario.view_ranges = (int)ONE_OF(dice, 1, 2, 4, 8);
    scenario.fed = one_in(dice, 3);
    scenario.adopted = scenario.fed || one_in(dice, 4);
    scenario.fill_all = one_in(dice, 2);
    scenario.fallback_always = one_in(dice, 8);
    scenario.oversized_records = one_in(dice, 12);
    scenario.bulk_imports = one_in(dice, 5);
    scenario.primary_ttl_ms = ONE_OF(dice, 3 * MINUTE_MS, 10 * MINUTE_MS, 2 * HOUR_MS, 7 * DAY_MS);
    scenario.view_ttl_ms = scenario_draw_view_ttl(&scenario, dice);
    scenario.margin_ms = ONE_OF(dice, 1, 10, 60) * SECOND_MS;
    scenario.lag_ms = ONE_OF(dice, 0, 0, 100, 1500, 5000);
    scenario.latency_ms = ONE_OF(dice, 2, 4, 10, 40);
    scenario.timeout_ms = ONE_OF(dice, 8, 30, 30) * SECOND_MS;
    scenario.reroute_after_ms = ONE_OF(dice, 500, 1000, 5000);
    for (size_t fault = 0; fault < FAULT_COUNT; fault++) {
        scenario.faults[fault] = one_in(dice, fault == FAULT_WRITERS_CHANGES ? 5 : 2);
    }
    return scenario;
}

void scenario_describe(const struct scenario *scenario, struct buffer *out)
{
    buffer_printf(out,
                  "%s primary of %d ranges, view of %d, fallback=%s, replica lag %" PRId64
                  " ms, latency %" PRId64 " ms, timeout %" PRId64 " ms; faults:",
                  scenario->adopted ? "adopted" : "new", scenario->primary_ranges,
                  scenario->view_ranges, scenario->fallback_always ? "always" : "needed",
                  scenario->lag_ms, scenario->latency_ms, scenario->timeout_ms);
    for (size_t fault = 0; fault < FAULT_COUNT; fault++) {
        if (scenario->faults[fault]) {
            buffer_printf(out, " %s", fault_names[fault]);
        }
    }
}
