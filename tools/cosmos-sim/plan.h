/* Which rows a query must look at, and in what order. */
#ifndef SIM_PLAN_H
#define SIM_PLAN_H

#include "sql.h"

/* A place in a sort, named by values so that it means the same after writes and splits. */
typedef struct {
    sim_value values[SIM_MAX_SORT_KEYS];
    uint64_t rid;
} sim_place;

typedef struct {
    sim_container *container;
    const sim_query *query;
    sim_value key; /* the partition key that scopes the query, or undefined */
    sim_sort sort;
    bool backward;
    void **rows; /* what is left to scan is rows[from] to rows[to - 1] */
    size_t from, to;
} sim_plan;

/* Chooses the order. A query over the whole container goes by EPK, a range at a time. */
sim_plan sim_plan_new(sim_container *c, const sim_query *query, sim_value key,
                      bool whole_container);

/* Chooses the rows of a range that lie past `after`, which may be NULL. */
void sim_plan_open(sim_plan *plan, sim_range *range, const sim_place *after);

/* The next candidate, or NULL. It has not been filtered. */
sim_row *sim_plan_next(sim_plan *plan);

/* Whether the indexes can decide a filter without loading documents. */
bool sim_plan_serves(const sim_plan *plan, const sim_expr *filter);

/* The index entries that a filtered sort without a composite walks; 0 for any other query. */
size_t sim_plan_sort_entries(const sim_plan *plan, sim_range *range);

#endif
