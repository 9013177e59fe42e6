/* actstore: Apache OpenWhisk activation records in Azure Cosmos DB or SQLite.
 * SPDX-License-Identifier: Apache-2.0
 *
 * Ownership. Inputs are copied before a call returns. You own whatever arrives through an
 * out-pointer or a callback, and release it with its type's _free, which accepts NULL. Getters
 * lend: their pointers live as long as the object. Out-pointers to a result, an error, a length
 * or a ticket may be NULL. A call that fails stores NULL through its other out-pointers.
 *
 * Threads. One actstore_store serves any number of threads. Every other object is used by one
 * thread at a time, or by many that only pass it as const. Each store runs one I/O thread, with
 * all signals blocked, which makes every callback unless stated otherwise. Signals never make a
 * call fail.
 *
 * Forks. A child may open stores of its own. A store, stream or queue that it inherited fails with
 * ACTSTORE_MISUSE, and closing or freeing it is harmless. See docs/reference/forks.md for the
 * limits.
 *
 * Operations. Each has an _async form and a blocking twin. If the _async form returns
 * ACTSTORE_OK, its callback runs exactly once; otherwise it never runs. The callback is never made
 * from inside that call, but may run on the I/O thread before the call has returned; the ticket is
 * written first. A callback must not block. It may submit _async operations and cancel, but a
 * blocking call from it fails with ACTSTORE_MISUSE. With `queue.max` operations in flight, _async
 * forms fail with ACTSTORE_BUSY, and blocking forms first wait up to `timeout` for room. Once
 * begun, an operation on records ends within `timeout`. docs/reference/settings.md lists the
 * settings. */
#ifndef ACTSTORE_ACTSTORE_H
#define ACTSTORE_ACTSTORE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct actstore_config actstore_config;
typedef struct actstore_error actstore_error;
typedef struct actstore_query actstore_query;
typedef struct actstore_queue actstore_queue;
typedef struct actstore_reader actstore_reader;
typedef struct actstore_result actstore_result;
typedef struct actstore_store actstore_store;
typedef struct actstore_stream actstore_stream;

/* The library's version, such as "0.2.0". Static. */
const char *actstore_version(void);

/* ---- Errors ---- */

/* Never renumbered. Treat an unknown value as a failure. */
typedef int32_t actstore_status;
enum {
    ACTSTORE_OK = 0,
    ACTSTORE_NOT_FOUND = 1,   /* no such record */
    ACTSTORE_CONFLICT = 2,    /* the key holds another record, or a deleted one */
    ACTSTORE_INVALID = 3,     /* a bad record, argument or setting */
    ACTSTORE_TIMEOUT = 4,     /* a write may or may not have happened; repeat it */
    ACTSTORE_CLOSED = 5,      /* the store is closing */
    ACTSTORE_CANCELLED = 6,   /* a write may or may not have happened */
    ACTSTORE_BUSY = 7,        /* a queue is full; try again shortly */
    ACTSTORE_THROTTLED = 8,   /* the service is out of request units */
    ACTSTORE_UNAVAILABLE = 9, /* the service cannot be reached, or failed */
    ACTSTORE_DENIED = 10,     /* credentials, certificate, clock or permissions */
    ACTSTORE_SETUP = 11,      /* the store needs `init`, or is not one this version can use */
    ACTSTORE_TOO_LARGE = 12,  /* past a limit of docs/reference/limits.md */
    ACTSTORE_FULL = 13,       /* a disk or a partition has no room */
    ACTSTORE_CORRUPT = 14,    /* stored data, or the service's reply, is damaged */
    ACTSTORE_NO_MEMORY = 15,
    ACTSTORE_MISUSE = 16 /* a call that this header forbids */
};

/* A stable name such as "not_found". Static. */
const char *actstore_status_name(actstore_status status);
/* The status that the failed call returned. */
actstore_status actstore_error_status(const actstore_error *error);
/* One line of UTF-8 for people. It holds no key and no control character. */
const char *actstore_error_message(const actstore_error *error);
/* Nonzero if the same call may succeed later. Repeating any operation is safe. */
int actstore_error_retriable(const actstore_error *error);
void actstore_error_free(actstore_error *error);

