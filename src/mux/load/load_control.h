/* Decides when a namespace is rerouted, paused or resumed, from what this handle sees, and stores
 * the decision in the background. No answer depends on a decision being wise, or being made. */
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
