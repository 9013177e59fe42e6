/* actstore doctor. */
#include "cli/cli.h"
#include "cli/doctor/estimate.h"
#include "cli/output.h"
#include "cli/values.h"

#include <errno.h>
#include <inttypes.h>

enum {
    DEFAULT_POLLERS = 20,
    MOST_POLLERS = 1000000,
    NAME_WIDTH = 11
};

static const struct deployment_plan plans[] = {
    {"OpenWhisk alone", SETUP_OPENWHISK, 0, false},
    {"Local view, 1 reader", SETUP_LOCAL_VIEW, 1, false},
    {"Local view, 2 readers", SETUP_LOCAL_VIEW, 2, false},
    {"Persister", SETUP_PERSISTER, 0, false},
    {"Persister, copying all", SETUP_PERSISTER, 0, true},
    {"Direct writes", SETUP_DIRECT_WRITES, 0, false},
    {"Direct writes, copying all", SETUP_DIRECT_WRITES, 0, true}};

static void print_checks(struct span checks)
{
    struct json_cursor cursor = json_cursor_of(checks);
    for (json_enter(&cursor, '['); json_next_element(&cursor);) {
        struct span check = json_take(&cursor);
        struct span name = json_inside(json_member(check, "name"));
        struct span advice = json_member(check, "advice");
        value_print(json_member(check, "verdict"));
        printf("  %-*.*s  ", NAME_WIDTH, (int)name.length, name.data);
        value_print(json_member(check, "finding"));
        if (advice.data) {
            printf("\n%*s", (int)strlen("pass  ") + NAME_WIDTH + 2, "");
            value_print(advice);
        }
        putchar('\n');
    }
}

static void print_estimates(const struct workload *load)
{
    printf("\nEstimates for %.0f poller%s, %.1f records a second and %.1f GB in %.0f region%s, at "
           "US list prices:\n\n%-26s %8s  %18s  %27s\n%-26s %8s  %9s %8s  %15s %11s\n",
           load->pollers, load->pollers == 1 ? "" : "s", load->records_per_s, load->stored_gb,
           load->regions, load->regions == 1 ? "" : "s", "", "RU/s", "RU/s to provision",
           "Dollars a month", "", "consumed", "primary", "view", "provisioned", "serverless");
    double before = estimate_of(load, plans[0]).dollars;
    for (size_t i = 0; i < COUNT_OF(plans); i++) {
        struct estimate estimate = estimate_of(load, plans[i]);
        char view[32] = "-";
        char change[32] = "";
        if (estimate.view_ru_per_s > 0) {
            snprintf(view, sizeof view, "%.0f", estimate.view_ru_per_s);
        }
        if (i > 0) {
            snprintf(change, sizeof change, "%+.0f%%", 100 * (estimate.dollars / before - 1));
        }
        printf("%-26s %8.0f  %9.0f %8s  %9.0f %5s %11.0f\n", plans[i].name,
               estimate.consumed_ru_per_s, estimate.primary_ru_per_s, view, estimate.dollars,
               change, estimate.serverless_dollars);
    }
    puts("\nA poller is one `wsk activation poll` at a time; give your own number with --pollers.\n"
         "A view in Cosmos DB copies all records only if the busy namespaces are polled.");
}

static void append_estimates(struct buffer *out, const struct workload *load)
{
    for (size_t i = 0; i < COUNT_OF(plans); i++) {
        struct estimate estimate = estimate_of(load, plans[i]);
        buffer_printf(out,
                      "%s{\"deployment\":\"%s\",\"consumed_ru_per_s\":%.0f,"
                      "\"primary_ru_per_s\":%.0f,\"view_ru_per_s\":%.0f,\"dollars\":%.2f,"
                      "\"serverless_dollars\":%.2f}",
                      i ? "," : "", plans[i].name, estimate.consumed_ru_per_s,
                      estimate.primary_ru_per_s, estimate.view_ru_per_s, estimate.dollars,
                      estimate.serverless_dollars);
    }
}

/* `load` is NULL if there is nothing to estimate from. */
static int print_json(struct span checks, struct span measured, const struct workload *load)
{
    struct buffer json = {0};
    buffer_printf(&json, "{\"checks\":%.*s,\"measured\":%.*s,\"estimates\":[", (int)checks.length,
                  checks.data, (int)measured.length, measured.data);
    if (load) {
        append_estimates(&json, load);
    }
    buffer_append_text(&json, "]}");
    int status = json.failed ? cli_fail("out of memory") : EXIT_SUCCESS;
    if (!json.failed) {
        output_json_for_reading(json.data, json.length);
    }
    buffer_free(&json);
    return status;
}