/* ---- Configuration ---- */

enum {
    ACTSTORE_LOG_ERROR = 0,
    ACTSTORE_LOG_WARNING = 1,
    ACTSTORE_LOG_INFO = 2
};

/* Tells what an operator should know. Runs on the I/O thread, or inside actstore_open, and must
 * not block. `message` is lent for the call. */
typedef void (*actstore_log_fn)(int32_t level, const char *message, void *user);

/* Writes an Entra ID access token and a NUL into `token`, and its expiry in epoch milliseconds;
 * returns 0, or nonzero if there is none. Runs on a thread of its own, one call at a time, so it
 * may block, though not in this library; actstore_close waits for it. */
typedef int (*actstore_token_fn)(char *token, size_t capacity, int64_t *expires_ms, void *user);

/* A configuration with every setting at its default. */
actstore_status actstore_config_new(actstore_config **out, actstore_error **error);
/* For example "view.ttl" = "1h". An unknown key or a bad value fails here, by name. */
actstore_status actstore_config_set(actstore_config *config, const char *key, const char *value,
                                    actstore_error **error);
/* Applies the environment: ACTSTORE_VIEW_TTL sets "view.ttl", and AZURE_CLIENT_ID and its like the
 * "identity." settings. No other call reads settings from it. A name that looks like a mistyped
 * setting is logged as a warning by actstore_open. */
actstore_status actstore_config_load_env(actstore_config *config, actstore_error **error);
/* Each sets a callback for stores opened later, or removes it if NULL. `user` stays yours, and must
 * outlive those stores. */
void actstore_config_set_log(actstore_config *config, actstore_log_fn log, void *user);
void actstore_config_set_token(actstore_config *config, actstore_token_fn token, void *user);
/* Lends the key, default and meaning of setting `index`. Returns 0 past the last. Static. */
int actstore_config_describe(size_t index, const char **key, const char **default_value,
                             const char **meaning);
/* What actstore_init would create in Cosmos DB, for Azure's own tools: the JSON has "database",
 * "autoscale" and "containers", each with its "definition" and "throughput". Does no I/O. */
actstore_status actstore_config_containers(const actstore_config *config, actstore_result **out,
                                           actstore_error **error);
void actstore_config_free(actstore_config *config);

/* ---- Results ---- */

enum {
    ACTSTORE_VIEW = 1,
    ACTSTORE_PRIMARY = 2
};

enum {
    ACTSTORE_MORE_NO = 0,
    ACTSTORE_MORE_YES = 1,
    ACTSTORE_MORE_UNKNOWN = 2,   /* the page is full, and telling would have cost more */
    ACTSTORE_MORE_UNFINISHED = 3 /* a search used up its budget, so the answer may lack matches */
};

/* What is most often wanted of a record. Later versions may add members at the end. */
typedef struct actstore_summary {
    const char *id;
    const char *name;
    const char *package_name; /* "" outside a package */
    int64_t start_ms;
    int64_t end_ms;      /* 0 for a trigger */
    int64_t duration_ms; /* -1 for a trigger; for a sequence, the sum of its steps */
    int32_t status_code; /* 0 success; 1 application, 2 developer, 3 internal error */
} actstore_summary;

/* The whole answer as NUL-terminated JSON, as OpenWhisk's REST API would send it. */
const char *actstore_result_json(const actstore_result *result, size_t *length);
/* Records listed, counted, fetched, stored or deleted. A put that was skipped gives 0. */
uint64_t actstore_result_count(const actstore_result *result);
/* Element `index` of a list, a batch or statistics, not NUL-terminated. NULL past the last. */
const char *actstore_result_item(const actstore_result *result, size_t index, size_t *length);
/* The same record, or at index 0 that of a get, with no JSON to parse. NULL past the last. */
const actstore_summary *actstore_result_summary(const actstore_result *result, size_t index);
/* Whether records follow this page: one of ACTSTORE_MORE_*. */
int32_t actstore_result_more(const actstore_result *result);
/* The query's "cursor" for the next page, or NULL if there is none. */
const char *actstore_result_cursor(const actstore_result *result);
/* Who answered: ACTSTORE_VIEW, ACTSTORE_PRIMARY, or both bits. */
int32_t actstore_result_source(const actstore_result *result);
/* Why, as a stable word such as "view_complete", and as a sentence. docs/reference/guarantees.md
 * lists the words. */
