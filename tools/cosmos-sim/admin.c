#include "admin.h"

#include "gateway.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef enum {
    BOOLEAN,
    INT,
    INT64,
    DOUBLE,
    NAME, /* an enum */
} field_type;

typedef struct {
    const char *name;
    size_t offset;
    field_type type;
    const char *const *names;
    size_t name_count;
} field;

static const char *const outage_names[] = {"none", "503", "hang", "429"};

#define ACCOUNT(member) .name = #member, .offset = offsetof(sim_account, member)
#define CONTROL(member) .name = #member, .offset = offsetof(sim_controls, member)
#define FAULT(member) .name = #member, .offset = offsetof(sim_controls, faults.member)
#define LATENCY(owner, member) .name = #member, .offset = offsetof(owner, latency.member)

static const field account_fields[] = {
    {ACCOUNT(ranges), INT},
    {ACCOUNT(consistency), NAME, sim_consistency_names, SIM_COUNT(sim_consistency_names)},
    {ACCOUNT(lag_ms), INT64},
    {ACCOUNT(behind_token_rate), DOUBLE},
    {ACCOUNT(serverless), BOOLEAN},
    {ACCOUNT(merge_enabled), BOOLEAN},
    {ACCOUNT(sort_surcharge), BOOLEAN},
    {ACCOUNT(hides_rids), BOOLEAN},
    {ACCOUNT(keys_disabled), BOOLEAN},
    {ACCOUNT(read_only), BOOLEAN},
    {ACCOUNT(charge_factor), DOUBLE},
    {ACCOUNT(feed_charge_factor), DOUBLE},
    {ACCOUNT(flaw), NAME, sim_flaw_names, SIM_COUNT(sim_flaw_names)},
    {ACCOUNT(multi_write), BOOLEAN},
    {ACCOUNT(replication_ms), INT64},
    {ACCOUNT(write_region), INT},
    {LATENCY(sim_account, latency_ms), INT},
    {LATENCY(sim_account, jitter_ms), INT},
    {LATENCY(sim_account, slow_rate), DOUBLE},
    {LATENCY(sim_account, slow_ms), INT},
    {0},
};

static const field control_fields[] = {
    {CONTROL(ranges), INT},
    {CONTROL(max_ranges), INT},
    {CONTROL(range_ru_per_s), DOUBLE},
    {CONTROL(partition_bytes), INT64},
    {CONTROL(outage), NAME, outage_names, SIM_COUNT(outage_names)},
    {LATENCY(sim_controls, latency_ms), INT},
    {LATENCY(sim_controls, jitter_ms), INT},
    {LATENCY(sim_controls, slow_rate), DOUBLE},
    {LATENCY(sim_controls, slow_ms), INT},
    {FAULT(throttle_rate), DOUBLE},
    {FAULT(throttle_every), INT},
    {FAULT(retry_after_ms), INT},
    {FAULT(retry_with_rate), DOUBLE},
    {FAULT(unavailable_rate), DOUBLE},
    {FAULT(timeout_rate), DOUBLE},
    {FAULT(drop_request_rate), DOUBLE},
    {FAULT(drop_reply_rate), DOUBLE},
    {FAULT(empty_page_rate), DOUBLE},
    {FAULT(short_page_rate), DOUBLE},
    {FAULT(partial_count_rate), DOUBLE},
    {FAULT(split_rate), DOUBLE},
    {0},
};

typedef struct {
    sim_server *server;
    sim *sim;
    sim_value body;
    sim_buf *out;
    sim_list strings; /* freed at the end of the request */
    const char *container;
} admin;

static bool is_whole(sim_value value, double most)
{
    return value.type == SIM_NUMBER && value.number >= 0 && value.number <= most &&
           value.number == floor(value.number);
}

static bool is_int64(sim_value value)
{
    return is_whole(value, 0x1p53);
}

static bool set_field(const field *f, void *place, sim_value value)
{
    if (f->type == BOOLEAN && value.type == SIM_BOOLEAN) {
        *(bool *)place = value.number != 0;
    } else if (f->type == INT && is_whole(value, INT32_MAX)) {
        *(int *)place = (int)value.number;
    } else if (f->type == INT64 && is_int64(value)) {
        *(int64_t *)place = (int64_t)value.number;
    } else if (f->type == DOUBLE && value.type == SIM_NUMBER) {
        *(double *)place = value.number;
    } else {
        for (unsigned i = 0; i < f->name_count; i++) {
            if (sim_json_is(value, f->names[i])) {
                *(unsigned *)place = i;
                return true;
            }
        }
        return false;
    }
    return true;
}

