#include "faults/stock.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#define CONTAINERS "/dbs/whisks/colls"

enum {
    KEY_SIZE = 64,
    HEADER_SIZE = 128
};

static int post(struct run *run, const char *path, const char *key, bool upsert, const char *body)
{
    char date[HEADER_SIZE] = "x-ms-date: ";
    char *date_value = date + strlen(date);
    time_t now_s = run_now_ms(run) / SECOND_MS;
    struct tm parts;
    strftime(date_value, HEADER_SIZE / 2, "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&now_s, &parts));
    char authorization[SIM_AUTHORIZATION_SIZE];
    sim_sign(SIM_TEST_KEY, "POST", path, date_value, authorization);
    char partition[HEADER_SIZE];
    snprintf(partition, sizeof partition, "x-ms-documentdb-partitionkey: [\"%s\"]", key);
    const char *headers[] = {date,
                             authorization,
                             "x-ms-version: 2018-12-31",
                             "content-type: application/json",
                             partition,
                             "x-ms-documentdb-is-upsert: true"};
    sim_request request = {.method = "POST",
                           .path = path,
                           .headers = headers,
                           .header_count = COUNT_OF(headers) - !upsert - !*key,
                           .body = body,
                           .body_len = strlen(body)};
    return sim_handle(run->world->sim, run_now_ms(run), &request)->status;
}

void stock_create_primary(struct run *run)
{
    struct buffer body = {0};
    buffer_printf(&body,
                  "{\"id\":\"" PRIMARY
                  "\",\"partitionKey\":{\"paths\":[\"/id\"],\"kind\":\"Hash\"},"
                  "\"defaultTtl\":%" PRId64 ",\"indexingPolicy\":{\"indexingMode\":\"consistent\","
                  "\"excludedPaths\":[{\"path\":\"/*\"}],\"includedPaths\":["
                  "{\"path\":\"/namespace/?\"},{\"path\":\"/_c/nspath/?\"},"
                  "{\"path\":\"/start/?\"},{\"path\":\"/_deleted/?\"}]}}",
                  run->scenario.primary_ttl_ms / SECOND_MS);
    assert_int_equal(post(run, "/dbs", "", false, "{\"id\":\"whisks\"}"), 201);
    assert_int_equal(post(run, CONTAINERS, "", false, body.data), 201);
    buffer_free(&body);
}

static const char *key_of(const struct entry *entry, char key[KEY_SIZE])
{
    char id[ACTIVATION_ID_SIZE];
    snprintf(key, KEY_SIZE, "%s|%s", space_names[entry->space], activation_id(entry->number, id));
    return key;
}

enum holding stock_peek(struct run *run, struct entry *entry)
{
    char key[KEY_SIZE];
    key_of(entry, key);
    const char *document = sim_document(run->world->sim, PRIMARY, key, key, run_now_ms(run));
    if (!document || json_member(span_of(document), "_deleted").data) {
        return document ? HOLDS_TOMBSTONE : HOLDS_NOTHING;
    }
    int64_t written_s = 0;
    assert_true(json_integer(json_member(span_of(document), "_ts"), &written_s));
    entry->written_ms = written_s * SECOND_MS;
    return HOLDS_RECORD;
}

/* Faults apply as to any client, so it is the primary's content that says how the write ended. */
static void write_document(struct run *run, struct entry *entry, bool deleting)
{
    char key[KEY_SIZE];
    struct buffer body = {0};
    entry_render(entry, entry->variant == 1, &body);
    body.length--;
    buffer_printf(&body,
                  ",\"id\":\"%s\",\"entityType\":\"activation\",\"updated\":%" PRId64
                  ",\"_c\":{\"nspath\":\"%s/%s\",\"deleteLogs\":true}%s}",
                  key_of(entry, key), run_now_ms(run), space_names[entry->space],
                  action_names[entry->action], deleting ? ",\"_deleted\":true" : "");
    post(run, CONTAINERS "/" PRIMARY "/docs", key, deleting, body.data);
    buffer_free(&body);
    run_count(run, TALLY_STOCK_WRITES, 1);
    run_trace(run, "OpenWhisk %s %s", deleting ? "deletes" : "puts", key);
}

static void note(struct run *run, struct entry *entry, enum deed deed)
{
    model_note(entry, (struct happening){.deed = deed, .client = STOCK, .at_ms = run_now_ms(run)});
}

void stock_put(struct run *run, struct entry *entry)
{
    entry->offered[0] = true;
    note(run, entry, PUT_SENT);
    write_document(run, entry, false);
    note(run, entry, stock_peek(run, entry) == HOLDS_RECORD ? PUT_ACKNOWLEDGED : PUT_FAILED);
}

void stock_delete(struct run *run, struct entry *entry)
{
    if (entry->payload >= PAYLOAD_FRAGILE || stock_peek(run, entry) != HOLDS_RECORD) {
        return;
    }
    write_document(run, entry, true);
    if (stock_peek(run, entry) == HOLDS_TOMBSTONE) {
        note(run, entry, DELETE_SENT);
        note(run, entry, DELETE_ACKNOWLEDGED);
        run->stock_deleted_ms[entry->space] = run_now_ms(run);
    }
}
