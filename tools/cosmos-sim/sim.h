/* A strict stand-in for the Azure Cosmos DB gateway; see docs/reference/simulator.md.
 *
 * It has no clock and no threads: the same seed and calls give the same answers. Use it from one
 * thread at a time. It aborts when memory runs out. */
#ifndef SIM_H
#define SIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The primary master key of a new simulator. It guards nothing. */
#define SIM_TEST_KEY "YWN0c3RvcmUtc2ltdWxhdG9yLXRlc3Qta2V5LTAwMDAw"

typedef struct sim sim;

sim *sim_new(uint64_t seed);
void sim_free(sim *s);

/* ---- Requests ---- */

typedef struct {
    const char *method;
    const char *path;           /* as on the wire: "/dbs/D/colls/C/docs/a%7Cb" */
    const char *const *headers; /* "name: value" */
    size_t header_count;
    const char *body;
    size_t body_len;
    const char *endpoint; /* the URL it was sent to, with or without its path; may be NULL */
} sim_request;

typedef enum {
    SIM_REPLY,       /* deliver the response */
    SIM_DROP_BEFORE, /* close the connection; nothing was done */
    SIM_DROP_AFTER,  /* close the connection; the request was carried out */
    SIM_HANG,        /* never answer; nothing was done */
} sim_delivery;

typedef struct {
    sim_delivery delivery;
    int64_t delay_ms; /* the caller waits this long before it delivers or closes; see sim_latency */
    int status;
    const char *const *headers; /* "name: value", Date among them */
    size_t header_count;
    const char *body; /* never NULL; ends in a NUL that body_len leaves out */
    size_t body_len;
} sim_response;

/* now_ms is epoch time; one earlier than the last counts as the last. The response is borrowed
 * until the next sim_handle or sim_free. */
const sim_response *sim_handle(sim *s, int64_t now_ms, const sim_request *request);

/* The value of a header, whatever the case of its name, or NULL. */
const char *sim_response_header(const sim_response *response, const char *name);

/* The "authorization: ..." line for a hand-made request. `date` is its x-ms-date. */
#define SIM_AUTHORIZATION_SIZE 192
void sim_sign(const char *key_base64, const char *method, const char *path, const char *date,
              char line[SIM_AUTHORIZATION_SIZE]);

/* ---- The account ---- */

typedef enum {
    SIM_EVENTUAL,
    SIM_CONSISTENT_PREFIX,
    SIM_SESSION,
    SIM_BOUNDED_STALENESS,
    SIM_STRONG,
} sim_consistency;

/* One way in which the service can be made to differ from the real one, to show that a client
 * notices. docs/reference/simulator.md describes each. */
typedef enum {
    SIM_NO_FLAW,
    SIM_NO_DATE,
    SIM_NO_SESSION,
    SIM_OTHER_HASH,
    SIM_REFUSES_SORT,
    SIM_REFUSES_COMPOSITE,
    SIM_SORTS_ASCENDING,
    SIM_IGNORES_PAGE_SIZE,
    SIM_SKIPS_TIES,
    SIM_COUNTS_SHORT,
    SIM_REFUSES_FEED,
    SIM_OPAQUE_ETAGS,
    SIM_FEED_SKIPS,
    SIM_BACKDATES,
    SIM_MANGLES_IDS,
    SIM_SHORT_KEYS,
    SIM_CREATES_TWICE,
    SIM_IGNORES_IF_MATCH,
    SIM_CUTS_FRACTIONS,
    SIM_IGNORES_TTL,
    SIM_KEEPS_DATABASES,
    SIM_FLAW_COUNT,
} sim_flaw;

/* How long a response takes. The request itself is carried out at once. */
typedef struct {
    int latency_ms;   /* every response */
    int jitter_ms;    /* up to this much more, drawn evenly */
    double slow_rate; /* how often a response is one of the slow tail */
    int slow_ms;      /* what such a response takes on top */
} sim_latency;

