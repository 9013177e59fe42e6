#include "faults/workload.h"

#include "faults/archive.h"
#include "faults/chaos.h"
#include "faults/cosmos_store.h"
#include "faults/fleet.h"
#include "faults/followers.h"
#include "faults/kafka.h"
#include "faults/local_views.h"
#include "faults/operator.h"
#include "faults/pollers.h"
#include "faults/readers.h"
#include "faults/repair.h"
#include "faults/scratch.h"
#include "faults/sqlite_store.h"
#include "faults/weather.h"
#include "faults/writers.h"
#include "support/openwhisk.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    PHASES = 12,
    POLL_MS = 2000,
    /* A persister is never idle, so none runs through a phase that is slower than this. */
    SLOWEST_PERSISTED_GAP_MS = 5000,
    /* A standby takes over after 8 s, and then has to read what it missed. */
    PERSISTER_CATCH_UP_MS = 20000,
    /* In the calm, whatever is waited for must come within this time. */
    PATIENCE_MS = 300000
};

static const struct action {
    void (*act)(struct run *run);
    size_t weight;
} actions[] = {
    {write_new, 220},         {write_burst, 4},         {write_again, 25},
    {write_delete, 35},       {write_repeat, 30},       {write_over_foreign, 4},
    {read_get, 60},           {read_list, 420},         {read_count, 110},
    {read_own_write, 80},     {read_in_a_crowd, 8},     {repair_check, 2},
    {chaos_crash, 8},         {chaos_stall, 8},         {chaos_cut_off, 3},
    {chaos_cancel, 10},       {chaos_step_clock, 5},    {weather_split, 3},
    {local_views_damage, 10}, {kafka_rebalance, 8},     {kafka_apply_retention, 5},
    {operator_init, 12},      {operator_use_portal, 6},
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
    run->phase.began_ms = run_now_ms(run);
    run->phase.gap_ms = gap_ms;
    run->phase.poll_ms = run->phase.calm ? POLL_MS : max_i64(POLL_MS, 4 * gap_ms);
    run->phase.has_persisters = gap_ms <= SLOWEST_PERSISTED_GAP_MS;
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
        weather_calm(run);
        set_pace(run,
                 ONE_OF(dice, 10 * SECOND_MS, run->operator_state.view_ttl_ms / 8, 5 * MINUTE_MS));
    } else {
        weather_change(run);
        set_pace(run, ONE_OF(dice, 30, 100, 200, 400, 1000));
    }
    act(run, roll_between(dice, 20, idle ? 60 : 200));
}

static void begin(struct run *run)
{
    const struct scenario *scenario = &run->scenario;
    run->scenario = scenario_draw(&run->dice);
    run->model.scenario = scenario;
    run->world = world_new(run->seed, 0);
    run->kafka.topic.name = "activations";
    run->operator_state = (struct operator_state){.wants_any_writer = scenario->fed,
                                                  .view_ttl_ms = scenario->view_ttl_ms,
                                                  .primary_ttl_ms = scenario->primary_ttl_ms,
                                                  .shortest_view_ttl_ms = FOREVER_MS,
                                                  .fed_since_ms = FOREVER_MS,
                                                  .direct_since_ms = FOREVER_MS,
                                                  .initialised_ms = FOREVER_MS};
    fleet_init(run);
    weather_calm(run);
    if (!scenario->sqlite) {
        cosmos_store_create(run);
    }
    if (scenario->adopted) {
        openwhisk_create_container(run->world, scenario->primary_ttl_ms);
        for (int64_t left = ONE_OF(&run->dice, 0, 3, 30, 60); left > 0; left--) {
            write_before_adoption(run);
            world_run(run->world, roll_between(&run->dice, 0, 5 * SECOND_MS));
        }
    }
    operator_create_store(run);
    if (scenario->archive != NO_ARCHIVE) {
        /* An archive answers for nothing that was stored before its first start, and expires. */
        run->phase.has_persisters = true;
        fleet_advance(run, 5 * SECOND_MS);
        run->archive_began_ms = run_now_ms(run);
    }
}

static void await(struct run *run, bool (*condition)(const struct run *run), const char *failure)
{
    int64_t deadline_tick = run_now_ms(run) + PATIENCE_MS;
    while (!condition(run)) {
        if (run_now_ms(run) > deadline_tick) {
            run_fail(run, NULL, NULL, "%s", failure);
        }
        fleet_advance(run, SECOND_MS);
    }
}

static bool has_no_operations(const struct run *run)
{
    return run->in_flight == 0;
}

/* In the calm every operation must succeed, and all who are behind must catch up. */
static void recover(struct run *run)
{
    weather_calm(run);
    chaos_end(run);
    run->phase = (struct phase){.calm = true};
    set_pace(run, SECOND_MS);
    operator_settle(run);
    pollers_check_recovery(run);
    fleet_advance(run, run->scenario.timeout_ms);
    write_repeat(run);
    await(run, kafka_is_drained, "a consumer group never caught up");
    fleet_advance(run, PERSISTER_CATCH_UP_MS);
    set_pace(run, SECOND_MS);
    await(run, followers_have_caught_up, "a follower never caught up");
}

static void end(struct run *run)
{
    run->phase.over = true;
    read_everything(run);
    repair_check(run);
    fleet_advance(run, 5 * SECOND_MS);
    run->phase.has_persisters = false;
    for (size_t i = 0; i < CLIENTS; i++) {
        fleet_stop(&run->clients[i]);
    }
    await(run, fleet_is_empty, "a handle never closed");
    await(run, has_no_operations, "an operation never called back");
    archive_check(run);
}

static void run_free(struct run *run)
{
    for (size_t i = 0; i < FOLLOWERS; i++) {
        buffer_free(&run->followers[i].token);
    }
    sqlite_store_close(run);
    kafka_free(run);
    world_free(run->world);
    ops_free(run);
    model_free(&run->model);
    buffer_free(&run->operator_state.history);
    free(run);
}

void workload_run(uint64_t seed, bool tracing, struct totals *tally)
{
    struct run *run = calloc(1, sizeof *run);
    assert_non_null(run);
    run->seed = run->dice.state = seed;
    run->tracing = tracing;
    run->tally = tally;
    scratch_enter();
    local_views_watch_disk(run);
    begin(run);
    int64_t began_ms = run_now_ms(run);
    for (size_t phase = 0; phase < PHASES; phase++) {
        run_phase(run);
    }
    recover(run);
    end(run);
    run_count(run, TALLY_SEEDS, 1);
    run_count(run, TALLY_MINUTES, (uint64_t)((run_now_ms(run) - began_ms) / MINUTE_MS));
    local_views_watch_disk(NULL);
    run_free(run);
    scratch_leave();
}
