/* The account, its databases and containers, and their lists of ranges. */
#include "charges.h"
#include "gateway.h"
#include "sql.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MIN_MANUAL_RU = 400,
    MIN_AUTOSCALE_RU = 1000,
    MAX_RU = 1000000,
    MANUAL_RU_PER_RANGE = 6000,
    AUTOSCALE_RU_PER_RANGE = 10000,
    MAX_NAME_BYTES = 255,
};

const char *const sim_consistency_names[] = {"Eventual", "ConsistentPrefix", "Session",
                                             "BoundedStaleness", "Strong"};

static void add_location(sim_buf *body, size_t region, const char *endpoint)
{
    sim_buf_comma(body);
    sim_buf_format(body, "{\"name\":\"Region %zu\",\"databaseAccountEndpoint\":", region);
    sim_json_quote(body, endpoint, strlen(endpoint));
    sim_buf_text(body, "}");
}

/* The write region comes first. */
static void add_locations(sim *s, const char *name, bool all)
{
    size_t count = s->regions.count;
    sim_buf_format(&s->body, "\"%s\":[", name);
    if (count == 0) {
        add_location(&s->body, 0, SIM_REGIONAL_ENDPOINT);
    }
    for (size_t i = 0; i < count && (all || i == 0); i++) {
        size_t region = ((size_t)s->account.write_region + i) % count;
        add_location(&s->body, region, s->regions.items[region]);
    }
    sim_buf_text(&s->body, "],");
}

void sim_serve_account(sim_call *call)
{
    sim *s = call->sim;
    sim_reply(call, 200, "{\"id\":\"simulator\",\"_rid\":\"simulator\",\"_self\":\"\",");
    add_locations(s, "writableLocations", s->account.multi_write);
    add_locations(s, "readableLocations", true);
    sim_buf_format(&s->body,
                   "\"enableMultipleWriteLocations\":%s,"
                   "\"userConsistencyPolicy\":{\"defaultConsistencyLevel\":\"%s\"}}",
                   s->account.multi_write ? "true" : "false",
                   sim_consistency_names[s->account.consistency]);
}

/* The definition's id, which the caller frees; or NULL, having refused the request. */
static char *read_name(sim_call *call, sim_value definition)
{
    sim_value id = sim_json_get(definition, "id");
    sim_buf name = {0};
    if (id.type == SIM_STRING) {
        sim_json_unquote(&name, id);
    }
    if (name.len > 0 && name.len <= MAX_NAME_BYTES && strcspn(name.data, "/\\#?") == name.len) {
        return name.data;
    }
    if (definition.type) {
        sim_refuse(call, 400, 0, "the id is missing, too long, or holds one of / \\ # ?");
    }
    free(name.data);
    return NULL;
}

typedef struct {
    double ru_per_s;
    int ranges;
} throughput;

static bool read_throughput(sim_call *call, throughput *out)
{
    const char *manual = sim_header(call, "x-ms-offer-throughput");
    const char *autoscale = sim_header(call, "x-ms-cosmos-offer-autopilot-settings");
    *out = (throughput){.ranges = 1};
    if (!manual && !autoscale) {
        return true;
    }
    if (call->sim->account.serverless) {
        return sim_refuse(call, 400, 0,
                          "Setting offer throughput or autopilot on container is not supported "
                          "for serverless accounts");
    }
    const char *text = manual ? manual : autoscale;
    sim_value json = sim_json_parse(&call->sim->scratch, text, strlen(text));
    out->ru_per_s = manual ? json.number : sim_json_get(json, "maxThroughput").number;
    if ((manual && autoscale) || out->ru_per_s > MAX_RU ||
        out->ru_per_s < (manual ? MIN_MANUAL_RU : MIN_AUTOSCALE_RU)) {
        return sim_refuse(call, 400, 0, "give one throughput: from 400, or 1000 with autoscale");
    }
    out->ranges =
        (int)ceil(out->ru_per_s / (manual ? MANUAL_RU_PER_RANGE : AUTOSCALE_RU_PER_RANGE));
    return true;
}

/* Ends a database's definition, or a container's. */
static void add_system_fields(sim_call *call, const char *database_rid, const char *container_rid)
{
    sim_buf *out = &call->sim->body;
    sim_buf_format(out, "\"_rid\":\"%s\",\"_self\":\"dbs/%s/",
                   container_rid ? container_rid : database_rid, database_rid);
    if (container_rid) {
        sim_buf_format(out, "colls/%s/", container_rid);
    }
    sim_buf_format(out, "\",\"_etag\":\"\\\"%" PRIu64 "\\\"\",\"_ts\":%" PRId64 "}",
                   call->sim->requests, call->now_ms / 1000);
}

