/* Expressions in three-valued logic: true, false and undefined. */
#include "sql.h"

static const sim_value undefined;

static sim_value boolean(bool truth)
{
    return truth ? (sim_value){SIM_BOOLEAN, 4, "true", 1} : (sim_value){SIM_BOOLEAN, 5, "false", 0};
}

static sim_value compare(sim_expr_kind kind, sim_value a, sim_value b)
{
    bool ordering = kind != SIM_EXPR_EQ && kind != SIM_EXPR_NE;
    if (a.type != b.type || a.type == SIM_UNDEFINED || (ordering && a.type >= SIM_ARRAY)) {
        return undefined;
    }
    int sign = sim_json_compare(a, b);
    switch (kind) {
    case SIM_EXPR_EQ:
        return boolean(sign == 0);
    case SIM_EXPR_NE:
        return boolean(sign != 0);
    case SIM_EXPR_LT:
        return boolean(sign < 0);
    case SIM_EXPR_LE:
        return boolean(sign <= 0);
    case SIM_EXPR_GT:
        return boolean(sign > 0);
    default:
        return boolean(sign >= 0);
    }
}

static sim_value evaluate(const sim_container *c, const sim_expr *e, sim_row *row);

/* One true operand decides an OR, and one false operand an AND. */
static sim_value connect(const sim_container *c, const sim_expr *e, sim_row *row, bool decisive)
{
    sim_value result = boolean(!decisive);
    for (size_t i = 0; i < e->operands.count; i++) {
        sim_value operand = evaluate(c, e->operands.items[i], row);
        if (operand.type != SIM_BOOLEAN) {
            result = undefined;
        } else if ((operand.number != 0) == decisive) {
            return operand;
        }
    }
    return result;
}

static sim_value evaluate(const sim_container *c, const sim_expr *e, sim_row *row)
{
    switch (e->kind) {
    case SIM_EXPR_CONSTANT:
        return e->value;
    case SIM_EXPR_PATH:
        return sim_json_follow(row->document, e->text.data);
    case SIM_EXPR_COLUMN:
        return sim_row_value(c, row, e->column);
    case SIM_EXPR_OBJECT: /* these can be projected, but not computed with */
    case SIM_EXPR_ARRAY:
        return undefined;
    case SIM_EXPR_AND:
    case SIM_EXPR_OR:
        return connect(c, e, row, e->kind == SIM_EXPR_OR);
    default:
        break;
    }
    sim_value first = evaluate(c, e->operands.items[0], row);
    if (e->kind == SIM_EXPR_NOT) {
        return first.type == SIM_BOOLEAN ? boolean(first.number == 0) : undefined;
    }
    if (e->kind == SIM_EXPR_IS_DEFINED) {
        return boolean(first.type != SIM_UNDEFINED);
    }
    return compare(e->kind, first, evaluate(c, e->operands.items[1], row));
}

bool sim_sql_holds(const sim_container *c, const sim_expr *filter, sim_row *row)
{
    sim_value value = evaluate(c, filter, row);
    return value.type == SIM_BOOLEAN && value.number != 0;
}

bool sim_sql_project(const sim_container *c, const sim_expr *expr, sim_row *row, sim_buf *out)
{
    if (expr->kind == SIM_EXPR_ARRAY) {
        sim_buf_text(out, "[");
        for (size_t i = 0; i < expr->operands.count; i++) {
            sim_buf_comma(out);
            if (!sim_sql_project(c, expr->operands.items[i], row, out)) {
                sim_buf_text(out, "null");
            }
        }
        sim_buf_text(out, "]");
        return true;
    }
    if (expr->kind != SIM_EXPR_OBJECT) {
        sim_value value = evaluate(c, expr, row);
        sim_buf_add(out, value.text, value.len);
        return value.type != SIM_UNDEFINED;
    }
    sim_buf_text(out, "{");
    for (size_t i = 0; i < expr->operands.count; i++) {
        const sim_expr *member = expr->operands.items[i];
        size_t len_before = out->len;
        sim_buf_comma(out);
        sim_buf_add(out, member->name.data, member->name.len);
        sim_buf_text(out, ":");
        if (!sim_sql_project(c, member, row, out)) {
            out->len = len_before;
        }
    }
    sim_buf_text(out, "}");
    return true;
}

const char *sim_sql_bind(sim_query *query, sim_value parameters)
{
    for (size_t i = 0; i < query->parameters.count; i++) {
        sim_expr *e = query->parameters.items[i];
        e->value = undefined;
        for (sim_value given = {0}; !e->value.type && sim_json_next(parameters, NULL, &given);) {
            if (sim_json_is(sim_json_get(given, "name"), e->text.data)) {
                e->value = sim_json_get(given, "value");
            }
        }
        if (!e->value.type) {
            return e->text.data;
        }
    }
    return NULL;
}
