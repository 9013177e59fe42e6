/* Queries: what the gateway accepts, paging and charges. */
#include "charges.h"
#include "gateway.h"
#include "plan.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum {
    MAX_CACHED_QUERIES = 1024
};

typedef struct {
    sim_call *call;
    sim_query *query;
    uint32_t sql_hash;
    bool whole_container;
    sim_plan plan;
    sim_place place; /* of the last row taken; its rid is 0 before the first */
    size_t taken;    /* on this page and those before it */
    size_t top;
} page;

static bool parse(page *p, sim_value sql)
{
    sim *s = p->call->sim;
    sim_container *c = p->call->container;
    p->sql_hash = (uint32_t)sim_hash(sql.text, sql.len);
    p->query = sim_map_get(&c->queries, sql.text, sql.len);
    if (p->query) {
        return true;
    }
    const char *error_at;
    sim_buf_clear(&s->scratch);
    sim_json_unquote(&s->scratch, sql);
    p->query = sim_sql_parse(c, s->scratch.data, &error_at);
    if (!p->query) {
        char message[128];
        snprintf(message, sizeof message, "wrong or unsupported SQL near '%.40s'", error_at);
        return sim_refuse(p->call, 400, 0, message);
    }
    if (c->queries.count == MAX_CACHED_QUERIES) {
        sim_map_clear(&c->queries, sim_sql_free);
    }
    sim_map_set(&c->queries, sql.text, sql.len, p->query);
    return true;
}

static bool read_query(page *p)
{
    static const char media_type[] = "application/query+json";
    sim_call *call = p->call;
    const char *content_type = sim_header(call, "Content-Type");
    if (!content_type || strncasecmp(content_type, media_type, strlen(media_type)) != 0) {
        return sim_refuse(call, 400, 0, "a query's Content-Type is application/query+json");
    }
    sim_value json = sim_request_json(call);
    sim_value sql = sim_json_get(json, "query");
    if (sql.type != SIM_STRING) {
        return sim_refuse(call, 400, 0, "the body must be a JSON object with a query");
    }
    if (!parse(p, sql)) {
        return false;
    }
    const char *unbound = sim_sql_bind(p->query, sim_json_get(json, "parameters"));
    if (unbound) {
        char message[128];
        snprintf(message, sizeof message, "the parameter %.64s has no value", unbound);
        return sim_refuse(call, 400, 0, message);
    }
    sim_value top =
        p->query->top ? p->query->top->value : (sim_value){.type = SIM_NUMBER, .number = INT32_MAX};
    if (top.type != SIM_NUMBER || top.number < 0 || top.number > INT32_MAX ||
        top.number != floor(top.number)) {
        return sim_refuse(call, 400, 0, "TOP needs a whole number");
    }
    p->top = (size_t)top.number;
    return true;
}

/* Whether it selects what an SDK's plan does: _rid, one orderByItem for each sort key, payload. */
static bool is_rewritten(const sim_query *query)
{
    static const char *const names[] = {"\"_rid\"", "\"orderByItems\"", "\"payload\""};
    const sim_list *members = &query->projection->operands;
    bool same = query->projection->kind == SIM_EXPR_OBJECT && members->count == SIM_COUNT(names);
    for (size_t i = 0; same && i < SIM_COUNT(names); i++) {
        same = strcmp(((const sim_expr *)members->items[i])->name.data, names[i]) == 0;
    }
    return same && ((const sim_expr *)members->items[1])->operands.count == query->order.count;
}

static bool check_servable(page *p)
{
    sim_call *call = p->call;
    const sim_container *c = call->container;
    const sim_sort *order = &p->query->order;
    if (!call->range &&
        !sim_header_is(call, "x-ms-documentdb-query-enablecrosspartition", "True")) {
        return sim_refuse(call, 400, 0, "Cross partition query is required but disabled");
    }
    p->whole_container = !call->range;
    if (p->whole_container && (order->count > 0 || p->query->top || !p->query->projection)) {
        return sim_refuse(call, 400, 1004,
                          "the gateway cannot serve ORDER BY, TOP or COUNT across partitions");
    }
    if (order->count > 0 && !call->key.type &&
        (!is_rewritten(p->query) || sim_has_flaw(call, SIM_REFUSES_SORT))) {
        return sim_refuse(call, 400, 0,
                          "the service is only known to sort a range for the query that an SDK "
                          "sends, with _rid, orderByItems and payload");
    }
    if (order->count == 1 && !((sim_column *)c->columns.items[order->columns[0]])->indexed) {
        return sim_refuse(call, 400, 0, "the path of the ORDER BY is excluded from the index");
    }
    return order->count < 2 ||
           (sim_policy_has_composite(&c->policy, order) &&
            !sim_has_flaw(call, SIM_REFUSES_COMPOSITE)) ||
           sim_refuse(call, 400, 0,
                      "The order by query does not have a corresponding composite index");
}

