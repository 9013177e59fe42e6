/* actstore export. */
#include "cli/cli.h"
#include "cli/output.h"

#include <unistd.h>

/* A file or pipe gets the stored bytes, since escapes could take a record past the size limit. */
static void print_batch(const actstore_result *batch, bool is_last, void *user)
{
    (void)is_last;
    (void)user;
    bool on_terminal = isatty(STDOUT_FILENO);
    size_t length = 0;
    const char *record = NULL;
    for (size_t i = 0; (record = actstore_result_item(batch, i, &length)); i++) {
        if (on_terminal) {
            output_json(record, length);
        } else {
            fwrite(record, 1, length, stdout);
            putchar('\n');
        }
    }
}

/* A plain export is a backup, and so comes from the primary alone. */
static int open_stream(const struct invocation *invocation, actstore_store *store,
                       actstore_query *query, actstore_stream **out)
{
    actstore_error *error = NULL;
    if (!cli_has_filter(invocation)) {
        actstore_export(store, invocation->operand_count ? invocation->operands[0] : NULL, out,
                        &error);
    } else if (actstore_query_set(query, "docs", "stored", &error) == ACTSTORE_OK) {
        actstore_list_all(store, query, out, &error);
    }
    return cli_report_arguments(error);
}

static int run_export(const struct invocation *invocation)
{
    actstore_query *query = NULL;
    actstore_store *store = NULL;
    actstore_stream *stream = NULL;
    int status = cli_query(invocation, invocation->operands[0], &query);
    status = status ? status : cli_open(invocation, &store);
    status = status ? status : open_stream(invocation, store, query, &stream);
    status = status ? status : cli_drain(invocation, stream, print_batch, NULL);
    actstore_stream_free(stream);
    actstore_close(store);
    actstore_query_free(query);
    return status;
}

const struct command export_command = {
    .name = "export",
    .synopsis = "[NS] [OPTION]...",
    .summary = "Print every record of the store or of a namespace, one a line",
    .details = "Records come in stored form and in no particular order. 'actstore put' reads "
               "them.\n" TIME_HELP,
    .max_operands = 1,
    .needs_existing_store = true,
    .options = {FILTER_OPTIONS, {SINCE_OPTION}, {UPTO_OPTION}},
    .run = run_export,
};
