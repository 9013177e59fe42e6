#include "support/client.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    TERMS_SIZE = 1024
};

const char *activation_id(uint64_t number, char id[ACTIVATION_ID_SIZE])
{
    snprintf(id, ACTIVATION_ID_SIZE, "%032" PRIx64, number);
    return id;
}

void activation_render(struct activation activation, struct buffer *out)
{
    const char *ns = activation.ns ? activation.ns : "guest";
    char id[ACTIVATION_ID_SIZE];
    char path[NSPATH_SIZE];
    snprintf(path, sizeof path, activation.path ? "%s" : "%s/hello",
             activation.path ? activation.path : ns);
    buffer_printf(out,
                  "{\"namespace\":\"%s\",\"name\":\"%s\",\"activationId\":\"%s\","
                  "\"subject\":\"tester\",\"version\":\"0.0.1\",\"publish\":false,"
                  "\"start\":%" PRId64 ",",
                  ns, strrchr(path, '/') + 1, activation_id(activation.number, id),
                  activation.start_ms);
    int64_t duration_ms = activation.duration_ms ? activation.duration_ms : 5;
    if (duration_ms >= 0) {
        buffer_printf(out, "\"end\":%" PRId64 ",\"duration\":%" PRId64 ",",
                      activation.start_ms + duration_ms, duration_ms);
    }
    if (activation.cause) {
        buffer_printf(out, "\"cause\":\"%s\",", activation_id(activation.cause, id));
    }
    buffer_printf(out,
                  "\"annotations\":[{\"key\":\"path\",\"value\":\"%s\"}%s%s],"
                  "\"response\":{\"statusCode\":%d,\"result\":%s},\"logs\":%s",
                  path, activation.annotation ? "," : "",
                  activation.annotation ? activation.annotation : "", activation.status_code,
                  activation.result ? activation.result : "{\"ok\":true}",
                  activation.logs ? activation.logs : "[\"");
    if (buffer_reserve(out, activation.log_bytes)) {
        memset(out->data + out->length, 'x', activation.log_bytes);
        out->length += activation.log_bytes;
    }
    buffer_append_text(out, activation.logs ? "}" : "\"]}");
    assert_false(out->failed);
}

/* Sets each pair on whichever of the two is given. */
static void apply_pairs(actstore_config *config, actstore_query *query, const char *pairs)
{
    char copy[TERMS_SIZE];
    char *rest = NULL;
    snprintf(copy, sizeof copy, "%s", pairs);
    for (char *value = strtok_r(copy, " ", &rest); value; value = strtok_r(NULL, " ", &rest)) {
        const char *key = strsep(&value, "=");
        actstore_error *error = NULL;
        if (config) {
            actstore_config_set(config, key, value, &error);
        } else {
            actstore_query_set(query, key, value, &error);
        }
        assert_ok(error);
    }
}

void config_apply(actstore_config *config, const char *settings)
{
    apply_pairs(config, NULL, settings);
}

actstore_config *config_of(const char *connection, const char *settings)
{
    actstore_config *config = NULL;
    assert_int_equal(actstore_config_new(&config, NULL), ACTSTORE_OK);
    assert_int_equal(actstore_config_set(config, "connection", connection, NULL), ACTSTORE_OK);
    config_apply(config, settings);
    return config;
}

actstore_store *open_store(const char *connection, const char *settings)
{
    actstore_config *config = config_of(connection, settings);
    actstore_store *store = NULL;
    actstore_error *error = NULL;
    actstore_open(config, &store, &error);
    actstore_config_free(config);
    assert_ok(error);
    return store;
}

actstore_query *query_of(const char *ns, const char *terms)
{
    actstore_query *query = NULL;
    assert_int_equal(actstore_query_new(ns, &query, NULL), ACTSTORE_OK);
    apply_pairs(NULL, query, terms);
    return query;
}

actstore_error *try_init(actstore_store *store)
{
    actstore_error *error = NULL;
    actstore_init(store, NULL, &error);
    return error;
}

actstore_error *try_put(actstore_store *store, struct activation activation)
{
    struct buffer json = {0};
    actstore_error *error = NULL;
    activation_render(activation, &json);
    actstore_put(store, json.data, json.length, 0, NULL, &error);
    buffer_free(&json);
    return error;
}

actstore_error *try_get(actstore_store *store, const char *ns, uint64_t number)
{
    char id[ACTIVATION_ID_SIZE];
    actstore_error *error = NULL;
    actstore_get(store, ns, activation_id(number, id), ACTSTORE_GET_RECORD, NULL, &error);
    return error;
}

