/* The processes of a run: opening their handles, ending them, and replacing those that have ended.
 */
#pragma once

#include "faults/run.h"

void fleet_init(struct run *run);
/* `settings` go beside those that every handle of the scenario has. */
void fleet_open(struct client *client, const char *settings);
/* Both begin to close it. After a crash nothing more that it does reaches the store. */
void fleet_stop(struct client *client);
void fleet_crash(struct client *client);
/* A worker that takes operations, or NULL. */
struct client *fleet_worker(struct run *run);
bool fleet_is_empty(const struct run *run);

static inline bool client_is_open(const struct client *client)
{
    return client && client->store && !client->closing;
}

static inline bool client_takes_work(const struct client *client)
{
    return client_is_open(client) && client->stalled_until_ms <= run_now_ms(client->run);
}

/* Lets time pass, closing what has wound down and opening what is missing. */
void fleet_advance(struct run *run, int64_t for_ms);
