#include "api/query.h"

#include "base/timestamp.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DEFAULT_LIMIT = 30,
    SHOWN_BYTES = 80
};

static actstore_error *refuse(const char *key, const char *value, const char *rule)
{
    return error_new(ACTSTORE_INVALID, "%s '%.*s' is not %s", key, SHOWN_BYTES, value, rule);
}

static actstore_error *set_moment(struct moment *moment, const char *key, const char *value)
{
    struct span text = span_of(value);
    int64_t ms = 0;
    if (text.length == 0) {
        *moment = (struct moment){MOMENT_NONE, 0};
    } else if (parse_count(text, &ms) || parse_iso_time(text, &ms)) {
        *moment = (struct moment){MOMENT_TIME, ms};
    } else if (parse_duration(text, &ms)) {
        *moment = (struct moment){MOMENT_AGE, ms};
    } else {
        return refuse(key, value,
                      "epoch milliseconds, a time with its zone such as 2024-05-01T12:00:00Z, or "
                      "an age such as 15m");
    }
    return NULL;
}

static actstore_error *set_count(int64_t *count, const char *key, const char *value, int64_t most)
{
    int64_t parsed = 0;
    if (!value[0] || value[strspn(value, "0123456789")]) {
        return refuse(key, value, "a whole number, 0 or more");
    }
    if (!parse_count(span_of(value), &parsed) || parsed > most) {
        return error_new(ACTSTORE_TOO_LARGE,
                         "%s %.40s is above the limit of %" PRId64 "; page with a cursor instead",
                         key, value, most);
    }
    *count = parsed;
    return NULL;
}

void cursor_format(const struct sort_key *last, size_t skip, char out[CURSOR_SIZE])
{
    int length = snprintf(out, CURSOR_SIZE, "%" PRId64 "-%s", last->start_ms, last->id);
    if (skip > 0) {
        snprintf(out + length, CURSOR_SIZE - (size_t)length, "-%zu", skip);
    }
}

static actstore_error *set_cursor(actstore_query *query, const char *value)
{
    struct sort_key after = {0};
    int64_t skip = 0;
    struct span start = {value, strcspn(value, "-")};
    const char *rest = value + start.length + (value[start.length] == '-');
    struct span id = {rest, strcspn(rest, "-")};
    bool valid = parse_count(start, &after.start_ms) && is_activation_id(id) &&
                 (!rest[id.length] || parse_count(span_of(rest + id.length + 1), &skip)) &&
                 skip <= QUERY_MAX_SKIP;
    if (!valid && value[0]) {
        return refuse("cursor", value, "one that a list returned");
    }
    memcpy(after.id, id.data, id.length);
    query->after = after;
    query->skip_after = skip;
    return NULL;
}

static actstore_error *set_docs(actstore_query *query, const char *value)
{
    if (strcmp(value, "true") == 0) {
        query->form = FORM_EXTENDED;
    } else if (strcmp(value, "false") == 0) {
        query->form = FORM_SUMMARY;
    } else if (strcmp(value, "stored") == 0) {
        query->form = FORM_STORED;
    } else {
        return refuse("docs", value, "stored, true or false");
    }
    return NULL;
}

static actstore_error *set_max_bytes(actstore_query *query, const char *value)
{
    int64_t bytes = 0;
    if (!parse_count(span_of(value), &bytes)) {
        return refuse("max_bytes", value, "a whole number, 0 or more");
    }
    query->max_bytes = min_i64(bytes, (int64_t)ROWS_MAX_BYTES);
    return NULL;
}

static actstore_error *refuse_key(const char *key)
{
    struct buffer keys = {0};
    filter_list_keys(&keys);
    buffer_append_text(&keys, "since, upto, skip, limit, docs, cursor or max_bytes");
    actstore_error *error = refuse("key", key, buffer_text(&keys));
    buffer_free(&keys);
    return error;
}

