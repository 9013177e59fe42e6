/* What follows the answer to any question, and how a long answer is taken a batch at a time. */
#include "cli/cli.h"
#include "cli/output.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    MOST_ATTEMPTS = 3 /* for each batch; the library has already retried within each */
};

/* What the results of one command add up to, for --explain. Zero-initialised is nothing. */
struct expense {
    int32_t source;
    uint64_t view_queries;
    uint64_t primary_queries;
    double charge;
};

static void expense_add(struct expense *expense, const actstore_result *result)
{
    expense->source |= actstore_result_source(result);
    expense->view_queries += actstore_result_queries(result, ACTSTORE_VIEW);
    expense->primary_queries += actstore_result_queries(result, ACTSTORE_PRIMARY);
    expense->charge += actstore_result_charge(result);
}

static void explain(const actstore_result *result, struct expense expense)
{
    expense_add(&expense, result);
    cli_note("answered by %s (%s): %s",
             expense.source == ACTSTORE_VIEW      ? "the view"
             : expense.source == ACTSTORE_PRIMARY ? "the primary"
                                                  : "the view and the primary",
             actstore_result_reason(result), actstore_result_explanation(result));
    cli_note("queries: view %" PRIu64 ", primary %" PRIu64 "; %.2f RU", expense.view_queries,
             expense.primary_queries, expense.charge);
}

/* A cursor begins with the start of the last record that was examined. */
static void mention_rest(const struct invocation *invocation, const actstore_result *result)
{
    const char *cursor = actstore_result_cursor(result);
    const char *how = cli_option(invocation, "skip") ? "replace --skip with" : "use";
    int32_t more = actstore_result_more(result);
    char time[TIME_TEXT_SIZE];
    if (more == ACTSTORE_MORE_UNFINISHED && cursor) {
        cli_note("the search is unfinished: it used up its budget at %s; for the older records, "
                 "%s --cursor %s",
                 format_local_time(strtoll(cursor, NULL, 10), time), how, cursor);
    } else if (more == ACTSTORE_MORE_UNFINISHED) {
        cli_note(
            "the search is unfinished: it met its budget or a limit, so records may be missing");
    } else if (cursor) {
        cli_note("more records %s; for the next page, %s --cursor %s",
                 more == ACTSTORE_MORE_YES ? "exist" : "may exist", how, cursor);
    }
}

static int conclude(const struct invocation *invocation, const actstore_result *result,
                    struct expense earlier)
{
    if (!output_flush()) {
        return EXIT_SUCCESS; /* output_finish has the last word */
    }
    mention_rest(invocation, result);
    if (cli_option(invocation, "explain")) {
        explain(result, earlier);
    }
    return actstore_result_more(result) == ACTSTORE_MORE_UNFINISHED ? EXIT_UNFINISHED
                                                                    : EXIT_SUCCESS;
}

int cli_conclude(const struct invocation *invocation, const actstore_result *result)
{
    return conclude(invocation, result, (struct expense){0});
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

int cli_drain(const struct invocation *invocation, actstore_stream *stream,
              void (*print)(const actstore_result *batch, bool is_last, void *user), void *user)
{
    struct expense expense = {0};
    for (bool more = true; more;) {
        actstore_result *batch = NULL;
        actstore_error *error = fetch_batch(stream, &batch);
        if (error) {
            cli_report(error);
            return cli_fail("the %s is incomplete", invocation->command->name);
        }
        bool is_last = actstore_result_more(batch) == ACTSTORE_MORE_NO;
        if (is_last || actstore_result_count(batch) > 0) {
            if (is_last || isatty(STDOUT_FILENO)) {
                cli_end_progress();
            }
            print(batch, is_last, user);
        }
        if (is_last) {
            conclude(invocation, batch, expense);
        }
        expense_add(&expense, batch);
        more = output_flush() && !is_last;
        actstore_result_free(batch);
    }
    return EXIT_SUCCESS;
}
