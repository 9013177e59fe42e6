/* A copy of a request to the simulator, which can land after its sender has given up on it. */
#pragma once

#include "support/world.h"

/* Zero-initialised holds none. */
struct held_request {
    const char *wanted; /* for held_request_await */
    struct sim_transport *transport;

    /* The method, the path, the endpoint, each header and the body, with a NUL after each. */
    struct buffer parts;
    size_t header_count;
    size_t body_length;
};

void held_request_keep(struct held_request *held, const sim_request *request);
/* Holds the handle's next request whose body has that text, and then cuts the handle off. */
void held_request_await(struct held_request *held, actstore_store *store, const char *wanted);
/* Applies it and frees it. Returns the status. */
int held_request_land(struct held_request *held, struct world *world);
