/* From options to a query. Beyond what the library takes, people may type what a table printed. */
#include "cli/cli.h"
#include "cli/output.h"
#include "cli/values.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum {
    VALUE_SIZE = 1024,
    PROGRESS_EVERY_MS = 100,
    /* So many digits cover the years 2001 to 2286. Seconds have 10, and microseconds 16. */
    EPOCH_MS_DIGITS = 13,
    EPOCH_S_DIGITS = 10
};

static bool is_number(const char *text)
{
    return text[0] && !text[strspn(text, "0123456789")];
}

static int set(actstore_query *query, const char *key, const char *value)
{
    actstore_error *error = NULL;
    actstore_query_set(query, key, value, &error);
    return cli_report_usage(error);
}

/* ---- Times ---- */

/* The library takes any number, as OpenWhisk does. From a person, 300 means something else. */
static int check_number(const char *key, const char *value)
{
    const char *number = value + strspn(value, "0");
    size_t digits = strlen(number);
    if (digits == 0 || digits == EPOCH_MS_DIGITS) {
        return EXIT_SUCCESS;
    }
    if (digits == EPOCH_S_DIGITS) {
        return cli_usage("--%s %s would be in 1970, as a bare number is epoch milliseconds; for "
                         "that many seconds give %s000",
                         key, number, number);
    }
    if (digits < EPOCH_S_DIGITS) {
        return cli_usage("--%s %s would be in 1970, as a bare number is epoch milliseconds; an age "
                         "needs a unit, as in %ss or %sm",
                         key, number, number, number);
    }
    return cli_usage("--%s %.40s would be %s, as a bare number is epoch milliseconds, which have "
                     "13 digits",
                     key, number, digits < EPOCH_MS_DIGITS ? "before 2002" : "after 2286");
}

/* Finds the first and last second that the local clock showed as `shown`. They are an hour apart
 * in the night when clocks go back. False if it never showed that. */
static bool find_local_seconds(const struct tm *shown, time_t *first, time_t *last)
{
    bool found = false;
    for (int is_dst = 0; is_dst <= 1; is_dst++) {
        struct tm parts = *shown;
        parts.tm_isdst = is_dst;
        time_t seconds = mktime(&parts);
        if (seconds >= 0 && parts.tm_mday == shown->tm_mday && parts.tm_hour == shown->tm_hour &&
            parts.tm_min == shown->tm_min) {
            *first = found && *first < seconds ? *first : seconds;
            *last = found && *last > seconds ? *last : seconds;
            found = true;
        }
    }
    return found;
}

/* A table shows whole seconds, and a row's own time must match the row as either bound. */
static int set_time(actstore_query *query, const char *key, const char *value)
{
    if (is_number(value) && check_number(key, value) != EXIT_SUCCESS) {
        return EXIT_USAGE;
    }
    struct tm shown = {0};
    const char *rest = strptime(value, "%Y-%m-%d %H:%M:%S", &shown);
    if (!rest || *rest) {
        return set(query, key, value);
    }
    time_t first = 0;
    time_t last = 0;
    if (!find_local_seconds(&shown, &first, &last)) {
        return cli_usage("--%s '%.40s' is no time in the local zone", key, value);
    }
    char epoch_ms[32];
    snprintf(epoch_ms, sizeof epoch_ms, "%" PRId64,
             strcmp(key, "upto") == 0 ? (int64_t)last * 1000 + 999 : (int64_t)first * 1000);
    return set(query, key, epoch_ms);
}

/* ---- Names ---- */

/* A table's entity is "owner[/package]/action:version". Without the version, "a/b" is a package
 * and an action, and only the namespace itself can stand before those. */
static void name_of_entity(const char *ns, const char *entity, char name[VALUE_SIZE])
{
    const char *colon = strrchr(entity, ':');
    const char *slash = strchr(entity, '/');
    bool has_version = colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789.")];
    bool is_ours = slash && slash == entity + strlen(ns) && strncmp(entity, ns, strlen(ns)) == 0;
    const char *start =
        slash && (has_version || (is_ours && strchr(slash + 1, '/'))) ? slash + 1 : entity;
    snprintf(name, VALUE_SIZE, "%.*s", has_version ? (int)(colon - start) : VALUE_SIZE - 1, start);
}

