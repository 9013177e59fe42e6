#include "trace.h"

#include "base/buffer.h"
#include "base/error.h"
#include "draw.h"
#include "support/check.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#define KEY_COLUMNS "HashOwner,HashApp,HashFunction,"
#define INVOCATIONS_HEADER KEY_COLUMNS "Trigger,"
#define DURATIONS_HEADER KEY_COLUMNS "Average,Count,Minimum,Maximum,percentile_Average_0,"

#define MADE_UP_PER_S 20.0
#define ZIPF_EXPONENT 1.5

enum {
    KEY_COLUMN_COUNT = 3,
    COLUMNS_BEFORE_PERCENTILES = 4, /* after the key */
    MADE_UP_OWNERS = 400,
    MADE_UP_MINUTES = 120
};

/* Reads one row, whose key has been cut off. False if it is malformed. */
typedef bool read_row(struct trace *trace, const char *key, char *rest);

/* Returns what follows the first `columns` of `text`, and ends `text` there. NULL if nothing does.
 */
static char *cut_columns(char *text, size_t columns)
{
    for (size_t i = 0; text && i < columns; i++) {
        text = strchr(text, ',');
        text = text ? text + 1 : NULL;
    }
    if (text) {
        text[-1] = '\0';
    }
    return text;
}

/* Takes the first column off `*rest`, which is NULL after the last. */
static bool take_number(char **rest, double *value)
{
    char *column = strsep(rest, ",");
    char *end = NULL;
    *value = column ? strtod(column, &end) : 0;
    return end != column && *end == '\0' && fabs(*value) <= UINT32_MAX;
}

static struct trace_function *add_function(struct trace *trace)
{
    trace->functions =
        reallocarray(trace->functions, trace->function_count + 1, sizeof *trace->functions);
    assert_non_null(trace->functions);
    struct trace_function *function = &trace->functions[trace->function_count++];
    *function = (struct trace_function){.counts = calloc(trace->minutes, sizeof(uint32_t))};
    assert_non_null(function->counts);
    return function;
}

static bool read_invocations(struct trace *trace, const char *key, char *rest)
{
    rest = cut_columns(rest, 1); /* the trigger */
    if (trace->function_count == 0) {
        for (const char *column = rest; column; column = strchr(column + 1, ',')) {
            trace->minutes++;
        }
    }
    if (!rest) {
        return false;
    }
    struct trace_function *function = add_function(trace);
    function->key = strdup(key);
    assert_non_null(function->key);
    for (size_t minute = 0; minute < trace->minutes; minute++) {
        double count = 0;
        if (!take_number(&rest, &count) || count < 0) {
            return false;
        }
        function->counts[minute] = (uint32_t)count;
    }
    return !rest;
}

static int compare_functions(const void *a, const void *b)
{
    return strcmp(((const struct trace_function *)a)->key, ((const struct trace_function *)b)->key);
}

static int compare_key(const void *key, const void *function)
{
    return strcmp(key, ((const struct trace_function *)function)->key);
}

static bool read_durations(struct trace *trace, const char *key, char *rest)
{
    struct trace_function *function =
        bsearch(key, trace->functions, trace->function_count, sizeof *function, compare_key);
    rest = cut_columns(rest, COLUMNS_BEFORE_PERCENTILES);
    for (size_t i = 0; i < TRACE_PERCENTILES; i++) {
        double duration_ms = 0;
        if (!take_number(&rest, &duration_ms)) {
            return false;
        }
        if (function) {
            function->durations_ms[i] = fmax(duration_ms, 0);
        }
    }
    return !rest;
}

static actstore_error *read_rows(const char *path, const char *header, read_row *row,
                                 struct trace *trace)
{
    FILE *file = fopen(path, "r");
    if (!file) {
        return error_new(ACTSTORE_INVALID, "%s cannot be read", path);
    }
    char *line = NULL;
    size_t capacity = 0;
    size_t number = 1;
    bool good = getline(&line, &capacity, file) > 0 && span_starts_with(span_of(line), header);
    for (; good && getline(&line, &capacity, file) > 0; number++) {
        line[strcspn(line, "\r\n")] = '\0';
        char *rest = cut_columns(line, KEY_COLUMN_COUNT);
        good = rest ? row(trace, line, rest) : *line == '\0';
    }
    free(line);
    fclose(file);
    return good ? NULL
                : error_new(ACTSTORE_INVALID, "%s: line %zu is not in the trace's format", path,
                            number);
}

static actstore_error *read_file(const char *folder, const char *pattern, const char *header,
                                 read_row *row, struct trace *trace)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s/%s", folder, pattern);
    glob_t found = {0};
    actstore_error *error = glob(buffer_text(&path), 0, NULL, &found) == 0
                                ? read_rows(found.gl_pathv[0], header, row, trace)
                                : error_new(ACTSTORE_INVALID, "%s has no %s", folder, pattern);
    globfree(&found);
    buffer_free(&path);
    return error;
}

