/* The commands about one record: get, logs, result, tree and delete. */
#include "cli/cli.h"
#include "cli/output.h"
#include "cli/tree.h"
#include "cli/values.h"

#include <unistd.h>

#define LAST_OPTION "last", NULL, "the newest record that the filters accept, in place of ID"
#define WAIT_OPTION "wait", "SECONDS", "wait this long for ID to be stored"
#define CHOICE_OPTIONS                                                                             \
    {LAST_OPTION}, FILTER_OPTIONS, {SINCE_OPTION}, {UPTO_OPTION},                                  \
    {                                                                                              \
        CURSOR_OPTION                                                                              \
    }

enum {
    ID_SIZE = 33
};

/* The record that a command is about. */
struct choice {
    const struct invocation *invocation;
    actstore_store *store;
    actstore_query *query;
    const char *id;
    char last_id[ID_SIZE];
    int64_t wait_s;
};

/* ---- Choosing ---- */

static int check_choice(const struct invocation *invocation, bool last_is_default)
{
    bool has_id = invocation->operand_count > 1;
    bool wants_last = cli_option(invocation, "last");
    if (has_id && (wants_last || cli_has_filter(invocation))) {
        return cli_usage("give an ID, or --last and filters, not both");
    }
    if (!has_id && cli_option(invocation, "wait")) {
        return cli_usage("--wait needs an ID");
    }
    return has_id || wants_last || last_is_default
               ? EXIT_SUCCESS
               : cli_usage("too few arguments; usage: actstore %s %s", invocation->command->name,
                           invocation->command->synopsis);
}

static int report_no_match(struct choice *choice, const actstore_result *newest)
{
    const struct invocation *invocation = choice->invocation;
    if (actstore_result_more(newest) == ACTSTORE_MORE_UNFINISHED) {
        return cli_conclude(invocation, newest);
    }
    char *suggestion = cli_suggest_name(invocation, choice->store, choice->query);
    cli_fail("there is no %sactivation in namespace '%s'",
             cli_has_filter(invocation) ? "such " : "", invocation->operands[0]);
    if (suggestion) {
        cli_note("did you mean --name '%s'?", suggestion);
    }
    free(suggestion);
    return EXIT_FAILURE;
}

static int find_last(struct choice *choice)
{
    actstore_result *newest = NULL;
    actstore_error *error = NULL;
    if (actstore_query_set(choice->query, "limit", "1", &error) == ACTSTORE_OK) {
        actstore_list(choice->store, choice->query, &newest, &error);
    }
    cli_end_progress();
    if (error) {
        return cli_report_arguments(error);
    }
    const actstore_summary *summary = actstore_result_summary(newest, 0);
    int status = summary ? EXIT_SUCCESS : report_no_match(choice, newest);
    if (summary) {
        snprintf(choice->last_id, sizeof choice->last_id, "%s", summary->id);
        choice->id = choice->last_id;
    }
    actstore_result_free(newest);
    return status;
}

/* Chooses the record, and then lets `show` print it. */
static int run_on_record(const struct invocation *invocation, bool last_is_default,
                         int (*show)(const struct choice *choice))
{
    struct choice choice = {.invocation = invocation,
                            .id = invocation->operand_count > 1 ? invocation->operands[1] : NULL};
    int status = check_choice(invocation, last_is_default);
    status = status ? status : cli_number(invocation, "wait", INT32_MAX, &choice.wait_s);
    if (status == EXIT_SUCCESS && choice.wait_s > 0) {
        /* The writer may have yet to create the file. */
        status = cli_set(invocation, "sqlite.must_exist", "false");
    }
    status = status ? status : cli_query(invocation, invocation->operands[0], &choice.query);
    status = status ? status : cli_open(invocation, &choice.store);
    status = status || choice.id ? status : find_last(&choice);
    status = status ? status : show(&choice);
    actstore_close(choice.store);
    actstore_query_free(choice.query);
    return status;
}

static int fetch(const struct choice *choice, int32_t part, actstore_result **out)
{
    actstore_error *error = NULL;
    actstore_get_within(choice->store, choice->invocation->operands[0], choice->id, part, 0,
                        choice->wait_s * SECOND_MS, out, &error);
    return cli_report_arguments(error);
}

/* Logs and results do not say whose they are. */
static void name_choice(const struct choice *choice, const actstore_result *record)
{
    const actstore_summary *summary = actstore_result_summary(record, 0);
    char time[TIME_TEXT_SIZE];
    if (choice->id == choice->last_id && isatty(STDERR_FILENO)) {
        cli_note("%s%s%s %s, started %s", summary->package_name,
                 summary->package_name[0] ? "/" : "", summary->name, summary->id,
                 format_local_time(summary->start_ms, time));
    }
}

