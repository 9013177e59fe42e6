#pragma once

#include "mux/ns_cache.h"

/* Opens the route of `depth` in `next`, the namespace's next state, until `until_ms`. False if that
 * would not help, or would make a list dearer than asking the primary. */
bool reroute(struct ns_cache *cache, struct ns_state *next, size_t depth, bool full,
             int64_t until_ms);
