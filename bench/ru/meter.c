#include "meter.h"

#include "cosmos-sim/charges.h"

#include <stdio.h>
#include <stdlib.h>

#define RANGE_HEADER "x-ms-documentdb-partitionkeyrangeid: "
#define KEY_HEADER "x-ms-documentdb-partitionkey: [\""
#define CHARGE_HEADER "x-ms-request-charge: "
#define RECORD_MEMBER "\"activationId\""

enum {
    LOG_BYTES = 580,
    MOST_HEADERS = 32
};

static struct meter *in_use;

void meter_use(struct meter *meter)
{
    in_use = meter;
}

int meter_minute(const struct meter *meter)
{
    int64_t since_ms = world_now_ms(meter->world) - meter->from_ms;
    return since_ms >= 0 && since_ms < METERED_MINUTES * MINUTE_MS ? (int)(since_ms / MINUTE_MS)
                                                                   : -1;
}

struct activation meter_record(const char *ns, uint64_t number, int64_t start_ms)
{
    return (struct activation){
        .ns = ns, .number = number, .start_ms = start_ms, .log_bytes = LOG_BYTES};
}

/* The few requests that name no range, such as for a definition, count for the first. */
static int range_of(sim *simulator, const char *container, const sim_request *request)
{
    for (size_t i = 0; i < request->header_count; i++) {
        const char *header = request->headers[i];
        if (span_starts_with(span_of(header), RANGE_HEADER)) {
            return (int)strtol(header + strlen(RANGE_HEADER), NULL, 10);
        }
        if (span_starts_with(span_of(header), KEY_HEADER)) {
            const char *text = header + strlen(KEY_HEADER);
            char key[2 * NAME_SIZE];
            snprintf(key, sizeof key, "%.*s", (int)strcspn(text, "\""), text);
            return (int)max_i64(sim_range_of(simulator, container, key), 0);
        }
    }
    return 0;
}

/* The copy is borrowed until the next call, as the simulator's own response is. */
static const sim_response *with_charge(const sim_response *response, double charge)
{
    static sim_response copy;
    static const char *headers[MOST_HEADERS];
    static char line[64];
    assert_true(response->header_count <= MOST_HEADERS);
    snprintf(line, sizeof line, CHARGE_HEADER "%.2f", charge);
    for (size_t i = 0; i < response->header_count; i++) {
        const char *header = response->headers[i];
        headers[i] = span_starts_with(span_of(header), CHARGE_HEADER) ? line : header;
    }
    copy = *response;
    copy.headers = headers;
    return &copy;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
const sim_response *__real_sim_handle(sim *simulator, int64_t now_ms, const sim_request *request);
const sim_response *__wrap_sim_handle(sim *simulator, int64_t now_ms, const sim_request *request);

const sim_response *__wrap_sim_handle(sim *simulator, int64_t now_ms, const sim_request *request)
{
    if (!in_use) {
        return __real_sim_handle(simulator, now_ms, request);
    }
    enum tier_id tier = strstr(request->path, "/" VIEW) ? TIER_VIEW : TIER_PRIMARY;
    const char *container = tier == TIER_VIEW ? VIEW : PRIMARY;
    const sim_meters *meters = sim_meters_of(simulator, container);
    sim_meters before = *meters;
    const sim_response *response = __real_sim_handle(simulator, now_ms, request);

    double charge = meters->total.ru - before.total.ru;
    double extra_kb = in_use->record_kb - 1;
    double returned = (double)(meters->documents_returned - before.documents_returned);
    bool writes = meters->writes.requests > before.writes.requests;
    bool feed = meters->feed_reads.requests > before.feed_reads.requests;
    bool queries = meters->range_queries.requests > before.range_queries.requests ||
                   meters->partition_queries.requests > before.partition_queries.requests;
    bool stores_record =
        writes && response->status == 201 &&
        memmem(request->body, request->body_len, RECORD_MEMBER, strlen(RECORD_MEMBER));
    charge += stores_record ? extra_kb * SIM_RU_WRITE_PER_EXTRA_KB : 0;
    charge += feed ? returned * extra_kb * SIM_RU_FEED_PER_KB : 0;
    charge += queries ? returned * extra_kb * SIM_RU_QUERY_PER_KB : 0;

    int minute = meter_minute(in_use);
    if (minute >= 0) {
        int range = range_of(simulator, container, request);
        assert_in_range(range, 0, MOST_RANGES - 1);
        struct container_usage *usage = &in_use->usage->tiers[tier];
        struct charge *counted = &usage->charges[minute][range];
        *(writes ? &counted->writes : feed ? &counted->feed : &counted->reads) += charge;
        usage->records_written += stores_record;
    }
    return with_charge(response, charge);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
