/* One request to Cosmos DB, tried until it has an answer or its job runs out of time. Every
 * request of ours is safe to repeat, so one whose reply was lost is sent again. */
#pragma once

#include "backend/cosmos/rest/client.h"
#include "io/transport.h"

enum request_kind {
    READ_ACCOUNT,
    CREATE_DATABASE,
    DELETE_DATABASE,
    CREATE_CONTAINER,
    READ_CONTAINER,
    REPLACE_CONTAINER,
    READ_RANGES,
    /* These take a key. */
    CREATE_DOCUMENT,
    UPSERT_DOCUMENT,
    /* These take an id too. */
    REPLACE_DOCUMENT,
    DELETE_DOCUMENT,
    READ_DOCUMENT,
    /* These take a key or a range. */
    QUERY_DOCUMENTS,
    READ_CHANGES
};

/* What the attempts since request_send have met. */
struct attempts {
    int failures;
    int lost_in_a_row;
    int server_faults;
    int renewals;
    int64_t first_sent_tick;
    int64_t unreachable_since_tick;
    actstore_error *last_cause;
    /* Where a key's range turned out to be, if not where the layout said. */
    char moved_to[RANGE_ID_SIZE];

    /* Of the latest. */
    int64_t sent_tick;
    uint64_t credentials;
    uint64_t recreations; /* the container's */
    size_t token_offset;  /* of the session token's line in `wire_headers`; 0 if there is none */
    char token_range[RANGE_ID_SIZE]; /* whose session token a read by key was meant to carry */
};

struct request {
    /* Ends with ACTSTORE_NOT_FOUND for a missing document, and ACTSTORE_CONFLICT for a taken id or
     * a stale etag. 304 is a success. */
    struct call call;
    struct container *container;

    /* Inputs. They are kept, so a finished request can be changed and sent again. */
    enum request_kind kind;
    struct buffer id;
    struct buffer key;
    char range_id[RANGE_ID_SIZE];
    struct buffer headers; /* further lines */
    struct buffer body;
    bool urgent;  /* takes the next free connection, since others wait for its answer */
    size_t *room; /* as in an exchange */
    size_t index; /* for the sender to tell its requests apart */

    /* Outputs, until it is sent again or freed. */
    struct reply reply;
    bool range_gone; /* with an error: await the layout, and ask the ranges that it has now */

    /* Private. */
    struct container_wait step;
    struct attempts attempts;
    struct turn class_turn; /* at the client's `bulk` or `view` */
    struct turn connection_turn;
    struct exchange exchange;
    struct buffer link;
    struct buffer url;
    struct buffer wire_headers;
    struct request *next_spare;
};

/* NULL without memory. A failure to fill an input buffer is reported by request_send. */
struct request *request_new(struct container *container, enum request_kind kind, struct call call);
/* Replaces `headers` with those that ask for up to `rows` (-1: the service's choice), after
 * `continuation` unless it is empty. */
void request_page(struct request *request, int64_t rows, struct span continuation);
void request_send(struct request *request);
/* Accepts NULL. */
void request_free(struct request *request);
void request_free_spares(struct client *client);

static inline struct request *request_of(struct call *call)
{
    return CONTAINER_OF(call, struct request, call);
}

static inline bool is_document_request(enum request_kind kind)
{
    return kind >= CREATE_DOCUMENT;
}

static inline bool is_document_read(enum request_kind kind)
{
    return kind >= READ_DOCUMENT;
}

static inline bool names_document(enum request_kind kind)
{
    return kind >= REPLACE_DOCUMENT && kind <= READ_DOCUMENT;
}
