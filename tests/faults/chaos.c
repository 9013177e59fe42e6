#include "faults/chaos.h"

#include "faults/fleet.h"
#include "faults/writers.h"

#include <inttypes.h>

enum {
    SPLITS_PER_CONTAINER = 3
};

static const char *const containers[TIER_COUNT] = {PRIMARY, VIEW};

static sim_controls *controls_of(struct run *run, enum tier_id tier)
{
    return sim_controls_of(run->world->sim, containers[tier]);
}

static bool strikes(struct run *run, enum fault fault, size_t odds)
{
    return run->scenario.faults[fault] && one_in(&run->dice, odds);
}

static double draw_rate(struct run *run, enum fault fault)
{
    return strikes(run, fault, 2) ? (double)ONE_OF(&run->dice, 1, 5, 20) / 100 : 0;
}

void chaos_calm(struct run *run)
{
    for (enum tier_id tier = 0; tier < TIER_COUNT; tier++) {
        int ranges = tier == TIER_VIEW ? run->scenario.view_ranges : run->scenario.primary_ranges;
        *controls_of(run, tier) = (sim_controls){.ranges = ranges,
                                                 .max_ranges = ranges + SPLITS_PER_CONTAINER,
                                                 .range_ru_per_s = SIM_UNLIMITED};
        run->troubled_until_ms[tier] = min_i64(run->troubled_until_ms[tier], run_now_ms(run));
    }
    for (size_t space = 0; space < SPACES; space++) {
        sim_limit_partition(run->world->sim, VIEW, space_names[space], 0);
    }
    sim_account_of(run->world->sim)->behind_token_rate = 0;
    run->view_dead_since_ms = FOREVER_MS;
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
    if (strikes(run, FAULT_OUTAGES, tier == TIER_VIEW ? 3 : 10)) {
        controls->outage =
            (sim_outage)ONE_OF(&run->dice, SIM_OUTAGE_503, SIM_OUTAGE_HANG, SIM_OUTAGE_429);
    }
    if (strikes(run, FAULT_BUDGETS, tier == TIER_VIEW ? 2 : 10)) {
        controls->range_ru_per_s = (double)ONE_OF(&run->dice, 10, 30, 100);
    }
    run->troubled_until_ms[tier] = FOREVER_MS;
    run_trace(run, "%s is troubled: outage %d, %g RU/s", containers[tier], (int)controls->outage,
              controls->range_ru_per_s);
}

/* Limiting every partition fills those of a route too. */
static void fill_partitions(struct run *run)
{
    if (one_in(&run->dice, 4)) {
        controls_of(run, TIER_VIEW)->partition_bytes = roll_between(&run->dice, 1000, 20000);
    }
    sim_limit_partition(run->world->sim, VIEW, space_names[run->phase.busy_space], 1);
    run->troubled_until_ms[TIER_VIEW] = FOREVER_MS;
    run_trace(run, "the partition of '%s' is full", space_names[run->phase.busy_space]);
}

void chaos_change_weather(struct run *run)
{
    chaos_calm(run);
    if (one_in(&run->dice, 3)) {
        trouble(run, TIER_PRIMARY);
        sim_account_of(run->world->sim)->behind_token_rate = 4 * draw_rate(run, FAULT_ERRORS);
    }
    if (one_in(&run->dice, 2)) {
        trouble(run, TIER_VIEW);
    }
    if (strikes(run, FAULT_FULL_PARTITIONS, 4)) {
        fill_partitions(run);
    }
    if (controls_of(run, TIER_VIEW)->outage != SIM_UP) {
        run->view_dead_since_ms = run_now_ms(run);
    }
}

/* Starts a write, and lets it get anywhere from nowhere to its end. */
static struct op *catch_in_the_act(struct run *run)
{
    (one_in(&run->dice, 3) ? write_delete : write_new)(run);
    struct op *op = run->last_op;
    world_run(run->world, roll_between(&run->dice, 0, 5 * run->scenario.latency_ms));
    return op;
}

static struct client *pick_victim(struct run *run)
{
    struct client *writer = catch_in_the_act(run)->client;
    return one_in(&run->dice, 2) ? writer : &run->clients[roll_below(&run->dice, CLIENTS)];
}

void chaos_crash(struct run *run)
{
    if (run->scenario.faults[FAULT_CRASHES]) {
        struct client *victim = pick_victim(run);
        fleet_end(run, victim, !one_in(&run->dice, 5));
    }
}

void chaos_cut_off(struct run *run)
{
    struct client *victim = run->scenario.faults[FAULT_CUT_OFFS] ? pick_victim(run) : NULL;
    if (client_is_open(victim)) {
        victim->cut_off_until_ms = run_now_ms(run) + roll_between(&run->dice, 0, 25 * SECOND_MS);
        world_handle_of(victim->store)->transport->dead = true;
        run_trace(run, "client %d is cut off until %" PRId64, victim->id, victim->cut_off_until_ms);
    }
}

void chaos_cancel(struct run *run)
{
    if (!run->scenario.faults[FAULT_CANCELS]) {
        return;
    }
    catch_in_the_act(run);
    struct op *op = run->last_op;
    for (size_t left = 8; op && left > 0; op = op->earlier, left--) {
        if (!op->vantage.answered_ms && op->client < &run->clients[WORKERS]) {
            op->cancelled = true;
            actstore_cancel(op->client->store, op->ticket);
        }
    }
}

void chaos_split(struct run *run)
{
    enum tier_id tier = (enum tier_id)roll_below(&run->dice, TIER_COUNT);
    sim *simulator = run->world->sim;
    size_t count = sim_range_count(simulator, containers[tier]);
    if (run->scenario.faults[FAULT_SPLITS] && (int)count < controls_of(run, tier)->max_ranges) {
        sim_split(simulator, containers[tier],
                  sim_range_at(simulator, containers[tier], roll_below(&run->dice, count)));
        run_trace(run, "%s splits", containers[tier]);
    }
}
