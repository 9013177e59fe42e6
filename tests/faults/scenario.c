#include "faults/scenario.h"

#include <inttypes.h>

static const struct {
    const char *name;
    size_t odds;
} faults[FAULT_COUNT] = {
#define X(name, text, odds) {text, odds},
    FAULTS(X)
#undef X
};

int64_t scenario_draw_primary_ttl(struct dice *dice)
{
    return ONE_OF(dice, 3 * MINUTE_MS, 10 * MINUTE_MS, 2 * HOUR_MS, 7 * DAY_MS);
}

int64_t scenario_draw_view_ttl(struct dice *dice)
{
    return ONE_OF(dice, 30, 90, 150, 300, 600, 3600) * SECOND_MS;
}

static void draw_account(struct scenario *scenario, struct dice *dice)
{
    /* A first reroute needs 6 ranges in the primary, and a second 22. */
    scenario->primary_ranges = one_in(dice, 16) ? 22 : (int)ONE_OF(dice, 1, 2, 3, 6, 6, 7);
    scenario->view_ranges = (int)ONE_OF(dice, 1, 2, 4, 8);
    scenario->lag_ms = ONE_OF(dice, 0, 0, 100, 1500, 5000);
    scenario->eventual = one_in(dice, 6);
    /* Beyond the margin, a follower is allowed to miss a record. */
    scenario->replication_ms =
        one_in(dice, 10) ? roll_between(dice, 1, max_i64(scenario->margin_ms - scenario->lag_ms, 1))
                         : 0;
    scenario->adopted = one_in(dice, 4);
    scenario->adopted |= scenario->fed && scenario->intake == NO_KAFKA;
}

static void draw_local_views(struct scenario *scenario, struct dice *dice)
{
    scenario->has_local_views = true;
    scenario->no_cosmos_view = one_in(dice, 2);
    for (size_t i = 0; i < WORKERS; i++) {
        bool has_one = scenario->no_cosmos_view || i == 0 || one_in(dice, 2);
        scenario->local_views[i] =
            has_one ? (enum local_view_kind)ONE_OF(dice, LOCAL_MEMORY, LOCAL_OWN_FILE,
                                                   LOCAL_SHARED_FILE, LOCAL_SHARED_FILE)
                    : NO_LOCAL_VIEW;
    }
    scenario->small_local_views = one_in(dice, 3);
    scenario->bulk_imports &= !scenario->small_local_views;
    if (scenario->no_cosmos_view) {
        scenario->fed = scenario->adopted = true;
        scenario->intake = NO_KAFKA;
        scenario->archive = NO_ARCHIVE;
        scenario->faults[FAULT_WRITERS_CHANGES] = false;
    }
}

struct scenario scenario_draw(struct dice *dice)
{
    struct scenario scenario = {0};
    scenario.sqlite = one_in(dice, 5);
    scenario.intake =
        one_in(dice, 3) ? (enum intake_mode)ONE_OF(dice, KAFKA_TO_BOTH, KAFKA_TO_EACH) : NO_KAFKA;
    scenario.fed = roll_below(dice, 5) < 2;
    if (one_in(dice, 4)) {
        bool of_kafka = scenario.intake != NO_KAFKA && one_in(dice, 2);
        scenario.archive = of_kafka ? ARCHIVE_OF_KAFKA : ARCHIVE_OF_CHANGES;
    }
    scenario.standbys = !one_in(dice, 3);
    scenario.fill_all = one_in(dice, 2);
    scenario.fallback_always = one_in(dice, 8);
    scenario.oversized_records = one_in(dice, 10);
    scenario.bulk_imports = one_in(dice, 5);
    scenario.primary_ttl_ms = scenario_draw_primary_ttl(dice);
    scenario.view_ttl_ms = min_i64(scenario_draw_view_ttl(dice), scenario.primary_ttl_ms);
    scenario.margin_ms = ONE_OF(dice, 1, 10, 60) * SECOND_MS;
    scenario.latency_ms = ONE_OF(dice, 2, 4, 10, 40);
    scenario.timeout_ms = ONE_OF(dice, 8, 30, 30) * SECOND_MS;
    scenario.reroute_after_ms = ONE_OF(dice, 500, 1000, 5000);
    scenario.archive_roll_ms = ONE_OF(dice, 1, 10, 60) * SECOND_MS;
    for (size_t fault = 0; fault < FAULT_COUNT; fault++) {
        scenario.faults[fault] = one_in(dice, faults[fault].odds);
    }
    if (!scenario.sqlite) {
        draw_account(&scenario, dice);
    }
    scenario.connections = (int)max_i64(
        ONE_OF(dice, 4, 8, DEFAULT_CONNECTIONS, DEFAULT_CONNECTIONS), scenario.primary_ranges);
    scenario.fails_in_outage = one_in(dice, 3);
    if (!scenario.sqlite && roll_below(dice, 5) < 2) {
        draw_local_views(&scenario, dice);
    }
    return scenario;
}

void scenario_describe(const struct scenario *scenario, struct buffer *out)
{
    static const char *const intakes[] = {"", ", Kafka to both", ", Kafka to primary and to view"};
    static const char *const archives[] = {"", ", archive of changes", ", archive of Kafka"};
    if (scenario->sqlite) {
        buffer_append_text(out, "SQLite");
    } else {
        buffer_printf(out,
                      "%s primary of %d ranges, view of %d, %s consistency, replica lag %" PRId64
                      " ms, %" PRId64 " ms between regions",
                      scenario->adopted ? "adopted" : "new", scenario->primary_ranges,
                      scenario->view_ranges, scenario->eventual ? "Eventual" : "Session",
                      scenario->lag_ms, scenario->replication_ms);
        buffer_printf(out, ", %d connections%s%s", scenario->connections,
                      scenario->fails_in_outage ? ", outage=fail" : "",
                      scenario->no_cosmos_view ? ", no view in Cosmos DB" : "");
    }
    if (scenario->has_local_views) {
        static const char *const kinds[] = {"none", "memory", "own", "shared"};
        buffer_printf(out, ", %slocal views:", scenario->small_local_views ? "small " : "");
        for (size_t i = 0; i < WORKERS; i++) {
            buffer_printf(out, " %s", kinds[scenario->local_views[i]]);
        }
    }
    buffer_printf(out, "%s%s, fallback=%s, latency %" PRId64 " ms, timeout %" PRId64 " ms; faults:",
                  intakes[scenario->intake], archives[scenario->archive],
                  scenario->fallback_always ? "always" : "needed", scenario->latency_ms,
                  scenario->timeout_ms);
    for (size_t fault = 0; fault < FAULT_COUNT; fault++) {
        if (scenario->faults[fault]) {
            buffer_printf(out, " %s", faults[fault].name);
        }
    }
}
