/* Keeps readers from waiting on a view that has just failed. They go straight to the primary
 * while background probes look for its return. */
#pragma once

#include "mux/internal.h"

/* The job in which a reader does all its work on the view. It is short, and a 429 ends it. */
struct job health_view_job(struct job *parent);

/* Whether to try the view, for one namespace or (NULL) at all. If not, sees to a probe. */
bool health_allows(struct mux *mux, struct ns_cache *cache);

/* Consumes the error that the view gave. `cache` is NULL unless it concerned one namespace. */
void health_report(struct mux *mux, struct ns_cache *cache, actstore_error *error);
