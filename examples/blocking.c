/* Stores one activation and lists its namespace, with blocking calls.
 *
 *     cc blocking.c $(pkg-config --cflags --libs actstore) && ./a.out [SQLITE_FILE] */
#include <actstore/actstore.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char record[] =
    "{\"namespace\":\"orchard\",\"name\":\"prune\",\"version\":\"0.0.2\",\"publish\":false,"
    "\"activationId\":\"0123456789abcdef0123456789abcdef\",\"subject\":\"orchard-ci\","
    "\"start\":1700000000000,\"end\":1700000000040,\"annotations\":[],\"logs\":[\"snip\"],"
    "\"response\":{\"statusCode\":0,\"result\":{\"cut\":3}}}";

int main(int argc, char **argv)
{
    actstore_config *config = NULL;
    actstore_store *store = NULL;
    actstore_query *query = NULL;
    actstore_result *page = NULL;
    actstore_error *error = NULL;

    /* ACTSTORE_OK is 0, so the first call that fails ends the chain and sets `error`. */
    int failed =
        actstore_config_new(&config, &error) ||
        actstore_config_set(config, "connection", argc > 1 ? argv[1] : ":memory:", &error) ||
        actstore_open(config, &store, &error) ||
        actstore_put(store, record, strlen(record), 0, NULL, &error) ||
        actstore_query_new("orchard", &query, &error) ||
        actstore_query_set(query, "name", "prune", &error) ||
        actstore_list(store, query, &page, &error);
    if (failed) {
        fprintf(stderr, "%s\n", actstore_error_message(error));
    } else {
        printf("%s\nWhy: %s\n", actstore_result_json(page, NULL),
               actstore_result_explanation(page));
    }

    actstore_error_free(error);
    actstore_result_free(page);
    actstore_query_free(query);
    actstore_close(store);
    actstore_config_free(config);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
