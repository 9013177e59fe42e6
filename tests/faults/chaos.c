#include "faults/chaos.h"

#include "faults/fleet.h"
#include "faults/network.h"
#include "faults/operator.h"
#include "faults/readers.h"
#include "faults/repair.h"
#include "faults/scheduler.h"
#include "faults/writers.h"

#include <inttypes.h>

/* Cosmos DB refuses a request that is dated 5 minutes ahead. */
#define SKEW_MAX_MS (4 * MINUTE_MS)

/* Starts an operation, and lets the accident happen anywhere from its beginning to past its end. Or
 * lets it happen to any process, in the midst of whatever that is doing. */
static void arrange(struct run *run, void (*accident)(struct client *client))
{
    static void (*const acts[])(struct run *) = {
        write_new, write_new,    write_new,  write_again,  write_delete,
        read_list, write_delete, read_count, repair_check, operator_init};
    struct dice *dice = &run->dice;
    const struct op *earlier = run->last_op;
    acts[roll_below(dice, COUNT_OF(acts))](run);
    struct client *victim = run->last_op != earlier && !one_in(dice, 3)
                                ? run->last_op->client
                                : &run->clients[roll_below(dice, CLIENTS)];
    if (client_is_open(victim)) {
        victim->accident = accident;
        victim->steps_to_accident = roll_between(dice, 0, ONE_OF(dice, 8, 30, 120));
    }
}

void chaos_crash(struct run *run)
{
    if (run->scenario.faults[FAULT_CRASHES]) {
        arrange(run, one_in(&run->dice, 5) ? fleet_stop : fleet_crash);
    }
}

static void stall(struct client *client)
{
    struct run *run = client->run;
    int64_t most_ms = ONE_OF(&run->dice, 3 * SECOND_MS, 7 * SECOND_MS, 15 * SECOND_MS,
                             15 * SECOND_MS, 90 * SECOND_MS, 20 * MINUTE_MS);
    int64_t for_ms = roll_between(&run->dice, most_ms / 4, most_ms);
    if ((run->scenario.sqlite || client->has_local_view) && one_in(&run->dice, 2)) {
        client->commit_stall_ms = min_i64(for_ms, MINUTE_MS);
    } else {
        scheduler_stall(client, for_ms);
        run_count(run, TALLY_STALLS, 1);
    }
}

void chaos_stall(struct run *run)
{
    if (run->scenario.faults[FAULT_STALLS]) {
        arrange(run, stall);
    }
}

static void cut_off(struct client *client)
{
    struct run *run = client->run;
    if (!client->crashed) {
        client->cut_off_until_ms = run_now_ms(run) + roll_between(&run->dice, 0, 25 * SECOND_MS);
        client->troubled_until_ms = FOREVER_MS;
        client->transport->dead = true;
        run_trace(run, "client %d is cut off until %" PRId64, client->id, client->cut_off_until_ms);
    }
}

void chaos_cut_off(struct run *run)
{
    if (run->scenario.faults[FAULT_CUT_OFFS] && !run->scenario.sqlite) {
        arrange(run, cut_off);
    }
}

static void cancel(struct client *client)
{
    struct op *op = client->run->last_op;
    for (size_t left = 8; op && left > 0 && client->role == ROLE_WORKER; op = op->earlier, left--) {
        if (!op->answered_ms && op->client == client) {
            op->cancelled = true;
            actstore_cancel(client->store, op->ticket);
        }
    }
}

void chaos_cancel(struct run *run)
{
    if (run->scenario.faults[FAULT_CANCELS]) {
        arrange(run, cancel);
    }
}

/* All processes of a SQLite store are on one machine, whose clock is the store's. */
static void step_clock(struct client *client)
{
    struct run *run = client->run;
    struct dice *dice = &run->dice;
    if (!run->scenario.sqlite) {
        client->skew_ms = roll_between(dice, -SKEW_MAX_MS, SKEW_MAX_MS);
        run_trace(run, "client %d now has a skew of %" PRId64 " ms", client->id, client->skew_ms);
        run_count(run, TALLY_SKEW_STEPS, 1);
    } else if (run->model.step_count < CLOCK_STEPS_MAX) {
        int64_t most_ms = ONE_OF(dice, 2 * SECOND_MS, 20 * SECOND_MS, 5 * MINUTE_MS, 2 * HOUR_MS);
        int64_t by_ms = roll_between(dice, -most_ms, most_ms);
        /* Often a clock that was wrong is put right. */
        by_ms = run->model.clock_offset_ms && one_in(dice, 3) ? -run->model.clock_offset_ms : by_ms;
        model_step_clock(&run->model, by_ms, run_now_ms(run));
        run_record_change(run, "the clock steps by %" PRId64 " ms", by_ms);
        run_count(run, TALLY_CLOCK_STEPS, 1);
    }
}

void chaos_step_clock(struct run *run)
{
    if (run->scenario.faults[FAULT_CLOCK_STEPS]) {
        arrange(run, step_clock);
    }
}

void chaos_end(struct run *run)
{
    int64_t now_ms = run_now_ms(run);
    for (size_t i = 0; i < CLIENTS; i++) {
        struct client *client = &run->clients[i];
        client->accident = NULL;
        client->commit_stall_ms = 0;
        client->resumes_ms = min_i64(client->resumes_ms, now_ms);
        client->stalled_until_ms = min_i64(client->stalled_until_ms, now_ms);
        client->troubled_until_ms = min_i64(client->troubled_until_ms, now_ms);
        client->cut_off_until_ms = client->crashed ? FOREVER_MS : 0;
    }
    network_drop_all(run);
}
