/* A client for Cosmos DB's REST API: the state of an account and its containers. It deals in
 * documents and knows nothing of activations. For the I/O thread only.
 *
 * Its files form layers, and each calls only those listed before it:
 *
 *     epk, reply, ranges, session, position, clock          formats and arithmetic; no I/O
 *     connection, master_key, credentials                   where to, and as whom
 *     failure, definition                                   what replies mean
 *     breaker, account, container                           what is known of the service
 *     wire, request_pool, request, fanout                   sending, and trying again
 *     metadata, provision                                   the client's own requests
 *     client                                                puts them together
 *
 * A request needs metadata, and metadata takes a request to read. That is the one loop, and it is
 * closed in one place: the caches decide when to read, and client_open gives them a loader. */
#pragma once

#include "backend/cosmos/rest/clock.h"
#include "backend/cosmos/rest/connection.h"
#include "backend/cosmos/rest/credentials.h"
#include "backend/cosmos/rest/session.h"
#include "io/fair_queue.h"

#define RESOURCE_ID_SIZE 64

struct container;
struct request;

/* The two things that are read about a container, each by a request of its own. */
enum metadata_kind {
    METADATA_DEFINITION,
    METADATA_RANGES,
    METADATA_KINDS
};

/* How the caches start a read in the background. Each tells its cache when it has ended. */
struct metadata_loader {
    void (*read_account)(struct container *payer);
    bool (*read_container)(struct container *container,
                           enum metadata_kind kind); /* false without memory */
    bool (*probe)(struct container *container);      /* likewise; see breaker.h */
};

/* Why the account is being read out of turn. A later one outweighs an earlier one. */
enum region_fault {
    REGION_HEALTHY,
    REGION_UNREACHABLE, /* connections to `region` keep failing */
    REGION_READ_ONLY    /* `region` says that it takes no writes */
};

/* What the account says of itself. Zero-initialised has not been read. */
struct account_facts {
    bool honours_tokens; /* its consistency is Session or stronger */
    bool multi_write;    /* more than one region takes writes */
};

struct client {
    struct runtime *runtime;
    struct credentials *credentials;
    struct metadata_loader loader;

    /* A request needs a turn at `connections`. One that names a range is usually one of many, and
     * first needs a turn at `bulk`, which is smaller. So a cheap request finds a free connection.
     */
    struct fair_queue connections;
    struct fair_queue bulk;
    /* Likewise for the view's requests that may hang for long, such as copies. Otherwise a dead
     * view would hold every connection, just when the primary has to answer in its place. */
    struct fair_queue view;
    bool has_had_reply;
    struct clocks clocks;
    struct endpoint account;
    struct endpoint region; /* where requests go: `account` until a failover */
    int64_t moved_tick;     /* when `region` last changed */

    struct account_facts facts;
    void (*on_facts)(struct client *client); /* NULL, or called after each read of the account */

    /* NULL, or shown each attempt as it ends. `error` means that no sound reply came. */
    void (*observe)(void *observer, const struct request *request, const actstore_error *error);
    void *observer;

    /* Private to account.c and its loader. */
    struct job account_job;
    bool reading_account;
    bool has_read_account;
    enum region_fault region_fault;
    uint64_t first_write_region; /* a hash of its URL */
    int64_t account_due_tick;
    int64_t account_cooldown_tick;

    struct request *spare; /* finished requests, kept for their buffers */
    size_t spare_count;
};

/* What we use of a container's definition. Zero-initialised says that there is no container. */
struct definition {
    char resource_id[RESOURCE_ID_SIZE]; /* changes if the container is created anew */
    int64_t incarnation;                /* the same as a number: see incarnation_of */
    int hash_version;
    int64_t ttl_s;      /* 0 if nothing expires by default */
    int64_t modified_s; /* when it was created or last replaced; 0 if the service does not say */
    bool has_composite;
    bool expires;            /* TTL is on, be it only for documents that have their own */
    bool indexes_at_once;    /* so a query sees every document that has been written */
    bool indexes_as_planned; /* of an owned one: its plan's paths, and nothing else */
};

