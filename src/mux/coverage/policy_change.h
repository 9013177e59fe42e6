/* Works out the policy that follows the stored one, and from when readers may count on each
 * change. Pure reasoning: no I/O, and time is handed in. */
#pragma once

#include "mux/coverage/coverage.h"

struct policy_change {
    const struct policy *old;     /* its format is 0 for a new store */
    const struct settings *given; /* NULL if nothing but the primary has changed */
    const struct tier *view;

    bool primary_existed;
    struct tier_definition primary;
    bool primary_is_empty;
    bool view_fits; /* it was filled for this primary; see policy_fits */
};

/* The stored settings, or the defaults, with those that were given. */
actstore_error *policy_wanted(const struct policy_change *change, struct policy *wanted);
/* The same, for the primary as it now is, and with the times of what has changed. */
actstore_error *policy_next(const struct policy_change *change, int64_t now_ms,
                            struct policy *next);
/* Makes readers rely on a watermark, and dates that. */
void policy_allow_any_writer(struct policy *policy, const struct timing *timing, int64_t now_ms);
