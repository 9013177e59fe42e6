/* actstore status. */
#include "base/timestamp.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "cli/values.h"

#include <inttypes.h>

enum {
    MOST_NAMESPACES = 20
};

static bool says(struct span object, const char *name, const char *word)
{
    return span_is(json_inside(json_member(object, name)), word);
}

/* Prints the member as a duration between two texts, unless it is absent. */
static void print_duration(const char *before, struct span object, const char *name,
                           const char *after)
{
    char text[TIMESTAMP_SIZE];
    int64_t seconds = (value_count(object, name) + SECOND_MS - 1) / SECOND_MS;
    if (json_member(object, name).data) {
        printf("%s%s%s", before, format_duration(max_i64(seconds, 1) * SECOND_MS, text), after);
    }
}

/* Prints the heading, and a line for each element or else "none". */
static void print_section(const char *heading, struct span array, void (*print)(struct span))
{
    struct json_cursor cursor = json_cursor_of(array);
    size_t count = 0;
    printf("\n%s\n", heading);
    for (json_enter(&cursor, '['); json_next_element(&cursor); count++) {
        fputs("  ", stdout);
        print(json_take(&cursor));
        putchar('\n');
    }
    if (count == 0) {
        puts("  none");
    }
}

static void print_settings(struct span settings)
{
    struct json_cursor cursor = json_cursor_of(settings);
    struct span name;
    if (!json_enter(&cursor, '{')) {
        return;
    }
    fputs("Settings", stdout);
    while (json_next_member(&cursor, &name)) {
        struct span value = json_take(&cursor);
        if (json_begins(value, '"')) {
            printf(" %.*s=", (int)name.length, name.data);
            value_print(value);
        }
    }
    putchar('\n');
}

static void print_view(struct span view)
{
    printf("View     %s", value_is_true(view, "local") ? "local, " : "");
    if (value_is_true(view, "trusted")) {
        fputs("in use", stdout);
    } else {
        fputs("not in use (", stdout);
        value_print(json_member(view, "reason"));
        putchar(')');
    }
    print_duration(value_is_true(view, "local") ? "; it last read the feed "
                                                : "; its watermark is ",
                   view, "watermark_age_ms", value_is_true(view, "local") ? " ago" : " old");
    putchar('\n');
}

static void print_persister(struct span persister)
{
    value_print(json_member(persister, "source"));
    fputs(" to ", stdout);
    value_print(json_member(persister, "sink"));
    fputs(value_is_true(persister, "active") ? ": active" : ": not active", stdout);
    if (json_member(persister, "process").data) {
        fputs(value_is_true(persister, "active") ? " as " : ", last as ", stdout);
        value_print(json_member(persister, "process"));
    }
    if (json_member(persister, "offset").data) {
        printf(", at offset %" PRId64, value_count(persister, "offset"));
    }
    print_duration(", ", persister, "lag_ms", " behind");
    print_duration(", ", persister, "backfill_ms", " of older records to copy");
}

static void print_namespace(struct span ns)
{
    value_print(json_member(ns, "namespace"));
    if (says(ns, "state", "rerouted")) {
        printf(": rerouted over %" PRId64 " keys, as its partition was throttled or full",
               value_count(ns, "keys"));
    } else if (says(ns, "state", "behind")) {
        print_duration(": ", ns, "lag_ms", " behind, as some of its copies are waiting");
    } else {
        printf(": paused, as %s",
               says(ns, "why", "purge")      ? "its purge has not finished"
               : says(ns, "why", "overload") ? "its partition was throttled or full"
               : says(ns, "why", "unpolled") ? "nobody polls it"
                                             : "nobody has used it since an overload");
    }
}

/* There may be thousands that nobody polls, so those come last, and only while there is room. */
static void print_namespaces(struct span namespaces)
{
    size_t count = 0;
    puts("\nPaused, rerouted or behind");
    for (int unpolled = 0; unpolled <= 1; unpolled++) {
        struct json_cursor cursor = json_cursor_of(namespaces);
        for (json_enter(&cursor, '['); json_next_element(&cursor);) {
            struct span ns = json_take(&cursor);
            if (says(ns, "why", "unpolled") == unpolled && count++ < MOST_NAMESPACES) {
                fputs("  ", stdout);
                print_namespace(ns);
                putchar('\n');
            }
        }
    }
    if (count == 0) {
        puts("  none");
    } else if (count > MOST_NAMESPACES) {
        printf("  and %zu more; --json lists all\n", count - MOST_NAMESPACES);
    }
}

static void print_writer(struct span writer)
{
    printf("%7" PRId64 " records %9" PRId64 " KB  ", value_count(writer, "records"),
           (value_count(writer, "bytes") + 1023) / 1024);
    value_print(json_member(writer, "namespace"));
}

static void print_problem(struct span problem)
{
    value_print(json_member(problem, "code"));
    fputs(": ", stdout);
    value_print(json_member(problem, "message"));
}

static void print_report(const char *location, struct span report)
{
    fputs("Store    ", stdout);
    output_text(stdout, location, strlen(location));
    if (value_count(report, "primary_ranges") > 1) {
        printf("; %" PRId64 " ranges", value_count(report, "primary_ranges"));
    }
    putchar('\n');
    print_settings(json_member(report, "settings"));
    print_view(json_member(report, "view"));
    print_section("Persisters", json_member(report, "persisters"), print_persister);
    print_namespaces(json_member(report, "namespaces"));

    struct span busiest = json_member(report, "busiest");
    char window[TIMESTAMP_SIZE];
    char heading[128];
    snprintf(heading, sizeof heading, "Busiest, of %s%" PRId64 " records written in the last %s",
             value_is_true(busiest, "complete") ? "" : "the first ",
             value_count(busiest, "records"),
             format_duration(value_count(busiest, "window_ms"), window));
    print_section(heading, json_member(busiest, "namespaces"), print_writer);
    print_section("Problems", json_member(report, "problems"), print_problem);
}

static int run_status(const struct invocation *invocation)
{
    actstore_store *store = NULL;
    int status = cli_open(invocation, &store);
    if (status != EXIT_SUCCESS) {
        return status;
    }
    actstore_result *result = NULL;
    actstore_error *error = NULL;
    if (actstore_inspect(store, cli_option(invocation, "archive"), &result, &error) ==
        ACTSTORE_OK) {
        struct span report = value_of_result(result);
        if (cli_option(invocation, "json")) {
            output_json_for_reading(report.data, report.length);
        } else {
            print_report(actstore_location(store), report);
        }
    }
    status = error                               ? cli_report_arguments(error)
             : actstore_result_count(result) > 0 ? EXIT_FAILURE
                                                 : EXIT_SUCCESS;
    actstore_result_free(result);
    actstore_close(store);
    return status;
}

const struct command status_command = {
    .name = "status",
    .synopsis = "[--archive DEST] [--json]",
    .summary = "Show how the store is, and whether anything needs a person",
    .details = "It only reads. The exit status is 1 if it finds a problem.",
    .needs_existing_store = true,
    .fails_fast = true,
    .options = {{"archive", "DEST", "also show the persister of this archive"},
                {"json", NULL, "print the report as JSON"}},
    .run = run_status,
};
