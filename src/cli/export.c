/* actstore export. */
#include "cli/cli.h"
#include "cli/output.h"

#include <unistd.h>

enum {
    MOST_ATTEMPTS = 3 /* for each batch; the library has already retried within each */
};

/* A file or pipe gets the stored bytes, since escapes could take a record past the size limit. */
static void print_batch(const actstore_result *batch)
{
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

static actstore_error *fetch_batch(actstore_stream *stream, actstore_result **batch)
{
    for (int attempt = 1;; attempt++) {
        actstore_error *error = NULL;
        actstore_stream_next(stream, batch, &error);
        if (!error || !actstore_error_retriable(error) || attempt == MOST_ATTEMPTS) {
            return error;
        }
        cli_note("%s; trying again", actstore_error_message(error));
        actstore_error_free(error);
    }
}

static int print_stream(actstore_stream *stream)
{
    for (bool more = true; more;) {
        actstore_result *batch = NULL;
        actstore_error *error = fetch_batch(stream, &batch);
        if (error) {
            cli_report(error);
            return cli_fail("the export is incomplete");
        }
        print_batch(batch);
        more = output_flush() && actstore_result_more(batch) != ACTSTORE_MORE_NO;
        actstore_result_free(batch);
    }
    return EXIT_SUCCESS;
}

static int run_export(const struct invocation *invocation)
{
    actstore_store *store = NULL;
    int status = cli_open(invocation, &store);
    if (status != EXIT_SUCCESS) {
        return status;
    }
    actstore_stream *stream = NULL;
    actstore_error *error = NULL;
    actstore_export(store, invocation->operand_count ? invocation->operands[0] : NULL, &stream,
                    &error);
    status = error ? cli_report_arguments(error) : print_stream(stream);
    actstore_stream_free(stream);
    actstore_close(store);
    return status;
}

const struct command export_command = {
    .name = "export",
    .synopsis = "[NS]",
    .summary = "Print every record of the store or of a namespace, one a line",
    .details = "Records come in stored form and in no particular order. 'actstore put' reads them.",
    .max_operands = 1,
    .needs_existing_store = true,
    .run = run_export,
};
