#include "cli/tree.h"

#include "cli/output.h"
#include "cli/values.h"

enum {
    BAR_COLUMNS = 24,
    INDENT_COLUMNS = 3,
    DEEPEST_INDENT = 24, /* keeps a row within reach of the eye */
    LABEL_SIZE = 80,
    ID_COLUMNS = 32,
    STATUS_COLUMNS = sizeof "application error" - 1,
    DURATION_COLUMNS = sizeof "Duration" - 1
};

struct drawing {
    const char *chosen;
    int label_columns;
    int64_t from_ms;
    int64_t upto_ms;
    bool has_later_sibling[DEEPEST_INDENT + 1]; /* of the member's ancestors, by depth */
};

static int indent_of(int depth)
{
    return depth < DEEPEST_INDENT ? depth : DEEPEST_INDENT;
}

/* A path is "owner/action" or "owner/package/action". A rule's entry names its action so too. */
static void label_of(struct span member, char label[LABEL_SIZE])
{
    struct span path = value_of_annotation(member, "path");
    path = path.data ? path : json_member(json_member(member, "rule"), "action");
    char name[LABEL_SIZE - sizeof " (sequence)"];
    char text[4 * LABEL_SIZE];
    value_cell(path, "", text, sizeof text);
    const char *slash = strchr(text, '/');
    if (slash && strlen(slash) <= sizeof name) {
        snprintf(name, sizeof name, "%s", slash + 1);
    } else {
        value_cell(json_member(member, "name"), "?", name, sizeof name);
    }
    bool is_sequence = json_spells(json_inside(value_of_annotation(member, "kind")), "sequence");
    bool is_trigger = json_member(member, "start").data && !json_member(member, "end").data &&
                      !json_member(member, "cause").data;
    snprintf(label, LABEL_SIZE, "%s%s", name,
             is_sequence  ? " (sequence)"
             : is_trigger ? " (trigger)"
                          : "");
}

static void measure(struct drawing *drawing, struct span member, int depth)
{
    char label[LABEL_SIZE];
    label_of(member, label);
    int columns = indent_of(depth) * INDENT_COLUMNS + (int)strlen(label);
    drawing->label_columns = columns > drawing->label_columns ? columns : drawing->label_columns;
    int64_t start_ms = value_integer(json_member(member, "start"), -1);
    if (start_ms >= 0) {
        drawing->from_ms = min_i64(drawing->from_ms, start_ms);
        drawing->upto_ms = max_i64(max_i64(drawing->upto_ms, start_ms),
                                   value_integer(json_member(member, "end"), 0));
    }
    for (struct json_cursor children = value_elements(member, "children");
         json_next_element(&children);) {
        measure(drawing, json_take(&children), depth + 1);
    }
}

static void print_branches(const struct drawing *drawing, int depth)
{
    output_style(STYLE_FAINT);
    for (int level = 1; level <= indent_of(depth); level++) {
        bool goes_on = drawing->has_later_sibling[level];
        fputs(level < indent_of(depth) ? (goes_on ? "│  " : "   ") : (goes_on ? "├─ " : "└─ "),
              stdout);
    }
    output_style(STYLE_PLAIN);
}

static void print_run(enum style style, const char *mark, int64_t columns)
{
    for (; columns > 0; columns--) {
        output_style(style);
        fputs(mark, stdout);
    }
    output_style(STYLE_PLAIN);
}

/* Even the shortest activation gets one column. */
static void print_bar(const struct drawing *drawing, struct span member, enum style style)
{
    int64_t span_ms = max_i64(drawing->upto_ms - drawing->from_ms, 1);
    int64_t start_ms = value_integer(json_member(member, "start"), 0) - drawing->from_ms;
    int64_t end_ms = value_integer(json_member(member, "end"), 0) - drawing->from_ms;
    int64_t first = min_i64(start_ms * BAR_COLUMNS / span_ms, BAR_COLUMNS - 1);
    int64_t beyond = max_i64((end_ms * BAR_COLUMNS + span_ms / 2) / span_ms, first + 1);
    beyond = min_i64(beyond, BAR_COLUMNS);
    print_run(STYLE_FAINT, "·", first);
    print_run(style, "█", beyond - first);
    print_run(STYLE_FAINT, "·", BAR_COLUMNS - beyond);
}

