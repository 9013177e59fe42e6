/* The part of Cosmos DB's SQL that the simulator knows. */
#ifndef SIM_SQL_H
#define SIM_SQL_H

#include "store.h"

typedef enum {
    SIM_EXPR_CONSTANT, /* a literal, or a parameter once bound */
    SIM_EXPR_PATH,     /* read from the document's text */
    SIM_EXPR_COLUMN,   /* a path whose values are kept extracted */
    SIM_EXPR_OBJECT,   /* its operands are its members */
    SIM_EXPR_ARRAY,    /* its operands are its elements */
    SIM_EXPR_AND,
    SIM_EXPR_OR,
    SIM_EXPR_NOT,
    SIM_EXPR_IS_DEFINED,
    SIM_EXPR_EQ,
    SIM_EXPR_NE,
    SIM_EXPR_LT,
    SIM_EXPR_LE,
    SIM_EXPR_GT,
    SIM_EXPR_GE,
} sim_expr_kind;

typedef struct {
    sim_expr_kind kind;
    sim_list operands;
    sim_value value; /* of a constant */
    sim_buf text;    /* a literal's JSON, a parameter's name, or a path */
    size_t column;
    sim_buf name; /* as a member of an object: a JSON string */
} sim_expr;

typedef struct {
    sim_list nodes; /* owns every expression */
    sim_list parameters;
    sim_expr *top;        /* or NULL */
    sim_expr *projection; /* NULL for a COUNT */
    bool wraps_count;     /* as [{"item": COUNT(1)}], which is how a query plan asks for it */
    sim_list filters;     /* the WHERE clause, cut at its outermost ANDs */
    sim_sort order;
} sim_query;

/* NULL if the text is refused; *error_at is then where. */
sim_query *sim_sql_parse(sim_container *c, const char *sql, const char **error_at);
void sim_sql_free(void *query);

/* Points the parameters at their values. Returns the name of one that has none, or NULL. */
const char *sim_sql_bind(sim_query *query, sim_value parameters);

/* Whether a filter is true of the row, rather than false or undefined. */
bool sim_sql_holds(const sim_container *c, const sim_expr *filter, sim_row *row);

/* Appends the expression's JSON, unless it is undefined. */
bool sim_sql_project(const sim_container *c, const sim_expr *expr, sim_row *row, sim_buf *out);

#endif
