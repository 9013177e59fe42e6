/* A recursive-descent parser. The first error sticks, and ends every loop. */
#include "sql.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    MAX_NESTING = 64
};

typedef struct {
    const char *start;
    size_t len;
} word;

typedef struct {
    sim_container *container;
    sim_query *query;
    const char *at, *error_at;
    word alias; /* what the query calls a document: the first root of a path, or FROM's */
    int depth;
    bool selecting;
} parser;

static void require(parser *p, bool condition)
{
    if (!condition && !p->error_at) {
        p->error_at = p->at;
        p->at = "";
    }
}

static word peek_word(parser *p)
{
    p->at += strspn(p->at, " \t\r\n");
    word w = {p->at, 0};
    while (isalpha((unsigned char)p->at[w.len]) || p->at[w.len] == '_' ||
           (w.len > 0 && isdigit((unsigned char)p->at[w.len]))) {
        w.len++;
    }
    return w;
}

static bool word_is(word w, const char *keyword)
{
    return w.len == strlen(keyword) && strncasecmp(w.start, keyword, w.len) == 0;
}

/* Takes a keyword or a symbol, if it is next. */
static bool accept(parser *p, const char *token)
{
    word w = peek_word(p);
    size_t len = strlen(token);
    bool found = w.len ? word_is(w, token) : strncmp(p->at, token, len) == 0;
    p->at += found ? len : 0;
    return found;
}

static void expect(parser *p, const char *token)
{
    require(p, accept(p, token));
}

static bool is_name(word w)
{
    static const char *const reserved[] = {
        "AND",    "ARRAY",  "AS",    "ASC",  "BETWEEN",   "BY",    "DESC",  "DISTINCT",
        "ESCAPE", "EXISTS", "FALSE", "FROM", "GROUP",     "IN",    "JOIN",  "LEFT",
        "LIKE",   "LIMIT",  "NOT",   "NULL", "OFFSET",    "OR",    "ORDER", "RIGHT",
        "SELECT", "TOP",    "TRUE",  "UDF",  "UNDEFINED", "VALUE", "WHERE"};
    for (size_t i = 0; i < SIM_COUNT(reserved); i++) {
        if (word_is(w, reserved[i])) {
            return false;
        }
    }
    return w.len > 0;
}

static word parse_name(parser *p)
{
    word w = peek_word(p);
    require(p, is_name(w));
    p->at += p->error_at ? 0 : w.len;
    return w;
}

static void parse_alias(parser *p)
{
    word w = parse_name(p);
    if (p->alias.len == 0) {
        p->alias = w;
    }
    require(p, w.len == p->alias.len && memcmp(w.start, p->alias.start, w.len) == 0);
}

/* Either operand may be NULL. */
static sim_expr *node(parser *p, sim_expr_kind kind, sim_expr *first, sim_expr *second)
{
    sim_expr *e = sim_alloc(sizeof *e);
    e->kind = kind;
    sim_buf_clear(&e->text);
    sim_list_add(&p->query->nodes, e);
    if (first) {
        sim_list_add(&e->operands, first);
    }
    if (second) {
        sim_list_add(&e->operands, second);
    }
    return e;
}

/* Rewrites a string in either kind of quotes as JSON. */
static void read_string(parser *p, sim_buf *json)
{
    char quote = *p->at++;
    sim_buf_text(json, "\"");
    for (; *p->at && *p->at != quote; p->at++) {
        bool escaped = *p->at == '\\' && p->at[1];
        p->at += escaped;
        if (*p->at == '"' || (escaped && *p->at != '\'')) {
            sim_buf_text(json, "\\");
        }
        sim_buf_add(json, p->at, 1);
    }
    sim_buf_text(json, "\"");
    expect(p, (char[]){quote, '\0'});
}

static sim_expr *parse_literal(parser *p)
{
    sim_expr *e = node(p, SIM_EXPR_CONSTANT, NULL, NULL);
    sim_buf json = {0};
    word w = peek_word(p);
    if (*p->at == '"' || *p->at == '\'') {
        read_string(p, &json);
    } else {
        size_t len = w.len ? w.len : strspn(p->at, "0123456789+-.eE");
        sim_buf_add(&json, p->at, len);
        p->at += len;
    }
    e->value = sim_json_parse(&e->text, json.data, json.len);
    require(p, e->value.type != SIM_UNDEFINED);
    free(json.data);
    return e;
}

static sim_expr *parse_constant(parser *p)
{
    if (!accept(p, "@")) {
        return parse_literal(p);
    }
    sim_expr *e = node(p, SIM_EXPR_CONSTANT, NULL, NULL);
    word w = peek_word(p);
    sim_buf_format(&e->text, "@%.*s", (int)w.len, w.start);
    sim_list_add(&p->query->parameters, e);
    p->at += w.len;
    require(p, w.len > 0);
    return e;
}

