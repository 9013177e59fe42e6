#include "faults/workload.h"

#include "faults/chaos.h"
#include "faults/checker.h"
#include "faults/fleet.h"
#include "faults/followers.h"
#include "faults/readers.h"
#include "faults/upkeep.h"
#include "faults/writers.h"
#include "support/openwhisk.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    PHASES = 12,
    POLL_MS = 2000,
    /* A persister is never idle, so none runs through a phase that is slower than this. */
    SLOWEST_PERSISTED_GAP_MS = 5000
};

static const struct action {
    void (*act)(struct run *run);
    size_t weight;
} actions[] = {
    {write_new, 220},     {write_burst, 4},  {write_again, 25},       {write_delete, 35},
    {write_repeat, 30},   {read_get, 60},    {read_list, 420},        {read_count, 110},
    {read_own_write, 80}, {chaos_crash, 8},  {chaos_cut_off, 3},      {chaos_cancel, 10},
    {chaos_split, 3},     {upkeep_check, 2}, {upkeep_reconfigure, 3},
};

/* Each phase leaves some actions out, and favours others. */
static void act(struct run *run, int64_t times)
{
    size_t limits[COUNT_OF(actions)];
    size_t total = 0;
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        total += actions[i].weight * (size_t)ONE_OF(&run->dice, 0, 1, 1, 1, 2);
        limits[i] = total;
    }
    for (; times > 0 && total > 0; times--) {
        size_t drawn = roll_below(&run->dice, total);
        size_t i = 0;
        while (drawn >= limits[i]) {
            i++;
        }
        actions[i].act(run);
        fleet_advance(run, roll_between(&run->dice, 0, 2 * run->phase.gap_ms));
    }
}

static void set_pace(struct run *run, int64_t gap_ms)
{
    run->phase.gap_ms = gap_ms;
    run->phase.poll_ms = max_i64(POLL_MS, 4 * gap_ms);
    run->wants_persisters = run->fed && gap_ms <= SLOWEST_PERSISTED_GAP_MS;
    run_trace(run, "a new phase, with an action every %" PRId64 " ms", gap_ms);
    pollers_wake(run);
    followers_wake(run);
}

static void run_phase(struct run *run)
{
    struct dice *dice = &run->dice;
    if (one_in(dice, 3)) {
        run->phase.busy_space = (int)roll_below(dice, SPACES);
    }
    for (size_t space = 0; space < SPACES; space++) {
        run->phase.unread[space] = !run->scenario.fill_all && one_in(dice, 3);
    }
    bool idle = one_in(dice, 6);
    if (idle) {
        chaos_calm(run);
        set_pace(run, ONE_OF(dice, 10 * SECOND_MS, run->scenario.view_ttl_ms / 8, 5 * MINUTE_MS));
    } else {
        chaos_change_weather(run);
        set_pace(run, ONE_OF(dice, 30, 100, 200, 400, 1000));
    }
    act(run, roll_between(dice, 20, idle ? 60 : 200));
}

static void begin(struct run *run)
{
    run->scenario = scenario_draw(&run->dice);
    run->model.scenario = &run->scenario;
    run->world = world_new(run->seed, 0);
    sim_add_region(run->world->sim, "http://127.0.0.1:8081/");
    sim_account_of(run->world->sim)->lag_ms = run->scenario.lag_ms;
    chaos_calm(run);
    if (run->scenario.adopted) {
        openwhisk_create_container(run->world, run->scenario.primary_ttl_ms);
        for (int64_t left = ONE_OF(&run->dice, 0, 3, 30, 60); left > 0; left--) {
            write_new(run);
            world_run(run->world, roll_between(&run->dice, 0, 5 * SECOND_MS));
        }
    }
    upkeep_create_store(run);
}

static bool has_handles(const struct run *run)
{
    return run->world->handles != NULL;
}

/* In the calm every operation must succeed, and the followers must catch up. */
static void end(struct run *run)
{
    int64_t timeout_ms = run->scenario.timeout_ms;
    chaos_calm(run);
    run->phase = (struct phase){0};
    set_pace(run, SECOND_MS);
    fleet_advance(run, timeout_ms + VIEW_MAX_LAG_MS);
    write_repeat(run);
    fleet_advance(run, run->scenario.lag_ms + SECOND_MS);
    run->phase.over = true;
    read_everything(run);
    upkeep_check(run);
    check_nothing_lost(run);
    fleet_advance(run, 5 * SECOND_MS);
    run->wants_persisters = false;
    for (size_t i = 0; i < CLIENTS; i++) {
        fleet_end(run, &run->clients[i], false);
    }
    int64_t deadline_ms = run_now_ms(run) + 10 * MINUTE_MS;
    while (has_handles(run) && run_now_ms(run) < deadline_ms) {
        fleet_advance(run, SECOND_MS);
    }
    if (has_handles(run) || run->in_flight > 0) {
        run_fail(run, NULL, NULL, "a handle never closed, or %zu operations never called back",
                 run->in_flight);
    }
}

void workload_run(uint64_t seed, bool tracing, struct tally *tally)
{
    struct run *run = calloc(1, sizeof *run);
    assert_non_null(run);
    run->seed = run->dice.state = seed;
    run->tracing = tracing;
    run->tally = tally;
    begin(run);
    int64_t began_ms = run_now_ms(run);
    for (size_t phase = 0; phase < PHASES; phase++) {
        run_phase(run);
    }
    end(run);

    sim *simulator = run->world->sim;
    run_count(run, TALLY_SEEDS, 1);
    run_count(run, TALLY_MINUTES, (uint64_t)((run_now_ms(run) - began_ms) / MINUTE_MS));
    run_count(run, TALLY_SPLITS,
              sim_range_count(simulator, PRIMARY) + sim_range_count(simulator, VIEW) -
                  (size_t)(run->scenario.primary_ranges + run->scenario.view_ranges));
    for (size_t i = 0; i < FOLLOWERS; i++) {
        buffer_free(&run->followers[i].token);
    }
    world_free(run->world);
    ops_free(run);
    model_free(&run->model);
    buffer_free(&run->setup);
    free(run);
}
