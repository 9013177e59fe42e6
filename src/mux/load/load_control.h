/* Decides when a namespace is rerouted, paused or resumed.
 *
 * Copies cost request units, and one namespace's copies all go to one physical range. So there are
 * two reasons to step in. If the range cannot keep up, the copies are spread over more keys
 * (reroute.c), or paused where that would not help. If nobody polls the namespace, they are paused
 * once they have cost about what a resume would.
 *
 * Only new records are evidence. How fast a persister works through old ones is its own choice, so
 * an overdue copy (see mux_apply) is reported here only if it finds its partition full.
 *
 * Each handle decides from what it sees itself, and stores the decision in the background. Everyone
 * obeys the stored state alone, so no answer depends on a decision being wise, or being made. */
#pragma once

#include "mux/ns_cache.h"

/* A record has come to be copied. */
void load_on_record(struct ns_cache *cache);
/* A copy was made, at this charge. */
void load_on_copy(struct ns_cache *cache, double charge);
/* The keys of route `depth` cannot keep up, or one of them is `full`. */
void load_on_overload(struct ns_cache *cache, size_t depth, bool full);
/* Someone listed the namespace in a way that the view could serve; `polling` if they will again. */
void load_on_read(struct ns_cache *cache, bool polling);