const char *actstore_result_reason(const actstore_result *result);
const char *actstore_result_explanation(const actstore_result *result);
/* The request units that Cosmos DB charged. 0 on SQLite. */
double actstore_result_charge(const actstore_result *result);
/* How many queries went to `tier`, which is ACTSTORE_VIEW or ACTSTORE_PRIMARY. */
uint64_t actstore_result_queries(const actstore_result *result, int32_t tier);
void actstore_result_free(actstore_result *result);

/* ---- The store ---- */

/* Names an operation in flight, for actstore_cancel. Never 0. */
typedef uint64_t actstore_ticket;

/* Exactly one of `result` and `error` is set, and the callback owns it. */
typedef void (*actstore_callback)(actstore_status status, actstore_result *result,
                                  actstore_error *error, void *user);

/* Opens the store that "connection" names. A SQLite file is created if need be. Cosmos DB is not
 * contacted until the first operation. */
actstore_status actstore_open(const actstore_config *config, actstore_store **out,
                              actstore_error **error);

/* Lends one line that tells people which store this is. It holds no key. "" for NULL. */
const char *actstore_location(const actstore_store *store);

/* Refuses new operations with ACTSTORE_CLOSED, stops persisters, waits until every operation in
 * flight has called back, and frees the store. Cancel first to be quick. No other thread may
 * begin a call once this has been called. From a callback it does nothing and returns
 * ACTSTORE_MISUSE. Accepts NULL. */
actstore_status actstore_close(actstore_store *store);

/* Makes an operation call back promptly with ACTSTORE_CANCELLED, unless it has already finished.
 * Ticket 0 cancels all of them, blocking calls included. */
void actstore_cancel(actstore_store *store, actstore_ticket ticket);

/* Signs later requests with another master key, for rotation. ACTSTORE_INVALID on SQLite. */
actstore_status actstore_set_key(actstore_store *store, const char *key, actstore_error **error);

/* For test harnesses: stops this handle's clock at `now_ms`, until the next call. Records expire
 * accordingly. ACTSTORE_INVALID on Cosmos DB, which keeps its own time. */
actstore_status actstore_set_clock(actstore_store *store, int64_t now_ms, actstore_error **error);

/* Creates what is missing and stores the settings that all processes must agree on. On a live
 * store it changes only those that were set explicitly. The result's JSON describes the store. */
actstore_status actstore_init(actstore_store *store, actstore_result **out, actstore_error **error);
actstore_status actstore_init_async(actstore_store *store, actstore_callback callback, void *user,
                                    actstore_ticket *ticket, actstore_error **error);

/* ---- Queues, in place of callbacks ---- */

/* Give an _async form this as its callback and a queue as its `user`, from any thread. */
#define ACTSTORE_TO_QUEUE ((actstore_callback)1)

enum {
    ACTSTORE_EVENT_DONE = 1,  /* an operation has ended */
    ACTSTORE_EVENT_LOG = 2,   /* dropped while 1,024 others wait */
    ACTSTORE_EVENT_TOKEN = 4, /* the store waits for actstore_give_token */
    ACTSTORE_EVENT_CLOSED = 8 /* the store's last event */
};

/* Later versions may add members at the end. */
typedef struct actstore_event {
    int32_t kind;
    int32_t level;           /* LOG */
    const char *message;     /* LOG */
    actstore_store *store;   /* tells stores apart; it may have been closed since */
    actstore_ticket ticket;  /* DONE, with exactly one of these two: */
    actstore_result *result; /* to keep either, take it and leave NULL */
    actstore_error *error;
} actstore_event;

actstore_status actstore_queue_new(actstore_queue **out, actstore_error **error);
/* A pipe that is readable while events wait. Do not close it. A loop that watches it by reading
 * must then take events until there is none. -1 if the queue is inherited. */
