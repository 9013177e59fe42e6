/* actstore init. */
#include "cli.h"
#include "output.h"

static int run_init(const struct invocation *invocation)
{
    actstore_store *store = NULL;
    int status = cli_open(invocation, &store);
    if (status != EXIT_SUCCESS) {
        return status;
    }
    actstore_result *result = NULL;
    actstore_error *error = NULL;
    if (actstore_init(store, &result, &error) == ACTSTORE_OK) {
        size_t length = 0;
        const char *json = actstore_result_json(result, &length);
        output_json_for_reading(json, length);
    }
    actstore_result_free(result);
    actstore_close(store);
    return cli_report_arguments(error);
}

const struct command init_command = {
    .name = "init",
    .synopsis = "[-X KEY=VALUE]...",
    .summary = "Create the store, or change its settings, and print them",
    .details = "Applies the settings that 'actstore --settings' marks with \"init\". On a live\n"
               "store it changes only those that are given. A new Cosmos DB store needs\n"
               "-X writers=actstore or -X writers=any. A SQLite store works without init.",
    .run = run_init,
};