/* A continuation is [SQL hash, rows taken, rid, [value]...] in base64. */
static void add_continuation(const page *p)
{
    sim *s = p->call->sim;
    const char *limit = sim_header(p->call, "x-ms-documentdb-responsecontinuationtokenlimitinkb");
    long limit_kb = 0;
    sim_buf_clear(&s->json);
    sim_buf_format(&s->json, "[%" PRIu32 ",%zu,%" PRIu64, p->sql_hash, p->taken, p->place.rid);
    for (size_t i = 0; i < p->plan.sort.count; i++) {
        sim_buf_text(&s->json, ",[");
        sim_buf_add(&s->json, p->place.values[i].text, p->place.values[i].len);
        sim_buf_text(&s->json, "]");
    }
    sim_buf_text(&s->json, "]");
    sim_buf_clear(&s->scratch);
    sim_buf_base64(&s->scratch, s->json.data, s->json.len);
    if (limit && sim_parse_integer(limit, &limit_kb) && s->scratch.len > (size_t)limit_kb * 1024) {
        sim_refuse(p->call, 400, 0, "the continuation does not fit the limit that was given");
    } else {
        sim_add_header(p->call, "x-ms-continuation", s->scratch.data);
    }
}

static bool read_continuation(page *p, const char *token)
{
    sim *s = p->call->sim;
    sim_buf_clear(&s->scratch);
    bool valid = sim_buf_unbase64(&s->scratch, token);
    sim_value json = sim_json_parse(&s->continuation, s->scratch.data, s->scratch.len);
    sim_value item = {0};
    uint64_t numbers[3] = {0};
    for (size_t i = 0; valid && i < SIM_COUNT(numbers); i++) {
        valid = sim_json_next(json, NULL, &item) && item.number >= 0 && item.number <= UINT32_MAX;
        numbers[i] = valid ? (uint64_t)item.number : 0;
    }
    for (size_t i = 0; valid && i < p->plan.sort.count; i++) {
        valid = sim_json_next(json, NULL, &item);
        sim_json_next(item, NULL, &p->place.values[i]);
    }
    p->taken = numbers[1];
    p->place.rid = numbers[2];
    return (valid && numbers[0] == p->sql_hash) ||
           sim_refuse(p->call, 400, 0, "the continuation is malformed, or is another query's");
}

/* Whether the row passes the filters that the indexes serve, or else those they do not. */
static bool passes(const page *p, sim_row *row, bool served)
{
    const sim_list *filters = &p->query->filters;
    for (size_t i = 0; i < filters->count; i++) {
        if (sim_plan_serves(&p->plan, filters->items[i]) == served &&
            !sim_sql_holds(p->plan.container, filters->items[i], row)) {
            return false;
        }
    }
    return true;
}

/* The next row that the indexes let through, or NULL. */
static sim_row *next_row(page *p)
{
    const sim_call *call = p->call;
    for (;;) {
        sim_row *row = sim_plan_next(&p->plan);
        if (!row || (sim_row_visible(call->container, row, call->lsn, call->now_ms) &&
                     sim_row_has_key(row, call->key) && passes(p, row, true))) {
            return row;
        }
    }
}

static void move_to(page *p, sim_row *row)
{
    p->place.rid = row->rid;
    for (size_t i = 0; i < p->plan.sort.count; i++) {
        p->place.values[i] = sim_row_value(p->plan.container, row, p->plan.sort.columns[i]);
    }
}

static double load_ru(const sim_row *row)
{
    return SIM_RU_QUERY_PER_DOCUMENT + SIM_RU_QUERY_PER_KB * row->size / SIM_BYTES_PER_KB;
}

