/* The change feed to the view, on the simulator. */
#include "support/persisting.h"

#include <inttypes.h>
#include <stdio.h>

static void write_primary(struct world *world, actstore_store *store, const char *ns,
                          uint64_t number, int64_t age_ms)
{
    put_in_primary(
        world, store,
        (struct activation){.ns = ns, .number = number, .start_ms = world_now_ms(world) - age_ms});
}

static struct answer poll_of(actstore_store *store, const char *ns)
{
    return ask_list(store, ns, "since=10m limit=0");
}

static void until_idle_leaves_everything_listed_by_the_view(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, FED);
    write_primary(world, store, NULL, 1, 0);
    assert_answer(poll_of(store, "guest"), "1", "no_watermark");
    assert_contains(persist_until_idle(store, "view"), "\"stored\":1,");
    assert_answer(poll_of(world_open(world, ""), "guest"), "1", "view_complete");

    write_primary(world, store, NULL, 2, 0);
    assert_string_equal(persist_until_idle(store, "view"),
                        "{\"stored\":1,\"skipped\":0,\"set_aside\":0,\"waiting\":0}");
    assert_answer(poll_of(world_open(world, ""), "guest"), "2 1", "view_complete");
}

static void a_stopped_persister_sends_readers_to_the_primary(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, FED);
    struct persisting persister;
    persisting_start(&persister, world_open(world, ""), "view");
    world_run(world, 5 * SECOND_MS);
    assert_answer(poll_of(store, "guest"), "", "view_complete");
    persisting_stop(world, &persister);
    write_primary(world, store, NULL, 1, 0);
    world_run(world, 10 * SECOND_MS);
    assert_answer(poll_of(store, "guest"), "1", "stale_watermark");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        world_test(until_idle_leaves_everything_listed_by_the_view),
        world_test(a_stopped_persister_sends_readers_to_the_primary),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
