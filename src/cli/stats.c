/* actstore stats. */
#include "base/timestamp.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "cli/values.h"

#include <inttypes.h>

enum {
    CELL_SIZE = 520,
    NAME_COLUMN = 0,
    FAILURES_COLUMN = 2,
    FIRST_DURATION_COLUMN = 4
};

static const struct {
    const char *heading;
    const char *member;
} columns[] = {{"Name", "name"},       {"Runs", "count"}, {"Failures", "failures"},
               {"Cold", "coldStarts"}, {"p50", "p50"},    {"p95", "p95"},
               {"p99", "p99"}};

static const char *cell_of(struct span group, size_t column, char cell[CELL_SIZE])
{
    struct span value = json_member(group, columns[column].member);
    int64_t number = value_integer(value, -1);
    if (column == NAME_COLUMN || number < 0) {
        value_cell(value, "-", cell, CELL_SIZE);
    } else if (column >= FIRST_DURATION_COLUMN) {
        format_elapsed(number, cell);
    } else {
        snprintf(cell, CELL_SIZE, "%" PRId64, number);
    }
    return cell;
}

static struct json_cursor steps_of(struct span group, const char *series)
{
    return value_elements(json_member(group, "timeline"), series);
}

/* Returns the highest of a series, and sets its length. */
static int64_t peak_of(struct span group, const char *series, int *length)
{
    int64_t peak = 0;
    *length = 0;
    for (struct json_cursor steps = steps_of(group, series); json_next_element(&steps); ++*length) {
        peak = max_i64(peak, value_integer(json_take(&steps), 0));
    }
    return peak;
}

/* Each line has a scale of its own. A dot is none, so that a single failure shows. */
static void print_sparkline(struct span group, const char *series, enum style style, int width)
{
    static const char *const heights[] = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    int length = 0;
    int64_t peak = max_i64(peak_of(group, series, &length), 1);
    fputs("  ", stdout);
    for (struct json_cursor steps = steps_of(group, series); json_next_element(&steps);) {
        int64_t value = value_integer(json_take(&steps), 0);
        output_cell(value ? style : STYLE_FAINT, heights[(value * 8 + peak - 1) / peak], 0);
    }
    printf("%*s", width > length ? width - length : 0, "");
}

static void print_cells(struct span group, const int widths[COUNT_OF(columns)])
{
    for (size_t column = 0; column < COUNT_OF(columns); column++) {
        char cell[CELL_SIZE];
        const char *text = group.data ? cell_of(group, column, cell) : columns[column].heading;
        bool is_bad = column == FAILURES_COLUMN && strcmp(text, "0") != 0;
        output_cell(!group.data ? STYLE_BOLD
                    : is_bad    ? STYLE_BAD
                                : STYLE_PLAIN,
                    text, column == NAME_COLUMN ? widths[column] : -widths[column] - 2);
    }
}

static void print_table(const actstore_result *stats)
{
    int widths[COUNT_OF(columns)];
    struct span group;
    for (size_t column = 0; column < COUNT_OF(columns); column++) {
        size_t width = strlen(columns[column].heading);
        for (size_t i = 0; (group = value_of_item(stats, i)).data; i++) {
            char cell[CELL_SIZE];
            width = (size_t)max_i64((int64_t)width, (int64_t)strlen(cell_of(group, column, cell)));
        }
        widths[column] = (int)width;
    }
    int steps = 0;
    peak_of(value_of_item(stats, 0), "count", &steps);
    int line_width = (int)max_i64(steps, sizeof "Runs" - 1);

    print_cells((struct span){0}, widths);
    fputs("  ", stdout);
    output_cell(STYLE_BOLD, "Runs", line_width + 2);
    output_cell(STYLE_BOLD, "Failures", 0);
    putchar('\n');
    for (size_t i = 0; (group = value_of_item(stats, i)).data; i++) {
        print_cells(group, widths);
        print_sparkline(group, "count", STYLE_PLAIN, line_width);
        print_sparkline(group, "failures", STYLE_BAD, 0);
        putchar('\n');
    }
}

static void describe_timeline(const actstore_result *stats)
{
    struct span timeline = json_member(value_of_item(stats, 0), "timeline");
    char time[TIME_TEXT_SIZE];
    char step[TIMESTAMP_SIZE];
    if (timeline.data && output_flush()) {
        cli_note("the lines begin at %s, and each mark is %s",
                 format_local_time(value_integer(json_member(timeline, "start"), 0), time),
                 format_duration(value_integer(json_member(timeline, "step"), 0), step));
    }
}

static int run_stats(const struct invocation *invocation)
{
    actstore_query *query = NULL;
    actstore_store *store = NULL;
    actstore_result *stats = NULL;
    int status = cli_query(invocation, invocation->operands[0], &query);
    status = status ? status : cli_open(invocation, &store);
    if (status == EXIT_SUCCESS) {
        actstore_error *error = NULL;
        actstore_stats(store, query, &stats, &error);
        cli_end_progress();
        status = cli_report_arguments(error);
    }
    actstore_close(store);
    if (stats && cli_option(invocation, "json")) {
        struct span json = value_of_result(stats);
        output_json(json.data, json.length);
    } else if (stats) {
        print_table(stats);
        describe_timeline(stats);
    }
    status = stats ? cli_conclude(invocation, stats) : status;
    actstore_result_free(stats);
    actstore_query_free(query);
    return status;
}

const struct command stats_command = {
    .name = "stats",
    .synopsis = "[NS] [--since T] [OPTION]...",
    .summary = "Sum up runs, failures and durations by action, or by namespace without NS",
    .details = TIME_HELP,
    .max_operands = 1,
    .needs_existing_store = true,
    .options = {FILTER_OPTIONS,
                {SINCE_OPTION},
                {UPTO_OPTION},
                {CURSOR_OPTION},
                {"json", NULL, "print an array"},
                {EXPLAIN_OPTION}},
    .run = run_stats,
};
