/* The target of a request to OpenWhisk's activations API. No I/O. */
#pragma once

#include <actstore/actstore.h>

#include <stdbool.h>

enum {
    NAME_MAX_BYTES = 256,
    ID_BYTES = 32,
    SKIP_MAX = 100000,
    WAIT_MAX_S = 60,
    EXTRA_SIZE = 516, /* above the longest valid value, so that the library refuses a longer one */
    COMPLAINT_SIZE = 1024
};

/* What a 400 says, in OpenWhisk's words: printable ASCII and newlines. */
struct complaint {
    char text[COMPLAINT_SIZE];
};

enum path_verdict {
    PATH_FOUND,
    PATH_UNKNOWN,
    PATH_MALFORMED
};

enum resource_kind {
    RESOURCE_LIST,
    RESOURCE_RECORD,
    RESOURCE_TREE,
    RESOURCE_STATS,
    RESOURCE_EVENTS
};

struct resource {
    enum resource_kind kind;
    char ns[NAME_MAX_BYTES + 1]; /* "_" means the caller's */
    char id[ID_BYTES + 1];       /* of a record or tree */
    int32_t part;                /* ACTSTORE_GET_* */
};

/* The parameters that OpenWhisk lacks, whose values are left for the library to judge. */
enum extra {
    EXTRA_STATUS,
    EXTRA_PACKAGE,
    EXTRA_CAUSE,
    EXTRA_GREP,
    EXTRA_CURSOR,
    EXTRA_COUNT
};

/* -1 marks a number that was not given. */
struct parameters {
    int64_t skip;
    int64_t limit;
    int64_t since_ms;
    int64_t upto_ms;
    bool has_since; /* even one that bounds nothing */
    bool count;
    bool docs;
    char name[2 * NAME_MAX_BYTES + 2];
    char extras[EXTRA_COUNT][EXTRA_SIZE];
    bool has_extra; /* even an empty one */
};

/* Both take text that is still percent-encoded. */
enum path_verdict parse_path(const char *path, struct resource *out, struct complaint *complaint);
bool parse_parameters(const char *query, int64_t limit_max, struct parameters *out,
                      struct complaint *complaint);

/* Reads "wait" alone, since OpenWhisk ignores whatever else a get is given. */
bool parse_wait(const char *query, int64_t *wait_s, struct complaint *complaint);

/* Gives `query` all that the parameters say. ACTSTORE_INVALID has the words for a 400. */
actstore_error *parameters_apply(const struct parameters *given, actstore_query *query);

/* Whether the query asks for whole records, whatever else may be wrong with it. */
bool asks_for_docs(const char *query);

/* Whether OpenWhisk allows this name for a namespace, package or action. */
bool is_entity_name(const char *name);
