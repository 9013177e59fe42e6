/* Extracted values, equality indexes and sorted orders, all made on demand. */
#include "store.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    sim_map buckets; /* string -> sim_bucket */
    size_t rows_seen;
} equality_index;

typedef struct {
    const sim_container *container;
    sim_sort sort;
    sim_list rows;
} order;

size_t sim_column_of(sim_container *c, const char *path)
{
    for (size_t i = SIM_COLUMN_KEY; i < c->columns.count; i++) {
        if (strcmp(((sim_column *)c->columns.items[i])->path, path) == 0) {
            return i;
        }
    }
    sim_column *column = sim_alloc(sizeof *column);
    column->path = sim_copy(path, strlen(path));
    column->indexed = sim_policy_indexes(&c->policy, path);
    sim_list_add(&c->columns, column);
    return c->columns.count - 1;
}

sim_value sim_row_value(const sim_container *c, sim_row *row, size_t column)
{
    if (column >= row->value_count) {
        row->values = sim_resize(row->values, c->columns.count * sizeof(sim_value));
        for (size_t i = row->value_count; i < c->columns.count; i++) {
            const sim_column *missing = c->columns.items[i];
            row->values[i] = i == SIM_COLUMN_EPK ? sim_json_at(row->partition->epk)
                                                 : sim_json_follow(row->document, missing->path);
        }
        row->value_count = c->columns.count;
    }
    return row->values[column];
}

sim_bucket *sim_index_lookup(const sim_container *c, sim_range *range, size_t column,
                             sim_value string)
{
    while (range->indexes.count <= column) {
        sim_list_add(&range->indexes, sim_alloc(sizeof(equality_index)));
    }
    equality_index *index = range->indexes.items[column];
    for (; index->rows_seen < range->log.rows.count; index->rows_seen++) {
        sim_row *row = range->log.rows.items[index->rows_seen];
        sim_value value = sim_row_value(c, row, column);
        if (value.type != SIM_STRING) {
            continue;
        }
        sim_bucket *bucket = sim_map_get(&index->buckets, value.text, value.len);
        if (!bucket) {
            bucket = sim_alloc(sizeof *bucket);
            sim_map_set(&index->buckets, value.text, value.len, bucket);
        }
        sim_list_add(&bucket->rows, row);
    }
    return sim_map_get(&index->buckets, string.text, string.len);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const order *o = context;
    sim_row *a = *(void *const *)left;
    sim_row *b = *(void *const *)right;
    for (size_t i = 0; i < o->sort.count; i++) {
        int sign = sim_json_compare(sim_row_value(o->container, a, o->sort.columns[i]),
                                    sim_row_value(o->container, b, o->sort.columns[i]));
        if (sign != 0) {
            return o->sort.reversed[i] ? -sign : sign;
        }
    }
    return (a->rid > b->rid) - (a->rid < b->rid);
}

/* Sorts the new rows, then merges from the back, which is where most of them belong. */
static void catch_up(order *o, const sim_list *all)
{
    size_t old_count = o->rows.count;
    size_t new_count = all->count - old_count;
    void **fresh = sim_alloc(new_count * sizeof *fresh);
    for (size_t i = 0; i < new_count; i++) {
        fresh[i] = all->items[old_count + i];
        sim_list_add(&o->rows, NULL);
    }
    qsort_r(fresh, new_count, sizeof *fresh, compare_rows, o);
    void **rows = o->rows.items;
    for (; new_count > 0; new_count--) {
        size_t low = 0;
        for (size_t high = old_count; low < high;) {
            size_t middle = (low + high) / 2;
            if (compare_rows(&rows[middle], &fresh[new_count - 1], o) > 0) {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        memmove(rows + low + new_count, rows + low, (old_count - low) * sizeof *rows);
        rows[low + new_count - 1] = fresh[new_count - 1];
        old_count = low;
    }
    free(fresh);
}

static bool same_sort(const sim_sort *a, const sim_sort *b)
{
    return a->count == b->count &&
           memcmp(a->columns, b->columns, a->count * sizeof *a->columns) == 0 &&
           memcmp(a->reversed, b->reversed, a->count * sizeof *a->reversed) == 0;
}

const sim_list *sim_bucket_sorted(const sim_container *c, sim_bucket *bucket, const sim_sort *sort)
{
    order *found = NULL;
    for (size_t i = 0; !found && i < bucket->orders.count; i++) {
        order *o = bucket->orders.items[i];
        found = same_sort(&o->sort, sort) ? o : NULL;
    }
    if (!found) {
        found = sim_alloc(sizeof *found);
        *found = (order){.container = c, .sort = *sort};
        sim_list_add(&bucket->orders, found);
    }
    if (found->rows.count < bucket->rows.count) {
        catch_up(found, &bucket->rows);
    }
    return &found->rows;
}

static void free_order(void *o)
{
    sim_list_clear(&((order *)o)->rows, NULL);
    free(o);
}

static void free_bucket(void *bucket)
{
    sim_list_clear(&((sim_bucket *)bucket)->orders, free_order);
    sim_list_clear(&((sim_bucket *)bucket)->rows, NULL);
    free(bucket);
}

static void free_index(void *index)
{
    sim_map_clear(&((equality_index *)index)->buckets, free_bucket);
    free(index);
}

void sim_indexes_drop(sim_range *range)
{
    sim_list_clear(&range->indexes, free_index);
    sim_list_clear(&range->log.orders, free_order);
}
