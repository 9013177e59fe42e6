/* What stands between a request and the data: faults, routing, budgets and replicas. */
#include "charges.h"
#include "gateway.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    REPLICAS = 4,
    DEFAULT_RETRY_AFTER_MS = 100,
    DEFAULT_MAX_RANGES = 64,
    DEFAULT_PAGE_ITEMS = 100,
    CHOSEN_PAGE_ITEMS = 1000, /* when the client leaves it to the service */
    PURGE_INTERVAL_MS = 5 * 60 * 1000,
    CROWDED_PURGE_INTERVAL_MS = 1000,
};

static const sim_controls *controls(const sim_call *call)
{
    return &call->container->profile->controls;
}

/* The same for every attempt at one request. */
static uint64_t request_hash(const sim_call *call)
{
    const char *parts[] = {call->request->method,
                           call->request->path,
                           sim_header(call, "x-ms-documentdb-partitionkey"),
                           sim_header(call, "x-ms-documentdb-partitionkeyrangeid"),
                           sim_header(call, "x-ms-continuation"),
                           sim_header(call, "If-None-Match")};
    uint64_t hash = sim_hash(call->request->body, call->request->body_len);
    for (size_t i = 0; i < SIM_COUNT(parts); i++) {
        hash = hash * 31 + (parts[i] ? sim_hash(parts[i], strlen(parts[i])) : 0);
    }
    return hash;
}

static bool throttle(sim_call *call, int64_t wait_ms)
{
    sim *s = call->sim;
    uint64_t hash = request_hash(call);
    int64_t until_ms = call->now_ms + wait_ms;
    s->throttles[hash % SIM_REMEMBERED_THROTTLES].request_hash = hash;
    s->throttles[hash % SIM_REMEMBERED_THROTTLES].until_ms = until_ms;
    if (until_ms > s->last_throttle_ends_ms) {
        s->last_throttle_ends_ms = until_ms;
    }
    call->ru = SIM_RU_THROTTLED;
    sim_refuse(call, 429, 3200, "Request rate is large");
    sim_add_number_header(call, "x-ms-retry-after-ms", wait_ms);
    return false;
}

static bool is_early_retry(const sim_call *call)
{
    const sim *s = call->sim;
    if (call->now_ms >= s->last_throttle_ends_ms) {
        return false;
    }
    uint64_t hash = request_hash(call);
    return s->throttles[hash % SIM_REMEMBERED_THROTTLES].request_hash == hash &&
           call->now_ms < s->throttles[hash % SIM_REMEMBERED_THROTTLES].until_ms;
}

int sim_fault_retry_after_ms(const sim_call *call)
{
    int wait_ms = controls(call)->faults.retry_after_ms;
    return wait_ms > 0 ? wait_ms : DEFAULT_RETRY_AFTER_MS;
}

bool sim_container_is_up(sim_call *call)
{
    call->container->profile->meters.early_retries += is_early_retry(call);
    sim_outage outage = controls(call)->outage;
    if (outage == SIM_OUTAGE_429) {
        return throttle(call, sim_fault_retry_after_ms(call));
    }
    if (outage == SIM_OUTAGE_HANG) {
        call->sim->response.delivery = SIM_HANG;
    }
    return outage == SIM_UP || sim_refuse(call, 503, 0, "the container is unavailable");
}

void sim_serve_with_faults(sim_call *call, bool writing, void (*serve)(sim_call *))
{
    sim *s = call->sim;
    const sim_faults *faults = &controls(call)->faults;
    bool nth = faults->throttle_every > 0 &&
               ++call->container->profile->requests % (uint64_t)faults->throttle_every == 0;
    int unsure = sim_chance(s, faults->timeout_rate)       ? 408
                 : sim_chance(s, faults->unavailable_rate) ? 503
                                                           : 0;
    if (sim_chance(s, faults->drop_request_rate)) {
        s->response.delivery = SIM_DROP_BEFORE;
    } else if (nth || sim_chance(s, faults->throttle_rate)) {
        throttle(call, sim_fault_retry_after_ms(call));
    } else if (writing && sim_chance(s, faults->retry_with_rate)) {
        sim_refuse(call, 449, 0, "the write met another; try it again");
    } else if (unsure) {
        if (writing && sim_chance(s, 0.5)) {
            serve(call);
        }
        sim_refuse(call, unsure, 0, "the service did not finish the request");
    } else {
        serve(call);
        if (writing && sim_chance(s, faults->drop_reply_rate)) {
            s->response.delivery = SIM_DROP_AFTER;
        }
    }
}

static bool is_ascii(const char *text)
{
    while (*text && (unsigned char)*text < 0x7F) {
        text++;
    }
    return *text == '\0';
}

bool sim_read_scope(sim_call *call)
{
    sim_container *c = call->container;
    const char *key = sim_header(call, "x-ms-documentdb-partitionkey");
    const char *range = sim_header(call, "x-ms-documentdb-partitionkeyrangeid");
    if (key) {
        call->key = sim_parse_key(&call->sim->key, key);
        if (!call->key.type || !is_ascii(key)) {
            return sim_refuse(call, 400, 1001,
                              "the partition key must be an ASCII JSON array of one string");
        }
        call->range = sim_range_by_key(c, call->key);
    } else if (range) {
        long id;
        if (!sim_parse_integer(range, &id)) {
            return sim_refuse(call, 400, 0, "the range id is malformed");
        }
        call->range = sim_range_by_id(c, id);
        return call->range || sim_refuse(call, 410, 1002, "the range is gone");
    }
    return true;
}

