#include "plan.h"

/* A filter of the form "column OP constant". */
typedef struct {
    size_t column;
    sim_expr_kind kind;
    sim_value value;
} bound;

static bool as_bound(const sim_expr *filter, bound *out)
{
    if (filter->kind < SIM_EXPR_EQ || filter->kind == SIM_EXPR_NE) {
        return false;
    }
    const sim_expr *left = filter->operands.items[0];
    const sim_expr *right = filter->operands.items[1];
    *out = (bound){left->column, filter->kind, right->value};
    return left->kind == SIM_EXPR_COLUMN && right->kind == SIM_EXPR_CONSTANT;
}

static bool is_fixed(const sim_query *query, size_t column)
{
    for (size_t i = 0; i < query->filters.count; i++) {
        bound b;
        if (as_bound(query->filters.items[i], &b) && b.kind == SIM_EXPR_EQ && b.column == column) {
            return true;
        }
    }
    return false;
}

/* A path that the filter fixes cannot affect the order, and is left out of it. */
static void follow_order_by(sim_plan *plan)
{
    const sim_sort *order = &plan->query->order;
    sim_sort *sort = &plan->sort;
    plan->backward = order->reversed[0];
    for (size_t i = 0; i < order->count; i++) {
        if (!is_fixed(plan->query, order->columns[i])) {
            plan->backward = sort->count == 0 ? order->reversed[i] : plan->backward;
            sort->columns[sort->count] = order->columns[i];
            sort->reversed[sort->count++] = order->reversed[i] != plan->backward;
        }
    }
}

sim_plan sim_plan_new(sim_container *c, const sim_query *query, sim_value key, bool whole_container)
{
    sim_plan plan = {.container = c, .query = query, .key = key};
    if (whole_container) {
        plan.sort = (sim_sort){.count = 1, .columns = {SIM_COLUMN_EPK}};
    } else if (query->projection) {
        follow_order_by(&plan);
    } else {
        /* A COUNT may take any order, so it takes one that a filter can narrow. */
        for (size_t i = 0; i < query->filters.count && plan.sort.count == 0; i++) {
            bound b;
            if (as_bound(query->filters.items[i], &b) && b.kind != SIM_EXPR_EQ &&
                sim_plan_serves(&plan, query->filters.items[i])) {
                plan.sort = (sim_sort){.count = 1, .columns = {b.column}};
            }
        }
    }
    return plan;
}

bool sim_plan_serves(const sim_plan *plan, const sim_expr *filter)
{
    if (filter->kind == SIM_EXPR_COLUMN) {
        const sim_column *column = plan->container->columns.items[filter->column];
        return column->indexed || (filter->column == SIM_COLUMN_KEY && plan->key.type);
    }
    for (size_t i = 0; i < filter->operands.count; i++) {
        if (!sim_plan_serves(plan, filter->operands.items[i])) {
            return false;
        }
    }
    return true;
}

/* The smallest bucket that holds every match; NULL if there can be none. */
static sim_bucket *choose_bucket(const sim_plan *plan, sim_range *range)
{
    const sim_container *c = plan->container;
    const sim_list *filters = &plan->query->filters;
    sim_bucket *best =
        plan->key.type ? sim_index_lookup(c, range, SIM_COLUMN_KEY, plan->key) : &range->log;
    for (size_t i = 0; best && i < filters->count; i++) {
        bound b;
        if (as_bound(filters->items[i], &b) && b.kind == SIM_EXPR_EQ &&
            b.value.type == SIM_STRING && sim_plan_serves(plan, filters->items[i])) {
            sim_bucket *bucket = sim_index_lookup(c, range, b.column, b.value);
            best = !bucket || bucket->rows.count < best->rows.count ? bucket : best;
        }
    }
    return best;
}

/* With a rid of 0, compares the first sort key alone. */
static int compare_to_place(const sim_plan *plan, sim_row *row, const sim_place *place)
{
    for (size_t i = 0; i < (place->rid ? plan->sort.count : 1); i++) {
        sim_value value = sim_row_value(plan->container, row, plan->sort.columns[i]);
        int sign = sim_json_compare(value, place->values[i]);
        if (sign != 0) {
            return plan->sort.reversed[i] ? -sign : sign;
        }
    }
    return place->rid ? (row->rid > place->rid) - (row->rid < place->rid) : 0;
}

/* The first of the plan's rows that is past the place, or at it too if `or_at`. */
static size_t search(const sim_plan *plan, const sim_place *place, bool or_at)
{
    size_t low = plan->from;
    for (size_t high = plan->to; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare_to_place(plan, plan->rows[middle], place) + or_at > 0) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

/* Takes the bucket's rows that lie within the filter's bounds on the first sort key. */
static void open_bucket(sim_plan *plan, sim_bucket *bucket)
{
    const sim_list *sorted = sim_bucket_sorted(plan->container, bucket, &plan->sort);
    const sim_list *filters = &plan->query->filters;
    plan->rows = sorted->items;
    plan->from = 0;
    plan->to = sorted->count;
    for (size_t i = 0; plan->sort.count > 0 && i < filters->count; i++) {
        bound b;
        if (!as_bound(filters->items[i], &b) || b.column != plan->sort.columns[0]) {
            continue;
        }
        sim_place edge = {.values = {b.value}};
        if (b.kind != SIM_EXPR_LT && b.kind != SIM_EXPR_LE) {
            plan->from = search(plan, &edge, b.kind != SIM_EXPR_GT);
        }
        if (b.kind != SIM_EXPR_GT && b.kind != SIM_EXPR_GE) {
            plan->to = search(plan, &edge, b.kind == SIM_EXPR_LT);
        }
    }
}

void sim_plan_open(sim_plan *plan, sim_range *range, const sim_place *after)
{
    sim_bucket *bucket = choose_bucket(plan, range);
    if (!bucket) {
        return;
    }
    open_bucket(plan, bucket);
    if (after) {
        *(plan->backward ? &plan->to : &plan->from) = search(plan, after, plan->backward);
    }
}

sim_row *sim_plan_next(sim_plan *plan)
{
    if (plan->from == plan->to) {
        return NULL;
    }
    return plan->rows[plan->backward ? --plan->to : plan->from++];
}

/* Whether a path besides the sort's is read; the key that scopes a query comes free. */
static bool reads_another_path(const sim_plan *plan, const sim_expr *e)
{
    bool found = e->kind == SIM_EXPR_COLUMN && e->column != plan->query->order.columns[0] &&
                 !(e->column == SIM_COLUMN_KEY && plan->key.type);
    for (size_t i = 0; !found && i < e->operands.count; i++) {
        found = reads_another_path(plan, e->operands.items[i]);
    }
    return found;
}

size_t sim_plan_sort_entries(const sim_plan *plan, sim_range *range)
{
    const sim_query *query = plan->query;
    for (size_t i = 0; query->order.count == 1 && i < query->filters.count; i++) {
        const sim_expr *filter = query->filters.items[i];
        if (sim_plan_serves(plan, filter) && reads_another_path(plan, filter)) {
            sim_plan whole = *plan;
            whole.sort = (sim_sort){.count = 1, .columns = {query->order.columns[0]}};
            open_bucket(&whole, &range->log);
            return whole.to - whole.from;
        }
    }
    return 0;
}
