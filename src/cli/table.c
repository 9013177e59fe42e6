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
_Static_assert((int)COLUMN_COUNT == TABLE_COLUMNS, "a layout has a width for each column");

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
        format_elapsed(value_integer(duration, 0), row->cells[DURATION]);
    } else {
        snprintf(row->cells[DURATION], CELL_SIZE, "-");
    }
    snprintf(row->cells[STATUS], CELL_SIZE, "%s", value_status(summary));
    format_entity(summary, row->cells[ENTITY]);
}

static void widen(int widths[COLUMN_COUNT], const struct row *row)
{
    for (int column = 0; column < COLUMN_COUNT; column++) {
        int width = (int)strlen(row->cells[column]);
        widths[column] = width > widths[column] ? width : widths[column];
    }
}

static enum style style_of_status(bool is_success)
{
    return is_success ? STYLE_GOOD : STYLE_BAD;
}

static void print_row(const int widths[COLUMN_COUNT], const struct row *row)
{
    for (int column = 0; column < COLUMN_COUNT; column++) {
        const char *cell = row->cells[column];
        enum style style = row == &heading    ? STYLE_BOLD
                           : column == STATUS ? style_of_status(strcmp(cell, "success") == 0)
                                              : STYLE_PLAIN;
        output_cell(style, cell, column == ENTITY ? 0 : widths[column] + 1);
    }
    putchar('\n');
}

void table_print(struct table_layout *layout, const actstore_result *summaries)
{
    size_t count = (size_t)actstore_result_count(summaries);
    bool is_first = layout->widths[0] == 0;
    struct row row;
    widen(layout->widths, &heading);
    for (size_t i = 0; i < count; i++) {
        fill_row(value_of_item(summaries, i), &row);
        widen(layout->widths, &row);
    }
    if (is_first) {
        print_row(layout->widths, &heading);
    }
    for (size_t i = 0; i < count; i++) {
        fill_row(value_of_item(summaries, i), &row);
        print_row(layout->widths, &row);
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
    struct span response = json_member(record, "response");
    output_style(style_of_status(value_is_true(response, "success")));
    value_print(json_member(response, "status"));
    output_style(STYLE_PLAIN);
    putchar('\n');
    struct json_cursor logs = value_elements(record, "logs");
    while (json_next_element(&logs)) {
        fputs("    ", stdout);
        value_print(json_take(&logs));
        putchar('\n');
    }
}
