/* A write is held up, in the network or in a stalled process, and lands minutes after it was sent.
 */
#include "support/held_request.h"
#include "support/openwhisk.h"
#include "support/persisting.h"

#include <inttypes.h>

#define A_COPY "\"_k\":"

/* The put fails, and its copy is left in `held`. */
static void put_with_held_copy(struct world *world, struct activation activation,
                               struct held_request *held)
{
    actstore_store *writer = world_open(world, "timeout=2s");
    held_request_await(held, writer, A_COPY);
    assert_fails(try_put(writer, activation), ACTSTORE_TIMEOUT, "not yet in the view");
}

static void a_tombstone_keeps_a_copy_out_for_as_long_as_its_record_would_live(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT " primary.ttl=10m view.ttl=10m");
    struct held_request held;
    put_with_held_copy(world, (struct activation){.number = 1, .start_ms = world_now_ms(world)},
                       &held);
    assert_ok(try_delete(store, "guest", 1));
    world_run(world, 8 * MINUTE_MS);
    assert_int_equal(held_request_land(&held, world), 409);
    assert_answer(ask_list(store, "guest", "since=510s"), "", "view_complete");
}

static void a_tombstone_spares_the_next_record_under_its_key(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT " primary.ttl=5m view.ttl=5m");
    world_put(world, store, 1, 0);
    actstore_store *deleter = world_open(world, "timeout=2s");
    struct held_request held;
    held_request_await(&held, deleter, "\"ttl\":");
    assert_fails(try_delete(deleter, "guest", 1), ACTSTORE_TIMEOUT, "not yet from the view");
    world_run(world, 6 * MINUTE_MS);
    world_put(world, store, 1, 0);
    held_request_land(&held, world);
    assert_answer(ask_list(store, "guest", "since=1m"), "1", "view_complete");
}

/* Leaves a copy in the view whose record has just expired. */
static struct activation outlive_record(struct world *world)
{
    struct activation activation = {
        .ns = "guest", .number = 1, .start_ms = world_now_ms(world) + HOUR_MS};
    struct held_request held;
    put_with_held_copy(world, activation, &held);
    world_run(world, 5 * MINUTE_MS);
    assert_int_equal(held_request_land(&held, world), 201);
    world_run(world, 6 * MINUTE_MS);
    return activation;
}

static void a_put_replaces_a_copy_that_outlived_its_record(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT " primary.ttl=10m view.ttl=10m");
    assert_ok(try_put(store, outlive_record(world)));
    assert_answer(ask_list(store, "guest", "since=1m"), "1", "view_complete");
}

static void so_does_a_persister(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, FED " primary.ttl=10m view.ttl=10m");
    openwhisk_put(world, outlive_record(world));
    persist_until_idle(store, "view");
    assert_answer(ask_poll(store, "guest", "since=1m"), "1", "view_complete");
}

static void a_resume_counts_from_when_it_lands(void **state)
{
    struct world *world = *state;
    actstore_store *writer = world_init(world, "writers=actstore");
    uint64_t number = 0;
    while (writer->runtime.metrics.copies_skipped == 0) {
        world_put(world, writer, ++number, 0);
        world_run(world, 200);
    }
    actstore_store *poller = world_open(world, "");
    struct held_request held;
    held_request_await(&held, poller, "wanted_until");
    actstore_query *query = query_of("guest", "since=1s");
    actstore_list(poller, query, NULL, NULL);
    actstore_query_free(query);

    world_run(world, 3 * MINUTE_MS);
    int64_t start_ms = world_put(world, writer, 0xfff, 0);
    assert_int_equal(held_request_land(&held, world), 200);
    assert_numbers(ask_list(world_open(world, ""), "guest", "since=%" PRId64, start_ms), "4095");
}

static void a_longer_view_ttl_counts_from_when_it_lands(void **state)
{
    struct world *world = *state;
    actstore_store *writer = world_init(world, DIRECT " view.ttl=2m");
    actstore_store *changer = world_open(world, "view.ttl=1h");
    struct held_request held;
    held_request_await(&held, changer, "earlier_ttl");
    assert_fails(try_init(changer), ACTSTORE_TIMEOUT, "");

    world_run(world, 3 * MINUTE_MS);
    int64_t start_ms = world_put(world, writer, 1, 0);
    assert_int_equal(held_request_land(&held, world), 200);
    world_run(world, 5 * MINUTE_MS);
    assert_numbers(ask_list(writer, "guest", "since=%" PRId64, start_ms), "1");
    world_init(world, "view.fill=auto"); /* stores the policy again, and on time */
    assert_numbers(ask_list(world_open(world, ""), "guest", "since=%" PRId64, start_ms), "1");
}

/* The persister does not know when the record starts, so that cannot say which copy is in doubt. */
static void a_full_partition_lets_no_copy_undo_another_programs_delete(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, FED);
    struct persisting persister;
    persisting_start(&persister, world_open(world, "lanes=false"), "view");
    world_put(world, store, 1, 0);
    world_run(world, 5 * SECOND_MS);
    sim_limit_partition(world->sim, VIEW, "guest", 1);

    struct held_request held;
    put_with_held_copy(
        world, (struct activation){.number = 2, .start_ms = world_now_ms(world) + HOUR_MS}, &held);
    delete_in_primary(world, store, 2);
    world_run(world, 10 * SECOND_MS);
    sim_limit_partition(world->sim, VIEW, "guest", 0);
    world_run(world, 10 * SECOND_MS);
    held_request_land(&held, world);
    assert_answer(ask_poll(store, "guest", "since=5m"), "1", "doubtful_copy");
    persisting_stop(world, &persister);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        world_test(a_tombstone_keeps_a_copy_out_for_as_long_as_its_record_would_live),
        world_test(a_tombstone_spares_the_next_record_under_its_key),
        world_test(a_put_replaces_a_copy_that_outlived_its_record),
        world_test(so_does_a_persister),
        world_test(a_resume_counts_from_when_it_lands),
        world_test(a_longer_view_ttl_counts_from_when_it_lands),
        world_test(a_full_partition_lets_no_copy_undo_another_programs_delete),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
