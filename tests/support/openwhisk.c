#include "support/openwhisk.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#define CONTAINERS "/dbs/whisks/colls"
#define DOCUMENTS CONTAINERS "/" PRIMARY "/docs"
#define KEY_HEADER "x-ms-documentdb-partitionkey: "
#define UPSERT_HEADER "x-ms-documentdb-is-upsert: True"
#define ANY_REGION_HEADER "x-ms-cosmos-allow-tentative-writes: true"
#define JSON_HEADER "content-type: application/json"
#define SUMMARY                                                                                    \
    "{\\\"view\\\":{\\\"id\\\":r['id'],\\\"namespace\\\":r['namespace'],\\\"name\\\":r['name'],"   \
    "\\\"version\\\":r['version'],\\\"publish\\\":r['publish'],"                                   \
    "\\\"annotations\\\":r['annotations'],\\\"activationId\\\":r['activationId'],"                 \
    "\\\"start\\\":r['start'],\\\"end\\\":r['end'],\\\"cause\\\":r['cause'],"                      \
    "\\\"response\\\":{\\\"statusCode\\\":r['response']['statusCode']}}}"

enum {
    SIGNED_HEADERS = 3,
    MOST_HEADERS = 8
};

struct signed_request {
    sim_request request;
    const char *headers[MOST_HEADERS];
    char date[64];
    char authorization[SIM_AUTHORIZATION_SIZE];
};

/* `headers` ends with NULL. They are read when the request is sent. */
static void prepare(struct signed_request *wire, const struct world *world, const char *method,
                    const char *path, const char *const *headers, struct span body)
{
    time_t now = (time_t)(world_now_ms(world) / SECOND_MS);
    struct tm fields;
    strftime(wire->date, sizeof wire->date, "x-ms-date: %a, %d %b %Y %H:%M:%S GMT",
             gmtime_r(&now, &fields));
    sim_sign(SIM_TEST_KEY, method, path, strchr(wire->date, ' ') + 1, wire->authorization);
    wire->headers[0] = wire->date;
    wire->headers[1] = wire->authorization;
    wire->headers[2] = "x-ms-version: 2018-12-31";
    size_t count = SIGNED_HEADERS;
    for (; headers[count - SIGNED_HEADERS]; count++) {
        wire->headers[count] = headers[count - SIGNED_HEADERS];
    }
    wire->request = (sim_request){method, path, wire->headers, count, body.data, body.length, NULL};
}

static void send_signed(const struct signed_request *wire, struct world *world)
{
    const sim_response *response = sim_handle(world->sim, world_now_ms(world), &wire->request);
    if (response->status >= 300 || sim_response_header(response, "x-ms-continuation")) {
        fail_msg("%s gave %d: %.300s", wire->request.path, response->status, response->body);
    }
}

void stranger_create(struct world *world, const char *path, struct span definition)
{
    struct signed_request wire;
    prepare(&wire, world, "POST", path, (const char *[]){JSON_HEADER, NULL}, definition);
    send_signed(&wire, world);
}

void openwhisk_create_container(struct world *world, int64_t ttl_ms)
{
    struct buffer definition = {0};
    buffer_printf(&definition,
                  "{\"id\":\"" PRIMARY "\",\"defaultTtl\":%" PRId64 ","
                  "\"partitionKey\":{\"paths\":[\"/id\"],\"kind\":\"Hash\"},"
                  "\"indexingPolicy\":{\"indexingMode\":\"consistent\",\"includedPaths\":["
                  "{\"path\":\"/namespace/?\"},{\"path\":\"/_c/nspath/?\"},"
                  "{\"path\":\"/start/?\"},{\"path\":\"/_deleted/?\"}],"
                  "\"excludedPaths\":[{\"path\":\"/*\"}]}}",
                  ttl_ms / SECOND_MS);
    stranger_create(world, "/dbs", span_of("{\"id\":\"whisks\"}"));
    stranger_create(world, CONTAINERS, buffer_span(&definition));
    buffer_free(&definition);
}