typedef struct {
    int ranges;                  /* of each new container; 0: from its throughput, or else 1 */
    sim_consistency consistency; /* SIM_SESSION at first */
    int64_t lag_ms;              /* one read in four sees the data as it was this long ago */
    double behind_token_rate;    /* how often a replica behind the session token answers
                                    404/1002; otherwise a fresh one serves the read */
    bool serverless;             /* refuse throughput headers */
    bool merge_enabled;          /* refuse clients that do not declare support for merges */
    bool sort_surcharge;         /* charge for a filtered sort without a composite; on at first */
    bool hides_rids;             /* as emulators do: no reply names its container's _rid, and a
                                    request may expect any */
    bool keys_disabled;          /* only Entra ID tokens are accepted */
    bool read_only;              /* the keys may only read */
    double charge_factor;        /* multiplies every charge; 1 at first */
    double feed_charge_factor;   /* and those of the change feed again; 1 at first */
    sim_flaw flaw;
    bool multi_write;       /* every region takes writes that allow it */
    int64_t replication_ms; /* such a write counts as just having arrived, after this long */
    int write_region;       /* an index into the regions added */
    sim_latency latency;    /* of every request */
} sim_account;

/* Borrowed for the simulator's life. Change its fields between requests. */
sim_account *sim_account_of(sim *s);

typedef enum {
    SIM_PRIMARY_KEY,
    SIM_SECONDARY_KEY,
} sim_key_slot;

/* NULL revokes the key. False if it is not base64. */
bool sim_set_key(sim *s, sim_key_slot slot, const char *key_base64);

/* Accepts an Entra ID token until expires_ms; 0 revokes it. */
void sim_set_token(sim *s, const char *token, int64_t expires_ms);

/* Until a region is added, GET / names this as the account's only one. */
#define SIM_REGIONAL_ENDPOINT "http://127.0.0.1:8091/"

/* Lists a region, such as "http://127.0.0.1:8081/", under GET /. A request sent to none of the
 * regions came to the account's own endpoint, which leads to the write region. */
void sim_add_region(sim *s, const char *endpoint);

/* ---- Containers, named by their id alone, whatever their database ---- */

typedef enum {
    SIM_UP,
    SIM_OUTAGE_503,
    SIM_OUTAGE_HANG,
    SIM_OUTAGE_429,
} sim_outage;

/* Rates are probabilities for each request to the container's documents. */
typedef struct {
    double throttle_rate;      /* 429/3200; also drawn for each operation of a bulk request */
    int throttle_every;        /* 429/3200 for every Nth request */
    int retry_after_ms;        /* of those, and of SIM_OUTAGE_429; 0 means 100 */
    double retry_with_rate;    /* 449, to writes */
    double unavailable_rate;   /* 503; half of such writes are applied */
    double timeout_rate;       /* 408; half of such writes are applied */
    double drop_request_rate;  /* SIM_DROP_BEFORE */
    double drop_reply_rate;    /* SIM_DROP_AFTER, to writes */
    double empty_page_rate;    /* queries and the change feed */
    double short_page_rate;    /* likewise */
    double partial_count_rate; /* a COUNT that continues on another page */
    double split_rate;         /* the range splits before a query's later page or a feed read */
} sim_faults;

#define SIM_UNLIMITED (-1)

typedef struct {
    int ranges;              /* when it is created; 0: as the account says */
    int max_ranges;          /* split_rate stops here; 0 means 64 */
    double range_ru_per_s;   /* 0: its share of the throughput, if any; or SIM_UNLIMITED */
    int64_t partition_bytes; /* the size of a full logical partition; 0 means 20 GB */
    sim_outage outage;       /* covers the container's metadata too */
    sim_latency latency;     /* on top of the account's; covers the metadata too */
    sim_faults faults;
} sim_controls;

/* Borrowed for the simulator's life, and all zero at first. The container need not exist yet. */
sim_controls *sim_controls_of(sim *s, const char *container);

/* Overrides partition_bytes for one partition key value; 0 removes the override. */
void sim_limit_partition(sim *s, const char *container, const char *key, int64_t bytes);

/* Replaces a range with two children. False if there is no such range or it is too narrow. */
bool sim_split(sim *s, const char *container, int range_id);

/* What an operator does in the portal. Each is false if there is no such container, and ends the
 * loan of the last response. */
