/* actstore list and actstore count. */
#include "cli/cli.h"
#include "cli/output.h"
#include "cli/table.h"
#include "cli/values.h"

#include <inttypes.h>

struct question {
    actstore_status (*ask)(actstore_store *store, const actstore_query *query,
                           actstore_result **out, actstore_error **error);
    void (*print)(const actstore_result *result, bool is_last, void *printer);
};

struct printer {
    const struct invocation *invocation;
    struct table_layout layout;
    bool has_printed;
};

/* With --json, the batches make one array. */
static void print_list(const actstore_result *batch, bool is_last, void *user)
{
    struct printer *printer = user;
    bool as_json = cli_option(printer->invocation, "json");
    if (!as_json && !cli_option(printer->invocation, "docs")) {
        table_print(&printer->layout, batch);
        return;
    }
    struct span record;
    for (size_t i = 0; (record = value_of_item(batch, i)).data; i++) {
        if (as_json) {
            putchar(printer->has_printed ? ',' : '[');
            output_text(stdout, record.data, record.length);
        } else {
            output_json_for_reading(record.data, record.length);
        }
        printer->has_printed = true;
    }
    if (as_json && is_last) {
        puts(printer->has_printed ? "]" : "[]");
    }
}

static void print_count(const actstore_result *result, bool is_last, void *user)
{
    (void)is_last;
    const struct printer *printer = user;
    if (cli_option(printer->invocation, "json")) {
        struct span json = value_of_result(result);
        output_json(json.data, json.length);
    } else {
        printf("%" PRIu64 "\n", actstore_result_count(result));
    }
}

static int answer(const struct invocation *invocation, struct question question)
{
    actstore_query *query = NULL;
    actstore_store *store = NULL;
    actstore_result *result = NULL;
    int status = cli_query(invocation, invocation->operands[0], &query);
    status = status ? status : cli_open(invocation, &store);
    if (status == EXIT_SUCCESS) {
        actstore_error *error = NULL;
        question.ask(store, query, &result, &error);
        cli_end_progress();
        status = cli_report_arguments(error);
    }
    bool is_empty = result && actstore_result_count(result) == 0;
    char *suggestion = is_empty ? cli_suggest_name(invocation, store, query) : NULL;
    actstore_close(store);
    if (result) {
        question.print(result, true, &(struct printer){.invocation = invocation});
        status = cli_conclude(invocation, result);
    }
    if (suggestion) {
        cli_note("nothing matches that name; did you mean --name '%s'?", suggestion);
    }
    free(suggestion);
    actstore_result_free(result);
    actstore_query_free(query);
    return status;
}

static int list_all(const struct invocation *invocation)
{
    actstore_query *query = NULL;
    actstore_store *store = NULL;
    actstore_stream *stream = NULL;
    int status = cli_query(invocation, invocation->operands[0], &query);
    status = status ? status : cli_open(invocation, &store);
    if (status == EXIT_SUCCESS) {
        actstore_error *error = NULL;
        actstore_list_all(store, query, &stream, &error);
        status = cli_report_arguments(error);
    }
    struct printer printer = {.invocation = invocation};
    status = status ? status : cli_drain(invocation, stream, print_list, &printer);
    actstore_stream_free(stream);
    actstore_close(store);
    actstore_query_free(query);
    return status;
}

static int run_list(const struct invocation *invocation)
{
    if (!cli_option(invocation, "all")) {
        return answer(invocation, (struct question){actstore_list, print_list});
    }
    return cli_option(invocation, "limit") ? cli_usage("give --all or --limit, not both")
                                           : list_all(invocation);
}

static int run_count(const struct invocation *invocation)
{
    return answer(invocation, (struct question){actstore_count, print_count});
}

const struct command list_command = {
    .name = "list",
    .synopsis = "NS [OPTION]...",
    .summary = "List a namespace's records, newest first",
    .details = TIME_HELP,
    .min_operands = 1,
    .max_operands = 1,
    .needs_existing_store = true,
    .options = {FILTER_OPTIONS,
                {SINCE_OPTION},
                {UPTO_OPTION},
                {SKIP_OPTION},
                {"limit", "N", "at most N: 30 by default, and 0 means the maximum, 200"},
                {"all", NULL, "every match, however many there are and however long it takes"},
                {CURSOR_OPTION},
                {"docs", NULL, "print whole records, not summaries"},
                {"json", NULL, "print the array that OpenWhisk's REST API would send"},
                {EXPLAIN_OPTION}},
    .run = run_list,
};

const struct command count_command = {
    .name = "count",
    .synopsis = "NS [OPTION]...",
    .summary = "Count a namespace's records",
    .details = TIME_HELP,
    .min_operands = 1,
    .max_operands = 1,
    .needs_existing_store = true,
    .options = {FILTER_OPTIONS,
                {SINCE_OPTION},
                {UPTO_OPTION},
                {SKIP_OPTION},
                {CURSOR_OPTION},
                {"json", NULL, "print {\"activations\":N}"},
                {EXPLAIN_OPTION}},
    .run = run_count,
};
