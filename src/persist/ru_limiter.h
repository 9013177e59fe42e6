/* persist.max_ru: a token bucket. A charge is known only afterwards, so each item leaves a deposit
 * of what items have lately cost. */
#pragma once

#include "io/call.h"

struct ru_limiter {
    const struct job *work; /* what its parent pays besides is for notes */
    double balance;
    double usual_charge;
    double work_seen;
    double control_seen;
    int64_t filled_tick;
};

void ru_limiter_init(struct ru_limiter *limiter, const struct job *work);
/* When more work may begin, on the loop's clock. */
int64_t ru_limiter_opens_tick(struct ru_limiter *limiter);
double ru_limiter_deposit(struct ru_limiter *limiter);
void ru_limiter_settle(struct ru_limiter *limiter, double deposit, double charge);
