/* The processes of a run: opening their handles, ending them, and letting time pass. */
#pragma once

#include "faults/run.h"

/* `settings` go beside those that every handle of the scenario has. */
void fleet_open(struct run *run, struct client *client, const char *settings);
/* Begins to close it. After a crash nothing more of its own reaches the service. */
void fleet_end(struct run *run, struct client *client, bool crash);
/* A worker that takes operations, or NULL. */
struct client *fleet_worker(struct run *run);

static inline bool client_is_open(const struct client *client)
{
    return client && client->store && !client->closing;
}

/* Runs the world, closing what has wound down and opening what is missing. */
void fleet_advance(struct run *run, int64_t for_ms);