bool sim_delete_container(sim *s, const char *container);
/* Deletes it, and creates an empty one with the same definition and another _rid. */
bool sim_recreate_container(sim *s, const char *container, int64_t now_ms);
/* Replaces the members of its definition that the JSON object `changes` has; null removes one.
 * Also false if the service would refuse the result. */
bool sim_alter_container(sim *s, const char *container, const char *changes, int64_t now_ms);
/* Alters defaultTtl: -1 is on with no default, and 0 is off. What has expired stays gone, except
 * that turning TTL off brings back what has not been purged yet. */
bool sim_set_ttl(sim *s, const char *container, int64_t ttl_s, int64_t now_ms);

/* ---- Meters ---- */

typedef struct {
    uint64_t requests;
    double ru;
} sim_meter;

typedef struct {
    sim_meter total; /* the sum of the seven below */
    sim_meter reads;
    sim_meter writes;            /* a batch is one request */
    sim_meter partition_queries; /* pages scoped by a partition key */
    sim_meter range_queries;     /* all other query pages */
    sim_meter feed_reads;
    sim_meter throttled;      /* 429s, which count nowhere else */
    sim_meter metadata;       /* the container's definition and ranges */
    double sort_surcharge_ru; /* the part of the queries' RU that is the least certain */
    uint64_t documents_returned;
    uint64_t bytes_returned;
    uint64_t early_retries; /* the same request again, sooner than its 429 allowed */
} sim_meters;

/* Borrowed for the simulator's life. The container need not exist yet. */
const sim_meters *sim_meters_of(sim *s, const char *container);
void sim_reset_meters(sim *s);

/* ---- Inspection: free of charge, faults and lag ---- */

/* Told of changes as they happen, whoever made them. Its functions must not call the simulator. */
typedef struct {
    /* A document was created or replaced. Its JSON is lent, with the system fields. */
    void (*on_write)(void *user, const char *container, const char *document);
    /* A container was created or altered, and now has this defaultTtl; 0 if TTL is off. */
    void (*on_define)(void *user, const char *container, int64_t ttl_s);
    void *user;
} sim_observer;

void sim_observe(sim *s, sim_observer observer);

size_t sim_document_count(sim *s, const char *container, int64_t now_ms);

/* A document's JSON, borrowed until the next sim_handle, or NULL. */
const char *sim_document(sim *s, const char *container, const char *key, const char *id,
                         int64_t now_ms);

size_t sim_range_count(sim *s, const char *container);

/* The id of the range at a position in key order, or of the one that holds a key; else -1. */
int sim_range_at(sim *s, const char *container, size_t position);
int sim_range_of(sim *s, const char *container, const char *key);

/* The effective partition key of a string under hash version 1 or 2, in hex. */
#define SIM_EPK_SIZE 832
void sim_epk(const char *key, size_t key_len, int version, char hex[SIM_EPK_SIZE]);

/* ---- The loopback HTTP server ---- */

typedef struct sim_server sim_server;

typedef struct {
    int port;              /* 0 picks a free one */
    bool second_region;    /* serve the same account on a second port too */
    int second_port;       /* 0 picks a free one */
    const char *cert_file; /* PEM files; give both for TLS */
    const char *key_file;
} sim_server_options;

/* Serves `s` on 127.0.0.1 from a new thread, on the real clock, and sets its regions. `s` must
 * outlive the server. Options may be NULL. NULL if a port or a PEM file cannot be used. */
sim_server *sim_server_start(sim *s, const sim_server_options *options);
void sim_server_stop(sim_server *server);

/* Region 0, or 1 for the second. An endpoint reads "http://127.0.0.1:PORT/". */
int sim_server_port(const sim_server *server, int region);
const char *sim_server_endpoint(const sim_server *server, int region);

/* Hold the lock for every use of the simulator, and for the three calls below. */
void sim_server_lock(sim_server *server);
void sim_server_unlock(sim_server *server);

/* The clock is real time plus an offset. A signature may be dated by either, so that clients
 * keep working when it moves. */
int64_t sim_server_now_ms(const sim_server *server);
void sim_server_advance(sim_server *server, int64_t by_ms);

typedef struct {
    uint64_t open, peak, accepted;
} sim_connections;

/* Counts connections that have sent the gateway a request. */
sim_connections *sim_server_connections(sim_server *server);

#endif
