/* Lists and counts. */
#include "backend/sqlite/cursor.h"
#include "backend/sqlite/expiry.h"
#include "backend/sqlite/operations.h"
#include "backend/sqlite/task.h"

/* The statements of one purpose, by the index that they use. */
struct plans {
    enum statement by_namespace;
    enum statement by_action;
    enum statement by_arrival;
};

static enum statement choose(const struct query *query, struct plans plans)
{
    if (!query->ns) {
        return SQL_COUNT_WRITTEN;
    }
    if (query->arrived_from_ms != 0) {
        return plans.by_arrival;
    }
    return filter_term(query->filter, TERM_NAME) ? plans.by_action : plans.by_namespace;
}

/* `upto` and `after` as one key, at which the index scan starts. It is itself left out. */
static struct sort_key upper_bound(const struct query *query)
{
    struct sort_key upto = {.start_ms = query->upto_ms, .id = "\x7f"};
    return query->after && sort_key_compare(query->after, &upto) > 0 ? *query->after : upto;
}

/* `bound` must outlive the cursor. */
static struct cursor open_matches(struct task *task, const struct store_list *list,
                                  const struct sort_key *bound, struct plans plans)
{
    struct sqlite_tier *tier = task->tier;
    const struct query *query = &list->query;
    job_pay(list->call.job, tier->id, 0, true);
    tier->database->runtime->metrics.tiers[tier->id].queries++;
    struct cursor cursor = cursor_open(
        tier, choose(query, plans),
        VALUES(text_value(tier->id == TIER_VIEW ? list->partition : query->ns),
               integer_value(query->written_before_ms ? query->written_before_ms : INT64_MAX),
               integer_value(query->since_ms), integer_value(bound->start_ms),
               text_value(bound->id),
               integer_value(query->written_after_ms ? query->written_after_ms : INT64_MIN),
               integer_value(query->arrived_from_ms), integer_value(query->detail != DETAIL_KEYS),
               integer_value(expiry_cutoff_ms(tier))));
    cursor_bind_filter(&cursor, query->filter);
    cursor.error = cursor.error ? cursor.error : expiry_check_clock(tier);
    return cursor;
}

static actstore_error *list_step(struct task *task)
{
    static const struct plans plans = {SQL_LIST_NAMESPACE, SQL_LIST_ACTION, SQL_LIST_ARRIVED};
    struct store_list *list = CONTAINER_OF(task->request, struct store_list, call);
    struct rows *rows = &list->rows;
    size_t limit = list->query.limit;
    bool in_order = choose(&list->query, plans) != plans.by_arrival;
    struct sort_key bound = upper_bound(&list->query);
    struct cursor cursor = open_matches(task, list, &bound, plans);
    while ((limit == 0 || !in_order || rows->count < limit) && cursor_next(&cursor)) {
        cursor_keep(&cursor, cursor_row(&cursor, list->query.detail != DETAIL_KEYS), rows);
    }
    if (limit > 0 && !in_order) {
        rows_sort(rows);
        rows_slice(rows, 0, limit);
    }
    return cursor_close(&cursor);
}

static actstore_error *count_step(struct task *task)
{
    static const struct plans plans = {SQL_COUNT_NAMESPACE, SQL_COUNT_ACTION, SQL_COUNT_ARRIVED};
    struct store_list *list = CONTAINER_OF(task->request, struct store_list, call);
    struct sort_key bound = upper_bound(&list->query);
    struct cursor cursor = open_matches(task, list, &bound, plans);
    if (cursor_next(&cursor)) {
        list->count = (uint64_t)cursor_integer(&cursor, 0);
    }
    return cursor_close(&cursor);
}

void sqlite_list(struct store *store, struct store_list *list)
{
    task_start_read(store, &list->call, list_step);
}

void sqlite_count(struct store *store, struct store_list *list)
{
    task_start_read(store, &list->call, count_step);
}
