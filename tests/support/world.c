#include "support/world.h"

#include <stdlib.h>

struct world *world_new(uint64_t seed, int ranges)
{
    struct world *world = calloc(1, sizeof *world);
    assert_non_null(world);
    world->sim = sim_new(seed);
    world->seed = seed;
    sim_account_of(world->sim)->ranges = ranges;
    assert_ok(loop_new_virtual(&world->loop));
    return world;
}

void world_free(struct world *world)
{
    while (world->handles) {
        world_close(world, world->handles->store);
    }
    loop_free(world->loop);
    sim_free(world->sim);
    free(world);
}

struct world_handle *world_handle_of(const actstore_store *store)
{
    return store->config->settings.log_user;
}

static int64_t skewed_wall_ms(const struct runtime *runtime)
{
    const struct world_handle *handle = runtime->settings->log_user;
    return sim_transport_now_ms(handle->transport) + handle->skew_ms;
}

static void keep_warnings(int32_t level, const char *message, void *user)
{
    struct world_handle *handle = user;
    if (level <= ACTSTORE_LOG_WARNING) {
        buffer_printf(&handle->log, "%s\n", message);
    }
}

actstore_store *world_open(struct world *world, const char *settings)
{
    struct world_handle *handle = calloc(1, sizeof *handle);
    assert_non_null(handle);
    world->seed = hash_bytes((const char *)&world->seed, sizeof world->seed);
    handle->transport = sim_transport_new(world->sim, world->loop, world->seed);
    actstore_config *config = config_of(SIM_CONNECTION, settings);
    actstore_config_set_log(config, keep_warnings, handle);
    struct simulated_world given = {world->loop, &handle->transport->transport, skewed_wall_ms,
                                    world->seed};
    assert_ok(handle_open_simulated(config, &given, &handle->store));
    actstore_config_free(config);
    handle->next = world->handles;
    world->handles = handle;
    return handle->store;
}

actstore_store *world_init(struct world *world, const char *settings)
{
    actstore_store *store = world_open(world, settings);
    assert_ok(try_init(store));
    return store;
}

void world_close(struct world *world, actstore_store *store)
{
    struct world_handle *handle = world_handle_of(store);
    assert_int_equal(actstore_close(store), ACTSTORE_OK);
    struct world_handle **link = &world->handles;
    while (*link != handle) {
        link = &(*link)->next;
    }
    *link = handle->next;
    handle->transport->transport.close(&handle->transport->transport);
    buffer_free(&handle->log);
    free(handle);
}

int64_t world_now_ms(const struct world *world)
{
    return SIM_EPOCH_MS + loop_tick(world->loop);
}

void world_run(struct world *world, int64_t for_ms)
{
    int64_t until_ms = loop_tick(world->loop) + for_ms;
    do {
        loop_turn(world->loop, until_ms);
    } while (loop_tick(world->loop) < until_ms);
}

int64_t world_put(struct world *world, actstore_store *store, uint64_t number, int64_t age_ms)
{
    int64_t start_ms = world_now_ms(world) - age_ms;
    assert_ok(try_put(store, (struct activation){.number = number, .start_ms = start_ms}));
    return start_ms;
}

int world_set_up(void **state)
{
    *state = world_new(1, 8);
    return 0;
}

int world_tear_down(void **state)
{
    world_free(*state);
    return 0;
}