int openwhisk_write(struct world *world, struct buffer *record, const char *ns, const char *name,
                    uint64_t number, bool deleting)
{
    char id[ACTIVATION_ID_SIZE];
    char key[2 * NAME_SIZE];
    snprintf(key, sizeof key, KEY_HEADER "[\"%s|%s\"]", ns, activation_id(number, id));
    record->length--;
    buffer_printf(record,
                  ",\"id\":\"%s|%s\",\"entityType\":\"activation\",\"updated\":%" PRId64
                  ",\"_c\":{\"nspath\":\"%s/%s\",\"deleteLogs\":true}%s}",
                  ns, id, world_now_ms(world), ns, name, deleting ? ",\"_deleted\":true" : "");
    struct signed_request wire;
    prepare(&wire, world, "POST", DOCUMENTS,
            (const char *[]){JSON_HEADER, key, ANY_REGION_HEADER, deleting ? UPSERT_HEADER : NULL,
                             NULL},
            buffer_span(record));
    wire.request.endpoint = world->openwhisk_region;
    return sim_handle(world->sim, world_now_ms(world), &wire.request)->status;
}

void openwhisk_put(struct world *world, struct activation activation)
{
    struct buffer record = {0};
    activation_render(activation, &record);
    assert_int_equal(
        openwhisk_write(world, &record, activation.ns, "hello", activation.number, false), 201);
    buffer_free(&record);
}

void openwhisk_delete(struct world *world, const char *ns, uint64_t number)
{
    char id[ACTIVATION_ID_SIZE];
    char key[2 * NAME_SIZE];
    char path[2 * NAME_SIZE];
    snprintf(key, sizeof key, KEY_HEADER "[\"%s|%s\"]", ns, activation_id(number, id));
    snprintf(path, sizeof path, DOCUMENTS "/%s%%7C%s", ns, id);
    struct signed_request wire;
    prepare(&wire, world, "DELETE", path, (const char *[]){key, NULL}, span_of(""));
    send_signed(&wire, world);
}

int stranger_try_upsert(struct world *world, const char *path, const char *key,
                        struct span document)
{
    char header[2 * NAME_SIZE];
    snprintf(header, sizeof header, KEY_HEADER "[\"%s\"]", key);
    struct signed_request wire;
    prepare(&wire, world, "POST", path, (const char *[]){JSON_HEADER, header, UPSERT_HEADER, NULL},
            document);
    return sim_handle(world->sim, world_now_ms(world), &wire.request)->status;
}

void stranger_upsert(struct world *world, const char *path, const char *key, struct span document)
{
    assert_in_range(stranger_try_upsert(world, path, key, document), 200, 201);
}

void openwhisk_list(struct world *world, const char *ns, int64_t since_ms, int limit, bool docs)
{
    struct buffer query = {0};
    buffer_printf(
        &query,
        "{\"query\":\"SELECT TOP %d r._rid, [{\\\"item\\\": r.start}] AS orderByItems, %s AS "
        "payload "
        "FROM root r WHERE (NOT(IS_DEFINED(r._deleted)) OR "
        "r._deleted = false) AND r.namespace = @nsvalue AND r.start >= @start "
        "ORDER BY r.start DESC\",\"parameters\":[{\"name\":\"@nsvalue\",\"value\":\"%s\"},"
        "{\"name\":\"@start\",\"value\":%" PRId64 "}]}",
        limit, docs ? "r" : SUMMARY, ns, since_ms);
    char range[64];
    struct signed_request wire;
    prepare(&wire, world, "POST", DOCUMENTS,
            (const char *[]){"content-type: application/query+json",
                             "x-ms-documentdb-isquery: True",
                             "x-ms-documentdb-query-enablecrosspartition: True",
                             "x-ms-max-item-count: 1000", range, NULL},
            buffer_span(&query));
    for (size_t i = 0; i < sim_range_count(world->sim, PRIMARY); i++) {
        snprintf(range, sizeof range, "x-ms-documentdb-partitionkeyrangeid: %d",
                 sim_range_at(world->sim, PRIMARY, i));
        send_signed(&wire, world);
    }
    buffer_free(&query);
}