static int set_name(actstore_query *query, const char *ns, const char *value)
{
    char name[VALUE_SIZE];
    name_of_entity(ns, value, name);
    int status = set(query, "name", name);
    if (status == EXIT_SUCCESS && strchr(value, ':')) {
        cli_note("matching every version of %s", name);
    }
    return status;
}

static const char *last_part(const char *name)
{
    const char *slash = strrchr(name, '/');
    return slash ? slash + 1 : name;
}

char *cli_suggest_name(const struct invocation *invocation, actstore_store *store,
                       actstore_query *query)
{
    const char *value = cli_option(invocation, "name");
    /* A second search would cost as much as the first. */
    if (!value || !value[0] || cli_option(invocation, "skip") || cli_option(invocation, "cursor") ||
        cli_option(invocation, "package") || cli_option(invocation, "cause") ||
        cli_option(invocation, "grep")) {
        return NULL;
    }
    char asked[VALUE_SIZE];
    name_of_entity(invocation->operands[0], value, asked);
    actstore_result *others = NULL;
    actstore_query_set(query, "name", "", NULL);
    actstore_query_set(query, "docs", "false", NULL);
    actstore_query_set(query, "limit", "0", NULL);
    if (actstore_list(store, query, &others, NULL) != ACTSTORE_OK) {
        return NULL;
    }
    char *suggestion = NULL;
    const actstore_summary *summary = NULL;
    for (size_t i = 0; !suggestion && (summary = actstore_result_summary(others, i)); i++) {
        char name[VALUE_SIZE];
        snprintf(name, sizeof name, "%s%s%s", summary->package_name,
                 summary->package_name[0] ? "/" : "", summary->name);
        if (strcmp(name, asked) != 0 && strcmp(last_part(name), last_part(asked)) == 0) {
            suggestion = strdup(name);
        }
    }
    if (!suggestion && actstore_result_cursor(others) && !strchr(asked, '/') &&
        asprintf(&suggestion, "PACKAGE/%s", asked) < 0) {
        suggestion = NULL;
    }
    actstore_result_free(others);
    return suggestion;
}

/* ---- The query ---- */

static int set_option(actstore_query *query, const char *ns, const char *key, const char *value)
{
    if (strcmp(key, "since") == 0 || strcmp(key, "upto") == 0) {
        return set_time(query, key, value);
    }
    if (strcmp(key, "name") == 0) {
        return set_name(query, ns, value);
    }
    /* As from a variable that is not set. To the library it means no filter. */
    if (strcmp(key, "cause") == 0 && !value[0]) {
        return cli_usage("--cause needs an activation id");
    }
    return set(query, key, strcmp(key, "docs") == 0 ? "true" : value);
}

static const char *const keys[] = {"name", "package", "status", "cause",  "grep", "since",
                                   "upto", "skip",    "limit",  "cursor", "docs"};

bool cli_has_filter(const struct invocation *invocation)
{
    bool has = false;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        has |= cli_option(invocation, keys[i]) != NULL;
    }
    return has;
}

/* On the store's I/O thread. A quick search shows nothing. */
static void show_progress(uint64_t examined, int64_t reached_ms, void *user)
{
    int64_t *due_tick = user;
    if (clock_tick() >= *due_tick) {
        *due_tick = clock_tick() + PROGRESS_EVERY_MS;
        char time[TIME_TEXT_SIZE];
        cli_progress("examined %" PRIu64 " records%s%s", examined, reached_ms ? ", back to " : "",
                     reached_ms ? format_local_time(reached_ms, time) : "");
    }
}

int cli_query(const struct invocation *invocation, const char *ns, actstore_query **out)
{
    ns = ns ? ns : "*";
    actstore_error *error = NULL;
    actstore_query_new(ns, out, &error);
    int status = cli_report_usage(error);
    static int64_t due_tick;
    due_tick = clock_tick() + PROGRESS_EVERY_MS;
    actstore_query_set_progress(*out, show_progress, &due_tick);
    for (size_t i = 0; i < COUNT_OF(keys) && status == EXIT_SUCCESS; i++) {
        const char *value = cli_option(invocation, keys[i]);
        status = value ? set_option(*out, ns, keys[i], value) : status;
    }
    if (status == EXIT_SUCCESS && strcmp(ns, "_") == 0) {
        cli_warn("unlike in wsk, '_' is just a name here; give the namespace's own");
    }
    return status;
}
