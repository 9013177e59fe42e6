/* What the commands of the actstore program share. */
#pragma once

#include "base/clock.h"

#include <actstore/actstore.h>

#include <stdbool.h>
#include <stdlib.h>

/* Functions that return int return an exit status: these, EXIT_SUCCESS or EXIT_FAILURE. */
enum {
    EXIT_USAGE = 2,
    EXIT_UNFINISHED = 3 /* a search used up its budget */
};

enum {
    MAX_COMMAND_OPTIONS = 20
};

struct command_option {
    const char *name;     /* without the dashes */
    const char *argument; /* its name in the help, or NULL for a flag */
    const char *help;
};

struct invocation;
struct http_metrics;
struct metrics_endpoint;
struct readiness;

/* A command is one such object, declared below and listed in commands.c. */
struct command {
    const char *name;
    const char *synopsis; /* what follows the name */
    const char *summary;
    const char *details; /* lines for its --help, or NULL */
    int min_operands;
    int max_operands;
    bool needs_existing_store; /* a missing SQLite file is an error, and is not created */
    bool needs_named_store;    /* likewise, unless the user named the file; it logs its store */
    bool is_service;           /* messages carry the time, and include the library's notices */
    bool fails_fast;           /* the setting "outage" is "fail", unless the user says otherwise */
    struct command_option options[MAX_COMMAND_OPTIONS + 1]; /* up to the first without a name */
    int (*run)(const struct invocation *invocation);
};

struct invocation {
    const struct command *command;
    actstore_config *config; /* the environment, then -X */
    bool store_is_named;     /* one of them gave "connection" */
    char **operands;         /* followed by NULL, like argv */
    int operand_count;
    const char *values[MAX_COMMAND_OPTIONS];
};

extern const struct command advise_command;
extern const struct command check_command;
extern const struct command count_command;
extern const struct command delete_command;
extern const struct command doctor_command;
extern const struct command export_command;
extern const struct command get_command;
extern const struct command init_command;
extern const struct command list_command;
extern const struct command logs_command;
extern const struct command persist_command;
extern const struct command poll_command;
extern const struct command purge_command;
extern const struct command put_command;
extern const struct command result_command;
extern const struct command serve_command;
extern const struct command status_command;
extern const struct command stats_command;
extern const struct command tree_command;

/* Every command in the order of the help, then NULL. */
extern const struct command *const commands[];

/* ---- arguments.c ---- */

/* Leaves `command` NULL if there is nothing to run, as after --help. The caller frees `config`. */
int cli_parse(int argc, char **argv, struct invocation *out);
/* Changes a setting, as -X does. */
int cli_set(const struct invocation *invocation, const char *key, const char *value);
/* The option's last value, "" for a flag, or NULL if it was not given. */
const char *cli_option(const struct invocation *invocation, const char *name);
/* Reads an option as a whole number from 0 to `most`. Leaves *out alone if it was not given. */
int cli_number(const struct invocation *invocation, const char *name, int64_t most, int64_t *out);

/* ---- help.c ---- */

void cli_print_help(const struct command *command); /* NULL for the program's */
void cli_print_settings(void);

/* ---- store.c. Each reports its own failure. ---- */

/* The caller closes *out with actstore_close. */
int cli_open(const struct invocation *invocation, actstore_store **out);
/* Starts a metrics endpoint if METRICS_OPTION was given, and otherwise leaves *out NULL. */
int cli_serve_metrics(const struct invocation *invocation, const struct readiness *readiness,
                      const struct http_metrics *http, struct metrics_endpoint **out);
/* Prints the result's JSON or reports the error, as cli_report_arguments does. Frees both. */
int cli_print_outcome(actstore_result *result, actstore_error *error);

#define METRICS_OPTION                                                                             \
    "metrics", "HOST:PORT", "serve /metrics, /ready and /ping, without authentication"

/* ---- query.c ---- */

/* A query for `ns`, or for all namespaces if that is NULL, narrowed by the options that were given.
 * It shows a search's progress, and reports its own failure. */
int cli_query(const struct invocation *invocation, const char *ns, actstore_query **out);
/* Whether any of the options that cli_query reads was given. */
bool cli_has_filter(const struct invocation *invocation);
/* For a query that found nothing: lists once more, and returns what --name may have meant, or NULL.
 * The caller frees it. It changes the query. */
char *cli_suggest_name(const struct invocation *invocation, actstore_store *store,
                       actstore_query *query);

