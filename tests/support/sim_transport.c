#include "support/sim_transport.h"

#include <stdlib.h>

#define HEADERS_MAX 32

struct flight {
    struct sim_transport *owner;
    struct exchange *exchange;
    struct timer timer;
    int64_t return_ms; /* how long the reply takes */
    int64_t deadline_tick;
    struct flight *next_spare;
};

static struct flight *flight_of(struct timer *timer)
{
    return CONTAINER_OF(timer, struct flight, timer);
}

static void retire(struct flight *flight)
{
    timer_stop(flight->owner->loop, &flight->timer);
    flight->next_spare = flight->owner->spare;
    flight->owner->spare = flight;
}

static void land(struct flight *flight, actstore_error *error)
{
    retire(flight);
    flight->exchange->done(flight->exchange, error);
}

static void on_timeout(struct timer *timer)
{
    land(flight_of(timer), error_new(ACTSTORE_TIMEOUT, "no reply came"));
}

/* Runs `next` after `delay_ms`, unless the exchange times out first. */
static void schedule(struct flight *flight, int64_t delay_ms, void (*next)(struct timer *))
{
    int64_t left_ms = flight->deadline_tick - loop_tick(flight->owner->loop);
    timer_start(flight->owner->loop, &flight->timer, min_i64(delay_ms, left_ms),
                delay_ms < left_ms ? next : on_timeout);
}

static void hang(struct flight *flight)
{
    schedule(flight, FOREVER_MS, on_timeout);
}

static void on_dropped(struct timer *timer)
{
    land(flight_of(timer), error_new(ACTSTORE_UNAVAILABLE, "the connection was closed"));
}

static void on_returned(struct timer *timer)
{
    struct flight *flight = flight_of(timer);
    if (flight->owner->dead) {
        hang(flight);
    } else {
        land(flight, NULL);
    }
}

/* NULL without memory. */
static const sim_response *apply(struct sim_transport *owner, const struct exchange *exchange)
{
    static const sim_response silence = {.delivery = SIM_HANG};
    buffer_clear(&owner->scratch);
    buffer_append_span(&owner->scratch, exchange->headers);
    if (owner->scratch.failed) {
        return NULL;
    }
    const char *headers[HEADERS_MAX];
    sim_request request = {.method = exchange->method,
                           .path = strchr(strstr(exchange->url, "//") + 2, '/'),
                           .headers = headers,
                           .body = exchange->body.data,
                           .body_len = exchange->body.length,
                           .endpoint = exchange->url};
    for (char *line = owner->scratch.data; *line && request.header_count < HEADERS_MAX;) {
        char *end = strchr(line, '\r');
        *end = '\0';
        headers[request.header_count++] = line;
        line = end + 2;
    }
    if ((owner->intercept && owner->intercept(owner->intercept_user, &request)) || owner->dead) {
        return &silence;
    }
    return sim_handle(owner->sim, sim_transport_now_ms(owner), &request);
}

static void copy_reply(struct exchange *exchange, const sim_response *response)
{
    exchange->status = response->status;
    for (size_t i = 0; i < response->header_count; i++) {
        buffer_append_text(&exchange->reply_headers, response->headers[i]);
        buffer_append_text(&exchange->reply_headers, "\r\n");
    }
    buffer_append(&exchange->reply, response->body, response->body_len);
}

static void on_arrived(struct timer *timer)
{
    struct flight *flight = flight_of(timer);
    const char *unreachable = flight->owner->dead ? NULL : flight->owner->unreachable;
    if (unreachable && span_starts_with(span_of(flight->exchange->url), unreachable)) {
        flight->exchange->unreachable = true;
        schedule(flight, flight->return_ms, on_dropped);
        return;
    }
    const sim_response *response = apply(flight->owner, flight->exchange);
    if (!response) {
        land(flight, error_no_memory());
    } else if (response->delivery == SIM_HANG) {
        hang(flight);
    } else if (response->delivery == SIM_REPLY) {
        copy_reply(flight->exchange, response);
        schedule(flight, response->delay_ms + flight->return_ms, on_returned);
    } else {
        schedule(flight, response->delay_ms + flight->return_ms, on_dropped);
    }
}

static struct sim_transport *owner_of(struct transport *transport)
{
    return CONTAINER_OF(transport, struct sim_transport, transport);
}

static actstore_error *send_exchange(struct transport *transport, struct exchange *exchange)
{
    struct sim_transport *owner = owner_of(transport);
    struct flight *flight = owner->spare ? owner->spare : calloc(1, sizeof *flight);
    if (!flight) {
        return error_no_memory();
    }
    owner->spare = flight->next_spare;
    owner->sent++;
    uint64_t draw = random_next(&owner->random_state);
    int64_t round_trip_ms = owner->latency_ms + (int64_t)(draw % (uint64_t)(owner->jitter_ms + 1));
    *flight = (struct flight){.owner = owner,
                              .exchange = exchange,
                              .return_ms = round_trip_ms - round_trip_ms / 2,
                              .deadline_tick = loop_tick(owner->loop) + exchange->timeout_ms};
    exchange->transfer = flight;
    schedule(flight, round_trip_ms / 2, on_arrived);
    return NULL;
}

static void abandon_exchange(struct transport *transport, struct exchange *exchange)
{
    (void)transport;
    retire(exchange->transfer);
}

static void close_transport(struct transport *transport)
{
    struct sim_transport *owner = owner_of(transport);
    while (owner->spare) {
        struct flight *flight = owner->spare;
        owner->spare = flight->next_spare;
        free(flight);
    }
    buffer_free(&owner->scratch);
    free(owner);
}

struct sim_transport *sim_transport_new(sim *simulator, struct loop *loop, uint64_t seed)
{
    struct sim_transport *owner = malloc(sizeof *owner);
    if (!owner) {
        abort();
    }
    *owner = (struct sim_transport){.transport = {send_exchange, abandon_exchange, close_transport},
                                    .sim = simulator,
                                    .loop = loop,
                                    .latency_ms = 4,
                                    .unreachable = SIM_REGIONAL_ENDPOINT,
                                    .epoch_ms = SIM_EPOCH_MS,
                                    .random_state = seed};
    return owner;
}
