/* Brings a reader's leases up to date, and works out what the view holds of one namespace. */
#pragma once

#include "mux/internal.h"

struct mux_load_coverage {
    struct call call;
    struct ns_cache *cache;
    /* The view's failure is then an error, not a reason to distrust it, and is waited out. */
    bool insist;
    struct coverage coverage; /* out */

    /* Private to assess.c. */
    int64_t began_tick;
    struct cached_doc_wait wait;
    struct job describe_job;
    struct tier_describe describe;
};

/* Unless it insists, it fails only for a format that is too new. */
void mux_load_coverage(struct mux_load_coverage *load);

/* Whether what the view has just answered can be relied on as `coverage` said beforehand. */
bool mux_coverage_holds(struct mux *mux, const struct coverage *coverage);

/* Asks the view under every key that may hold a match, and merges the answers. Fails with the
 * first error. Rows come in list order, at most query.limit of them unless that is 0. */
void mux_list_view(struct ns_cache *cache, const struct coverage *coverage,
                   struct store_list *list);
/* The same for a count, which is right only if the query is not spread. */
void mux_count_view(struct ns_cache *cache, const struct coverage *coverage,
                    struct store_list *list);
/* Whether that would take more than the namespace's own key. */
bool mux_is_spread(const struct ns_cache *cache, const struct coverage *coverage,
                   const struct query *query);
