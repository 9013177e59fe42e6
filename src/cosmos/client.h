/* A Cosmos DB account and its containers. For the I/O thread only. */
#pragma once

#include "cosmos/clock.h"
#include "cosmos/connection.h"
#include "cosmos/credentials.h"
#include "cosmos/session.h"
#include "io/call.h"

#define RESOURCE_ID_SIZE 64

struct request;

struct client {
    struct runtime *runtime;
    struct credentials *credentials;
    struct clocks clocks;
    struct endpoint account;
    struct endpoint region; /* where requests go: `account` until a failover */

    struct job account_job;
    bool reading_account;
    int64_t account_rest_until_ms;

    struct request *spare; /* finished requests, kept for their buffers */
    size_t spare_count;
};

/* What we use of a container's definition. */
struct definition {
    char resource_id[RESOURCE_ID_SIZE]; /* changes if the container is created anew */
    int hash_version;
    int64_t ttl_s; /* 0 if nothing expires by default */
    bool has_composite;
};

/* What its user expects of a container. The text outlives it. */
struct container_plan {
    const char *name;
    enum tier_id tier; /* whose bill its requests go on */
    const char *key_path;
    const char *indexing_policy; /* JSON, for a new container */
    /* NULL, or the two paths of a composite index to look out for, ascending then descending. */
    const char *composite[2];
    int64_t throughput;
};

struct container;

/* A call that waits for a container's layout. */
struct layout_wait {
    struct call call;
    struct container *container;
    TAILQ_ENTRY(layout_wait) link;
};

struct container {
    struct client *client;
    struct container_plan plan;
    struct session session;
    struct signature_memo posts; /* within a second, its creates and queries all sign the same */

    /* The layout, which is unknown while there are no ranges. It changes between turns. */
    struct definition definition;
    struct range_map ranges;
    bool outdated;                  /* a range of it is known to be gone */
    char retired_id[RANGE_ID_SIZE]; /* that range, if we know which */
    int64_t refresh_at_ms;
    int64_t rest_until_ms; /* no read that nobody waits for starts before this */
    struct layout_read *read;
    TAILQ_HEAD(, layout_wait) waiting;
};

/* Reads the connection string and the credentials, and sends nothing. */
actstore_error *client_open(struct client *client, struct runtime *runtime);
void client_close(struct client *client);
/* Starts asking the account for its write region, at `container`'s expense. */
void client_find_region(struct container *container);

static inline int64_t client_now_ms(const struct client *client)
{
    return clocks_service_ms(&client->clocks, client->runtime);
}