int actstore_queue_fd(const actstore_queue *queue);
/* Lends the oldest event, with all that it points to, until the next call. If there is none it
 * waits up to `wait_ms` (-1 for ever), or until a signal is handled, and then *event may be NULL.
 */
actstore_status actstore_queue_next(actstore_queue *queue, int64_t wait_ms, actstore_event **event,
                                    actstore_error **error);
/* Safe while stores and operations still report to it. Their events are dropped. */
void actstore_queue_free(actstore_queue *queue);

/* Stores opened later send these `kinds` of event (LOG, TOKEN and CLOSED, as bits) to `queue`, and
 * do not call the callbacks for them. The queue must exist when they are opened. */
void actstore_config_set_queue(actstore_config *config, actstore_queue *queue, uint32_t kinds);
/* Answers ACTSTORE_EVENT_TOKEN as an actstore_token_fn would, with NULL if there is no token. */
void actstore_give_token(actstore_store *store, const char *token, int64_t expires_ms);

/* ---- Records ---- */

enum {
    ACTSTORE_PUT_BLOCKING = 1,      /* the caller waited, so "level.blocking" applies */
    ACTSTORE_PUT_EXTRA_LOGGING = 2, /* X-OW-EXTRA-LOGGING: store whatever the level */
    ACTSTORE_PUT_OPTED_OUT = 4      /* the namespace has storeActivations=false: never store */
};

/* Stores one record, in any form of docs/reference/records.md. On success it is durable. The same
 * record again succeeds; another one under its key is ACTSTORE_CONFLICT. A record below the store
 * level, or a Kafka message that holds none, succeeds with a count of 0. */
actstore_status actstore_put(actstore_store *store, const char *json, size_t length, uint32_t flags,
                             actstore_result **out, actstore_error **error);
actstore_status actstore_put_async(actstore_store *store, const char *json, size_t length,
                                   uint32_t flags, actstore_callback callback, void *user,
                                   actstore_ticket *ticket, actstore_error **error);

enum {
    ACTSTORE_GET_RECORD = 0, /* the whole record, in OpenWhisk's extended form */
    ACTSTORE_GET_RESULT = 1, /* its response */
    ACTSTORE_GET_LOGS = 2,   /* {"logs":[...]} */
    ACTSTORE_GET_STORED = 3  /* the whole record, in the stored form that a controller reads */
};

/* Fetches `part` of a record, or fails with ACTSTORE_NOT_FOUND. ACTSTORE_CONFLICT if another
 * program has put something other than an activation under its key. */
actstore_status actstore_get(actstore_store *store, const char *ns, const char *id, int32_t part,
                             actstore_result **out, actstore_error **error);
actstore_status actstore_get_async(actstore_store *store, const char *ns, const char *id,
                                   int32_t part, actstore_callback callback, void *user,
                                   actstore_ticket *ticket, actstore_error **error);

/* The same, but bounded as by a query's "max_bytes", in which the whole record counts, whatever
 * `part`. It waits up to `wait_ms` for a missing record to be stored, by any process. */
actstore_status actstore_get_within(actstore_store *store, const char *ns, const char *id,
                                    int32_t part, size_t max_bytes, int64_t wait_ms,
                                    actstore_result **out, actstore_error **error);
actstore_status actstore_get_within_async(actstore_store *store, const char *ns, const char *id,
                                          int32_t part, size_t max_bytes, int64_t wait_ms,
                                          actstore_callback callback, void *user,
                                          actstore_ticket *ticket, actstore_error **error);

/* Deletes a record for good. Repeating a delete that failed finishes it; if nothing was left to
 * get, the repeat then reports ACTSTORE_NOT_FOUND. */
actstore_status actstore_delete(actstore_store *store, const char *ns, const char *id,
                                actstore_result **out, actstore_error **error);
actstore_status actstore_delete_async(actstore_store *store, const char *ns, const char *id,
                                      actstore_callback callback, void *user,
                                      actstore_ticket *ticket, actstore_error **error);

/* ---- Lists ---- */

/* A query for the newest 30 summaries of a namespace. actstore_stats and actstore_list_all also
 * take one for "*", which is every namespace. */
