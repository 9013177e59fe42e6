/* The simulator's state, and one request on its way through it. */
#ifndef SIM_GATEWAY_H
#define SIM_GATEWAY_H

#include "store.h"

#include <openssl/evp.h>

enum {
    SIM_MAX_REQUEST_BYTES = 2 * 1024 * 1024,
    SIM_MAX_PAGE_BYTES = 4 * 1024 * 1024,
    SIM_MAX_SEGMENTS = 6,
    SIM_MAX_REQUEST_HEADERS = 100,
    SIM_MAX_RESPONSE_HEADERS = 16,
    SIM_REMEMBERED_THROTTLES = 4096,
    SIM_DATE_SIZE = 32,
};

/* Statuses that one operation of a batch can have as well as a whole request. */
typedef struct {
    int status, substatus;
    const char *message;
} sim_verdict;

typedef struct {
    sim_buf text; /* the decoded segments, joined by slashes */
    size_t count;
    size_t starts[SIM_MAX_SEGMENTS], ends[SIM_MAX_SEGMENTS];
    bool by_rid; /* it has resource ids in place of names, as a "_self" does */
} sim_path;

struct sim {
    sim_account account;
    sim_observer observer;
    uint64_t random;
    int64_t now_ms;
    char date[SIM_DATE_SIZE]; /* now_ms as text */
    int64_t clock_offset_ms;  /* how far the server's clock was moved */
    EVP_MAC_CTX *keys[2];
    sim_map tokens;    /* token -> int64_t expiry */
    sim_list regions;  /* endpoints */
    sim_map databases; /* name -> JSON */
    sim_list containers;
    sim_map profiles; /* by container name */
    sim_list profile_list;
    uint64_t requests, resources;

    struct {
        uint64_t request_hash;
        int64_t until_ms;
    } throttles[SIM_REMEMBERED_THROTTLES];
    int64_t last_throttle_ends_ms;

    /* Reused by every request. */
    sim_path path;
    size_t header_name_lens[SIM_MAX_REQUEST_HEADERS];
    sim_buf json, key, continuation, scratch, header_text, body;
    const char *headers[SIM_MAX_RESPONSE_HEADERS];
    sim_response response;
};

typedef struct {
    sim *sim;
    const sim_request *request;
    int64_t now_ms;
    bool entra;               /* authorised by a token, not a master key */
    sim_container *container; /* or NULL */
    sim_range *range;         /* the one that serves the request, or NULL */
    sim_value key;            /* from the partition key header, or undefined */
    int64_t travelled_ms;     /* of a write that another region took */
    bool served;              /* the range admitted it */
    uint64_t lsn;             /* what the replica that serves it has reached */
    bool quorum;              /* a read that two replicas serve */
    sim_meter *meter;
    double ru;
} sim_call;

/* sim.c */
uint64_t sim_random(sim *s, uint64_t below);
bool sim_chance(sim *s, double probability);
sim_profile *sim_profile_of(sim *s, const char *container);
/* The newest, if several databases have one of that name; or NULL. */
sim_container *sim_container_named(const sim *s, const char *name);

/* flaws.c */
extern const char *const sim_flaw_names[SIM_FLAW_COUNT];
void sim_spoil_response(sim *s);

static inline bool sim_has_flaw(const sim_call *call, sim_flaw flaw)
{
    return call->sim->account.flaw == flaw;
}

/* http.c. The functions that refuse a request return false. */
const char *sim_header(const sim_call *call, const char *name);
bool sim_header_is(const sim_call *call, const char *name, const char *value);
bool sim_method_is(const sim_call *call, const char *method);
bool sim_parse_integer(const char *text, long *number);
bool sim_parse_date(const char *text, int64_t *time_ms);
void sim_format_date(int64_t time_ms, char date[SIM_DATE_SIZE]);
bool sim_is_percent_escape(const char *text);
void sim_percent_decode(sim_buf *out, const char *text, size_t len);
bool sim_path_parse(sim_path *path, const char *encoded);
bool sim_segment_is(const sim_path *path, size_t index, const char *text);
/* The request's JSON; if it is undefined the request has been refused. */
sim_value sim_request_json(sim_call *call);
void sim_add_header(sim_call *call, const char *name, const char *value);
void sim_add_number_header(sim_call *call, const char *name, int64_t value);
void sim_reply(sim_call *call, int status, const char *body);
void sim_reply_error(sim_call *call, int status, int substatus, const char *message);

static inline bool sim_refuse(sim_call *call, int status, int substatus, const char *message)
{
    sim_reply_error(call, status, substatus, message);
    return false;
}

/* Wraps the documents of a page, which go between the two calls. */
void sim_page_begin(sim_call *call);
void sim_page_end(sim_call *call, size_t count);

/* auth.c */
bool sim_authorize(sim_call *call);

/* metadata.c */
extern const char *const sim_consistency_names[SIM_STRONG + 1];
void sim_serve_account(sim_call *call);
void sim_serve_databases(sim_call *call);
void sim_serve_containers(sim_call *call);
void sim_serve_ranges(sim_call *call);
/* Makes a container with no definition or ranges yet, which sim_container_add then lists. */
sim_container *sim_container_new(sim *s, const char *database, size_t database_len);
/* Checks and applies a definition, and replies with it as the service shows it. */
bool sim_container_define(sim_call *call, sim_container *c, sim_value json, int status);
/* `ranges` counts unless a setting overrides it. */
void sim_container_add(sim *s, sim_container *c, int ranges);
/* Removes one container or, given NULL, all in the path's database. */
void sim_containers_remove(sim *s, const sim_container *only);
void sim_container_free(void *container);

/* admission.c */
int sim_fault_retry_after_ms(const sim_call *call);
bool sim_container_is_up(sim_call *call);
/* Sets the call's key and range from its headers. Without either header both stay unset. */
bool sim_read_scope(sim_call *call);
/* May split the call's range; then reads the scope again. */
bool sim_maybe_split(sim_call *call);
/* Checks the budget of the call's range and, for a read, picks the replica. */
bool sim_admit(sim_call *call, bool reading);
/* Runs `serve`, unless a fault gets in the way. */
void sim_serve_with_faults(sim_call *call, bool writing, void (*serve)(sim_call *));
/* The most rows that this page may hold, faults included, out of `available`. */
bool sim_page_limit(sim_call *call, size_t available, size_t *limit);

/* documents.c */
typedef enum {
    SIM_CREATE,
    SIM_UPSERT,
    SIM_REPLACE,
    SIM_DELETE,
    SIM_READ,
} sim_verb;

typedef struct {
    sim_verb verb;
    sim_value key, id, document;
    sim_value if_match; /* an etag as a JSON string, or undefined */
    const sim_row *row; /* out: what was read or written */
    double ru;          /* out */
} sim_operation;

bool sim_is_ttl(sim_value value);
/* Reads ["value"], or gives undefined. */
sim_value sim_parse_key(sim_buf *out, const char *text);
/* Runs on the call's range, and leaves a write for the caller to commit. */
sim_verdict sim_operate(sim_call *call, sim_operation *op);
void sim_commit(sim_call *call);
void sim_serve_document(sim_call *call);

/* batch.c, query.c and feed.c */
void sim_serve_batch(sim_call *call);
void sim_serve_query(sim_call *call);
void sim_serve_sdk_plan(sim_call *call);
void sim_serve_feed(sim_call *call);

#endif
