/* A request from start to end: checks, routing, metering and the headers of every response. */
#include "gateway.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_HEADER_BYTES = 16 * 1024,
    CAN_MERGE = 1 /* a bit of a client's capabilities */
};

static bool supports_merges(const sim_call *call)
{
    const char *header = sim_header(call, "x-ms-cosmos-sdk-supportedcapabilities");
    long capabilities = 0;
    return header && sim_parse_integer(header, &capabilities) && (capabilities & CAN_MERGE);
}

static bool check_envelope(sim_call *call)
{
    const sim_request *request = call->request;
    size_t header_bytes = 0;
    for (size_t i = 0; i < request->header_count && i < SIM_MAX_REQUEST_HEADERS; i++) {
        call->sim->header_name_lens[i] = strcspn(request->headers[i], ":");
        header_bytes += strlen(request->headers[i]);
    }
    if (header_bytes > MAX_HEADER_BYTES || request->header_count > SIM_MAX_REQUEST_HEADERS) {
        return sim_refuse(call, 400, 0, "the request's headers are too long");
    }
    if (request->body_len > SIM_MAX_REQUEST_BYTES) {
        return sim_refuse(call, 413, 0, "the request is larger than 2 MB");
    }
    if (!sim_path_parse(&call->sim->path, request->path)) {
        return sim_refuse(call, 400, 0, "the path is too long, or is not percent-encoded");
    }
    if (call->sim->account.merge_enabled && !supports_merges(call)) {
        return sim_refuse(call, 400, 0, "this account needs a client that supports merges");
    }
    return sim_header_is(call, "x-ms-version", "2020-07-15") ||
           sim_header_is(call, "x-ms-version", "2018-12-31") ||
           sim_refuse(call, 400, 0, "x-ms-version must be 2020-07-15 or 2018-12-31");
}

static bool check_region_is_writable(sim_call *call)
{
    const sim *s = call->sim;
    const char *url = call->request->endpoint;
    for (size_t i = 0; url && i < s->regions.count; i++) {
        const char *endpoint = s->regions.items[i];
        size_t len = strlen(endpoint);
        len -= len > 0 && endpoint[len - 1] == '/';
        if (strncmp(url, endpoint, len) == 0 && (url[len] == '/' || url[len] == '\0')) {
            bool elsewhere = (int)i != s->account.write_region;
            call->travelled_ms = elsewhere ? s->account.replication_ms : 0;
            return !elsewhere ||
                   (s->account.multi_write &&
                    sim_header_is(call, "x-ms-cosmos-allow-tentative-writes", "true")) ||
                   sim_refuse(call, 403, 3, "this region does not accept writes");
        }
    }
    return true;
}

static bool check_may_write(sim_call *call)
{
    return call->sim->account.read_only && !call->entra
               ? sim_refuse(call, 401, 0, "the key may only read")
               : check_region_is_writable(call);
}

static bool check_container_is_intended(sim_call *call)
{
    const char *rid = sim_header(call, "x-ms-cosmos-intended-collection-rid");
    return !rid || call->sim->account.hides_rids || strcmp(rid, call->container->rid) == 0 ||
           sim_refuse(call, 400, 1024, "the container has another _rid than the request expects");
}

static void route_documents(sim_call *call)
{
    sim_meters *meters = &call->container->profile->meters;
    bool post = sim_method_is(call, "POST");
    bool get = sim_method_is(call, "GET");
    bool named = call->sim->path.count == SIM_MAX_SEGMENTS;
    void (*serve)(sim_call *) = sim_serve_document;
    call->meter = get ? &meters->reads : &meters->writes;
    if (named ? !get && !sim_method_is(call, "PUT") && !sim_method_is(call, "DELETE")
              : !get && !post) {
        sim_refuse(call, 400, 0, "documents do not support this method");
        return;
    }
    if (get && !named) {
        serve = sim_serve_feed;
        call->meter = &meters->feed_reads;
    } else if (post && sim_header(call, "x-ms-cosmos-is-query-plan-request")) {
        serve = sim_serve_sdk_plan;
        call->meter = &meters->metadata;
    } else if (post && sim_header_is(call, "x-ms-documentdb-isquery", "True")) {
        serve = sim_serve_query;
        call->meter = sim_header(call, "x-ms-documentdb-partitionkey") ? &meters->partition_queries
                                                                       : &meters->range_queries;
    } else if (post && sim_header_is(call, "x-ms-cosmos-is-batch-request", "True")) {
        serve = sim_serve_batch;
    }
    bool writing = call->meter == &meters->writes;
    if (sim_container_is_up(call) && check_container_is_intended(call) &&
        (!writing || check_may_write(call))) {
        sim_serve_with_faults(call, writing, serve);
    }
}

static sim_container *find_container(const sim *s)
{
    for (size_t i = 0; i < s->containers.count; i++) {
        sim_container *c = s->containers.items[i];
        if (sim_segment_is(&s->path, 3, s->path.by_rid ? c->rid : c->name) &&
            sim_segment_is(&s->path, 1, s->path.by_rid ? c->database_rid : c->database)) {
            return c;
        }
    }
    return NULL;
}

static bool check_may_manage(sim_call *call)
{
    if (sim_method_is(call, "GET")) {
        return true;
    }
    return call->entra ? sim_refuse(call, 403, 5300, "an Entra ID token cannot manage resources")
                       : check_may_write(call);
}

