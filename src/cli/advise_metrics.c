#include "cli/advise_metrics.h"

#include "base/json.h"
#include "base/utf8.h"
#include "cli/cli.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define PREFIX "actstore_"
#define BLANKS " \t\r\n"

enum {
    MAX_INPUT_BYTES = 16 << 20,
    LABEL_SIZE = 64
};

enum scalar {
    UPTIME,
    VIEW_TTL,
    RECORDS,
    RECORD_BYTES,
    SCALAR_COUNT
};

static const char *const scalar_names[SCALAR_COUNT] = {"uptime_seconds", "view_ttl_seconds",
                                                       "records_total", "record_bytes_total"};

/* One process's report, in the making. Functions that return text return what is wrong, or NULL. */
struct report {
    bool begun;
    double scalars[SCALAR_COUNT];
    bool has_scalar[SCALAR_COUNT];
    bool has_lists;
    struct observations counts;
};

static bool is_amount(double value)
{
    return value >= 0 && value < 1e30;
}

static void add_answers(struct report *report, const char *reason, double count)
{
    static const char *const unaided[] = {"not_initialised", "no_watermark", "stale_watermark",
                                          "paused",          "rerouted",     "view_failed",
                                          "primary_changed", "multi_region", "doubtful_copy"};
    report->counts.answers += count;
    for (size_t i = 0; i < sizeof unaided / sizeof *unaided; i++) {
        report->counts.unaided_answers += strcmp(reason, unaided[i]) == 0 ? count : 0;
    }
}

static const char *add_bucket(struct report *report, const char *bound, double lists)
{
    struct observations *counts = &report->counts;
    size_t count = counts->candidate_count;
    struct candidate last = count ? counts->candidates[count - 1] : (struct candidate){0};
    char *end = NULL;
    double ttl_s = strtod(bound, &end);
    if (*end || report->has_lists || count == MAX_CANDIDATES || !(ttl_s >= last.ttl_s + 1) ||
        lists < last.lists) {
        return "the buckets of reach_seconds are out of order";
    }
    if (isinf(ttl_s)) {
        report->has_lists = true;
        counts->lists = lists;
    } else {
        counts->candidates[counts->candidate_count++] = (struct candidate){ttl_s, lists};
    }
    return NULL;
}

/* Rates are added rather than counts, since each process has its own uptime. */
static const char *add_report(struct observations *total, struct report *report)
{
    const struct observations *counts = &report->counts;
    if (!report->has_scalar[UPTIME] || !report->has_lists || !counts->candidate_count) {
        return "these are not the whole metrics of an actstore process";
    }
    for (size_t i = 0; i < MAX_CANDIDATES; i++) {
        if (total->processes && total->candidates[i].ttl_s != counts->candidates[i].ttl_s) {
            return "the buckets of reach_seconds differ from those read before";
        }
        total->candidates[i].ttl_s = counts->candidates[i].ttl_s;
        total->candidates[i].lists += counts->candidates[i].lists;
    }
    double uptime_s = fmax(report->scalars[UPTIME], 1);
    total->processes++;
    total->candidate_count = counts->candidate_count;
    total->longest_uptime_s = fmax(total->longest_uptime_s, uptime_s);
    total->view_ttl_s = fmax(total->view_ttl_s, report->scalars[VIEW_TTL]);
    total->records_per_s += report->scalars[RECORDS] / uptime_s;
    total->bytes_per_s += report->scalars[RECORD_BYTES] / uptime_s;
    total->lists += counts->lists;
    total->answers += counts->answers;
    total->unaided_answers += counts->unaided_answers;
    *report = (struct report){0};
    return NULL;
}

/* ---- JSON ---- */

/* NaN unless `value` is a number. The text goes on to a NUL, so strtod stays within it. */
static double number_of(struct span value)
{
    char *end = NULL;
    double number = value.data ? strtod(value.data, &end) : NAN;
    return end == value.data ? NAN : number;
}

/* Moves to the next member of an object of counts. A label that is too long comes back empty. */
static bool next_count(struct json_cursor *counts, char label[LABEL_SIZE], double *count)
{
    struct span name;
    if (!json_next_member(counts, &name)) {
        return false;
    }
    json_decode(name, label, LABEL_SIZE);
    *count = number_of(json_take(counts));
    return true;
}

static const char *read_answers(struct span by_source, struct report *report)
{
    char reason[LABEL_SIZE];
    struct json_cursor sources = json_cursor_of(by_source);
    json_enter(&sources, '{');
    for (struct span source; json_next_member(&sources, &source);) {
        struct json_cursor counts = json_cursor_of(json_take(&sources));
        json_enter(&counts, '{');
        for (double count = 0; next_count(&counts, reason, &count);) {
            if (!is_amount(count)) {
                return "answers_total holds something other than counts";
            }
            add_answers(report, reason, count);
        }
    }
    return NULL;
}

static const char *read_buckets(struct span buckets, struct report *report)
{
    char bound[LABEL_SIZE];
    const char *problem = NULL;
    struct json_cursor counts = json_cursor_of(buckets);
    json_enter(&counts, '{');
    for (double count = 0; !problem && next_count(&counts, bound, &count);) {
        problem = is_amount(count) ? add_bucket(report, bound, count)
                                   : "reach_seconds holds something other than counts";
    }
    return problem;
}

