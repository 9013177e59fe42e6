/* persist.max_ru: a token bucket of request units. Pure reasoning: time and charges are handed in.
 *
 * Two things set it apart from the usual bucket. First, Cosmos DB tells what a request cost only in
 * its reply. A bucket that waited for that would let hundreds of writes start on one token. So each
 * attempt leaves a deposit of what attempts have lately cost, and gets it back when its real charge
 * is known. The balance may go below zero, and work waits until that debt is paid off.
 *
 * Second, the writes that commit a position and renew a lease are never held back, or a low limit
 * would cost the persister its lease. They are paid for afterwards, from at most half of what the
 * bucket earns, so that records still move. If they alone cost more than half of the limit, the
 * persister spends more than the limit. */
#pragma once

#include <stdint.h>

/* All that has been spent so far, in request units. */
struct ru_spent {
    double work;    /* on reading and storing records */
    double control; /* on positions and leases */
};

struct ru_limiter {
    double per_s; /* 0 for no limit */
    double balance;
    double usual_charge;
    struct ru_spent paid; /* what has been taken from the balance */
    int64_t filled_tick;
};

struct ru_limiter ru_limiter_new(double per_s, int64_t now_tick);
/* Brings the balance up to date, and returns when more work may begin: 0 if it may now. */
int64_t ru_limiter_opens_tick(struct ru_limiter *limiter, struct ru_spent spent, int64_t now_tick);
/* Returns the deposit, for ru_limiter_settle. */
double ru_limiter_deposit(struct ru_limiter *limiter);
/* `charge` only sets later deposits. It is paid when it shows in what has been spent. */
void ru_limiter_settle(struct ru_limiter *limiter, double deposit, double charge);