bool sim_maybe_split(sim_call *call)
{
    int most = controls(call)->max_ranges > 0 ? controls(call)->max_ranges : DEFAULT_MAX_RANGES;
    if (!call->range || call->container->ranges.count >= (size_t)most ||
        !sim_chance(call->sim, controls(call)->faults.split_rate)) {
        return true;
    }
    sim_range_split(call->container, call->range);
    call->range = NULL;
    return sim_read_scope(call);
}

static bool check_budget(sim_call *call)
{
    sim_range *range = call->range;
    double budget = controls(call)->range_ru_per_s;
    if (budget == 0) {
        budget = call->container->throughput / (double)call->container->ranges.count;
    }
    int64_t now_s = call->now_ms / 1000;
    double refill = budget * (double)(now_s - range->refilled_s);
    range->spent_ru = budget > 0 ? fmax(0, range->spent_ru - refill) : 0;
    range->refilled_s = now_s;
    return budget <= 0 || range->spent_ru < budget || throttle(call, 1000 - call->now_ms % 1000);
}

/* Reads "RANGE:VERSION#LSN[#REGION=LSN]...,..." for the most it asks of this range. */
static bool read_session_lsn(const char *text, const sim_range *range, uint64_t *lsn)
{
    for (;;) {
        long parts[3];
        for (size_t i = 0; i < SIM_COUNT(parts); i++) {
            char *end;
            parts[i] = strtol(text, &end, 10);
            if (end == text || (i < 2 && *end != ":#"[i])) {
                return false;
            }
            text = end + (i < 2);
        }
        if (parts[2] > 0 && (uint64_t)parts[2] > *lsn && parts[0] == range->id) {
            *lsn = (uint64_t)parts[2];
        }
        text += *text == '#' ? strspn(text, "#=-0123456789") : 0;
        if (*text != ',') {
            return *text == '\0';
        }
        text++;
    }
}

static bool read_consistency(sim_call *call, sim_consistency *level)
{
    const char *asked = sim_header(call, "x-ms-consistency-level");
    *level = call->sim->account.consistency;
    while (asked && strcmp(asked, sim_consistency_names[*level]) != 0) {
        if (*level == SIM_EVENTUAL) {
            return sim_refuse(call, 400, 0, "the consistency is unknown, or above the account's");
        }
        --*level;
    }
    return true;
}

static bool choose_replica(sim_call *call, sim_consistency level)
{
    sim *s = call->sim;
    const char *token = sim_header(call, "x-ms-session-token");
    uint64_t needed = 0;
    if (token && *token && !read_session_lsn(token, call->range, &needed)) {
        return sim_refuse(call, 400, 0, "the session token is malformed");
    }
    needed = level == SIM_SESSION ? needed : 0;
    call->quorum = level > SIM_SESSION;
    if (!call->quorum && s->account.lag_ms > 0 && sim_random(s, REPLICAS) == 0) {
        uint64_t behind = sim_log_lsn_at(call->range, call->now_ms - s->account.lag_ms);
        if (behind >= needed || sim_chance(s, s->account.behind_token_rate)) {
            call->lsn = behind;
        }
    }
    return call->lsn >= needed ||
           sim_refuse(call, 404, 1002, "The read session is not available for the token");
}

/* A purge reads the whole log, so it waits until enough writes or time have paid for it. */
static bool is_purge_due(const sim_range *range, int64_t now_ms)
{
    int64_t interval_ms = range->crowded ? CROWDED_PURGE_INTERVAL_MS : PURGE_INTERVAL_MS;
    return range->writes_since_purge > range->log.rows.count / 16 + 16 ||
           now_ms - range->purged_ms >= interval_ms;
}

bool sim_admit(sim_call *call, bool reading)
{
    sim_range *range = call->range;
    if (is_purge_due(range, call->now_ms)) {
        sim_rows_purge(call->container, range, call->now_ms, call->sim->account.lag_ms);
    }
    sim_consistency level;
    call->lsn = range->lsn;
    call->served = read_consistency(call, &level) && check_budget(call) &&
                   (!reading || choose_replica(call, level));
    return call->served;
}

bool sim_page_limit(sim_call *call, size_t available, size_t *limit)
{
    const char *header = sim_header(call, "x-ms-max-item-count");
    long asked = DEFAULT_PAGE_ITEMS;
    if (header && (!sim_parse_integer(header, &asked) || asked == 0 || asked < -1)) {
        return sim_refuse(call, 400, 0, "x-ms-max-item-count must be -1 or positive");
    }
    *limit = asked < 0 ? CHOSEN_PAGE_ITEMS : (size_t)asked;
    if (sim_chance(call->sim, controls(call)->faults.empty_page_rate)) {
        *limit = 0;
    } else if (available > 0 && sim_chance(call->sim, controls(call)->faults.short_page_rate)) {
        *limit = 1 + sim_random(call->sim, available < *limit ? available : *limit);
    }
    return true;
}