static actstore_error *query_set(actstore_query *query, const char *key, const char *value)
{
    struct span name = span_of(key);
    enum term term = filter_term_named(key);
    return term != TERM_COUNT           ? filter_set(&query->filter, query->ns, term, value)
           : span_is(name, "since")     ? set_moment(&query->since, key, value)
           : span_is(name, "upto")      ? set_moment(&query->upto, key, value)
           : span_is(name, "skip")      ? set_count(&query->skip, key, value, QUERY_MAX_SKIP)
           : span_is(name, "limit")     ? set_count(&query->limit, key, value, FOREVER_MS)
           : span_is(name, "docs")      ? set_docs(query, value)
           : span_is(name, "cursor")    ? set_cursor(query, value)
           : span_is(name, "max_bytes") ? set_max_bytes(query, value)
                                        : refuse_key(key);
}

actstore_status actstore_query_set(actstore_query *query, const char *key, const char *value,
                                   actstore_error **error)
{
    return error_deliver(
        query && key && value ? query_set(query, key, value) : error_null_argument(), error);
}

static actstore_error *query_new(const char *ns, actstore_query **out)
{
    actstore_error *error =
        strcmp(ns, EVERY_NAMESPACE) == 0 ? NULL : check_entity_name("namespace", span_of(ns));
    if (error) {
        return error;
    }
    actstore_query *query = *out = calloc(1, sizeof *query);
    if (!query) {
        return error_no_memory();
    }
    snprintf(query->ns, sizeof query->ns, "%s", ns);
    query->limit = SETTING_UNSET;
    query->form = FORM_SUMMARY;
    return NULL;
}

actstore_status actstore_query_new(const char *ns, actstore_query **out, actstore_error **error)
{
    if (out) {
        *out = NULL;
    }
    return error_deliver(ns && out ? query_new(ns, out) : error_null_argument(), error);
}

void actstore_query_set_progress(actstore_query *query, actstore_progress_fn progress, void *user)
{
    if (query) {
        query->progress = progress;
        query->progress_user = user;
    }
}

void actstore_query_free(actstore_query *query)
{
    free(query);
}

actstore_error *query_check_limit(const actstore_query *query, int64_t limit_max)
{
    if (query->limit <= limit_max) {
        return NULL;
    }
    return error_new(ACTSTORE_INVALID,
                     "limit %" PRId64 " is not in the range of 0 to %" PRId64
                     "; page with a cursor, or raise limit.max",
                     query->limit, limit_max);
}

actstore_error *query_check_namespace(const actstore_query *query)
{
    return check_entity_name("namespace", span_of(query->ns));
}

actstore_error *query_check_order(const actstore_query *query)
{
    return query_is_of_all(query) && (query->skip || query->after.id[0])
               ? error_new(ACTSTORE_INVALID, "a query of every namespace takes no skip or cursor")
               : NULL;
}

static int64_t resolve(struct moment moment, int64_t now_ms, int64_t otherwise)
{
    return moment.kind == MOMENT_NONE   ? otherwise
           : moment.kind == MOMENT_TIME ? moment.ms
                                        : max_i64(now_ms - moment.ms, 0);
}

struct query query_resolve(const actstore_query *query, int64_t limit_max, int64_t now_ms)
{
    int64_t limit =
        query->limit == SETTING_UNSET ? min_i64(DEFAULT_LIMIT, limit_max) : query->limit;
    return (struct query){.ns = query_is_of_all(query) ? NULL : query->ns,
                          .filter = &query->filter,
                          .since_ms = resolve(query->since, now_ms, 0),
                          .upto_ms = resolve(query->upto, now_ms, FOREVER_MS),
                          .after = query->after.id[0] ? &query->after : NULL,
                          .skip = (size_t)max_i64(query->skip, query->skip_after),
                          .limit = (size_t)(limit ? limit : limit_max),
                          .asks_for_most = limit == 0,
                          .detail = query->form == FORM_SUMMARY ? DETAIL_SUMMARY : DETAIL_FULL,
                          .max_bytes = (size_t)query->max_bytes};
}

int actstore_query_matches(const actstore_query *query, const char *json, size_t length)
{
    struct record *record = NULL;
    struct json_cursor cursor = json_cursor_of((struct span){json, length});
    actstore_error_free(query && json ? record_load(&cursor, &record, NULL) : NULL);
    int matches = record ? filter_matches(&query->filter, record) : -1;
    record_release(record);
    return matches;
}
