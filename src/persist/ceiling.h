/* persist.max_ru: a token bucket. A charge is known only afterwards, so each item leaves a deposit
 * of what items have lately cost. */
#pragma once

#include "io/call.h"

struct ceiling {
    const struct job *work; /* what its parent pays besides is for notes */
    double balance;
    double usual_charge;
    double work_seen;
    double notes_seen;
    int64_t filled_ms;
};

void ceiling_init(struct ceiling *ceiling, const struct job *work);
/* When more work may begin, on the loop's clock. */
int64_t ceiling_opens_ms(struct ceiling *ceiling);
double ceiling_deposit(struct ceiling *ceiling);
void ceiling_settle(struct ceiling *ceiling, double deposit, double charge);
