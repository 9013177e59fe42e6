/* The primary and the view as Cosmos DB containers. docs/reference/cosmos.md describes their
 * documents. */
#pragma once

#include "backend/cosmos/rest/container.h"
#include "backend/tier.h"

struct cosmos_tier {
    struct tier tier;
    struct container container;
    int64_t composite_from_tick; /* no list relies on the composite index before this */
};

static inline struct container *container_of_store(struct store *store)
{
    return &CONTAINER_OF(store, struct cosmos_tier, tier.store)->container;
}

static inline bool is_view(const struct container *container)
{
    return container->plan.tier == TIER_VIEW;
}

/* Rounded down, but to no less than a second. */
static inline int64_t ttl_seconds(int64_t ttl_ms)
{
    return min_i64(max_i64(ttl_ms / SECOND_MS, 1), INT32_MAX);
}

/* tiers.c. Opens another pair of tiers, in `database` and with no throughput of their own, over the
 * client of `primary`. Sends nothing. They are closed with `primary`, and not by themselves. */
actstore_error *cosmos_tiers_beside(struct tier *primary, const char *database,
                                    struct tier *tiers[TIER_COUNT]);

/* points.c */
void cosmos_put(struct store *store, struct store_put *put);
void cosmos_get(struct store *store, struct store_get *get);
void cosmos_delete(struct store *store, struct store_delete *del);
void cosmos_remove(struct tier *tier, struct tier_remove *remove);

/* docs.c */
void cosmos_doc_read(struct tier *tier, struct tier_doc *doc);
void cosmos_doc_write(struct tier *tier, struct tier_doc *doc);
void cosmos_doc_delete(struct tier *tier, struct tier_doc *doc);

/* list.c */
void cosmos_list(struct store *store, struct store_list *list);
void cosmos_count(struct store *store, struct store_list *list);

/* walk.c */
void cosmos_walk(struct tier *tier, struct tier_walk *walk);
