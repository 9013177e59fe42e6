/* What polling costs with the local view, for one poller and for many, beside what OpenWhisk pays.
 * docs/reference/cost.md has the figures. */
#include "support/crowd.h"
#include "support/openwhisk.h"

#include <stdio.h>
#include <stdlib.h>

#define START_MS MINUTE_MS
#define MEASURED_MS (2 * MINUTE_MS)
#define POLLS_PER_S 0.5

enum {
    RANGES = 50,
    WRITES_PER_S = 20,
    LATENCY_MS = 5
};

static struct world *new_world(void)
{
    struct world *world = world_new(1, RANGES);
    sim_account_of(world->sim)->latency.latency_ms = LATENCY_MS;
    sim_account_of(world->sim)->sort_surcharge = false;
    openwhisk_create_container(world, 7 * DAY_MS);
    world_run(world, MINUTE_MS);
    return world;
}

/* All but OpenWhisk's writes, since the last call. */
static double take_charge(struct world *world)
{
    const sim_meters *meters = sim_meters_of(world->sim, PRIMARY);
    double charge = meters->total.ru - meters->writes.ru;
    sim_reset_meters(world->sim);
    return charge;
}

static void poll_as_openwhisk(void)
{
    struct world *world = new_world();
    take_charge(world);
    openwhisk_list(world, crowd_namespace(0), world_now_ms(world), 200, true);
    printf("| OpenWhisk, for each poller | | %.1f |\n", take_charge(world) * POLLS_PER_S);
    world_free(world);
}

static void poll_local_view(size_t pollers)
{
    struct world *world = new_world();
    actstore_store *server = world_open(world, "view.connection=:memory:");
    world_handle_of(server)->transport->latency_ms = 0;
    struct crowd *crowd = crowd_start(
        world, server, (struct crowd_plan){.pollers = pollers, .writes_per_s = WRITES_PER_S});
    world_run(world, START_MS);
    double start_charge = take_charge(world);
    crowd_take_figures(crowd);
    world_run(world, MEASURED_MS);
    assert_int_equal(crowd_take_figures(crowd).failures, 0);
    printf("| Local view, %zu poller%s | %.0f | %.1f |\n", pollers, pollers == 1 ? "" : "s",
           start_charge, take_charge(world) * SECOND_MS / MEASURED_MS);
    crowd_stop(crowd);
    world_free(world);
}

int main(void)
{
    /* Outside a test, a failed assertion is otherwise silent. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    printf("| | RU in the first minute | RU/s after that |\n|---|--:|--:|\n");
    poll_as_openwhisk();
    poll_local_view(1);
    poll_local_view(10000);
    return 0;
}