static void create_database(sim_call *call)
{
    sim *s = call->sim;
    sim_value json = sim_request_json(call);
    char *name = read_name(call, json);
    throughput unused;
    if (name && sim_map_get(&s->databases, name, strlen(name))) {
        sim_refuse(call, 409, 0, "the database exists");
    } else if (name && read_throughput(call, &unused)) {
        char rid[SIM_RID_SIZE];
        sim_database_rid(name, rid);
        sim_reply(call, 201, "{\"id\":");
        sim_json_quote(&s->body, name, strlen(name));
        sim_buf_comma(&s->body);
        add_system_fields(call, rid, NULL);
        sim_map_set(&s->databases, name, strlen(name), sim_copy(s->body.data, s->body.len));
    }
    free(name);
}

void sim_containers_remove(sim *s, const sim_container *only)
{
    size_t kept = 0;
    for (size_t i = 0; i < s->containers.count; i++) {
        sim_container *c = s->containers.items[i];
        if (only ? c == only : sim_segment_is(&s->path, 1, c->database)) {
            sim_container_free(c);
        } else {
            s->containers.items[kept++] = c;
        }
    }
    s->containers.count = kept;
}

/* The definition of the path's database; or NULL, having refused the request. */
static char *find_database(sim_call *call)
{
    const sim_path *path = &call->sim->path;
    char *definition = sim_map_get(&call->sim->databases, path->text.data + path->starts[1],
                                   path->ends[1] - path->starts[1]);
    if (!definition) {
        sim_refuse(call, 404, 0, "there is no such database");
    }
    return definition;
}

void sim_serve_databases(sim_call *call)
{
    sim *s = call->sim;
    bool deleting = sim_method_is(call, "DELETE");
    call->ru = 1;
    if (s->path.count == 1 && sim_method_is(call, "POST")) {
        create_database(call);
        return;
    }
    if (s->path.count == 1 || (!deleting && !sim_method_is(call, "GET"))) {
        sim_refuse(call, 400, 0, "the simulator does not support this call on databases");
        return;
    }
    char *definition = find_database(call);
    if (definition && deleting && sim_has_flaw(call, SIM_KEEPS_DATABASES)) {
        sim_refuse(call, 403, 0, "the database is locked");
    } else if (definition && deleting) {
        sim_containers_remove(s, NULL);
        sim_map_set(&s->databases, s->path.text.data + s->path.starts[1],
                    s->path.ends[1] - s->path.starts[1], NULL);
        free(definition);
        sim_reply(call, 204, "");
    } else if (definition) {
        sim_reply(call, 200, definition);
    }
}

static void free_column(void *column)
{
    free(((sim_column *)column)->path);
    free(column);
}

void sim_container_free(void *container)
{
    sim_container *c = container;
    sim_list_clear(&c->ranges, sim_range_free);
    sim_list_clear(&c->columns, free_column);
    sim_map_clear(&c->partitions, sim_partition_free);
    sim_map_clear(&c->latest, NULL);
    sim_map_clear(&c->queries, sim_sql_free);
    sim_policy_clear(&c->policy);
    free(c->database);
    free(c->name);
    free(c->definition);
    free(c->scratch.data);
    free(c);
}

/* Sets a new container's key, or checks that an old one's stays the same. */
static bool apply_partition_key(sim_call *call, sim_container *c, sim_value key)
{
    sim *s = call->sim;
    sim_value paths = sim_json_get(key, "paths");
    sim_value kind = sim_json_get(key, "kind");
    sim_value version = sim_json_get(key, "version");
    sim_value path = {0};
    sim_buf_clear(&s->scratch);
    if (sim_json_next(paths, NULL, &path) && path.type == SIM_STRING && path.len + 2 == paths.len) {
        sim_json_unquote(&s->scratch, path);
    }
    if (s->scratch.len == 0 || !sim_policy_path(&s->key, s->scratch.data, s->scratch.len) ||
        (kind.type && !sim_json_is(kind, "Hash")) ||
        (version.type && version.number != 1 && version.number != 2)) {
        return sim_refuse(call, 400, 0, "partitionKey needs one path, kind Hash, version 1 or 2");
    }
    int hash_version = version.type ? (int)version.number : 1;
    if (c->columns.count == 0) {
        sim_column *epk = sim_alloc(sizeof *epk);
        epk->path = sim_copy("", 0);
        sim_list_add(&c->columns, epk);
        c->hash_version = hash_version;
    }
    return (sim_column_of(c, s->key.data) == SIM_COLUMN_KEY && hash_version == c->hash_version) ||
           sim_refuse(call, 400, 0, "a container's partition key cannot change");
}