/* Entries of `options` for what cli_query reads. */
#define NAME_OPTION "name", "NAME", "only this action: action, package/action, or a table's entity"
#define STATUS_OPTION                                                                              \
    "status", "STATUS", "success, failure, application_error, developer_error or internal_error"
#define PACKAGE_OPTION "package", "PACKAGE", "only the actions of this package"
#define CAUSE_OPTION "cause", "ID", "only the steps of this sequence or conductor"
#define GREP_OPTION "grep", "TEXT", "only those with this text in their logs or result"
#define FILTER_OPTIONS                                                                             \
    {NAME_OPTION}, {PACKAGE_OPTION}, {STATUS_OPTION}, {CAUSE_OPTION},                              \
    {                                                                                              \
        GREP_OPTION                                                                                \
    }
#define CURSOR_OPTION "cursor", "CURSOR", "go on after the answer that gave this cursor"
#define EXPLAIN_OPTION "explain", NULL, "say who answered, why, and at what cost"
#define SINCE_OPTION "since", "T", "only those that started at T or later"
#define UPTO_OPTION "upto", "T", "only those that started at T or earlier"
#define SKIP_OPTION "skip", "N", "leave out the newest N"
#define TIME_HELP                                                                                  \
    "T is epoch milliseconds, ISO-8601 with a zone, a local time as a table prints it,\n"          \
    "or an age such as 15m or 2h30m."

/* ---- answers.c ---- */

/* Follows the output of an answer: says where the next page begins, whether a search was
 * unfinished, and what --explain asks for. */
int cli_conclude(const struct invocation *invocation, const actstore_result *result);
/* Passes each batch to `print`, until the last or until the output is closed. */
int cli_drain(const struct invocation *invocation, actstore_stream *stream,
              void (*print)(const actstore_result *batch, bool is_last, void *user), void *user);

/* ---- report.c. Lines on standard error, from any thread, with control characters escaped. ---- */

#define CLI_PRINTF __attribute__((format(printf, 1, 2)))

void cli_note(const char *format, ...) CLI_PRINTF;
void cli_warn(const char *format, ...) CLI_PRINTF;
int cli_fail(const char *format, ...) CLI_PRINTF;  /* returns EXIT_FAILURE */
int cli_usage(const char *format, ...) CLI_PRINTF; /* returns EXIT_USAGE */
/* Reports and frees `error`. NULL gives EXIT_SUCCESS. */
int cli_report(actstore_error *error);
/* The same for a call that was given the user's arguments, so that an invalid one is usage. */
int cli_report_arguments(actstore_error *error);
/* For a call that reads only the command line: any failure but lack of memory is wrong usage. */
int cli_report_usage(actstore_error *error);
/* A line that the next message replaces. Shown on a terminal only. */
void cli_progress(const char *format, ...) CLI_PRINTF;
/* Takes that line away, before results go to the same terminal. */
void cli_end_progress(void);
/* Sets how messages look for `command`. Call it before any thread starts. */
void cli_report_as(const struct command *command);
/* Likewise. `format` is "text" or "json", and `origin` says who gave it. */
int cli_report_in(const char *format, const char *origin);
bool cli_reports_json(void);
void cli_log(int32_t level, const char *message, void *user); /* an actstore_log_fn */

/* ---- signals.c ---- */

/* From now on SIGINT and SIGTERM are counted, and the third ends the process. */
void cli_catch_signals(void);
/* Makes the process fail and end 10 s after the first of them, and 1 s after the second, whatever
 * its threads wait for. Call it before cli_catch_signals. */
void cli_limit_stop(void);
int cli_signal_count(void);
/* Sleeps until a signal, cli_on_outcome or `until_tick` of clock_tick, which may be INT64_MAX. It
 * may return early, so check the reason in a loop. For the main thread, after cli_catch_signals. */
void cli_sleep_until(int64_t until_tick);
/* The same, but also ends, returning true, when poll() reports on `descriptor`. */
bool cli_await(int descriptor, short events, int64_t until_tick);

/* Where an operation leaves its outcome, so that the main thread can heed signals meanwhile. */
struct outcome {
    actstore_result *result;
    actstore_error *error;
    _Atomic bool ready;
};

/* An actstore_callback whose `user` is a struct outcome. It wakes cli_sleep_until. */
void cli_on_outcome(actstore_status status, actstore_result *result, actstore_error *error,
                    void *user);
