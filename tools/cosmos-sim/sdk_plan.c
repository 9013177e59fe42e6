/* The query plan that an SDK asks for before it runs a query, for the plainest shapes of query. */
#include "gateway.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

/* A query is a SHAPE, and then perhaps a SORT. */
#define SHAPE "^SELECT (TOP ([1-9][0-9]*) )?(\\*|VALUE COUNT\\(1\\)) FROM c( WHERE (.+))?$"
#define SORT "^ ORDER BY (c(\\.[_a-zA-Z]+)+)( ASC| DESC)?$"

enum {
    TOP_CLAUSE = 1,
    TOP,
    PROJECTION,
    WHERE_CLAUSE,
    FILTER,
    PART_COUNT
};

enum {
    SORT_PATH = 1,
    DIRECTION = 3
};

/* Each is a text of its own, and empty if the query lacks it. */
typedef struct {
    char *of_query[PART_COUNT], *of_sort[PART_COUNT];
} parts;

/* Cuts `text` into the pattern's groups, which the caller frees even if it does not match. */
static bool cut(const char *pattern, const char *text, char *groups[PART_COUNT])
{
    regex_t compiled;
    regmatch_t found[PART_COUNT];
    if (regcomp(&compiled, pattern, REG_EXTENDED) != 0) {
        abort();
    }
    bool matches = regexec(&compiled, text, PART_COUNT, found, 0) == 0;
    for (size_t i = 0; i < PART_COUNT; i++) {
        groups[i] = matches && found[i].rm_so >= 0
                        ? sim_copy(text + found[i].rm_so, (size_t)(found[i].rm_eo - found[i].rm_so))
                        : sim_copy("", 0);
    }
    regfree(&compiled);
    return matches;
}

static bool is_count(const parts *p)
{
    return *p->of_query[PROJECTION] == 'V';
}

/* What each range is to be sent. A query that needs no merging is left as it is. */
static void rewrite(const parts *p, sim_buf *out)
{
    char *const *query = p->of_query;
    const char *path = p->of_sort[SORT_PATH];
    sim_buf_clear(out);
    if (is_count(p)) {
        sim_buf_format(out, "SELECT VALUE [{\"item\": COUNT(1)}] FROM c%s", query[WHERE_CLAUSE]);
    } else if (*path) {
        sim_buf_format(out,
                       "SELECT %sc._rid, [{\"item\": %s}] AS orderByItems, c AS payload FROM c "
                       "WHERE (%s) AND ({documentdb-formattableorderbyquery-filter})%s",
                       query[TOP_CLAUSE], path, *query[FILTER] ? query[FILTER] : "true",
                       p->of_sort[0]);
    }
}

static void reply_with_plan(sim_call *call, const parts *p)
{
    const char *path = p->of_sort[SORT_PATH];
    sim_buf *body = &call->sim->body;
    sim_reply(call, 200,
              "{\"partitionedQueryExecutionInfoVersion\":2,\"queryRanges\":[{\"min\":\"\","
              "\"max\":\"FF\",\"isMinInclusive\":true,\"isMaxInclusive\":false}],"
              "\"queryInfo\":{\"distinctType\":\"None\",\"offset\":null,\"limit\":null,"
              "\"groupByExpressions\":[],\"groupByAliases\":[],\"groupByAliasToAggregateType\":{},"
              "\"hasNonStreamingOrderBy\":false,");
    sim_buf_format(body, "\"top\":%s,", *p->of_query[TOP] ? p->of_query[TOP] : "null");
    sim_buf_text(body, is_count(p) ? "\"aggregates\":[\"Count\"],\"hasSelectValue\":true,"
                                   : "\"aggregates\":[],\"hasSelectValue\":false,");
    if (*path) {
        sim_buf_format(body, "\"orderBy\":[\"%s\"],\"orderByExpressions\":[\"%s\"],",
                       strcmp(p->of_sort[DIRECTION], " DESC") == 0 ? "Descending" : "Ascending",
                       path);
    } else {
        sim_buf_text(body, "\"orderBy\":[],\"orderByExpressions\":[],");
    }
    sim_buf *rewritten = &call->sim->continuation;
    rewrite(p, rewritten);
    sim_buf_text(body, "\"rewrittenQuery\":");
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
    parts p;
    char *sort = strstr(sql->data, " ORDER BY ");
    bool is_known = cut(SORT, sort ? sort : "", p.of_sort) || !sort;
    if (sort) {
        *sort = '\0';
    }
    is_known &= cut(SHAPE, sql->data, p.of_query);
    if (is_known && !(sort && is_count(&p))) {
        reply_with_plan(call, &p);
    } else {
        sim_refuse(call, 400, 0, "the simulator makes no query plan for a query of this shape");
    }
    for (size_t i = 0; i < PART_COUNT; i++) {
        free(p.of_query[i]);
        free(p.of_sort[i]);
    }
}