actstore_status actstore_query_new(const char *ns, actstore_query **out, actstore_error **error);
/*   name          "action" or "package/action"; "" for all
 *   since, upto   inclusive bounds on `start`: epoch ms, ISO-8601 with a zone, or an age ("15m")
 *   skip          0 to 100000
 *   limit         0 to "limit.max", where 0 means that maximum
 *   docs          "false" for summaries; "true" for whole records; "stored" for their stored form
 *   status        "success", "failure", "application_error", "developer_error",
 *                 "internal_error" or a code from 0 to 3; "" for all
 *   package       the actions of this package; "" for all
 *   cause         the id of their parent; "" for all
 *   grep          literal text in a log line, or in a string of the result; "" for all
 *   cursor        from actstore_result_cursor: go on after that page; "" to start over
 *   max_bytes     ACTSTORE_TOO_LARGE if the list needs more memory than about this; 0 for no bound
 */
actstore_status actstore_query_set(actstore_query *query, const char *key, const char *value,
                                   actstore_error **error);
/* Whether a whole record passes name, status, package, cause and grep: 1, 0, or -1 on failure. */
int actstore_query_matches(const actstore_query *query, const char *json, size_t length);
/* Tells how far a search has come: `reached_ms` is the last start that it examined, or 0. Runs on
 * the I/O thread, and must not block. */
typedef void (*actstore_progress_fn)(uint64_t examined, int64_t reached_ms, void *user);
void actstore_query_set_progress(actstore_query *query, actstore_progress_fn progress, void *user);
void actstore_query_free(actstore_query *query);

/* The store's "limit.max", for a server that words its own refusals. 0 for NULL. */
int64_t actstore_limit_max(const actstore_store *store);

/* Lists records by `start`, then `activationId`, both descending. The JSON is an array.
 *
 * With `package`, `cause` or `grep`, a list or count is a search, as are statistics and trees. A
 * search has a budget (docs/reference/search.md), so check for ACTSTORE_MORE_UNFINISHED. Its cursor
 * then goes on where it stopped. */
actstore_status actstore_list(actstore_store *store, const actstore_query *query,
                              actstore_result **out, actstore_error **error);
actstore_status actstore_list_async(actstore_store *store, const actstore_query *query,
                                    actstore_callback callback, void *user, actstore_ticket *ticket,
                                    actstore_error **error);

/* Counts the matches beyond `skip`, whatever the limit. The JSON is {"activations":N}. */
actstore_status actstore_count(actstore_store *store, const actstore_query *query,
                               actstore_result **out, actstore_error **error);
actstore_status actstore_count_async(actstore_store *store, const actstore_query *query,
                                     actstore_callback callback, void *user,
                                     actstore_ticket *ticket, actstore_error **error);

/* Sums up the matches for each action, or for each namespace of a query for "*". The JSON is an
 * array. Only that query is not bound by `timeout`. */
actstore_status actstore_stats(actstore_store *store, const actstore_query *query,
                               actstore_result **out, actstore_error **error);
actstore_status actstore_stats_async(actstore_store *store, const actstore_query *query,
                                     actstore_callback callback, void *user,
                                     actstore_ticket *ticket, actstore_error **error);

/* Finds all that one trigger or sequence caused, from the `id` of any member. The JSON is the
 * root's summary, with "children". The query gives only its namespace, max_bytes and progress. */
actstore_status actstore_tree(actstore_store *store, const actstore_query *query, const char *id,
                              actstore_result **out, actstore_error **error);
actstore_status actstore_tree_async(actstore_store *store, const actstore_query *query,
                                    const char *id, actstore_callback callback, void *user,
                                    actstore_ticket *ticket, actstore_error **error);

/* ---- Streams ---- */

/* Follows the query's namespace and filters: first the stored records from its `since`, if
 * it has one, then each record that arrives, however long ago it started. `token` is NULL, or
 * resumes from actstore_stream_token in place of `since`. `limit` bounds each batch, and
 * `max_bytes` roughly what it reads ahead. A query with `upto` is refused, and its other keys play
 * no part. Does no I/O. */
