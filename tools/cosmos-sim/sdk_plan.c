/* The query plan that an SDK asks for before it sorts across ranges, for one shape of query. */
#include "gateway.h"

#include <regex.h>
#include <stdlib.h>

#define SHAPE "^SELECT TOP ([1-9][0-9]*) \\* FROM c WHERE (.+) ORDER BY (c\\.[_a-zA-Z]+) DESC$"

enum {
    TOP = 1,
    FILTER,
    SORT_PATH,
    PART_COUNT
};

/* The arguments of "%.*s". */
#define PART(index) (int)(parts[index].rm_eo - parts[index].rm_so), sql + parts[index].rm_so

static void reply_with_plan(sim_call *call, const char *sql, const regmatch_t *parts)
{
    sim_buf *rewritten = &call->sim->continuation;
    sim_buf_clear(rewritten);
    sim_buf_format(rewritten,
                   "SELECT TOP %.*s c._rid, [{\"item\": %.*s}] AS orderByItems, c AS payload "
                   "FROM c WHERE (%.*s) AND ({documentdb-formattableorderbyquery-filter}) "
                   "ORDER BY %.*s DESC",
                   PART(TOP), PART(SORT_PATH), PART(FILTER), PART(SORT_PATH));
    sim_buf *body = &call->sim->body;
    sim_reply(call, 200,
              "{\"partitionedQueryExecutionInfoVersion\":2,\"queryRanges\":[{\"min\":\"\","
              "\"max\":\"FF\",\"isMinInclusive\":true,\"isMaxInclusive\":false}],");
    sim_buf_format(body,
                   "\"queryInfo\":{\"distinctType\":\"None\",\"top\":%.*s,\"offset\":null,"
                   "\"limit\":null,\"orderBy\":[\"Descending\"],\"orderByExpressions\":[\"%.*s\"],"
                   "\"groupByExpressions\":[],\"aggregates\":[],\"groupByAliasToAggregateType\":{},"
                   "\"hasSelectValue\":false,\"hasNonStreamingOrderBy\":false,\"rewrittenQuery\":",
                   PART(TOP), PART(SORT_PATH));
    sim_json_quote(body, rewritten->data, rewritten->len);
    sim_buf_text(body, "}}");
}

void sim_serve_sdk_plan(sim_call *call)
{
    sim_value query = sim_json_get(sim_request_json(call), "query");
    sim_buf *sql = &call->sim->scratch;
    sim_buf_clear(sql);
    if (query.type == SIM_STRING) {
        sim_json_unquote(sql, query);
    }
    regex_t shape;
    regmatch_t parts[PART_COUNT];
    if (regcomp(&shape, SHAPE, REG_EXTENDED) != 0) {
        abort();
    }
    if (regexec(&shape, sql->data, PART_COUNT, parts, 0) == 0) {
        reply_with_plan(call, sql->data, parts);
    } else {
        sim_refuse(call, 400, 0, "the simulator makes no query plan for a query of this shape");
    }
    regfree(&shape);
}