/* Parses a member's name, bare or quoted, in place of what `name` held. */
static void parse_member_name(parser *p, bool quoted, sim_buf *name)
{
    sim_buf_clear(name);
    if (quoted) {
        const sim_expr *literal = parse_literal(p);
        require(p, literal->value.type == SIM_STRING);
        sim_buf_text(name, p->error_at ? "" : literal->text.data);
    } else {
        word w = parse_name(p);
        sim_json_quote(name, w.start, w.len);
    }
}

static sim_expr *parse_path(parser *p)
{
    sim_expr *e = node(p, SIM_EXPR_PATH, NULL, NULL);
    parse_alias(p);
    sim_json_quote(&e->name, p->alias.start, p->alias.len);
    for (;;) {
        bool bracket = accept(p, "[");
        if (!bracket && !accept(p, ".")) {
            break;
        }
        parse_member_name(p, bracket, &e->name);
        sim_buf_text(&e->text, e->name.data);
        require(p, !bracket || accept(p, "]"));
    }
    if (!p->selecting && !p->error_at) {
        e->kind = SIM_EXPR_COLUMN;
        e->column = sim_column_of(p->container, e->text.data);
    }
    return e;
}

static sim_expr *parse_expression(parser *p);

static void add_member(parser *p, sim_expr *object, sim_expr *member)
{
    for (size_t i = 0; !p->error_at && i < object->operands.count; i++) {
        const sim_expr *other = object->operands.items[i];
        require(p, strcmp(other->name.data, member->name.data) != 0);
    }
    sim_list_add(&object->operands, member);
}

static sim_expr *parse_object(parser *p)
{
    sim_expr *object = node(p, SIM_EXPR_OBJECT, NULL, NULL);
    if (accept(p, "}")) {
        return object;
    }
    do {
        sim_buf name = {0};
        parse_member_name(p, peek_word(p).len == 0, &name);
        expect(p, ":");
        sim_expr *member = parse_expression(p);
        free(member->name.data);
        member->name = name;
        add_member(p, object, member);
    } while (accept(p, ","));
    expect(p, "}");
    return object;
}

static sim_expr *parse_operand(parser *p)
{
    bool is_defined = accept(p, "IS_DEFINED");
    if (accept(p, "(")) {
        sim_expr *inner = parse_expression(p);
        expect(p, ")");
        return is_defined ? node(p, SIM_EXPR_IS_DEFINED, inner, NULL) : inner;
    }
    require(p, !is_defined);
    if (p->selecting && accept(p, "{")) {
        return parse_object(p);
    }
    if (p->selecting && accept(p, "[")) {
        sim_expr *array = node(p, SIM_EXPR_ARRAY, parse_expression(p), NULL);
        while (accept(p, ",")) {
            sim_list_add(&array->operands, parse_expression(p));
        }
        expect(p, "]");
        return array;
    }
    return is_name(peek_word(p)) ? parse_path(p) : parse_constant(p);
}

/* BETWEEN and IN become the comparisons that they stand for. NULL if neither is next. */
static sim_expr *parse_membership(parser *p, sim_expr *left)
{
    if (accept(p, "BETWEEN")) {
        sim_expr *from = node(p, SIM_EXPR_GE, left, parse_operand(p));
        expect(p, "AND");
        return node(p, SIM_EXPR_AND, from, node(p, SIM_EXPR_LE, left, parse_operand(p)));
    }
    if (!accept(p, "IN")) {
        return NULL;
    }
    sim_expr *any = node(p, SIM_EXPR_OR, NULL, NULL);
    expect(p, "(");
    do {
        sim_list_add(&any->operands, node(p, SIM_EXPR_EQ, left, parse_operand(p)));
    } while (accept(p, ","));
    expect(p, ")");
    return any;
}

static sim_expr *parse_comparison(parser *p)
{
    static const struct {
        const char *symbol;
        sim_expr_kind kind;
    } operators[] = {{"=", SIM_EXPR_EQ},  {"!=", SIM_EXPR_NE}, {"<>", SIM_EXPR_NE},
                     {"<=", SIM_EXPR_LE}, {"<", SIM_EXPR_LT},  {">=", SIM_EXPR_GE},
                     {">", SIM_EXPR_GT}};
    sim_expr *left = parse_operand(p);
    for (size_t i = 0; i < SIM_COUNT(operators); i++) {
        if (accept(p, operators[i].symbol)) {
            return node(p, operators[i].kind, left, parse_operand(p));
        }
    }
    bool negated = accept(p, "NOT");
    sim_expr *membership = parse_membership(p, left);
    if (negated) {
        require(p, membership != NULL);
        return node(p, SIM_EXPR_NOT, membership, NULL);
    }
    return membership ? membership : left;
}