actstore_status actstore_follow(actstore_store *store, const actstore_query *query,
                                const char *token, actstore_stream **out, actstore_error **error);

/* Reads every record of `ns`, or of the store if it is NULL, in stored form and in no particular
 * order. It has ended when a result says ACTSTORE_MORE_NO. Does no I/O. */
actstore_status actstore_export(actstore_store *store, const char *ns, actstore_stream **out,
                                actstore_error **error);

/* The same for every match of a query, in the form that `docs` asks for, and with no budget. Within
 * one namespace they come in the order of a list, after its `cursor` and `skip`. */
actstore_status actstore_list_all(actstore_store *store, const actstore_query *query,
                                  actstore_stream **out, actstore_error **error);

/* The same for the matches in an archive, which is a folder or a URL, in stored form and a file at
 * a time. The query's paging plays no part. After ACTSTORE_CORRUPT, for a damaged file whose sound
 * records have been given, the stream goes on with the next file. */
actstore_status actstore_read_archive(actstore_store *store, const char *archive,
                                      const actstore_query *query, actstore_stream **out,
                                      actstore_error **error);

/* Fetches the next batch, which may be empty. A follower gets whole records, each once, oldest
 * first within a round or, if that is long, within each slice of it. ACTSTORE_MORE_NO ends the
 * round, and it should then wait a second or two. A failure loses nothing: call again. One call at
 * a time, and only while the store is open. */
actstore_status actstore_stream_next(actstore_stream *stream, actstore_result **out,
                                     actstore_error **error);
actstore_status actstore_stream_next_async(actstore_stream *stream, actstore_callback callback,
                                           void *user, actstore_ticket *ticket,
                                           actstore_error **error);

/* Lends a follower's place, as printable ASCII, until the next call on the stream. Resuming from
 * it loses nothing, and repeats at most an unfinished round. Not while a batch is in flight. */
actstore_status actstore_stream_token(actstore_stream *stream, const char **token,
                                      actstore_error **error);
/* The same in at most 1,024 bytes, for a header. Resuming from it may repeat recent records. */
actstore_status actstore_stream_short_token(actstore_stream *stream, const char **token,
                                            actstore_error **error);
/* Nonzero if two idle followers have come to the same place, so that whoever reads `other` can read
 * `stream` from now on, and miss nothing. */
int actstore_stream_can_replace(const actstore_stream *stream, const actstore_stream *other);
/* Safe at any time, also after actstore_close; a batch in flight still calls back. */
void actstore_stream_free(actstore_stream *stream);

/* ---- Reading files ---- */

/* Cuts a byte stream into records for actstore_put, holding one at a time. It takes JSON Lines,
 * arrays, and the dumps of docs/reference/records.md. The parts of packed records in a backup wait
 * in a temporary file in TMPDIR. */
actstore_status actstore_reader_new(actstore_reader **out, actstore_error **error);
/* Adds input; a length of 0 marks its end. Drain actstore_reader_next between calls. */
actstore_status actstore_reader_feed(actstore_reader *reader, const char *bytes, size_t length,
                                     actstore_error **error);
/* Lends the next record until the next call on the reader, with the place where it starts,
 * counted from 1. *json is NULL when more input is needed or all has been read. On
 * ACTSTORE_INVALID or ACTSTORE_TOO_LARGE the place is that of the bad text, which is passed over:
 * call again to go on. */
actstore_status actstore_reader_next(actstore_reader *reader, const char **json, size_t *length,
                                     uint64_t *line, uint64_t *column, actstore_error **error);
/* How much it has passed over without an error: lines of text such as prompts, objects that have
 * nothing to do with records, and the parts of packed records. 0 for NULL. */
uint64_t actstore_reader_skipped(const actstore_reader *reader);
void actstore_reader_free(actstore_reader *reader);

/* ---- Operating ---- */

enum {
    ACTSTORE_PERSIST_UNTIL_IDLE = 1 /* finish once the source has nothing more */
};