/* A check that failed has left its measurements out, so nothing is estimated then. */
static int present(const struct invocation *invocation, struct span report, uint64_t failures,
                   int64_t pollers)
{
    struct span checks = json_member(report, "checks");
    struct span measured = json_member(report, "measured");
    struct workload load = workload_read(measured, (double)pollers);
    bool estimates = failures == 0 && load.records_per_s > 0 && load.record_kb > 0;
    int status = EXIT_SUCCESS;
    if (cli_option(invocation, "json")) {
        status = print_json(checks, measured, estimates ? &load : NULL);
    } else {
        print_checks(checks);
        if (estimates) {
            print_estimates(&load);
        }
    }
    output_flush();
    return failures
               ? cli_fail("%" PRIu64 " check%s failed, and any that depend on %s were left out",
                          failures, failures == 1 ? "" : "s", failures == 1 ? "it" : "them")
               : status;
}

/* A signal cancels, which still removes the scratch containers. */
static void examine(const struct invocation *invocation, actstore_store *store,
                    struct outcome *outcome)
{
    uint32_t flags = (cli_option(invocation, "write") ? ACTSTORE_DOCTOR_WRITE : 0) |
                     (cli_option(invocation, "record") ? ACTSTORE_DOCTOR_RECORD : 0);
    actstore_error *refusal = NULL;
    if (actstore_doctor_async(store, flags, cli_on_outcome, outcome, NULL, &refusal)) {
        outcome->error = refusal;
        return;
    }
    for (bool cancelled = false; !outcome->ready;) {
        if (!cancelled && cli_signal_count() > 0) {
            cli_note("stopping%s", flags & ACTSTORE_DOCTOR_WRITE
                                       ? ", once the scratch containers have been removed"
                                       : "");
            actstore_cancel(store, 0);
            cancelled = true;
        }
        cli_sleep_until(INT64_MAX);
    }
}

static int save_record(FILE *file, const char *path, struct span record)
{
    bool written = record.data && fwrite(record.data, 1, record.length, file) == record.length &&
                   fputc('\n', file) != EOF;
    if (fclose(file) != 0 || (record.data && !written)) {
        return cli_fail("cannot write %s: %s", path, strerror(errno));
    }
    return EXIT_SUCCESS;
}

static int run_doctor(const struct invocation *invocation)
{
    const char *path = cli_option(invocation, "record");
    int64_t pollers = DEFAULT_POLLERS;
    actstore_store *store = NULL;
    if (!invocation->store_is_named) {
        return cli_usage("set ACTSTORE_CONNECTION to the Cosmos DB account's connection string");
    }
    cli_catch_signals();
    int status = cli_number(invocation, "pollers", MOST_POLLERS, &pollers);
    status = status ? status : cli_open(invocation, &store);
    FILE *file = path && !status ? fopen(path, "we") : NULL;
    if (status || (path && !file)) {
        status = status ? status : cli_fail("cannot write %s: %s", path, strerror(errno));
        actstore_close(store);
        return status;
    }
    struct outcome outcome = {0};
    examine(invocation, store, &outcome);
    actstore_close(store);

    struct span report = {0};
    report.data = outcome.result ? actstore_result_json(outcome.result, &report.length) : NULL;
    int saved = file ? save_record(file, path, json_member(report, "record")) : EXIT_SUCCESS;
    status = outcome.error
                 ? cli_report_arguments(outcome.error)
                 : present(invocation, report, actstore_result_count(outcome.result), pollers);
    actstore_result_free(outcome.result);
    return status ? status : saved;
}

const struct command doctor_command = {
    .name = "doctor",
    .synopsis = "[--pollers N] [--write] [--record FILE] [--json]",
    .summary = "Check that a Cosmos DB account works, and estimate each deployment's cost",
    .details = "Needs only a read key, and no init. The exit status is 1 if a check fails.",
    .needs_existing_store = true,
    .options = {{"pollers", "N", "estimate for N pollers at a time; 20 by default"},
                {"write", NULL, "also test writes, in scratch containers that it removes"},
                {"record", "FILE", "save the exchanges, without credentials or tenants' data"},
                {"json", NULL, "print the report as JSON"}},
    .run = run_doctor,
};
