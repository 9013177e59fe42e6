/* Goes through the records that a query's indexed terms select, and applies the scanned terms
 * (backend/filter.h) to each. Lists, counts, statistics and trees are all built on this.
 *
 * A search reads ordinary lists, a page after another, so the view answers wherever it can vouch,
 * and packed records are whole by the time that they are examined. Its cost has no bound of its
 * own, as the one match may be the oldest of millions. So it has a *budget*: `scan.max` records,
 * and half of the operation's time. When that runs out the search is unfinished, and says how far
 * it came.
 *
 * Searches must not crowd out other work either. Their pages take turns, by namespace, and on
 * Cosmos DB the handle spends at most `scan.max_ru` a second on them. */
#pragma once

#include "io/fair_queue.h"
#include "mux/mux.h"

/* What the searches of one handle share. */
struct searcher {
    struct store *front; /* the layer that unpacks */
    struct tier *primary;
    struct mux *mux;

    /* Private to search.c. */
    struct fair_queue turns;
    int64_t ready_tick; /* no page begins earlier */
};

/* One operation's, which may be several searches. */
struct search_budget {
    uint64_t examined;
    int64_t stop_tick; /* no further page begins after this */
    actstore_progress_fn progress;
    void *progress_user;
};

enum search_end {
    SEARCH_FINISHED,
    SEARCH_HAD_ENOUGH,
    SEARCH_UNFINISHED
};

struct search {
    struct call call;
    struct searcher *searcher;
    struct search_budget *budget;
    /* Its skip is ignored, and its limit is how many rows the first page should have. Without a
     * namespace there is no order, and so no cursor: such a search fails past its budget. */
    struct query query;

    /* Is lent each match, newest first. */
    actstore_error *(*visit)(struct search *search, const struct row *row);
    /* Optional. Is asked after each page whether to stop there. */
    bool (*has_enough)(struct search *search);
    /* Only without a namespace: the matches so far are void, and will all come again. */
    void (*start_over)(struct search *search);

    /* Out, and up to date after each page. */
    enum search_end end;
    uint64_t examined;
    struct sort_key last; /* that was examined */
    struct verdict verdict;
    int32_t sources; /* ACTSTORE_VIEW and ACTSTORE_PRIMARY */
};

void searcher_init(struct searcher *searcher, struct store *front, struct tier *primary,
                   struct mux *mux);
/* Only when no search runs. Accepts one that is all zero. */
void searcher_free(struct searcher *searcher);

/* For an operation that begins now. */
struct search_budget search_budget_new(const struct job *job);
bool search_budget_is_spent(const struct search_budget *budget, const struct runtime *runtime);

void search_run(struct search *search);
