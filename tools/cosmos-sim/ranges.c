/* Physical partitions: making them, finding them and splitting them. */
#include "store.h"

#include <stdlib.h>
#include <string.h>

static sim_range *new_range(sim_container *c, uint64_t from, uint64_t to)
{
    sim_range *range = sim_alloc(sizeof *range);
    *range = (sim_range){.id = c->next_range_id++, .from = from, .to = to};
    sim_epk_bound(from, c->hash_version, range->min);
    sim_epk_bound(to, c->hash_version, range->max);
    return range;
}

void sim_ranges_create(sim_container *c, int count)
{
    uint64_t n = (uint64_t)count;
    for (uint64_t i = 0; i < n; i++) {
        sim_list_add(&c->ranges, new_range(c, SIM_KEY_SPACE * i / n, SIM_KEY_SPACE * (i + 1) / n));
    }
}

void sim_range_free(void *range)
{
    sim_range *r = range;
    sim_indexes_drop(r);
    sim_list_clear(&r->log.rows, sim_row_free);
    free(r->ancestors);
    free(r);
}

sim_range *sim_range_by_id(const sim_container *c, long id)
{
    /* Until the first split, an id is also a position. */
    for (size_t i = 0; i < c->ranges.count; i++) {
        sim_range *range = c->ranges.items[((size_t)id + i) % c->ranges.count];
        if (range->id == id) {
            return range;
        }
    }
    return NULL;
}

static size_t position_of(const sim_container *c, const char *epk)
{
    size_t low = 0;
    for (size_t high = c->ranges.count - 1; low < high;) {
        size_t middle = (low + high) / 2;
        const sim_range *range = c->ranges.items[middle];
        if (strcmp(epk, range->max) < 0) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

sim_range *sim_range_by_epk(const sim_container *c, const char *epk)
{
    return c->ranges.items[position_of(c, epk)];
}

const char *sim_key_epk(sim_container *c, sim_value key)
{
    char hex[SIM_EPK_SIZE];
    sim_buf_clear(&c->scratch);
    sim_json_unquote(&c->scratch, key);
    sim_epk(c->scratch.data, c->scratch.len, c->hash_version, hex);
    sim_buf_clear(&c->scratch);
    sim_buf_format(&c->scratch, "\"%s\"", hex);
    return c->scratch.data;
}

sim_range *sim_range_by_key(sim_container *c, sim_value key)
{
    const sim_partition *known = sim_map_get(&c->partitions, key.text, key.len);
    return sim_range_by_epk(c, known ? known->epk : sim_key_epk(c, key));
}

/* A child goes on from its parent's LSN, so the parent's etags and tokens stay good. */
static sim_range *new_child(sim_container *c, const sim_range *parent, uint64_t from, uint64_t to)
{
    sim_range *child = new_range(c, from, to);
    child->lsn = parent->lsn;
    child->ancestor_count = parent->ancestor_count + 1;
    child->ancestors = sim_alloc(child->ancestor_count * sizeof(int));
    for (size_t i = 0; i < parent->ancestor_count; i++) {
        child->ancestors[i] = parent->ancestors[i];
    }
    child->ancestors[parent->ancestor_count] = parent->id;
    return child;
}

bool sim_range_split(sim_container *c, sim_range *range)
{
    uint64_t middle = (range->from + range->to) / 2;
    if (middle == range->from) {
        return false;
    }
    sim_range *left = new_child(c, range, range->from, middle);
    sim_range *right = new_child(c, range, middle, range->to);
    for (size_t i = 0; i < range->log.rows.count; i++) {
        sim_row *row = range->log.rows.items[i];
        sim_list_add(&(strcmp(row->partition->epk, left->max) < 0 ? left : right)->log.rows, row);
    }
    size_t position = position_of(c, range->min);
    sim_list_add(&c->ranges, NULL);
    void **slot = c->ranges.items + position;
    memmove(slot + 1, slot, (c->ranges.count - position - 1) * sizeof *slot);
    slot[0] = left;
    slot[1] = right;
    range->log.rows.count = 0;
    sim_range_free(range);
    return true;
}
