/* actstore list and actstore count. */
#include "cli/cli.h"
#include "cli/output.h"
#include "cli/table.h"

#include <inttypes.h>

#define EXPLAIN_OPTION "explain", NULL, "say who answered, why, and at what cost"

struct question {
    actstore_status (*ask)(actstore_store *store, const actstore_query *query,
                           actstore_result **out, actstore_error **error);
    void (*print)(const struct invocation *invocation, const actstore_result *result);
};

static void explain(const actstore_result *result)
{
    int32_t source = actstore_result_source(result);
    cli_note("answered by %s (%s): %s",
             source == ACTSTORE_VIEW      ? "the view"
             : source == ACTSTORE_PRIMARY ? "the primary"
                                          : "the view and the primary",
             actstore_result_reason(result), actstore_result_explanation(result));
    cli_note("queries: view %" PRIu64 ", primary %" PRIu64 "; %.2f RU",
             actstore_result_queries(result, ACTSTORE_VIEW),
             actstore_result_queries(result, ACTSTORE_PRIMARY), actstore_result_charge(result));
}

static void mention_next_page(const struct invocation *invocation, const actstore_result *result)
{
    const char *cursor = actstore_result_cursor(result);
    if (cursor) {
        cli_note("more records %s; for the next page, %s --cursor %s",
                 actstore_result_more(result) == ACTSTORE_MORE_YES ? "exist" : "may exist",
                 cli_option(invocation, "skip") ? "replace --skip with" : "use", cursor);
    }
}

static void print_list(const struct invocation *invocation, const actstore_result *result)
{
    if (!cli_option(invocation, "docs")) {
        table_print(result);
        return;
    }
    size_t length = 0;
    const char *record = NULL;
    for (size_t i = 0; (record = actstore_result_item(result, i, &length)); i++) {
        output_json_for_reading(record, length);
    }
}

static void print_count(const struct invocation *invocation, const actstore_result *result)
{
    (void)invocation;
    printf("%" PRIu64 "\n", actstore_result_count(result));
}

static void present(const struct invocation *invocation, struct question question,
                    const actstore_result *result)
{
    if (cli_option(invocation, "json")) {
        size_t length = 0;
        const char *json = actstore_result_json(result, &length);
        output_json(json, length);
    } else {
        question.print(invocation, result);
    }
    if (!output_flush()) {
        return;
    }
    mention_next_page(invocation, result);
    if (cli_option(invocation, "explain")) {
        explain(result);
    }
}

static int answer(const struct invocation *invocation, struct question question)
{
    actstore_query *query = NULL;
    actstore_store *store = NULL;
    actstore_result *result = NULL;
    int status = cli_query(invocation, &query);
    if (status == EXIT_SUCCESS) {
        status = cli_open(invocation, &store);
    }
    if (status == EXIT_SUCCESS) {
        actstore_error *error = NULL;
        question.ask(store, query, &result, &error);
        status = cli_report_arguments(error);
    }
    bool is_empty = result && actstore_result_count(result) == 0;
    char *suggestion = is_empty ? cli_suggest_name(invocation, store, query) : NULL;
    actstore_close(store);
    if (result) {
        present(invocation, question, result);
    }
    if (suggestion) {
        cli_note("nothing matches that name; did you mean --name '%s'?", suggestion);
    }
    free(suggestion);
    actstore_result_free(result);
    actstore_query_free(query);
    return status;
}

static int run_list(const struct invocation *invocation)
{
    return answer(invocation, (struct question){actstore_list, print_list});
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
    .options = {{NAME_OPTION},
                {STATUS_OPTION},
                {SINCE_OPTION},
                {UPTO_OPTION},
                {SKIP_OPTION},
                {"limit", "N", "at most N: 30 by default, and 0 means the maximum, 200"},
                {"cursor", "CURSOR", "go on after the page that gave this cursor"},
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
    .options = {{NAME_OPTION},
                {STATUS_OPTION},
                {SINCE_OPTION},
                {UPTO_OPTION},
                {SKIP_OPTION},
                {"json", NULL, "print {\"activations\":N}"},
                {EXPLAIN_OPTION}},
    .run = run_count,
};
