#include "faults/weather.h"

#include "faults/sqlite_store.h"

#include <inttypes.h>

enum {
    SPLITS_PER_CONTAINER = 3
};

static const char *const containers[TIER_COUNT] = {PRIMARY, VIEW};

static sim_controls *controls_of(struct run *run, enum tier_id tier)
{
    return sim_controls_of(run->world->sim, containers[tier]);
}

static double draw_rate(struct run *run, enum fault fault)
{
    return run_draws(run, fault, 2) ? (double)ONE_OF(&run->dice, 1, 5, 20) / 100 : 0;
}

static void tell_clients(struct run *run)
{
    for (size_t i = 0; i < CLIENTS; i++) {
        const struct client *client = &run->clients[i];
        if (client->transport) {
            client->transport->latency_ms = client->transport->jitter_ms = run->weather.latency_ms;
        } else if (client->connection) {
            sqlite_store_limit_size(client);
        }
    }
}

void weather_calm(struct run *run)
{
    struct weather *weather = &run->weather;
    for (enum tier_id tier = 0; tier < TIER_COUNT; tier++) {
        int ranges = tier == TIER_VIEW ? run->scenario.view_ranges : run->scenario.primary_ranges;
        *controls_of(run, tier) = (sim_controls){.ranges = ranges,
                                                 .max_ranges = ranges + SPLITS_PER_CONTAINER,
                                                 .range_ru_per_s = SIM_UNLIMITED};
        weather->troubled_until_ms[tier] =
            min_i64(weather->troubled_until_ms[tier], run_now_ms(run));
        weather->late_odds[tier] = 0;
    }
    for (size_t space = 0; space < SPACES; space++) {
        sim_limit_partition(run->world->sim, VIEW, space_names[space], 0);
    }
    sim_account_of(run->world->sim)->behind_token_rate = 0;
    weather->view_dead_since_ms = FOREVER_MS;
    weather->latency_ms = run->scenario.latency_ms;
    weather->disk_full = false;
    weather->disk_troubled_until_ms = min_i64(weather->disk_troubled_until_ms, run_now_ms(run));
    tell_clients(run);
}

static void trouble(struct run *run, enum tier_id tier)
{
    sim_controls *controls = controls_of(run, tier);
    sim_faults *faults = &controls->faults;
    faults->throttle_rate = draw_rate(run, FAULT_THROTTLING);
    faults->retry_after_ms = (int)ONE_OF(&run->dice, 10, 100, 2000);
    faults->retry_with_rate = draw_rate(run, FAULT_ERRORS);
    faults->unavailable_rate = draw_rate(run, FAULT_ERRORS);
    faults->timeout_rate = draw_rate(run, FAULT_ERRORS);
    faults->drop_request_rate = draw_rate(run, FAULT_LOST_REPLIES);
    faults->drop_reply_rate = draw_rate(run, FAULT_LOST_REPLIES);
    faults->empty_page_rate = draw_rate(run, FAULT_ODD_PAGES);
    faults->short_page_rate = 3 * draw_rate(run, FAULT_ODD_PAGES);
    faults->partial_count_rate = draw_rate(run, FAULT_ODD_PAGES);
    faults->split_rate = draw_rate(run, FAULT_SPLITS);
    if (run_draws(run, FAULT_SLOW_REPLIES, 2)) {
        controls->latency.latency_ms = (int)ONE_OF(&run->dice, 0, 50, 200);
        controls->latency.jitter_ms = (int)ONE_OF(&run->dice, 0, 50, 400);
        controls->latency.slow_rate = (double)ONE_OF(&run->dice, 0, 1, 10) / 100;
        controls->latency.slow_ms = (int)ONE_OF(&run->dice, 800, 3000, 12000);
    }
    if (run_draws(run, FAULT_LATE_REQUESTS, 2)) {
        run->weather.late_odds[tier] = (size_t)ONE_OF(&run->dice, 1, 2, 5, 20);
    }
    if (run_draws(run, FAULT_OUTAGES, tier == TIER_VIEW ? 3 : 10)) {
        controls->outage =
            (sim_outage)ONE_OF(&run->dice, SIM_OUTAGE_503, SIM_OUTAGE_HANG, SIM_OUTAGE_429);
        faults->retry_after_ms = 500; /* or a run would consist of nothing but retries */
    }
    if (run_draws(run, FAULT_BUDGETS, tier == TIER_VIEW ? 2 : 6)) {
        controls->range_ru_per_s = (double)ONE_OF(&run->dice, 10, 30, 100);
    }
    run->weather.troubled_until_ms[tier] = FOREVER_MS;
    run_trace(run, "%s is troubled: outage %d, %g RU/s", containers[tier], (int)controls->outage,
              controls->range_ru_per_s);
}