/* What its user expects of a container. The text outlives it. */
struct container_plan {
    const char *database;
    const char *name;
    const char *name_setting; /* where the name comes from, for messages */
    enum tier_id tier;        /* whose bill its requests go on */
    const char *key_path;
    const char *indexing_policy; /* JSON, for a new container */
    bool owned; /* nobody else uses it, so one that exists is also given that policy, and TTL */
    /* NULL, or the two paths of a composite index to look out for, ascending then descending. */
    const char *composite[2];
    int64_t throughput;
    int64_t cache_ms; /* how long a definition counts as recent */
};

struct metadata {
    bool known;                    /* it has been read, and nothing has contradicted it since */
    int64_t asked_tick;            /* when the request that brought it was sent */
    int64_t cooldown_tick;         /* no read that nobody waits for starts before this */
    const struct request *request; /* of the read that is under way, or NULL */
    bool superseded; /* that read must start over, since its reply may be out of date */
};

enum {
    NEED_RECENT = 1, /* a definition within `cache_ms`, which may say that there is no container */
    NEED_LAYOUT = 2, /* the ranges, and a definition of any age */
    NEED_ACCOUNT = 4 /* the end of the first read of the account, if that is under way */
};

/* A call that waits for what it needs to know of a container. */
struct container_wait {
    struct call call;

    /* Set by container_await. */
    struct container *container;
    unsigned needs;
    uint64_t recreations; /* the container's, when the wait ended */
    TAILQ_ENTRY(container_wait) link;
};

#define INCARNATION_UNKNOWN INT64_C(-1)

/* Whether replies name the same resource id as the definition does. An emulator's may not. */
enum reply_ids {
    REPLY_IDS_UNTESTED,
    REPLY_IDS_RELIABLE,
    REPLY_IDS_UNRELIABLE
};

struct breaker {
    actstore_error *cause; /* NULL while it is closed */
    bool probing;
    struct job job; /* of the probe */

    /* Private to breaker.c. */
    int64_t answered_tick;
    int64_t failures; /* since then */
    int64_t failing_since_tick;
    int64_t throttled_since_tick;
    TAILQ_HEAD(, container_wait) waiting;
};

struct container {
    struct client *client;
    struct breaker breaker;
    struct container_plan plan;
    struct signature_memo posts; /* within a second, its creates and queries all sign the same */

    /* As the latest reply showed it; 0 while there is no container. The session, the definition
     * and the ranges belong to this incarnation. When another shows up, they are dropped and
     * `recreations` grows. All of them change between turns. */
    int64_t incarnation;
    uint64_t recreations;
    struct session session;
    bool session_unverified; /* it took in tokens that did not name their incarnation */
    struct definition definition;
    struct range_map ranges;
    char retired_id[RANGE_ID_SIZE]; /* a range that is known to be gone */

    struct metadata metadata[METADATA_KINDS];
    TAILQ_HEAD(, container_wait) waiting;
    int64_t forgotten_tick;  /* when `recreations` last grew */
    int64_t reads_from_tick; /* spaces the reads while replies keep contradicting them */

    /* What this server's replies have proved to be worth. */
    int64_t last_defined; /* the incarnation of the last definition, which outlives it */
    enum reply_ids reply_ids;
    bool checking_miss; /* a 404 named no range, and the definition is being read to learn why */
    bool misses_omit_range; /* such a 404 has turned out to mean only that a document is missing */
};

/* Reads the connection string and the credentials, and sends nothing. */
actstore_error *client_open(struct client *client, struct runtime *runtime);
void client_close(struct client *client);

static inline int64_t client_now_ms(const struct client *client)
{
    return clocks_service_ms(&client->clocks, client->runtime);
}
