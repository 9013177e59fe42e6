/* actstore poll. */
#include "base/backoff.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "cli/resume.h"
#include "cli/table.h"

#include <unistd.h>

enum {
    INTERVAL_MS = 2000,
    SAVE_EVERY_MS = 250,
    GRACE_MS = 5000 /* for a batch that is unanswered when --exit is due */
};

struct poller {
    actstore_store *store;
    actstore_stream *stream;
    const char *resume_path;
    bool as_json;
    int64_t exit_tick;
    int64_t failures; /* of the batches since the last that was answered */
    bool output_closed;
};

static bool told_to_stop(const struct poller *poller)
{
    return cli_signal_count() > 0 || poller->output_closed;
}

static int save_cursor(const struct poller *poller)
{
    if (!poller->resume_path) {
        return EXIT_SUCCESS;
    }
    const char *token = NULL;
    actstore_error *error = NULL;
    actstore_stream_token(poller->stream, &token, &error);
    return error ? cli_report(error) : resume_save(poller->resume_path, token);
}

static void fetch_batch(const struct poller *poller, struct outcome *outcome)
{
    actstore_error *refusal = NULL;
    if (actstore_stream_next_async(poller->stream, cli_on_outcome, outcome, NULL, &refusal)) {
        outcome->error = refusal;
        return;
    }
    int64_t now_tick = clock_tick();
    int64_t give_up_tick = max_i64(poller->exit_tick, now_tick) + GRACE_MS;
    while (!outcome->ready) {
        if (told_to_stop(poller) || clock_tick() >= give_up_tick) {
            actstore_cancel(poller->store, 0);
            give_up_tick = INT64_MAX;
        }
        cli_sleep_until(give_up_tick);
    }
}

static void print_batch(struct poller *poller, const actstore_result *batch)
{
    size_t length = 0;
    const char *record = NULL;
    for (size_t i = 0; (record = actstore_result_item(batch, i, &length)); i++) {
        if (poller->as_json) {
            output_json(record, length);
        } else {
            table_print_with_logs((struct span){record, length});
        }
    }
    poller->output_closed = !output_flush();
}

/* A long round saves the cursor as it goes. `status` is set if that fails. */
static actstore_error *print_round(struct poller *poller, int *status)
{
    int64_t saved_tick = clock_tick();
    for (bool more = true; more && !told_to_stop(poller) && *status == EXIT_SUCCESS;) {
        if (clock_tick() - saved_tick >= SAVE_EVERY_MS) {
            saved_tick = clock_tick();
            *status = save_cursor(poller);
        }
        struct outcome outcome = {0};
        fetch_batch(poller, &outcome);
        if (outcome.error) {
            return outcome.error;
        }
        if (poller->failures > 0) {
            cli_note("the store answers again");
            poller->failures = 0;
        }
        print_batch(poller, outcome.result);
        more = actstore_result_more(outcome.result) != ACTSTORE_MORE_NO;
        actstore_result_free(outcome.result);
    }
    return NULL;
}

/* The usual interval, which doubles with each failure after the first. */
static int64_t pause_ms(const struct poller *poller)
{
    const struct backoff backoff = {.first_ms = INTERVAL_MS, .longest_ms = 30 * SECOND_MS};
    return backoff_ms(backoff, max_i64(poller->failures - 1, 0));
}

/* Decides whether polling can go on after `error`, which it frees. */
static int handle_error(struct poller *poller, actstore_error *error, bool is_last_round)
{
    if (actstore_error_status(error) == ACTSTORE_CANCELLED) {
        actstore_error_free(error);
        return told_to_stop(poller) ? EXIT_SUCCESS : cli_fail("the store did not answer in time");
    }
    if (is_last_round || !actstore_error_retriable(error)) {
        return cli_report(error);
    }
    poller->failures++;
    cli_note("%s; trying again in %d s", actstore_error_message(error),
             (int)(pause_ms(poller) / SECOND_MS));
    actstore_error_free(error);
    return EXIT_SUCCESS;
}

/* Watches standard output too, so that `poll | head` ends without waiting for another record. */
static void sleep_until_next_round(struct poller *poller)
{
    int64_t until_tick = min_i64(clock_tick() + pause_ms(poller), poller->exit_tick);
    while (!told_to_stop(poller) && clock_tick() < until_tick) {
        poller->output_closed = cli_await(STDOUT_FILENO, 0, until_tick);
    }
}

static int follow(struct poller *poller)
{
    int status = save_cursor(poller);
    while (status == EXIT_SUCCESS && !told_to_stop(poller)) {
        bool is_last_round = clock_tick() >= poller->exit_tick;
        actstore_error *error = print_round(poller, &status);
        status = error ? handle_error(poller, error, is_last_round) : status;
        /* The cursor never moves past a record that was not written out. */
        if (!poller->output_closed && save_cursor(poller) != EXIT_SUCCESS) {
            return EXIT_FAILURE;
        }
        if (is_last_round || status != EXIT_SUCCESS) {
            break;
        }
        sleep_until_next_round(poller);
    }
    return status;
}

static int open_stream(struct poller *poller, const actstore_query *query)
{
    char *token = NULL;
    actstore_error *error = NULL;
    int status = poller->resume_path ? resume_load(poller->resume_path, &token) : EXIT_SUCCESS;
    if (status == EXIT_SUCCESS &&
        actstore_follow(poller->store, query, token, &poller->stream, &error)) {
        status = cli_fail("%s%s%s", token ? poller->resume_path : "", token ? ": " : "",
                          actstore_error_message(error));
    }
    actstore_error_free(error);
    free(token);
    return status;
}

static int run_poll(const struct invocation *invocation)
{
    struct poller poller = {.resume_path = cli_option(invocation, "resume"),
                            .as_json = cli_option(invocation, "json")};
    int64_t seconds = INT64_MAX / 2000; /* never, with room to add to it */
    actstore_query *query = NULL;
    cli_catch_signals();
    int status = cli_number(invocation, "exit", INT32_MAX, &seconds);
    poller.exit_tick = clock_tick() + seconds * 1000;
    status = status ? status : cli_query(invocation, invocation->operands[0], &query);
    status = status ? status : cli_open(invocation, &poller.store);
    status = status ? status : open_stream(&poller, query);
    status = status ? status : follow(&poller);
    actstore_stream_free(poller.stream);
    actstore_close(poller.store);
    actstore_query_free(query);
    return status;
}

const struct command poll_command = {
    .name = "poll",
    .synopsis = "NS [OPTION]...",
    .summary = "Print each record of a namespace once, as it arrives",
    .details = "Asks every 2 seconds, outlasts outages, and ends on SIGINT or SIGTERM.\n" TIME_HELP,
    .min_operands = 1,
    .max_operands = 1,
    .is_service = true,
    .options = {FILTER_OPTIONS,
                {"since", "T", "begin with the stored records that started at T or later"},
                {"json", NULL, "print whole records, one a line"},
                {"exit", "SECONDS", "end after this long; 0 asks once"},
                {"resume", "FILE",
                 "keep the place in FILE, and go on from it in place of --since"}},
    .run = run_poll,
};