static const char *read_json(struct observations *total, const char **at, const char *end)
{
    struct json_cursor cursor = json_cursor_of((struct span){*at, (size_t)(end - *at)});
    struct span object = json_take(&cursor);
    if (!object.data || error_deliver(json_validate(object, NULL), NULL) != ACTSTORE_OK) {
        return "this is not valid JSON";
    }
    *at = cursor.at;
    struct report report = {0};
    for (size_t i = 0; i < SCALAR_COUNT; i++) {
        double value = number_of(json_member(object, scalar_names[i]));
        report.has_scalar[i] = is_amount(value);
        report.scalars[i] = is_amount(value) ? value : 0;
    }
    struct span buckets = json_member(json_member(object, "reach_seconds"), "buckets");
    const char *problem = read_answers(json_member(object, "answers_total"), &report);
    problem = problem ? problem : read_buckets(buckets, &report);
    return problem ? problem : add_report(total, &report);
}

/* ---- Prometheus text ---- */

/* One line, after the prefix. */
struct sample {
    const char *name;
    size_t name_length;
    size_t series_length; /* with the labels */
    double value;
};

static bool is_named(const struct sample *sample, const char *name)
{
    return strlen(name) == sample->name_length && memcmp(sample->name, name, strlen(name)) == 0;
}

/* `opening` is such as `le="`. Returns `value`, which is empty if there is no such label. */
static const char *label_of(const struct sample *sample, const char *opening,
                            char value[LABEL_SIZE])
{
    const char *found = memmem(sample->name, sample->series_length, opening, strlen(opening));
    const char *text = found ? found + strlen(opening) : "";
    snprintf(value, LABEL_SIZE, "%.*s", (int)strcspn(text, "\"\n"), text);
    return value;
}

static bool parse_sample(const char *line, struct sample *out)
{
    out->name = line;
    out->name_length = strcspn(line, "{" BLANKS);
    out->series_length = out->name_length;
    if (line[out->name_length] == '{') {
        out->series_length = strcspn(line, "}\n");
        out->series_length += line[out->series_length] == '}';
    }
    const char *number = line + out->series_length;
    char *end = NULL;
    out->value = strtod(number, &end);
    return *number == ' ' && end > number && strchr(BLANKS, *end) && is_amount(out->value);
}

static const char *read_sample(struct observations *total, const char *line, struct report *report)
{
    struct sample sample;
    char label[LABEL_SIZE];
    if (!parse_sample(line, &sample)) {
        return "expected a metric's name and a number";
    }
    /* Each process's report begins with its uptime. */
    const char *problem =
        report->begun && is_named(&sample, scalar_names[UPTIME]) ? add_report(total, report) : NULL;
    if (problem) {
        return problem;
    }
    report->begun = true;
    for (size_t i = 0; i < SCALAR_COUNT; i++) {
        if (is_named(&sample, scalar_names[i])) {
            report->has_scalar[i] = true;
            report->scalars[i] = sample.value;
        }
    }
    if (is_named(&sample, "answers_total")) {
        add_answers(report, label_of(&sample, "reason=\"", label), sample.value);
    }
    return is_named(&sample, "reach_seconds_bucket")
               ? add_bucket(report, label_of(&sample, "le=\"", label), sample.value)
               : NULL;
}

/* ---- Files ---- */

/* Other programs' lines are passed over. Leaves *at near what is wrong. */
static const char *read_reports(struct observations *total, const char **at, const char *end)
{
    struct report report = {0};
    size_t processes_before = total->processes;
    while (*(*at += strspn(*at, BLANKS))) {
        bool is_json = **at == '{';
        const char *problem = is_json ? read_json(total, at, end)
                              : strncmp(*at, PREFIX, strlen(PREFIX)) == 0
                                  ? read_sample(total, *at + strlen(PREFIX), &report)
                                  : NULL;
        if (problem) {
            return problem;
        }
        *at += is_json ? 0 : strcspn(*at, "\n");
    }
    if (*at != end) {
        return "this is not UTF-8 text";
    }
    return report.begun                           ? add_report(total, &report)
           : total->processes == processes_before ? "there are no actstore metrics here"
                                                  : NULL;
}

static int read_text(struct observations *total, const char *name, const char *text, size_t length)
{
    const char *at = text;
    if (strncmp(at, UTF8_MARK, strlen(UTF8_MARK)) == 0) {
        at += strlen(UTF8_MARK);
    }
    const char *problem = read_reports(total, &at, text + length);
    size_t line = 1;
    for (; problem && text < at; text++) {
        line += text[0] == '\n' && text[1];
    }
    return problem ? cli_fail("%s:%zu: %s", name, line, problem) : EXIT_SUCCESS;
}

int observations_read(struct observations *total, const char *path)
{
    bool is_stdin = strcmp(path, "-") == 0;
    const char *name = is_stdin ? "standard input" : path;
    FILE *file = is_stdin ? stdin : fopen(path, "re");
    char *text = file ? malloc(MAX_INPUT_BYTES + 1) : NULL;
    size_t length = text ? fread(text, 1, MAX_INPUT_BYTES + 1, file) : 0;
    int status = EXIT_SUCCESS;
    if (!text || ferror(file)) {
        status = cli_fail("cannot read %s: %s", name, strerror(errno));
    } else if (length > MAX_INPUT_BYTES) {
        status = cli_fail("%s is larger than %d MiB", name, MAX_INPUT_BYTES >> 20);
    } else {
        text[length] = '\0';
        status = read_text(total, name, text, length);
    }
    free(text);
    if (file && !is_stdin) {
        fclose(file);
    }
    return status;
}
