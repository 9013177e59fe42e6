/* actstore purge. It catches no signal: it may end at any point, and the next run finishes it. */
#include "cli/cli.h"
#include "cli/output.h"
#include "cli/values.h"

#include <inttypes.h>

static void print_report(const struct invocation *invocation, struct span report)
{
    bool erased = cli_option(invocation, "yes");
    printf("%s namespace '%s':\n", erased ? "Erased" : "Would erase", invocation->operands[0]);
    printf("  primary  %" PRId64 " records, %" PRId64 " tombstones, %" PRId64 " parts\n",
           value_count(report, "records"), value_count(report, "tombstones"),
           value_count(report, "parts"));
    printf("  view     %" PRId64 " documents\n", value_count(report, "copies"));
    if (cli_option(invocation, "archive")) {
        printf("  archive  %" PRId64 " lines in %" PRId64 " files\n",
               value_count(report, "archived"), value_count(report, "archive_files"));
    } else {
        printf("  archive  not searched; name one with --archive\n");
    }
    if (!erased) {
        printf("Nothing was changed. Add --yes to erase this for good.\n");
    }
}

static int run_purge(const struct invocation *invocation)
{
    actstore_store *store = NULL;
    int status = cli_open(invocation, &store);
    if (status != EXIT_SUCCESS) {
        return status;
    }
    cli_note("using %s", actstore_location(store));
    actstore_result *result = NULL;
    actstore_error *error = NULL;
    actstore_purge(store, invocation->operands[0], cli_option(invocation, "archive"),
                   cli_option(invocation, "yes") ? ACTSTORE_PURGE_ERASE : 0, &result, &error);
    actstore_close(store);
    if (error || cli_option(invocation, "json")) {
        return cli_print_outcome(result, error);
    }
    struct span report = value_of_result(result);
    print_report(invocation, report);
    actstore_result_free(result);
    return EXIT_SUCCESS;
}

const struct command purge_command = {
    .name = "purge",
    .synopsis = "NS [--yes] [--archive DEST] [--json]",
    .summary = "Erase a namespace for good",
    .details =
        "Without --yes it only says what it would erase. Stop whatever writes the namespace\n"
        "first. If a purge is interrupted, run it again. It slows down when Cosmos DB\n"
        "throttles, and -X persist.max_ru=N bounds what it spends each second.",
    .min_operands = 1,
    .max_operands = 1,
    .needs_existing_store = true,
    .is_service = true,
    .options = {{"yes", NULL, "erase it"},
                {"archive", "DEST", "also from this archive, as given to persist"},
                {"json", NULL, "print the counts as JSON"}},
    .run = run_purge,
};
