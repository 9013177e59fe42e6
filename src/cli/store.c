/* From a command line to a store and a query. */
#include "cli.h"
#include "output.h"

#include <string.h>

int cli_open(const struct invocation *invocation, actstore_store **out)
{
    actstore_error *error = NULL;
    actstore_open(invocation->config, out, &error);
    return cli_report_arguments(error);
}

int cli_query(const struct invocation *invocation, actstore_query **out)
{
    static const char *const keys[] = {"name",  "since",  "upto",  "skip",
                                       "limit", "status", "cursor"};
    actstore_error *error = NULL;
    actstore_query_new(invocation->operands[0], out, &error);
    for (size_t i = 0; i < sizeof keys / sizeof *keys && !error; i++) {
        const char *value = cli_option(invocation, keys[i]);
        if (value) {
            actstore_query_set(*out, keys[i], value, &error);
        }
    }
    if (!error && cli_option(invocation, "docs")) {
        actstore_query_set(*out, "docs", "true", &error);
    }
    if (!error && strcmp(invocation->operands[0], "_") == 0) {
        cli_note("warning: unlike in wsk, '_' is just a name here; give the namespace's own");
    }
    return cli_report_usage(error);
}

int cli_print_outcome(actstore_result *result, actstore_error *error)
{
    if (result) {
        size_t length = 0;
        const char *json = actstore_result_json(result, &length);
        output_json_for_reading(json, length);
    }
    actstore_result_free(result);
    return cli_report_arguments(error);
}
