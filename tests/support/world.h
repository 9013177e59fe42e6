/* A simulated Cosmos DB account, and handles on it, all on one virtual clock and one thread. */
#pragma once

#include "api/handle.h"
#include "support/client.h"
#include "support/sim_transport.h"

#define PRIMARY "activations"
#define VIEW "activations_query"
/* Settings for a store whose view is always filled and trusted. */
#define DIRECT "writers=actstore view.fill=all"

struct world {
    sim *sim;
    struct loop *loop;
    uint64_t seed;
    struct world_handle *handles;
    const char *openwhisk_region; /* NULL, or the endpoint at which stock OpenWhisk writes */
};

struct world_handle {
    actstore_store *store;
    struct sim_transport *transport;
    int64_t skew_ms;   /* of this handle's clock */
    struct buffer log; /* its warnings and errors, a line each */
    struct world_handle *next;
};

/* New containers will have `ranges` ranges. */
struct world *world_new(uint64_t seed, int ranges);
/* Closes whatever is still open. */
void world_free(struct world *world);

/* `settings` as in client.h. */
actstore_store *world_open(struct world *world, const char *settings);
/* The same, followed by init. */
actstore_store *world_init(struct world *world, const char *settings);
void world_close(struct world *world, actstore_store *store);
struct world_handle *world_handle_of(const actstore_store *store);

/* The service's time. */
int64_t world_now_ms(const struct world *world);
void world_run(struct world *world, int64_t for_ms);
/* Puts a record of "guest" that started `age_ms` ago, and returns its start. */
int64_t world_put(struct world *world, actstore_store *store, uint64_t number, int64_t age_ms);

/* A cmocka test whose state is a new world of 8 ranges. */
#define world_test(test) cmocka_unit_test_setup_teardown(test, world_set_up, world_tear_down)
int world_set_up(void **state);
int world_tear_down(void **state);