static void print_row(const struct drawing *drawing, struct span member, int depth)
{
    char label[LABEL_SIZE];
    char id[ID_COLUMNS + 1];
    char elapsed[TIME_TEXT_SIZE];
    label_of(member, label);
    value_cell(json_member(member, "activationId"), "-", id, sizeof id);
    enum style emphasis = strcmp(id, drawing->chosen) == 0 ? STYLE_BOLD : STYLE_PLAIN;
    print_branches(drawing, depth);
    output_cell(emphasis, label, drawing->label_columns - indent_of(depth) * INDENT_COLUMNS + 1);
    output_cell(emphasis, id, ID_COLUMNS + 1);
    if (!json_member(member, "start").data) {
        output_cell(STYLE_FAINT, json_member(member, "missing").data ? "not stored" : "not read",
                    0);
        putchar('\n');
        return;
    }
    enum style style = value_integer(json_member(member, "statusCode"), 0) ? STYLE_BAD : STYLE_GOOD;
    struct span duration = json_member(member, "duration");
    output_cell(style, value_status(member), STATUS_COLUMNS + 1);
    output_cell(STYLE_PLAIN,
                duration.data ? format_elapsed(value_integer(duration, 0), elapsed) : "-",
                -DURATION_COLUMNS);
    putchar(' ');
    print_bar(drawing, member, style);
    putchar('\n');
}

/* `entry` is what a trigger logged about a rule that started nothing. */
static void print_failed_rule(const struct drawing *drawing, struct span entry, int depth)
{
    struct span error = json_member(entry, "error");
    print_branches(drawing, depth);
    output_style(STYLE_BAD);
    fputs("rule ", stdout);
    value_print(json_member(entry, "rule"));
    fputs(" failed: ", stdout);
    if (json_begins(error, '"')) {
        value_print(error);
    } else {
        output_text(stdout, error.data, error.length);
    }
    output_style(STYLE_PLAIN);
    putchar('\n');
}

static void print_member(struct drawing *drawing, struct span member, int depth)
{
    print_row(drawing, member, depth);
    bool *goes_on = &drawing->has_later_sibling[indent_of(depth + 1)];
    struct json_cursor rules = value_elements(member, "failedRules");
    struct json_cursor children = value_elements(member, "children");
    bool has_rules = json_peek(&rules) == '{';
    while (json_next_element(&children)) {
        struct span child = json_take(&children);
        *goes_on = has_rules || json_peek(&children) == ',';
        print_member(drawing, child, depth + 1);
    }
    while (json_next_element(&rules)) {
        struct span entry = json_take(&rules);
        *goes_on = json_peek(&rules) == ',';
        print_failed_rule(drawing, entry, depth + 1);
    }
}

void tree_print(struct span root, const char *chosen)
{
    struct drawing drawing = {
        .chosen = chosen, .label_columns = sizeof "Entity" - 1, .from_ms = FOREVER_MS};
    measure(&drawing, root, 0);
    char time[TIME_TEXT_SIZE];
    char elapsed[TIME_TEXT_SIZE];
    output_style(STYLE_BOLD);
    printf("%-*s %-*s %-*s Duration", drawing.label_columns, "Entity", ID_COLUMNS, "Activation ID",
           STATUS_COLUMNS, "Status");
    if (drawing.from_ms <= drawing.upto_ms) {
        printf(" %s +%s", format_local_time(drawing.from_ms, time),
               format_elapsed(drawing.upto_ms - drawing.from_ms, elapsed));
    }
    output_style(STYLE_PLAIN);
    putchar('\n');
    print_member(&drawing, root, 0);
}
