/* actstore persist. */
#include "cli/cli.h"
#include "cli/values.h"
#include "serve/metrics_endpoint.h"

#include <openssl/crypto.h>

/* The first signal drains, and the second cancels. */
static void await_end(actstore_store *store, const struct outcome *outcome)
{
    int heeded = 0;
    while (!outcome->ready) {
        if (heeded == cli_signal_count()) {
            cli_sleep_until(INT64_MAX);
        } else if (++heeded == 1) {
            cli_note("storing what is held, then stopping; another signal cancels");
            actstore_persist_stop(store);
        } else {
            actstore_cancel(store, 0);
        }
    }
}

static int persist(const struct invocation *invocation, actstore_store *store)
{
    uint32_t flags = cli_option(invocation, "until-idle") ? ACTSTORE_PERSIST_UNTIL_IDLE : 0;
    struct outcome outcome = {0};
    actstore_error *refusal = NULL;
    if (actstore_persist_async(store, cli_option(invocation, "from"), cli_option(invocation, "to"),
                               flags, cli_on_outcome, &outcome, NULL, &refusal) != ACTSTORE_OK) {
        return cli_report_arguments(refusal);
    }
    await_end(store, &outcome);
    struct span counts = {0};
    counts.data = outcome.result ? actstore_result_json(outcome.result, &counts.length) : NULL;
    bool failed = flags && value_integer(json_member(counts, "lost"), 0) > 0;
    int status = cli_print_outcome(outcome.result, outcome.error);
    return failed ? cli_fail("records were lost before this run could read them") : status;
}

static int run_persist(const struct invocation *invocation)
{
    if (!cli_option(invocation, "from") || !cli_option(invocation, "to")) {
        return cli_usage("both --from and --to are needed");
    }
    /* A thread that waits for a silent broker may still be inside OpenSSL when the program ends. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    cli_limit_stop();
    cli_catch_signals();
    actstore_store *store = NULL;
    struct metrics_endpoint *metrics = NULL;
    int status = cli_open(invocation, &store);
    /* Any sink but an archive keeps its position in the view. */
    bool uses_view = !span_starts_with(span_of(cli_option(invocation, "to")), "archive:");
    struct readiness readiness = {
        .store = store, .probe_flags = uses_view ? ACTSTORE_PROBE_VIEW : 0, .log = cli_log};
    status = status ? status : cli_serve_metrics(invocation, &readiness, NULL, &metrics);
    status = status || !metrics ? status : cli_report(readiness_start(&readiness));
    status = status ? status : persist(invocation, store);
    metrics_endpoint_stop(metrics);
    readiness_stop(&readiness);
    if (cli_signal_count() > 0) {
        actstore_cancel(store, 0); /* so that closing waits for nothing more */
    }
    actstore_close(store);
    return status;
}

const struct command persist_command = {
    .name = "persist",
    .synopsis = "--from SOURCE --to SINK [OPTION]...",
    .summary = "Copy records from the change feed or Kafka to a container or an archive",
    .details = "Runs until SIGINT or SIGTERM, then stores what it holds and prints its counts.\n"
               "A second signal cancels; nothing is lost, and the next run repeats some work.",
    .needs_named_store = true,
    .is_service = true,
    .options = {{"from", "SOURCE", "changes, or kafka://BROKERS/TOPIC"},
                {"to", "SINK", "view, primary, both, archive:DIR or archive:https://..."},
                {"until-idle", NULL,
                 "finish once the source has nothing more; fail if it lost any"},
                {METRICS_OPTION}},
    .run = run_persist,
};