static void add_field(sim_buf *out, const field *f, const void *place)
{
    sim_buf_comma(out);
    sim_buf_format(out, "\"%s\":", f->name);
    switch (f->type) {
    case BOOLEAN:
        sim_buf_text(out, *(const bool *)place ? "true" : "false");
        break;
    case INT:
        sim_buf_format(out, "%d", *(const int *)place);
        break;
    case INT64:
        sim_buf_format(out, "%" PRId64, *(const int64_t *)place);
        break;
    case DOUBLE:
        sim_buf_format(out, "%.15g", *(const double *)place);
        break;
    case NAME:
        sim_buf_format(out, "\"%s\"", f->names[*(const unsigned *)place]);
        break;
    }
}

static int refuse(admin *a, int status, const char *message)
{
    sim_buf_format(a->out, "\"error\":\"%s\"", message);
    return status;
}

/* Changes the fields that the body names, all or none, and shows every field. */
static int update(admin *a, const field *fields, void *settings, size_t size)
{
    char *draft = sim_copy(settings, size);
    sim_list_add(&a->strings, draft);
    for (sim_value name, value = {0}; sim_json_next(a->body, &name, &value);) {
        const field *f = fields;
        while (f->name && !sim_json_is(name, f->name)) {
            f++;
        }
        if (!f->name || !set_field(f, draft + f->offset, value)) {
            sim_buf_format(a->out, "\"setting\":%.*s,", (int)name.len, name.text);
            return refuse(a, 400, "the setting is unknown, or its value is wrong");
        }
    }
    memcpy(settings, draft, size);
    for (const field *f = fields; f->name; f++) {
        add_field(a->out, f, draft + f->offset);
    }
    return 200;
}

/* A string member of the body, or NULL. */
static const char *text_of(admin *a, const char *name)
{
    sim_value value = sim_json_get(a->body, name);
    sim_buf text = {0};
    if (value.type == SIM_STRING) {
        sim_json_unquote(&text, value);
        sim_list_add(&a->strings, text.data);
    }
    return text.data;
}

static int serve_account(admin *a)
{
    return update(a, account_fields, sim_account_of(a->sim), sizeof(sim_account));
}

static int serve_controls(admin *a)
{
    return update(a, control_fields, sim_controls_of(a->sim, a->container), sizeof(sim_controls));
}

static int serve_clock(admin *a)
{
    sim_value by = sim_json_get(a->body, "advance_ms");
    if (a->body.len > 2 && !is_whole(by, 0x1p40)) {
        return refuse(a, 400, "give advance_ms, a whole number");
    }
    sim_server_advance(a->server, (int64_t)by.number);
    sim_buf_format(a->out, "\"now_ms\":%" PRId64, sim_server_now_ms(a->server));
    return 200;
}

static int serve_keys(admin *a)
{
    const char *slot = text_of(a, "slot");
    bool secondary = slot && strcmp(slot, "secondary") == 0;
    if (!slot || (!secondary && strcmp(slot, "primary") != 0) ||
        !sim_set_key(a->sim, secondary ? SIM_SECONDARY_KEY : SIM_PRIMARY_KEY, text_of(a, "key"))) {
        return refuse(a, 400, "give slot, primary or secondary, and key, base64 or null");
    }
    return 200;
}

static int serve_tokens(admin *a)
{
    const char *token = text_of(a, "token");
    sim_value expires = sim_json_get(a->body, "expires_ms");
    if (!token || !is_int64(expires)) {
        return refuse(a, 400, "give token and expires_ms");
    }
    sim_set_token(a->sim, token, (int64_t)expires.number);
    return 200;
}

static int serve_connections(admin *a)
{
    const sim_connections *c = sim_server_connections(a->server);
    sim_buf_format(a->out, "\"open\":%" PRIu64 ",\"peak\":%" PRIu64 ",\"accepted\":%" PRIu64,
                   c->open, c->peak, c->accepted);
    return 200;
}

static int serve_reset(admin *a)
{
    sim_connections *c = sim_server_connections(a->server);
    *c = (sim_connections){.open = c->open, .peak = c->open};
    sim_reset_meters(a->sim);
    return 200;
}