actstore_error *try_delete(actstore_store *store, const char *ns, uint64_t number)
{
    char id[ACTIVATION_ID_SIZE];
    actstore_error *error = NULL;
    actstore_delete(store, ns, activation_id(number, id), NULL, &error);
    return error;
}

struct answer answer_of(actstore_result *result)
{
    struct answer answer = {.count = actstore_result_count(result),
                            .more = actstore_result_more(result),
                            .view_queries = actstore_result_queries(result, ACTSTORE_VIEW),
                            .primary_queries = actstore_result_queries(result, ACTSTORE_PRIMARY)};
    const char *cursor = actstore_result_cursor(result);
    snprintf(answer.reason, sizeof answer.reason, "%s", actstore_result_reason(result));
    snprintf(answer.cursor, sizeof answer.cursor, "%s", cursor ? cursor : "");
    struct span item = {0};
    for (size_t i = 0; actstore_result_summary(result, i) &&
                       (item.data = actstore_result_item(result, i, &item.length));
         i++) {
        size_t used = strlen(answer.numbers);
        snprintf(answer.numbers + used, sizeof answer.numbers - used, "%s%llu", i ? " " : "",
                 strtoull(json_member(item, "activationId").data + 1, NULL, 16));
    }
    actstore_result_free(result);
    return answer;
}

static struct answer ask(actstore_store *store, const char *ns, bool counting, const char *format,
                         va_list arguments)
{
    char terms[TERMS_SIZE];
    vsnprintf(terms, sizeof terms, format, arguments);
    actstore_query *query = query_of(ns, terms);
    actstore_result *result = NULL;
    actstore_error *error = NULL;
    (counting ? actstore_count : actstore_list)(store, query, &result, &error);
    actstore_query_free(query);
    assert_ok(error);
    return answer_of(result);
}

struct answer ask_list(actstore_store *store, const char *ns, const char *terms, ...)
{
    va_list arguments;
    va_start(arguments, terms);
    struct answer answer = ask(store, ns, false, terms, arguments);
    va_end(arguments);
    return answer;
}

struct answer ask_count(actstore_store *store, const char *ns, const char *terms, ...)
{
    va_list arguments;
    va_start(arguments, terms);
    struct answer answer = ask(store, ns, true, terms, arguments);
    va_end(arguments);
    return answer;
}

struct answer ask_stream(actstore_stream *stream)
{
    actstore_result *result = NULL;
    actstore_error *error = NULL;
    actstore_stream_next(stream, &result, &error);
    assert_ok(error);
    return answer_of(result);
}

struct answer ask_to_the_end(actstore_stream *stream)
{
    struct answer all = {.more = ACTSTORE_MORE_YES};
    while (all.more != ACTSTORE_MORE_NO) {
        struct answer batch = ask_stream(stream);
        size_t used = strlen(all.numbers);
        snprintf(all.numbers + used, sizeof all.numbers - used, "%s%.*s",
                 used && batch.count ? " " : "", (int)(sizeof all.numbers - used), batch.numbers);
        all.count += batch.count;
        all.more = batch.more;
        all.view_queries += batch.view_queries;
        all.primary_queries += batch.primary_queries;
    }
    return all;
}

static void show_tree(struct span member, struct buffer *out)
{
    buffer_printf(out, "%llu%s", strtoull(json_member(member, "activationId").data + 1, NULL, 16),
                  json_member(member, "missing").data ? "?" : "");
    struct json_cursor children = json_cursor_of(json_member(member, "children"));
    assert_true(json_enter(&children, '['));
    size_t count = 0;
    while (json_next_element(&children)) {
        buffer_append_text(out, count++ ? " " : "(");
        show_tree(json_take(&children), out);
    }
    buffer_append(out, ")", count > 0);
}

struct answer ask_tree(actstore_store *store, const char *ns, uint64_t number)
{
    char id[ACTIVATION_ID_SIZE];
    actstore_query *query = query_of(ns, "");
    actstore_result *result = NULL;
    actstore_error *error = NULL;
    actstore_tree(store, query, activation_id(number, id), &result, &error);
    actstore_query_free(query);
    assert_ok(error);
    struct span json;
    json.data = actstore_result_json(result, &json.length);
    assert_ok(json_validate(json, NULL));
    struct buffer shown = {0};
    show_tree(json, &shown);
    struct answer answer = answer_of(result);
    snprintf(answer.numbers, sizeof answer.numbers, "%s", buffer_text(&shown));
    buffer_free(&shown);
    return answer;
}