/* Sorting by key also brings each owner's functions together. */
static void number_owners(struct trace *trace)
{
    struct trace_function *functions = trace->functions;
    qsort(functions, trace->function_count, sizeof *functions, compare_functions);
    for (size_t i = 0; i < trace->function_count; i++) {
        size_t owner_length = strcspn(functions[i].key, ",") + 1;
        trace->owners +=
            i == 0 || strncmp(functions[i].key, functions[i - 1].key, owner_length) != 0;
        functions[i].owner = trace->owners - 1;
    }
}

actstore_error *trace_read(const char *folder, struct trace *trace)
{
    *trace = (struct trace){0};
    actstore_error *error =
        read_file(folder, "invocations*.csv", INVOCATIONS_HEADER, read_invocations, trace);
    if (!error && trace->function_count == 0) {
        error = error_new(ACTSTORE_INVALID, "the trace in %s has no functions", folder);
    }
    if (!error) {
        number_owners(trace);
        error = read_file(folder, "*durations*.csv", DURATIONS_HEADER, read_durations, trace);
    }
    if (error) {
        trace_free(trace);
    }
    return error;
}

void trace_make_up(struct trace *trace)
{
    static const double durations_ms[TRACE_PERCENTILES] = {1, 5, 50, 150, 400, 5000, 900000};
    *trace = (struct trace){.minutes = MADE_UP_MINUTES, .owners = MADE_UP_OWNERS};
    double weights = 0;
    for (size_t rank = 1; rank <= MADE_UP_OWNERS; rank++) {
        weights += pow((double)rank, -ZIPF_EXPONENT);
    }
    uint64_t random = 1;
    for (size_t owner = 0; owner < MADE_UP_OWNERS; owner++) {
        struct trace_function *function = add_function(trace);
        function->owner = owner;
        memcpy(function->durations_ms, durations_ms, sizeof durations_ms);
        double per_s = MADE_UP_PER_S * pow((double)owner + 1, -ZIPF_EXPONENT) / weights;
        for (int64_t at_ms = 0;
             (at_ms += llround(draw_gap_ms(&random, per_s))) < MADE_UP_MINUTES * MINUTE_MS;) {
            function->counts[at_ms / MINUTE_MS]++;
        }
    }
}

void trace_free(struct trace *trace)
{
    for (size_t i = 0; i < trace->function_count; i++) {
        free(trace->functions[i].key);
        free(trace->functions[i].counts);
    }
    free(trace->functions);
    *trace = (struct trace){0};
}

static uint64_t invocations_of(const struct trace *trace, const struct trace_function *function)
{
    uint64_t sum = 0;
    for (size_t minute = 0; minute < trace->minutes; minute++) {
        sum += function->counts[minute];
    }
    return sum;
}

void trace_silence_busiest_owner(struct trace *trace)
{
    uint64_t *sums = calloc(trace->owners, sizeof *sums);
    assert_non_null(sums);
    size_t busiest = 0;
    for (size_t i = 0; i < trace->function_count; i++) {
        size_t owner = trace->functions[i].owner;
        sums[owner] += invocations_of(trace, &trace->functions[i]);
        busiest = sums[owner] > sums[busiest] ? owner : busiest;
    }
    for (size_t i = 0; i < trace->function_count; i++) {
        if (trace->functions[i].owner == busiest) {
            memset(trace->functions[i].counts, 0, trace->minutes * sizeof(uint32_t));
        }
    }
    free(sums);
}

double trace_per_second(const struct trace *trace)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < trace->function_count; i++) {
        sum += invocations_of(trace, &trace->functions[i]);
    }
    return (double)sum / (double)trace->minutes / 60;
}

size_t trace_busiest_minute(const struct trace *trace)
{
    size_t busiest = 0;
    uint64_t most = 0;
    for (size_t minute = 0; minute < trace->minutes; minute++) {
        uint64_t sum = 0;
        for (size_t i = 0; i < trace->function_count; i++) {
            sum += trace->functions[i].counts[minute];
        }
        if (sum > most) {
            busiest = minute;
            most = sum;
        }
    }
    return busiest;
}

double trace_duration_ms(const struct trace_function *function, double share)
{
    static const double shares[TRACE_PERCENTILES] = {0, 0.01, 0.25, 0.5, 0.75, 0.99, 1};
    size_t i = 0;
    while (i + 2 < TRACE_PERCENTILES && shares[i + 1] <= share) {
        i++;
    }
    const double *known_ms = &function->durations_ms[i];
    return known_ms[0] +
           (known_ms[1] - known_ms[0]) * (share - shares[i]) / (shares[i + 1] - shares[i]);
}
