/* Somebody else's program, valid as C and as C++. It stores a record and prints how many it has. */
#include <actstore/actstore.h>

#include <stdio.h>
#include <string.h>

/* The library has a private function of this name. */
const char *buffer_append(void)
{
    return "records";
}

int main(void)
{
    static const char record[] =
        "{\"namespace\":\"guest\",\"name\":\"hello\",\"subject\":\"guest\",\"version\":\"0.0.1\","
        "\"activationId\":\"0123456789abcdef0123456789abcdef\",\"start\":1700000000000,"
        "\"end\":1700000000040,\"response\":{\"statusCode\":0},\"logs\":[],\"annotations\":[],"
        "\"publish\":false}";
    actstore_config *config = NULL;
    actstore_store *store = NULL;
    actstore_query *query = NULL;
    actstore_result *result = NULL;
    actstore_error *error = NULL;
    int failed = actstore_config_new(&config, &error) ||
                 actstore_config_set(config, "connection", ":memory:", &error) ||
                 actstore_open(config, &store, &error) ||
                 actstore_put(store, record, strlen(record), 0, NULL, &error) ||
                 actstore_query_new("guest", &query, &error) ||
                 actstore_list(store, query, &result, &error);
    if (failed) {
        fprintf(stderr, "%s\n", actstore_error_message(error));
    } else {
        printf("%s %s=%d\n", actstore_version(), buffer_append(),
               (int)actstore_result_count(result));
    }
    actstore_error_free(error);
    actstore_result_free(result);
    actstore_query_free(query);
    actstore_close(store);
    actstore_config_free(config);
    return failed;
}
