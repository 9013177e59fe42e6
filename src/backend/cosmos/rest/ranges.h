/* A container's physical ranges, in key order. */
#pragma once

#include "backend/cosmos/rest/epk.h"
#include "backend/cosmos/rest/reply.h"

#define RANGE_ID_SIZE 40
#define RANGES_MAX 16384
#define EPK_END "FF"

struct range {
    char id[RANGE_ID_SIZE];
    char min[EPK_SIZE]; /* inclusive */
    char max[EPK_SIZE];
    struct buffer parents; /* the ids of the ranges that it came from, each followed by a comma */
};

/* Zero-initialised is empty. */
struct range_map {
    struct range *items;
    size_t count;
    size_t capacity;
};

/* Copies a range's id. False if `text` cannot be one. */
bool range_id_copy(struct span text, char id[RANGE_ID_SIZE]);

/* Adds the ranges in one page of the service's listing. */
actstore_error *range_map_add(struct range_map *map, const struct reply *page);
/* Drops retired ranges and sorts the rest. False unless they cover every key exactly once. */
bool range_map_seal(struct range_map *map);
/* These two take a sealed map, and give NULL if there is no such range. */
const struct range *range_map_holding(const struct range_map *map, const char *epk);
const struct range *range_map_find(const struct range_map *map, const char *id);
void range_map_free(struct range_map *map);
