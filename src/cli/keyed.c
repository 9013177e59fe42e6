/* actstore get and actstore delete. */
#include "cli/cli.h"

static int run_get(const struct invocation *invocation)
{
    bool only_result = cli_option(invocation, "result");
    bool only_logs = cli_option(invocation, "logs");
    if (only_result && only_logs) {
        return cli_usage("give --result or --logs, not both");
    }
    actstore_store *store = NULL;
    int status = cli_open(invocation, &store);
    if (status != EXIT_SUCCESS) {
        return status;
    }
    int32_t part = only_result ? ACTSTORE_GET_RESULT
                   : only_logs ? ACTSTORE_GET_LOGS
                               : ACTSTORE_GET_RECORD;
    actstore_result *result = NULL;
    actstore_error *error = NULL;
    actstore_get(store, invocation->operands[0], invocation->operands[1], part, &result, &error);
    actstore_close(store);
    return cli_print_outcome(result, error);
}

static int run_delete(const struct invocation *invocation)
{
    actstore_store *store = NULL;
    int status = cli_open(invocation, &store);
    if (status != EXIT_SUCCESS) {
        return status;
    }
    actstore_error *error = NULL;
    actstore_delete(store, invocation->operands[0], invocation->operands[1], NULL, &error);
    actstore_close(store);
    return cli_report_arguments(error);
}

const struct command get_command = {
    .name = "get",
    .synopsis = "NS ID [--result | --logs]",
    .summary = "Print one record as JSON",
    .min_operands = 2,
    .max_operands = 2,
    .needs_existing_store = true,
    .options = {{"result", NULL, "print only its response"}, {"logs", NULL, "print only its logs"}},
    .run = run_get,
};

const struct command delete_command = {
    .name = "delete",
    .synopsis = "NS ID",
    .summary = "Delete one record for good",
    .details = "Putting the record again is refused. Repeating a delete that failed finishes it.",
    .min_operands = 2,
    .max_operands = 2,
    .needs_existing_store = true,
    .run = run_delete,
};
