/* Opening the store, and printing what it answers. */
#include "cli/cli.h"
#include "cli/output.h"
#include "serve/metrics_endpoint.h"

int cli_open(const struct invocation *invocation, actstore_store **out)
{
    actstore_error *error = NULL;
    actstore_open(invocation->config, out, &error);
    int status = cli_report_arguments(error);
    if (!invocation->command->needs_named_store) {
        return status;
    }
    if (status == EXIT_SUCCESS) {
        cli_note("using %s", actstore_location(*out));
    } else if (!invocation->store_is_named) {
        cli_note("ACTSTORE_CONNECTION is not set, and %s creates a file only if it is named",
                 invocation->command->name);
    }
    return status;
}

int cli_serve_metrics(const struct invocation *invocation, const struct readiness *readiness,
                      const struct http_metrics *http, struct metrics_endpoint **out)
{
    const char *text = cli_option(invocation, "metrics");
    *out = NULL;
    if (!text) {
        return EXIT_SUCCESS;
    }
    struct address address;
    actstore_error *error = address_resolve("metrics", text, &address);
    error = error ? error : metrics_endpoint_start(&address, readiness, http, out);
    if (!error) {
        char shown[ADDRESS_TEXT_SIZE];
        cli_note("metrics are at http://%s/metrics", address_format(&address, shown));
    }
    return cli_report_arguments(error);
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
