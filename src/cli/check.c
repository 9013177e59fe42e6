/* actstore check. */
#include "cli/cli.h"
#include "cli/output.h"
#include "cli/values.h"

#include <inttypes.h>

static void print_examples(struct span report)
{
    struct json_cursor examples = value_elements(report, "examples");
    while (json_next_element(&examples)) {
        struct span example = json_take(&examples);
        value_print(json_member(example, "flaw"));
        fputs(": ", stdout);
        value_print(json_member(example, "namespace"));
        putchar(' ');
        value_print(json_member(example, "activationId"));
        putchar('\n');
    }
}

static void print_report(const actstore_result *result, struct span report)
{
    char since[TIME_TEXT_SIZE];
    format_local_time(value_count(report, "since"), since);
    if (!value_is_true(report, "trusted")) {
        if (value_count(report, "since")) {
            printf("Nothing was compared, because readers trust the view only from %s on.\n",
                   since);
        } else {
            printf("Nothing was compared, because readers do not trust the view: %s.\n",
                   actstore_result_explanation(result));
        }
        return;
    }
    print_examples(report);
    printf("Records compared, started or written since %s: %" PRId64 "\n", since,
           value_count(report, "records"));
    if (value_count(report, "paused") || value_count(report, "too_new")) {
        printf("Left out: %" PRId64 " written while their namespace was paused, %" PRId64
               " past the watermark\n",
               value_count(report, "paused"), value_count(report, "too_new"));
    }
    printf("In the view: %" PRId64 " missing, %" PRId64 " different, %" PRId64 " extra; %" PRId64
           " repaired\n",
           value_count(report, "missing"), value_count(report, "different"),
           value_count(report, "extra"), value_count(report, "repaired"));
}

static int present(const struct invocation *invocation, const actstore_result *result)
{
    struct span report = value_of_result(result);
    if (cli_option(invocation, "json")) {
        output_json(report.data, report.length);
    } else {
        print_report(result, report);
    }
    output_flush();
    if (actstore_result_count(result) > (uint64_t)value_count(report, "repaired")) {
        return cli_fail("the view differs from the primary; 'actstore check --repair' repairs it");
    }
    bool left_out = value_count(report, "paused") || value_count(report, "too_new");
    if (!value_is_true(report, "trusted") || (left_out && value_count(report, "records") == 0)) {
        return cli_fail("no record could be compared");
    }
    return EXIT_SUCCESS;
}

static int run_check(const struct invocation *invocation)
{
    actstore_store *store = NULL;
    int status = cli_open(invocation, &store);
    if (status != EXIT_SUCCESS) {
        return status;
    }
    actstore_result *result = NULL;
    actstore_error *error = NULL;
    actstore_check(store, cli_option(invocation, "repair") ? ACTSTORE_CHECK_REPAIR : 0, &result,
                   &error);
    actstore_close(store);
    status = error ? cli_report(error) : present(invocation, result);
    actstore_result_free(result);
    return status;
}

const struct command check_command = {
    .name = "check",
    .synopsis = "[--repair] [--json]",
    .summary = "Compare the view with the primary, wherever readers trust it",
    .details = "The exit status is 1 if differences remain, or if no record could be compared.",
    .needs_existing_store = true,
    .options = {{"repair", NULL, "make the view agree with the primary"},
                {"json", NULL, "print the report as JSON"}},
    .run = run_check,
};