static int serve_meters(admin *a)
{
    const sim_meters *m = sim_meters_of(a->sim, a->container);
    const struct {
        const char *name;
        sim_meter meter;
    } meters[] = {{"total", m->total},
                  {"reads", m->reads},
                  {"writes", m->writes},
                  {"partition_queries", m->partition_queries},
                  {"range_queries", m->range_queries},
                  {"feed_reads", m->feed_reads},
                  {"throttled", m->throttled},
                  {"metadata", m->metadata}};
    for (size_t i = 0; i < SIM_COUNT(meters); i++) {
        sim_buf_format(a->out, "\"%s\":{\"requests\":%" PRIu64 ",\"ru\":%.2f},", meters[i].name,
                       meters[i].meter.requests, meters[i].meter.ru);
    }
    sim_buf_format(a->out,
                   "\"documents_returned\":%" PRIu64 ",\"bytes_returned\":%" PRIu64
                   ",\"early_retries\":%" PRIu64,
                   m->documents_returned, m->bytes_returned, m->early_retries);
    return 200;
}

static int serve_contents(admin *a)
{
    sim_buf_format(a->out, "\"documents\":%zu,\"ranges\":[",
                   sim_document_count(a->sim, a->container, sim_server_now_ms(a->server)));
    for (size_t i = 0; i < sim_range_count(a->sim, a->container); i++) {
        sim_buf_comma(a->out);
        sim_buf_format(a->out, "%d", sim_range_at(a->sim, a->container, i));
    }
    sim_buf_text(a->out, "]");
    return 200;
}

static int serve_split(admin *a)
{
    sim_value range = sim_json_get(a->body, "range");
    if (!is_whole(range, INT32_MAX) || !sim_split(a->sim, a->container, (int)range.number)) {
        return refuse(a, 400, "give range, the id of a range of this container");
    }
    return serve_contents(a);
}

static int serve_delete(admin *a)
{
    return sim_delete_container(a->sim, a->container)
               ? 200
               : refuse(a, 404, "there is no such container");
}

static int serve_recreate(admin *a)
{
    return sim_recreate_container(a->sim, a->container, sim_server_now_ms(a->server))
               ? serve_contents(a)
               : refuse(a, 404, "there is no such container");
}

static int serve_alter(admin *a)
{
    if (!a->body.type ||
        !sim_alter_container(a->sim, a->container, a->body.text, sim_server_now_ms(a->server))) {
        return refuse(a, 400, "give members of an existing container's definition");
    }
    return serve_contents(a);
}

static int serve_limit(admin *a)
{
    const char *key = text_of(a, "key");
    sim_value bytes = sim_json_get(a->body, "bytes");
    if (!key || !is_int64(bytes)) {
        return refuse(a, 400, "give key and bytes");
    }
    sim_limit_partition(a->sim, a->container, key, (int64_t)bytes.number);
    return 200;
}

static int serve_find(admin *a)
{
    const char *key = text_of(a, "key");
    const char *id = text_of(a, "id");
    if (!key) {
        return refuse(a, 400, "give key, and optionally id");
    }
    const char *document =
        id ? sim_document(a->sim, a->container, key, id, sim_server_now_ms(a->server)) : NULL;
    sim_buf_format(a->out, "\"range\":%d,\"document\":%s", sim_range_of(a->sim, a->container, key),
                   document ? document : "null");
    return 200;
}

static int route(admin *a, const sim_path *path)
{
    static const struct {
        const char *name;
        bool of_container;
        int (*serve)(admin *);
    } routes[] = {
        {"account", false, serve_account},  {"clock", false, serve_clock},
        {"keys", false, serve_keys},        {"tokens", false, serve_tokens},
        {"reset", false, serve_reset},      {"connections", false, serve_connections},
        {"controls", true, serve_controls}, {"meters", true, serve_meters},
        {"contents", true, serve_contents}, {"split", true, serve_split},
        {"limit", true, serve_limit},       {"find", true, serve_find},
        {"delete", true, serve_delete},     {"recreate", true, serve_recreate},
        {"alter", true, serve_alter},
    };
    for (size_t i = 0; i < SIM_COUNT(routes); i++) {
        if (path->count == 2U + routes[i].of_container && sim_segment_is(path, 1, routes[i].name)) {
            a->container = path->text.data + path->starts[path->count - 1];
            return routes[i].serve(a);
        }
    }
    return refuse(a, 404, "there is no such control");
}

int sim_admin_handle(sim_server *server, sim *s, const sim_request *request, sim_buf *out)
{
    sim_buf json = {0};
    sim_path path = {0};
    admin a = {.server = server, .sim = s, .out = out};
    a.body = sim_json_parse(&json, request->body, request->body_len);
    sim_buf_text(out, "{");
    bool valid = sim_path_parse(&path, request->path) &&
                 (request->body_len == 0 || a.body.type == SIM_OBJECT);
    int status = valid ? route(&a, &path) : refuse(&a, 400, "the path or the body is malformed");
    sim_buf_text(out, "}\n");
    sim_list_clear(&a.strings, free);
    free(path.text.data);
    free(json.data);
    return status;
}