static void route_container(sim_call *call)
{
    const sim_path *path = &call->sim->path;
    call->container = find_container(call->sim);
    if (call->container && sim_segment_is(path, 4, "docs")) {
        route_documents(call);
        return;
    }
    if (call->container) {
        call->meter = &call->container->profile->meters.metadata;
        if (!sim_container_is_up(call)) {
            return;
        }
    }
    if (path->count <= 4) {
        if (check_may_manage(call)) {
            sim_serve_containers(call);
        }
    } else if (!call->container) {
        /* The partition that keeps the account's metadata answers, with a token of its own. */
        sim_refuse(call, 404, 0, "there is no such container");
        sim_add_header(call, "x-ms-session-token", "0:-1#4000000000");
    } else if (path->count == 5 && sim_segment_is(path, 4, "pkranges") &&
               sim_method_is(call, "GET")) {
        sim_serve_ranges(call);
    } else {
        sim_refuse(call, 400, 0, "the simulator does not know this resource");
    }
}

static void route(sim_call *call)
{
    const sim_path *path = &call->sim->path;
    if (path->count == 0 && sim_method_is(call, "GET")) {
        sim_serve_account(call);
    } else if (!sim_segment_is(path, 0, "dbs") ||
               (path->count > 2 && !sim_segment_is(path, 2, "colls"))) {
        sim_refuse(call, 400, 0, "the simulator does not know this resource");
    } else if (path->count > 2) {
        route_container(call);
    } else if (check_may_manage(call)) {
        sim_serve_databases(call);
    }
}

static void charge(sim_call *call)
{
    const sim *s = call->sim;
    bool throttled = s->response.status == 429;
    bool is_feed = call->container && call->meter == &call->container->profile->meters.feed_reads;
    double factor = s->account.charge_factor * (is_feed ? s->account.feed_charge_factor : 1);
    int64_t hundredths = llround(call->ru * factor * (call->quorum && !throttled ? 200 : 100));
    double ru = (double)hundredths / 100;
    char text[32];
    snprintf(text, sizeof text, "%" PRId64 ".%02d", hundredths / 100, (int)(hundredths % 100));
    sim_add_header(call, "x-ms-request-charge", text);
    if (!call->container) {
        return;
    }
    sim_meters *meters = &call->container->profile->meters;
    sim_meter *meter = throttled ? &meters->throttled : call->meter;
    meter->requests++;
    meter->ru += ru;
    meters->total.requests++;
    meters->total.ru += ru;
    meters->bytes_returned += s->body.len;
    if (call->range && !throttled) {
        call->range->spent_ru += ru;
    }
}

/* The names of the database or container that holds what was asked for. */
static void add_owner_header(sim_call *call)
{
    const sim_path *path = &call->sim->path;
    const char *encoded = call->request->path + strspn(call->request->path, "/");
    size_t len = 0;
    for (size_t i = 0; i < (path->count - 1) / 2 * 2; i++) {
        len += 1 + strcspn(encoded + len + 1, "/");
    }
    sim_buf *owner = &call->sim->scratch;
    sim_buf_clear(owner);
    sim_buf_add(owner, encoded, len);
    sim_add_header(call, "x-ms-alt-content-path", owner->data);
}

static void add_common_headers(sim_call *call)
{
    sim *s = call->sim;
    char text[64];
    int status = s->response.status;
    if (call->served && (status < 400 || status == 404 || status == 409 || status == 412)) {
        snprintf(text, sizeof text, "%d:-1#%" PRIu64, call->range->id, call->lsn);
        sim_add_header(call, "x-ms-session-token", text);
        sim_add_number_header(call, "x-ms-documentdb-partitionkeyrangeid", call->range->id);
    }
    if (call->container && s->path.count > 4 && status < 300 && !s->account.hides_rids) {
        sim_add_header(call, "x-ms-content-path", call->container->rid);
    }
    if (s->path.count > 2 && status < 300 && status > 0 && !s->path.by_rid) {
        add_owner_header(call);
    }
    sim_add_header(call, "Date", s->date);
    snprintf(text, sizeof text, "00000000-0000-4000-8000-%012" PRIx64, ++s->requests);
    sim_add_header(call, "x-ms-activity-id", text);
    sim_add_header(call, "Content-Type", "application/json");
}

/* Without jitter or a slow tail it draws nothing, so the faults of a seed stay as they are. */
static int64_t draw_delay_ms(sim *s, const sim_latency *latency)
{
    int64_t delay_ms = latency->latency_ms;
    if (latency->jitter_ms > 0) {
        delay_ms += (int64_t)sim_random(s, (uint64_t)latency->jitter_ms + 1);
    }
    return sim_chance(s, latency->slow_rate) ? delay_ms + latency->slow_ms : delay_ms;
}

static void add_delay(sim_call *call)
{
    sim *s = call->sim;
    s->response.delay_ms = draw_delay_ms(s, &s->account.latency);
    if (call->container) {
        s->response.delay_ms += draw_delay_ms(s, &call->container->profile->controls.latency);
    }
}

const sim_response *sim_handle(sim *s, int64_t now_ms, const sim_request *request)
{
    if (now_ms / 1000 > s->now_ms / 1000 || s->requests == 0) {
        sim_format_date(now_ms, s->date);
    }
    s->now_ms = now_ms > s->now_ms ? now_ms : s->now_ms;
    s->response = (sim_response){.headers = s->headers};
    sim_buf_clear(&s->header_text);
    sim_buf_clear(&s->body);
    sim_call call = {.sim = s, .request = request, .now_ms = s->now_ms};
    if (check_envelope(&call) && sim_authorize(&call)) {
        route(&call);
    }
    charge(&call);
    add_common_headers(&call);
    sim_spoil_response(s);
    add_delay(&call);
    for (size_t at = 0; at < s->header_text.len; at += strlen(s->header_text.data + at) + 1) {
        s->headers[s->response.header_count++] = s->header_text.data + at;
    }
    s->response.body = s->body.data;
    s->response.body_len = s->body.len;
    return &s->response;
}