/* Returns whether the range has more. */
static bool add_rows(page *p, size_t limit, size_t *count)
{
    sim_buf *body = &p->call->sim->body;
    while (p->taken < p->top) {
        sim_row *row = next_row(p);
        if (!row || *count == limit || (body->len >= SIM_MAX_PAGE_BYTES && limit != SIZE_MAX)) {
            return row != NULL;
        }
        move_to(p, row);
        p->call->ru += load_ru(row);
        if (!passes(p, row, false)) {
            continue;
        }
        size_t len_before = body->len;
        sim_buf_comma(body);
        if (sim_sql_project(p->plan.container, p->query->projection, row, body)) {
            ++*count;
            p->taken++;
        } else {
            body->len = len_before;
        }
    }
    return false;
}

/* Adds one value, which counts this page's matches alone. Returns whether the range has more. */
static bool add_count(page *p)
{
    sim_call *call = p->call;
    bool from_index = true;
    for (size_t i = 0; i < p->query->filters.count; i++) {
        from_index &= sim_plan_serves(&p->plan, p->query->filters.items[i]);
    }
    size_t limit = SIZE_MAX;
    if (sim_chance(call->sim, call->container->profile->controls.faults.partial_count_rate)) {
        limit = 1 + sim_random(call->sim, (p->plan.to - p->plan.from) / 2 + 1);
    }
    size_t matches = 0;
    sim_row *row = next_row(p);
    for (; row && matches < limit; row = next_row(p)) {
        move_to(p, row);
        call->ru += from_index ? SIM_RU_COUNT_PER_MATCH : load_ru(row);
        matches += from_index || passes(p, row, false);
    }
    matches -= matches > 0 && sim_has_flaw(call, SIM_COUNTS_SHORT);
    sim_buf_format(&call->sim->body, p->query->wraps_count ? "[{\"item\":%zu}]" : "%zu", matches);
    return row != NULL;
}

static void serve_page(page *p)
{
    sim_call *call = p->call;
    bool started = p->place.rid != 0;
    size_t limit;
    sim_place after = p->place;
    after.rid = sim_has_flaw(call, SIM_SKIPS_TIES) && p->query->order.count > 0 ? 0 : after.rid;
    p->plan.backward &= !sim_has_flaw(call, SIM_SORTS_ASCENDING);
    sim_plan_open(&p->plan, call->range, started ? &after : NULL);
    if (!sim_page_limit(call, p->plan.to - p->plan.from, &limit)) {
        return;
    }
    if (p->query->order.count > 0 && sim_has_flaw(call, SIM_IGNORES_PAGE_SIZE)) {
        limit = SIZE_MAX;
    }
    call->ru = SIM_RU_QUERY_PAGE;
    if (!started && limit > 0 && call->sim->account.sort_surcharge) {
        double ru = SIM_RU_SORT_PER_ENTRY * (double)sim_plan_sort_entries(&p->plan, call->range);
        call->container->profile->meters.sort_surcharge_ru += ru;
        call->ru += ru;
    }
    sim_page_begin(call);
    size_t count = 0;
    bool more = limit == 0;
    if (limit > 0 && p->query->projection) {
        more = add_rows(p, limit, &count);
    } else if (limit > 0 && p->top > 0) {
        more = add_count(p);
        count = 1;
    }
    sim_page_end(call, count);
    if (!more && p->whole_container && call->range->to < SIM_KEY_SPACE) {
        p->place = (sim_place){.values = {sim_json_at(call->range->max)}};
        more = true;
    }
    if (more) {
        add_continuation(p);
    }
}

void sim_serve_query(sim_call *call)
{
    page p = {.call = call};
    const char *token = sim_header(call, "x-ms-continuation");
    if (!sim_read_scope(call) || !read_query(&p) || !check_servable(&p)) {
        return;
    }
    p.plan = sim_plan_new(call->container, p.query, call->key, p.whole_container);
    /* The Java SDK asks for a first page with an empty continuation. */
    if (token && *token && (!read_continuation(&p, token) || !sim_maybe_split(call))) {
        return;
    }
    if (p.whole_container) {
        sim_value epk = p.place.values[0];
        sim_buf_clear(&call->sim->scratch);
        sim_buf_add(&call->sim->scratch, epk.text, epk.len);
        call->range = sim_range_by_epk(call->container, call->sim->scratch.data);
    }
    if (sim_admit(call, true)) {
        serve_page(&p);
    }
}