static sim_expr *parse_negation(parser *p)
{
    require(p, ++p->depth <= MAX_NESTING);
    sim_expr *e =
        accept(p, "NOT") ? node(p, SIM_EXPR_NOT, parse_negation(p), NULL) : parse_comparison(p);
    p->depth--;
    return e;
}

static sim_expr *parse_chain(parser *p, const char *keyword, sim_expr_kind kind,
                             sim_expr *(*parse_link)(parser *))
{
    sim_expr *first = parse_link(p);
    sim_expr *chain = NULL;
    while (accept(p, keyword)) {
        chain = chain ? chain : node(p, kind, first, NULL);
        sim_list_add(&chain->operands, parse_link(p));
    }
    return chain ? chain : first;
}

static sim_expr *parse_conjunction(parser *p)
{
    return parse_chain(p, "AND", SIM_EXPR_AND, parse_negation);
}

static sim_expr *parse_expression(parser *p)
{
    return parse_chain(p, "OR", SIM_EXPR_OR, parse_conjunction);
}

static sim_expr *parse_select_list(parser *p)
{
    sim_expr *object = node(p, SIM_EXPR_OBJECT, NULL, NULL);
    int unnamed = 0;
    do {
        sim_expr *member = parse_expression(p);
        if (accept(p, "AS")) {
            parse_member_name(p, false, &member->name);
        } else if (!member->name.data) {
            sim_buf_format(&member->name, "\"$%d\"", ++unnamed);
        }
        add_member(p, object, member);
    } while (accept(p, ","));
    return object;
}

/* Takes the start of [{"item": COUNT(1)}], if that is next. */
static bool accept_count_wrapper(parser *p)
{
    const char *before = p->at;
    bool found = accept(p, "[") && accept(p, "{") && accept(p, "\"item\"") && accept(p, ":") &&
                 word_is(peek_word(p), "COUNT");
    p->at = found ? p->at : before;
    return found;
}

static sim_expr *parse_projection(parser *p)
{
    if (accept(p, "*")) {
        return node(p, SIM_EXPR_PATH, NULL, NULL);
    }
    bool bare = accept(p, "VALUE");
    p->query->wraps_count = accept_count_wrapper(p);
    if (!accept(p, "COUNT")) {
        return bare ? parse_expression(p) : parse_select_list(p);
    }
    require(p, bare);
    expect(p, "(");
    if (!accept(p, "1")) {
        parse_alias(p);
    }
    expect(p, ")");
    require(p, !p->query->wraps_count || (accept(p, "}") && accept(p, "]")));
    return NULL;
}

/* "FROM c", "FROM root r" or "FROM root AS r". */
static void parse_source(parser *p)
{
    expect(p, "FROM");
    const char *source = p->at;
    parse_name(p);
    if (!accept(p, "AS") && !is_name(peek_word(p)) && !p->error_at) {
        p->at = source;
    }
    parse_alias(p);
}

static void add_filters(sim_query *query, sim_expr *e)
{
    if (e->kind != SIM_EXPR_AND) {
        sim_list_add(&query->filters, e);
        return;
    }
    for (size_t i = 0; i < e->operands.count; i++) {
        add_filters(query, e->operands.items[i]);
    }
}

static void parse_order(parser *p, sim_sort *order)
{
    expect(p, "BY");
    do {
        order->columns[order->count] = parse_path(p)->column;
        order->reversed[order->count++] = !accept(p, "ASC") && accept(p, "DESC");
    } while (order->count < SIM_MAX_SORT_KEYS && accept(p, ","));
}

sim_query *sim_sql_parse(sim_container *c, const char *sql, const char **error_at)
{
    sim_query *query = sim_alloc(sizeof *query);
    parser p = {.container = c, .query = query, .at = sql, .selecting = true};
    expect(&p, "SELECT");
    query->top = accept(&p, "TOP") ? parse_constant(&p) : NULL;
    query->projection = parse_projection(&p);
    p.selecting = false;
    parse_source(&p);
    if (accept(&p, "WHERE")) {
        add_filters(query, parse_expression(&p));
    }
    if (query->projection && accept(&p, "ORDER")) {
        parse_order(&p, &query->order);
    }
    require(&p, *peek_word(&p).start == '\0');
    *error_at = p.error_at;
    if (p.error_at) {
        sim_sql_free(query);
        return NULL;
    }
    return query;
}

static void free_node(void *expr)
{
    sim_expr *e = expr;
    sim_list_clear(&e->operands, NULL);
    free(e->text.data);
    free(e->name.data);
    free(e);
}

void sim_sql_free(void *query)
{
    sim_query *q = query;
    sim_list_clear(&q->nodes, free_node);
    sim_list_clear(&q->parameters, NULL);
    sim_list_clear(&q->filters, NULL);
    free(q);
}
