/* A transport that leads to the in-process simulator, for a virtual loop.
 *
 * An exchange travels for half of this client's round trip, is carried out, waits for the delay
 * that the simulator drew for its response (see sim_latency), and travels back. */
#pragma once

#include "cosmos-sim/sim.h"
#include "io/transport.h"

#define SIM_CONNECTION "AccountEndpoint=http://127.0.0.1:8081/;AccountKey=" SIM_TEST_KEY ";"
#define SIM_EPOCH_MS INT64_C(1700000000000)

/* Change the fields between turns. Several transports may share a simulator and a loop. */
struct sim_transport {
    struct transport transport; /* its `close` frees the whole struct */
    sim *sim;
    struct loop *loop;
    int64_t latency_ms; /* there and back; the request is applied half-way. 4 at first */
    int64_t jitter_ms;  /* up to this much more, drawn for each exchange. 0 at first */
    int64_t epoch_ms;   /* the simulator's clock less the loop's. SIM_EPOCH_MS at first */
    bool dead;          /* nothing more is applied or delivered: exchanges time out */
    /* NULL, or an endpoint that refuses connections. At first SIM_REGIONAL_ENDPOINT, as from
     * behind a private endpoint. */
    const char *unreachable;
    /* NULL, or shown each request as it is about to arrive, also while `dead`. If it returns true
     * the request is not applied, and the exchange times out. */
    bool (*intercept)(void *user, const sim_request *request);
    void *intercept_user;
    uint64_t sent;

    /* Private. */
    uint64_t random_state;
    struct flight *spare;
    struct buffer scratch;
};

struct sim_transport *sim_transport_new(sim *simulator, struct loop *loop, uint64_t seed);

/* The simulator's clock. */
static inline int64_t sim_transport_now_ms(const struct sim_transport *transport)
{
    return transport->epoch_ms + loop_tick(transport->loop);
}