/* Runs a persister (docs/reference/persist.md) until it is stopped. `source` is "changes" or
 * "kafka://BROKERS/TOPIC"; `sink` is "view", "primary", "both" or "archive:DEST". It outlasts
 * outages and fails only on what needs an operator. The result's JSON counts its work, and as
 * "lost" the records that the source dropped before they were read. */
actstore_status actstore_persist(actstore_store *store, const char *source, const char *sink,
                                 uint32_t flags, actstore_result **out, actstore_error **error);
actstore_status actstore_persist_async(actstore_store *store, const char *source, const char *sink,
                                       uint32_t flags, actstore_callback callback, void *user,
                                       actstore_ticket *ticket, actstore_error **error);
/* Asks this store's persisters to store what they hold, commit and finish. Does not wait. */
void actstore_persist_stop(actstore_store *store);

enum {
    ACTSTORE_CHECK_REPAIR = 1
};

/* Compares the view with the primary wherever readers trust it. The result counts the
 * differences found, and its JSON describes them. */
actstore_status actstore_check(actstore_store *store, uint32_t flags, actstore_result **out,
                               actstore_error **error);
actstore_status actstore_check_async(actstore_store *store, uint32_t flags,
                                     actstore_callback callback, void *user,
                                     actstore_ticket *ticket, actstore_error **error);

/* Reports how the store is (docs/reference/status.md), and `archive` too unless that is NULL. It
 * only reads. The result counts the problems that need a person. */
actstore_status actstore_inspect(actstore_store *store, const char *archive, actstore_result **out,
                                 actstore_error **error);
actstore_status actstore_inspect_async(actstore_store *store, const char *archive,
                                       actstore_callback callback, void *user,
                                       actstore_ticket *ticket, actstore_error **error);

enum {
    ACTSTORE_PROBE_VIEW = 1 /* the view must answer too, as a persister needs */
};

/* For health checks: succeeds if the primary answers a read within 3 s. That costs about 1 RU. */
actstore_status actstore_probe(actstore_store *store, uint32_t flags, actstore_error **error);
actstore_status actstore_probe_async(actstore_store *store, uint32_t flags,
                                     actstore_callback callback, void *user,
                                     actstore_ticket *ticket, actstore_error **error);

enum {
    ACTSTORE_PURGE_ERASE = 1 /* without it, nothing is changed */
};

/* Erases a namespace for good (docs/reference/purge.md), also from `archive` unless that is NULL.
 * The result's JSON counts what was, or would be, erased. It logs its progress, and repeating a
 * purge that failed finishes it. On SQLite it holds up the handle while it rewrites the file. */
actstore_status actstore_purge(actstore_store *store, const char *ns, const char *archive,
                               uint32_t flags, actstore_result **out, actstore_error **error);
actstore_status actstore_purge_async(actstore_store *store, const char *ns, const char *archive,
                                     uint32_t flags, actstore_callback callback, void *user,
                                     actstore_ticket *ticket, actstore_error **error);

enum {
    ACTSTORE_DOCTOR_WRITE = 1, /* also write, in scratch containers that it then removes */
    ACTSTORE_DOCTOR_RECORD = 2 /* add "record" to the JSON: the exchanges, for a bug report */
};

/* Tests whether a Cosmos DB account behaves as actstore assumes, and measures its load and charges
 * (docs/reference/doctor.md). Needs no init. The result counts the checks that failed. */
actstore_status actstore_doctor(actstore_store *store, uint32_t flags, actstore_result **out,
                                actstore_error **error);
actstore_status actstore_doctor_async(actstore_store *store, uint32_t flags,
                                      actstore_callback callback, void *user,
                                      actstore_ticket *ticket, actstore_error **error);

enum {
    ACTSTORE_METRICS_JSON = 0,
    ACTSTORE_METRICS_PROMETHEUS = 1 /* actstore_result_json then lends that text format */
};

/* This handle's counters since it was opened (docs/reference/metrics.md). */
actstore_status actstore_metrics(actstore_store *store, int32_t format, actstore_result **out,
                                 actstore_error **error);
actstore_status actstore_metrics_async(actstore_store *store, int32_t format,
                                       actstore_callback callback, void *user,
                                       actstore_ticket *ticket, actstore_error **error);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
