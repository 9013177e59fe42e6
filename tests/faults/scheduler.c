#include "faults/scheduler.h"

#include "faults/local_views.h"
#include "faults/sqlite_store.h"
#include "mux/mux.h"

#include <inttypes.h>

enum {
    /* A SQLite process keeps the processor for so many steps on average, and for longer the
     * more there is to do, so that a burst does not outlast its timeout. */
    STEPS_PER_TURN = 5
};

struct loop *scheduler_new_loop(const struct run *run)
{
    struct loop *loop = NULL;
    assert_ok(loop_new_virtual(&loop));
    loop_advance(loop, loop_tick(run->world->loop));
    return loop;
}

void scheduler_stall(struct client *client, int64_t for_ms)
{
    struct run *run = client->run;
    client->resumes_ms = client->stalled_until_ms = run_now_ms(run) + for_ms;
    client->troubled_until_ms = max_i64(client->troubled_until_ms, client->stalled_until_ms);
    run_trace(run, "client %d stalls until %" PRId64, client->id, client->stalled_until_ms);
}

static void advance_clocks(struct run *run, int64_t now_ms)
{
    if (now_ms > run_now_ms(run)) {
        loop_advance(run->world->loop, now_ms - SIM_EPOCH_MS);
        for (size_t i = 0; i < CLIENTS; i++) {
            if (run->clients[i].loop) {
                loop_advance(run->clients[i].loop, now_ms - SIM_EPOCH_MS);
            }
        }
    }
}

static int64_t due_ms_of(const struct client *client)
{
    return client->loop
               ? max_i64(SIM_EPOCH_MS + loop_next_due_tick(client->loop), client->resumes_ms)
               : FOREVER_MS;
}

/* On Cosmos DB the network takes time, and so lets others come between. SQLite takes none here, so
 * a process is preempted now and then instead. */
static void step(struct client *client)
{
    struct run *run = client->run;
    loop_fire_next(client->loop);
    run_count(run, TALLY_TURNS, mux_facts(client->store->mux).lists_are_waiting);
    if (client->has_local_view) {
        local_views_after_step(client);
    }
    if (run->scenario.sqlite) {
        sqlite_store_after_step(client);
        if (one_in(&run->dice, STEPS_PER_TURN + run->in_flight)) {
            client->resumes_ms =
                run_now_ms(run) + roll_between(&run->dice, 1, run->weather.latency_ms);
        }
    }
    if (client->accident && client->steps_to_accident-- == 0) {
        void (*accident)(struct client *) = client->accident;
        client->accident = NULL;
        accident(client);
    }
}

void scheduler_run(struct run *run, int64_t for_ms)
{
    int64_t until_ms = run_now_ms(run) + for_ms;
    for (;;) {
        struct client *next = NULL;
        int64_t due_ms = SIM_EPOCH_MS + loop_next_due_tick(run->world->loop);
        for (size_t i = 0; i < CLIENTS; i++) {
            int64_t own_ms = due_ms_of(&run->clients[i]);
            if (own_ms < due_ms) {
                next = &run->clients[i];
                due_ms = own_ms;
            }
        }
        advance_clocks(run, min_i64(due_ms, until_ms));
        if (due_ms > until_ms) {
            return;
        }
        if (!next) {
            loop_fire_next(run->world->loop);
        }
        while (next && due_ms_of(next) <= run_now_ms(run)) {
            step(next);
        }
    }
}