/* Limiting every partition fills those of a route, or of a later generation, too. */
static void fill_partitions(struct run *run)
{
    if (one_in(&run->dice, 4)) {
        controls_of(run, TIER_VIEW)->partition_bytes = roll_between(&run->dice, 1000, 20000);
    }
    sim_limit_partition(run->world->sim, VIEW, space_names[run->phase.busy_space], 1);
    run->weather.troubled_until_ms[TIER_VIEW] = FOREVER_MS;
    run_trace(run, "the partition of '%s' is full", space_names[run->phase.busy_space]);
}

static void change_on_cosmos(struct run *run)
{
    if (one_in(&run->dice, 3)) {
        trouble(run, TIER_PRIMARY);
        sim_account_of(run->world->sim)->behind_token_rate = 4 * draw_rate(run, FAULT_ERRORS);
    }
    if (run->scenario.has_local_views && run_draws(run, FAULT_NO_ROOM, 4)) {
        run->weather.disk_full = true;
        run->weather.disk_troubled_until_ms = FOREVER_MS;
        run_trace(run, "the disk is full");
    }
    if (run->scenario.no_cosmos_view) {
        return;
    }
    if (one_in(&run->dice, 2)) {
        trouble(run, TIER_VIEW);
    }
    if (run_draws(run, FAULT_NO_ROOM, 4)) {
        fill_partitions(run);
    }
    if (controls_of(run, TIER_VIEW)->outage != SIM_UP && sim_range_count(run->world->sim, VIEW)) {
        run->weather.view_dead_since_ms = run_now_ms(run);
    }
}

void weather_change(struct run *run)
{
    struct weather *weather = &run->weather;
    weather_calm(run);
    if (!run->scenario.sqlite) {
        change_on_cosmos(run);
    } else if (run_draws(run, FAULT_NO_ROOM, 5)) {
        weather->disk_full = true;
        weather->troubled_until_ms[TIER_VIEW] = FOREVER_MS;
        run_trace(run, "the disk is full");
    }
    if (run_draws(run, FAULT_SLOWNESS, 6)) {
        weather->latency_ms = run->scenario.timeout_ms / ONE_OF(&run->dice, 8, 20, 60);
        weather->troubled_until_ms[TIER_PRIMARY] = FOREVER_MS;
        run_trace(run, "everything is slow: %" PRId64 " ms", weather->latency_ms);
    }
    tell_clients(run);
}

void weather_split(struct run *run)
{
    enum tier_id tier = (enum tier_id)roll_below(&run->dice, TIER_COUNT);
    sim *simulator = run->world->sim;
    size_t count = sim_range_count(simulator, containers[tier]);
    if (run->scenario.faults[FAULT_SPLITS] && count > 0 &&
        (int)count < controls_of(run, tier)->max_ranges) {
        sim_split(simulator, containers[tier],
                  sim_range_at(simulator, containers[tier], roll_below(&run->dice, count)));
        run_trace(run, "%s splits", containers[tier]);
        run_count(run, TALLY_SPLITS, 1);
    }
}
