/* actstore init. */
#include "cli/cli.h"

static int run_init(const struct invocation *invocation)
{
    actstore_store *store = NULL;
    int status = cli_option(invocation, "yes") ? cli_set(invocation, "init.confirm", "true") : 0;
    status = status ? status : cli_open(invocation, &store);
    if (status != EXIT_SUCCESS) {
        return status;
    }
    actstore_result *result = NULL;
    actstore_error *error = NULL;
    actstore_init(store, &result, &error);
    actstore_close(store);
    return cli_print_outcome(result, error);
}

const struct command init_command = {
    .name = "init",
    .synopsis = "[--yes] [-X KEY=VALUE]...",
    .summary = "Create the store, or change its settings, and print them",
    .details = "Applies the settings that 'actstore --settings' marks with \"init\". On a live\n"
               "store it changes only those that are given. A new Cosmos DB store needs\n"
               "-X writers=actstore or -X writers=any. A SQLite store works without init.",
    .options = {{"yes", NULL, "make a change that expires records, or that the store contradicts"}},
    .run = run_init,
};