/* ---- Showing ---- */

static int show_json(const struct choice *choice)
{
    int32_t part = cli_option(choice->invocation, "result") ? ACTSTORE_GET_RESULT
                   : cli_option(choice->invocation, "logs") ? ACTSTORE_GET_LOGS
                                                            : ACTSTORE_GET_RECORD;
    actstore_result *result = NULL;
    int status = fetch(choice, part, &result);
    return status ? status : cli_print_outcome(result, NULL);
}

static int show_logs(const struct choice *choice)
{
    actstore_result *result = NULL;
    int status = fetch(choice, ACTSTORE_GET_LOGS, &result);
    if (status == EXIT_SUCCESS) {
        name_choice(choice, result);
        struct json_cursor lines = value_elements(value_of_result(result), "logs");
        while (json_next_element(&lines)) {
            value_print(json_take(&lines));
            putchar('\n');
        }
    }
    actstore_result_free(result);
    return status;
}

static int show_result(const struct choice *choice)
{
    actstore_result *response = NULL;
    int status = fetch(choice, ACTSTORE_GET_RESULT, &response);
    if (status == EXIT_SUCCESS) {
        name_choice(choice, response);
        struct span result = json_member(value_of_result(response), "result");
        result = result.data ? result : span_of("{}");
        output_json_for_reading(result.data, result.length);
    }
    actstore_result_free(response);
    return status;
}

static int show_tree(const struct choice *choice)
{
    actstore_result *tree = NULL;
    actstore_error *error = NULL;
    actstore_tree(choice->store, choice->query, choice->id, &tree, &error);
    cli_end_progress();
    if (error) {
        return cli_report_arguments(error);
    }
    struct span json = value_of_result(tree);
    if (cli_option(choice->invocation, "json")) {
        output_json(json.data, json.length);
    } else {
        tree_print(json, choice->id);
    }
    int status = cli_conclude(choice->invocation, tree);
    actstore_result_free(tree);
    return status;
}

/* ---- The commands ---- */

static int run_get(const struct invocation *invocation)
{
    return cli_option(invocation, "result") && cli_option(invocation, "logs")
               ? cli_usage("give --result or --logs, not both")
               : run_on_record(invocation, false, show_json);
}

static int run_logs(const struct invocation *invocation)
{
    return run_on_record(invocation, true, show_logs);
}

static int run_result(const struct invocation *invocation)
{
    return run_on_record(invocation, true, show_result);
}

static int run_tree(const struct invocation *invocation)
{
    return run_on_record(invocation, false, show_tree);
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
    .synopsis = "NS (ID | --last) [OPTION]...",
    .summary = "Print one record as JSON",
    .details = TIME_HELP,
    .min_operands = 1,
    .max_operands = 2,
    .needs_existing_store = true,
    .options = {{"result", NULL, "print only its response"},
                {"logs", NULL, "print only its logs"},
                {WAIT_OPTION},
                CHOICE_OPTIONS},
    .run = run_get,
};

const struct command logs_command = {
    .name = "logs",
    .synopsis = "NS [ID | --last] [OPTION]...",
    .summary = "Print one record's logs as plain lines",
    .details = "Without ID it takes the newest record that the filters accept.\n" TIME_HELP,
    .min_operands = 1,
    .max_operands = 2,
    .needs_existing_store = true,
    .options = {{WAIT_OPTION}, CHOICE_OPTIONS},
    .run = run_logs,
};

const struct command result_command = {
    .name = "result",
    .synopsis = "NS [ID | --last] [OPTION]...",
    .summary = "Print what one activation returned, as JSON",
    .details = "Without ID it takes the newest record that the filters accept.\n" TIME_HELP,
    .min_operands = 1,
    .max_operands = 2,
    .needs_existing_store = true,
    .options = {{WAIT_OPTION}, CHOICE_OPTIONS},
    .run = run_result,
};

const struct command tree_command = {
    .name = "tree",
    .synopsis = "NS (ID | --last) [OPTION]...",
    .summary = "Show all that one trigger or sequence caused, from any of its records",
    .details = TIME_HELP,
    .min_operands = 1,
    .max_operands = 2,
    .needs_existing_store = true,
    .options = {{"json", NULL, "print the root's summary, with \"children\""},
                {EXPLAIN_OPTION},
                CHOICE_OPTIONS},
    .run = run_tree,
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
