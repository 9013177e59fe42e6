#include "client.h"

enum {
    MAX_LINES = 16,
    LINE_SIZE = 512,
};

sim *account;
int64_t now_ms;
const sim_response *reply;

static char *swap(char *string, char from, char to)
{
    for (char *c = strchr(string, from); c; c = strchr(c + 1, from)) {
        *c = to;
    }
    return string;
}

int send_request(const char *method, const char *path, const char *body, const char **headers)
{
    char lines[MAX_LINES][LINE_SIZE];
    const char *pointers[MAX_LINES];
    size_t count = 0;
    for (; headers[count]; count++) {
        snprintf(lines[count], LINE_SIZE, "%s", headers[count]);
    }
    char date[SIM_DATE_SIZE];
    sim_format_date(now_ms, date);
    snprintf(lines[count++], LINE_SIZE, "x-ms-date: %s", date);
    snprintf(lines[count++], LINE_SIZE, "x-ms-version: 2020-07-15");
    sim_sign(SIM_TEST_KEY, method, path, date, lines[count++]);
    for (size_t i = 0; i < count; i++) {
        pointers[i] = swap(lines[i], '`', '"');
    }
    char *json = swap(sim_copy(body, strlen(body)), '`', '"');
    sim_request request = {method, path, pointers, count, json, strlen(json), "http://east/dbs"};
    reply = sim_handle(account, now_ms, &request);
    free(json);
    const char *substatus = sim_response_header(reply, "x-ms-substatus");
    return substatus ? reply->status * 10000 + (int)strtol(substatus, NULL, 10) : reply->status;
}

int query_page(const char *sql, const char *parameters, const char **headers)
{
    const char *all[MAX_LINES] = {"x-ms-documentdb-isquery: True",
                                  "Content-Type: application/query+json"};
    for (size_t i = 0; headers[i]; i++) {
        all[i + 2] = headers[i];
    }
    char body[2 * LINE_SIZE];
    snprintf(body, sizeof body, "{`query`:`%s`,`parameters`:%s}", sql, parameters);
    return send_request("POST", DOCS, body, all);
}

int put(const char *ns, const char *id, int start, const char *extra)
{
    char body[LINE_SIZE];
    char key[LINE_SIZE];
    snprintf(body, sizeof body, "{`id`:`%s`,`ns`:`%s`,`start`:%d%s}", id, ns, start, extra);
    snprintf(key, sizeof key, KEY("%s"), ns);
    return SEND("POST", DOCS, body, key, UPSERT);
}

const char *text(const char *format, ...)
{
    static char buffer[LINE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(buffer, sizeof buffer, format, args);
    va_end(args);
    return buffer;
}

const char *member(const char *name)
{
    static char buffer[8 * LINE_SIZE];
    sim_value value = sim_json_get(sim_json_at(reply->body), name);
    snprintf(buffer, sizeof buffer, "%.*s", (int)value.len, value.type ? value.text : "");
    return swap(buffer, '"', '`');
}

const char *echo(const char *header, const char *as)
{
    static char buffer[LINE_SIZE];
    const char *value = sim_response_header(reply, header);
    if (value) {
        snprintf(buffer, sizeof buffer, "%s: %s", as, value);
    }
    return value ? buffer : NULL;
}

int set_up(void **state)
{
    (void)state;
    account = sim_new(1);
    now_ms = INT64_C(1700000000000);
    SEND("POST", "/dbs", "{`id`:`d`}", NULL);
    return SEND("POST", "/dbs/d/colls",
                "{`id`:`c`,`defaultTtl`:100,`partitionKey`:{`paths`:[`/ns`],`version`:2},"
                "`indexingPolicy`:{`excludedPaths`:[{`path`:`/*`}],`includedPaths`:"
                "[{`path`:`/ns/?`},{`path`:`/start/?`},{`path`:`/name/?`}],`compositeIndexes`:"
                "[[{`path`:`/ns`},{`path`:`/start`,`order`:`descending`}]]}}",
                NULL) != 201;
}

int tear_down(void **state)
{
    (void)state;
    sim_free(account);
    return 0;
}