/* The service shows a policy with its defaults, and with one exclusion added. */
static void add_policy(sim_buf *out, sim_value policy, bool enabled)
{
    static const char etag_rule[] = "{\"path\":\"/\\\"_etag\\\"/?\"}";
    sim_value included = sim_json_get(policy, "includedPaths");
    sim_value excluded = sim_json_get(policy, "excludedPaths");
    sim_value composites = sim_json_get(policy, "compositeIndexes");
    sim_buf_format(out, "\"indexingPolicy\":{\"indexingMode\":%s,\"includedPaths\":",
                   enabled ? "\"consistent\",\"automatic\":true" : "\"none\",\"automatic\":false");
    if (included.len > 2) {
        sim_buf_add(out, included.text, included.len);
    } else {
        sim_buf_text(out, enabled && excluded.len <= 2 ? "[{\"path\":\"/*\"}]" : "[]");
    }
    sim_buf_text(out, ",\"excludedPaths\":[");
    for (sim_value rule = {0}; sim_json_next(excluded, NULL, &rule);) {
        if (rule.len != strlen(etag_rule) || memcmp(rule.text, etag_rule, rule.len) != 0) {
            sim_buf_comma(out);
            sim_buf_add(out, rule.text, rule.len);
        }
    }
    if (enabled) {
        sim_buf_comma(out);
        sim_buf_text(out, etag_rule);
    }
    sim_buf_text(out, "]");
    if (composites.type) {
        sim_buf_text(out, ",\"compositeIndexes\":");
        sim_buf_add(out, composites.text, composites.len);
    }
    sim_buf_text(out, "},");
}

bool sim_container_define(sim_call *call, sim_container *c, sim_value json, int status)
{
    sim_value ttl = sim_json_get(json, "defaultTtl");
    sim_value policy = sim_json_get(json, "indexingPolicy");
    if (!apply_partition_key(call, c, sim_json_get(json, "partitionKey"))) {
        return false;
    }
    if (ttl.type > SIM_NULL && !sim_is_ttl(ttl)) {
        return sim_refuse(call, 400, 0, "defaultTtl must be -1, or from 1 to 2147483647");
    }
    const char *error = sim_policy_set(c, policy, ttl.type > SIM_NULL);
    if (error) {
        return sim_refuse(call, 400, 0, error);
    }
    sim_rows_settle_expiry(c, call->now_ms);
    c->default_ttl_s = (int64_t)ttl.number;
    sim_buf *body = &call->sim->body;
    sim_reply(call, status, "{");
    for (sim_value name, item = {0}; sim_json_next(json, &name, &item);) {
        if (name.text[1] != '_' && item.type != SIM_NULL && !sim_json_is(name, "indexingPolicy")) {
            sim_buf_add(body, name.text, name.len + 1 + item.len);
            sim_buf_text(body, ",");
        }
    }
    add_policy(body, policy, c->policy.enabled);
    add_system_fields(call, c->database_rid, c->rid);
    free(c->definition);
    c->definition = sim_copy(body->data, body->len);
    const sim_observer *observer = &call->sim->observer;
    if (observer->on_define) {
        observer->on_define(observer->user, c->name, c->default_ttl_s);
    }
    return true;
}

static bool check_name_is_free(sim_call *call, const sim_container *c)
{
    for (size_t i = 0; i < call->sim->containers.count; i++) {
        const sim_container *other = call->sim->containers.items[i];
        if (strcmp(other->name, c->name) == 0 && strcmp(other->database, c->database) == 0) {
            return sim_refuse(call, 409, 0, "the container exists");
        }
    }
    return true;
}

sim_container *sim_container_new(sim *s, const char *database, size_t database_len)
{
    sim_container *c = sim_alloc(sizeof *c);
    c->database = sim_copy(database, database_len);
    sim_container_set_rids(c, ++s->resources);
    return c;
}

void sim_container_add(sim *s, sim_container *c, int ranges)
{
    c->profile = sim_profile_of(s, c->name);
    int set = c->profile->controls.ranges > 0 ? c->profile->controls.ranges : s->account.ranges;
    sim_ranges_create(c, set > 0 ? set : ranges);
    sim_list_add(&s->containers, c);
}

