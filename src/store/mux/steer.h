/* Decides when a namespace is rerouted, paused or resumed, from what this handle sees, and stores
 * the decision in the background. No answer depends on a decision being wise, or being made. */
#pragma once

#include "store/mux/tenant.h"

/* A record has come to be copied. */
void steer_offered(struct tenant *tenant);
/* A copy was made, at this charge. */
void steer_copied(struct tenant *tenant, double charge);
/* The keys of route `depth` cannot keep up, or one of them is `full`. */
void steer_overloaded(struct tenant *tenant, size_t depth, bool full);
/* Someone listed the namespace in a way that the view could serve; `polling` if they will again. */
void steer_read(struct tenant *tenant, bool polling);
