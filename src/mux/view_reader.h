/* One question's use of the view, for lists, counts, followers and `check` alike.
 *
 * It takes two steps. view_reader_load (load_coverage.c) works out what the view holds of the
 * namespace. view_reader_list (query_view.c) asks the view, and makes sure that the coverage still
 * held when the answer came. Neither step lets the view's trouble fail the question: it becomes a
 * reason to ask the primary. */
#pragma once

#include "mux/internal.h"

/* Zero it, and set `cache`, which its owner holds. */
struct view_reader {
    struct ns_cache *cache;
    bool insists;     /* a failure of the view is waited out, and is then an error */
    bool wants_round; /* the next load is to wait for a round of the local view, if that is sensible
                       */

    /* Out from view_reader_load. */
    struct coverage coverage;
    bool has_had_round; /* one has finished that began after the reader first wanted it */

    /* Private to those two files. */
    struct call call;
    struct job job; /* of all that it asks of the view */
    int64_t began_tick;
    struct cached_doc_wait wait;
    bool has_tried_round;
    struct local_wait round;
    struct job step_job;
    struct tier_describe describe;
};

/* Whether the view has started over or dropped copies since the load. */
bool view_reader_is_outdated(const struct view_reader *reader);

/* As view_reader_list, but right only if the query is not spread. */
void view_reader_count(struct view_reader *reader, struct store_list *list);
/* Whether the query must read more than the namespace's own key. */
bool view_reader_is_spread(const struct view_reader *reader, const struct query *query);