static void create_container(sim_call *call)
{
    sim *s = call->sim;
    sim_value json = sim_request_json(call);
    sim_container *c = sim_container_new(s, s->path.text.data + s->path.starts[1],
                                         s->path.ends[1] - s->path.starts[1]);
    c->name = read_name(call, json);
    throughput offer;
    if (!c->name || !check_name_is_free(call, c) || !read_throughput(call, &offer) ||
        !sim_container_define(call, c, json, 201)) {
        sim_container_free(c);
        return;
    }
    c->throughput = offer.ru_per_s;
    sim_container_add(s, c, offer.ranges);
}

static void replace_container(sim_call *call)
{
    sim_value json = sim_request_json(call);
    char *name = read_name(call, json);
    if (name && strcmp(name, call->container->name) != 0) {
        sim_refuse(call, 400, 0, "a container's id cannot change");
    } else if (name) {
        sim_container_define(call, call->container, json, 200);
    }
    free(name);
}

/* Sizes are in KB. Indexes take no room here. */
static void add_usage(sim_call *call)
{
    const sim_container *c = call->container;
    uint64_t count = 0, bytes = 0;
    for (size_t i = 0; i < c->ranges.count; i++) {
        const sim_range *range = c->ranges.items[i];
        for (size_t k = 0; k < range->log.rows.count; k++) {
            const sim_row *row = range->log.rows.items[k];
            bool visible = sim_row_visible(c, row, range->lsn, call->now_ms);
            count += visible;
            bytes += visible ? row->size : 0;
        }
    }
    char text[128];
    snprintf(text, sizeof text,
             "documentsSize=%" PRIu64 ";documentsCount=%" PRIu64 ";collectionSize=%" PRIu64 ";",
             bytes / 1024, count, bytes / 1024);
    sim_add_header(call, "x-ms-resource-usage", text);
}

void sim_serve_containers(sim_call *call)
{
    bool named = call->sim->path.count == 4;
    call->ru = SIM_RU_DEFINITION;
    if (!call->container && !find_database(call)) {
        return;
    }
    if (!named && sim_method_is(call, "POST")) {
        create_container(call);
    } else if (named && !call->container) {
        sim_refuse(call, 404, 0, "there is no such container");
    } else if (named && sim_method_is(call, "GET")) {
        sim_reply(call, 200, call->container->definition);
        if (sim_header_is(call, "x-ms-documentdb-populatequotainfo", "True")) {
            add_usage(call);
        }
    } else if (named && sim_method_is(call, "PUT")) {
        replace_container(call);
    } else if (named && sim_method_is(call, "DELETE")) {
        sim_containers_remove(call->sim, call->container);
        call->container = NULL;
        sim_reply(call, 204, "");
    } else {
        sim_refuse(call, 400, 0, "the simulator does not support this call on containers");
    }
}

static void add_range(sim_buf *body, const sim_range *range, const sim_range *bounds)
{
    sim_buf_comma(body);
    sim_buf_format(body, "{\"id\":\"%d\",\"minInclusive\":%s,\"maxExclusive\":%s,\"parents\":[",
                   range->id, bounds->min, bounds->max);
    for (size_t i = 0; i < range->ancestor_count; i++) {
        sim_buf_comma(body);
        sim_buf_format(body, "\"%d\"", range->ancestors[i]);
    }
    sim_buf_text(body, "]}");
}

/* Lists by id, not in key order. Ids only grow, so the next one serves as the feed's etag. */
void sim_serve_ranges(sim_call *call)
{
    const sim_container *c = call->container;
    sim_buf *body = &call->sim->body;
    long first = 0;
    if (sim_header_is(call, "A-IM", "Incremental feed")) {
        const char *seen = sim_header(call, "If-None-Match");
        char etag[16];
        first = seen && *seen == '"' ? strtol(seen + 1, NULL, 10) : 0;
        snprintf(etag, sizeof etag, "\"%d\"", c->next_range_id);
        sim_add_header(call, "etag", etag);
    }
    if (first >= c->next_range_id) {
        sim_reply(call, 304, "");
        return;
    }
    size_t count = 0;
    sim_reply(call, 200, "");
    sim_buf_format(body, "{\"_rid\":\"%s\",\"PartitionKeyRanges\":[", c->rid);
    for (long id = first < 0 ? 0 : first; id < c->next_range_id; id++) {
        const sim_range *range = sim_range_by_id(c, id);
        if (range) {
            /* As if keys were hashed otherwise: each range is given the bounds of another. */
            bool shifted = sim_has_flaw(call, SIM_OTHER_HASH);
            add_range(body, range,
                      shifted ? c->ranges.items[(count + 1) % c->ranges.count] : range);
            count++;
        }
    }
    sim_buf_format(body, "],\"_count\":%zu}", count);
}
