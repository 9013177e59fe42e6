#include "cli/table.h"

#include "cli/output.h"
#include "cli/values.h"

#include <inttypes.h>
#include <string.h>

enum column {
    DATETIME,
    ID,
    KIND,
    START,
    DURATION,
    STATUS,
    ENTITY,
    COLUMN_COUNT
};

enum {
    NAME_SIZE = 257,
    PATH_SIZE = 3 * NAME_SIZE,
    KIND_SIZE = 25,
    VERSION_SIZE = 40,
    CELL_SIZE = PATH_SIZE + VERSION_SIZE
};

/* Cells are ASCII, so a byte is a column of the terminal. */
struct row {
    char cells[COLUMN_COUNT][CELL_SIZE];
};

static const struct row heading = {
    {"Datetime", "Activation ID", "Kind", "Start", "Duration", "Status", "Entity"}};

static void format_duration(int64_t ms, char *cell)
{
    if (ms < 1000) {
        snprintf(cell, CELL_SIZE, "%" PRId64 "ms", ms);
    } else if (ms < 60000) {
        snprintf(cell, CELL_SIZE, "%" PRId64 ".%03" PRId64 "s", ms / 1000, ms % 1000);
    } else {
        snprintf(cell, CELL_SIZE, "%" PRId64 "m%02" PRId64 "s", ms / 60000, ms / 1000 % 60);
    }
}

static const char *status_name(int64_t code)
{
    static const char *const names[] = {"success", "application error", "developer error",
                                        "internal error"};
    return code >= 0 && code <= 3 ? names[code] : "-";
}

static void format_entity(struct span record, char *cell)
{
    char ns[NAME_SIZE];
    char name[NAME_SIZE];
    char plain_path[PATH_SIZE];
    value_cell(json_member(record, "namespace"), "-", ns, sizeof ns);
    value_cell(json_member(record, "name"), "-", name, sizeof name);
    snprintf(plain_path, sizeof plain_path, "%s/%s", ns, name);
    value_cell(value_of_annotation(record, "path"), plain_path, cell, PATH_SIZE);
    char *end = cell + strlen(cell);
    *end = ':';
    value_cell(json_member(record, "version"), "-", end + 1, VERSION_SIZE);
}

/* Triggers and rules run no code, so they have no kind, start or duration. */
static void fill_row(struct span summary, struct row *row)
{
    struct span duration = json_member(summary, "duration");
    struct span kind = value_of_annotation(summary, "kind");
    const char *start = value_of_annotation(summary, "initTime").data ? "cold"
                        : kind.data                                   ? "warm"
                                                                      : "-";
    format_local_time(value_integer(json_member(summary, "start"), 0), row->cells[DATETIME]);
    value_cell(json_member(summary, "activationId"), "-", row->cells[ID], CELL_SIZE);
    value_cell(kind, "-", row->cells[KIND], KIND_SIZE);
    snprintf(row->cells[START], CELL_SIZE, "%s", start);
    if (duration.data) {
        format_duration(value_integer(duration, 0), row->cells[DURATION]);
    } else {
        snprintf(row->cells[DURATION], CELL_SIZE, "-");
    }
    snprintf(row->cells[STATUS], CELL_SIZE, "%s",
             status_name(value_integer(json_member(summary, "statusCode"), -1)));
    format_entity(summary, row->cells[ENTITY]);
}

static void widen(int widths[COLUMN_COUNT], const struct row *row)
{
    for (int column = 0; column < COLUMN_COUNT; column++) {
        int width = (int)strlen(row->cells[column]);
        widths[column] = width > widths[column] ? width : widths[column];
    }
}

static void print_row(const int widths[COLUMN_COUNT], const struct row *row)
{
    for (int column = 0; column < ENTITY; column++) {
        printf("%-*s ", widths[column], row->cells[column]);
    }
    puts(row->cells[ENTITY]);
}

static struct span item_of(const actstore_result *result, size_t index)
{
    struct span item = {0};
    item.data = actstore_result_item(result, index, &item.length);
    return item;
}

void table_print(const actstore_result *summaries)
{
    size_t count = (size_t)actstore_result_count(summaries);
    int widths[COLUMN_COUNT] = {0};
    struct row row;
    widen(widths, &heading);
    for (size_t i = 0; i < count; i++) {
        fill_row(item_of(summaries, i), &row);
        widen(widths, &row);
    }
    print_row(widths, &heading);
    for (size_t i = 0; i < count; i++) {
        fill_row(item_of(summaries, i), &row);
        print_row(widths, &row);
    }
}

void table_print_with_logs(struct span record)
{
    char time[TIME_TEXT_SIZE];
    fputs("Activation: '", stdout);
    value_print(json_member(record, "name"));
    fputs("' (", stdout);
    value_print(json_member(record, "activationId"));
    printf(") %s ", format_local_time(value_integer(json_member(record, "start"), 0), time));
    value_print(json_member(json_member(record, "response"), "status"));
    putchar('\n');
    struct json_cursor logs = json_cursor_of(json_member(record, "logs"));
    for (json_enter(&logs, '['); json_next_element(&logs);) {
        fputs("    ", stdout);
        value_print(json_take(&logs));
        putchar('\n');
    }
}
