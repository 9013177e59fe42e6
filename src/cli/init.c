/* actstore init. */
#include "cli/cli.h"
#include "cli/templates.h"
#include "cli/values.h"

static int print_containers(const struct invocation *invocation, const char *tool)
{
    bool is_az = strcmp(tool, "az") == 0;
    if (!is_az && strcmp(tool, "terraform") != 0) {
        return cli_usage("--print takes az or terraform");
    }
    actstore_result *result = NULL;
    actstore_error *error = NULL;
    if (actstore_config_containers(invocation->config, &result, &error) == ACTSTORE_OK) {
        (is_az ? template_print_az : template_print_terraform)(value_of_result(result));
    }
    actstore_result_free(result);
    return cli_report_arguments(error);
}

static int run_init(const struct invocation *invocation)
{
    if (cli_option(invocation, "print")) {
        return print_containers(invocation, cli_option(invocation, "print"));
    }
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
    .synopsis = "[--yes | --print TOOL] [-X KEY=VALUE]...",
    .summary = "Create the store, or change its settings, and print them",
    .details = "Applies the settings that 'actstore --settings' marks with \"init\". On a live\n"
               "store it changes only those that are given. A new Cosmos DB store needs\n"
               "-X writers=actstore or -X writers=any. A SQLite store works without init.",
    .options = {{"yes", NULL, "make a change that expires records, or that the store contradicts"},
                {"print", "TOOL", "change nothing, and print the containers for az or terraform"}},
    .run = run_init,
};
