/* The target of a request to OpenWhisk's activations API. No I/O and no allocation. */
#pragma once

#include <actstore/actstore.h>

#include <stdbool.h>

enum {
    NAME_MAX_BYTES = 256,
    ID_BYTES = 32,
    SKIP_MAX = 100000,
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

struct resource {
    char ns[NAME_MAX_BYTES + 1]; /* "_" means the caller's */
    char id[ID_BYTES + 1];       /* empty for the list */
    int32_t part;                /* ACTSTORE_GET_* */
};

/* -1 marks a number that was not given. */
struct parameters {
    int64_t skip;
    int64_t limit;
    int64_t since_ms;
    int64_t upto_ms;
    bool count;
    bool docs;
    char name[2 * NAME_MAX_BYTES + 2];
};

/* Both take text that is still percent-encoded. */
enum path_verdict parse_path(const char *path, struct resource *out, struct complaint *complaint);
bool parse_parameters(const char *query, int64_t limit_max, struct parameters *out,
                      struct complaint *complaint);

/* Whether the query asks for whole records, whatever else may be wrong with it. */
bool asks_for_docs(const char *query);

/* Whether OpenWhisk allows this name for a namespace, package or action. */
bool is_entity_name(const char *name);
