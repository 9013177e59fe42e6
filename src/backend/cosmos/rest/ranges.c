#include "backend/cosmos/rest/ranges.h"

#include "io/http_text.h"

#include <stdlib.h>

bool range_id_copy(struct span text, char id[RANGE_ID_SIZE])
{
    return text.length > 0 && text_copy(text, id, RANGE_ID_SIZE) && !strpbrk(id, " ,:\"\\");
}

static bool read_parents(struct span array, struct buffer *out)
{
    struct json_cursor cursor = json_cursor_of(array);
    if (!json_enter(&cursor, '[')) {
        return false;
    }
    while (json_next_element(&cursor)) {
        char id[RANGE_ID_SIZE];
        if (!range_id_copy(text_unwrap(json_take(&cursor)), id)) {
            return false;
        }
        buffer_printf(out, "%s,", id);
    }
    return !cursor.failed;
}

static bool read_range(struct span object, struct range *range)
{
    struct span parents = json_member(object, "parents");
    return range_id_copy(text_unwrap(json_member(object, "id")), range->id) &&
           text_copy(text_unwrap(json_member(object, "minInclusive")), range->min, EPK_SIZE) &&
           text_copy(text_unwrap(json_member(object, "maxExclusive")), range->max, EPK_SIZE) &&
           (!parents.data || span_is(parents, "null") || read_parents(parents, &range->parents));
}

static actstore_error *add_range(struct range_map *map, struct span object)
{
    if (map->count == RANGES_MAX) {
        return error_new(ACTSTORE_TOO_LARGE, "the container has over %d ranges", RANGES_MAX);
    }
    if (map->count == map->capacity) {
        size_t capacity = map->capacity ? 2 * map->capacity : 4;
        struct range *items = realloc(map->items, capacity * sizeof *items);
        if (!items) {
            return error_no_memory();
        }
        map->items = items;
        map->capacity = capacity;
    }
    struct range *range = &map->items[map->count++];
    *range = (struct range){0};
    if (!read_range(object, range)) {
        return reply_damaged("a range");
    }
    return range->parents.failed ? error_no_memory() : NULL;
}

actstore_error *range_map_add(struct range_map *map, const struct reply *page)
{
    struct json_cursor cursor;
    bool entered = reply_enter(page, "PartitionKeyRanges", &cursor);
    while (entered && json_next_element(&cursor)) {
        struct span object = json_take(&cursor);
        actstore_error *error = object.data ? add_range(map, object) : reply_damaged("a range");
        if (error) {
            return error;
        }
    }
    return entered && reply_leave(&cursor) ? NULL : reply_damaged("the list of ranges");
}

static int compare_ids(const void *a, const void *b)
{
    return strcmp(((const struct range *)a)->id, ((const struct range *)b)->id);
}

static int compare_bounds(const void *a, const void *b)
{
    return strcmp(((const struct range *)a)->min, ((const struct range *)b)->min);
}

/* Marks every range that another names as a parent by emptying its upper bound. */
static void mark_retired(struct range_map *map)
{
    qsort(map->items, map->count, sizeof *map->items, compare_ids);
    struct range wanted;
    for (size_t i = 0; i < map->count; i++) {
        struct span parents = buffer_span(&map->items[i].parents);
        while (range_id_copy(text_cut(&parents, ','), wanted.id)) {
            struct range *parent =
                bsearch(&wanted, map->items, map->count, sizeof wanted, compare_ids);
            if (parent) {
                parent->max[0] = '\0';
            }
        }
    }
}

bool range_map_seal(struct range_map *map)
{
    if (map->count == 0) {
        return false;
    }
    mark_retired(map);
    size_t kept = 0;
    for (size_t i = 0; i < map->count; i++) {
        if (*map->items[i].max) {
            map->items[kept++] = map->items[i];
        } else {
            buffer_free(&map->items[i].parents);
        }
    }
    map->count = kept;
    qsort(map->items, map->count, sizeof *map->items, compare_bounds);
    const char *reached = "";
    for (size_t i = 0; i < map->count; i++) {
        if (strcmp(map->items[i].min, reached) != 0 || strcmp(map->items[i].max, reached) <= 0) {
            return false;
        }
        reached = map->items[i].max;
    }
    return strcmp(reached, EPK_END) == 0;
}

const struct range *range_map_holding(const struct range_map *map, const char *epk)
{
    size_t low = 0;
    size_t high = map->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(map->items[middle].max, epk) <= 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < map->count ? &map->items[low] : NULL;
}

const struct range *range_map_find(const struct range_map *map, const char *id)
{
    for (size_t i = 0; i < map->count; i++) {
        if (strcmp(map->items[i].id, id) == 0) {
            return &map->items[i];
        }
    }
    return NULL;
}

void range_map_free(struct range_map *map)
{
    for (size_t i = 0; i < map->count; i++) {
        buffer_free(&map->items[i].parents);
    }
    free(map->items);
    *map = (struct range_map){0};
}
