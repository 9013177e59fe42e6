#include "persist/ru_limiter.h"

#include "base/util.h"

#define FIRST_GUESS_CHARGE 10.0
/* The bucket holds this share of a second's allowance. */
#define BURST 0.25
/* The weight of the latest attempt in what is usual. */
#define RECENCY 0.1

static double lesser(double a, double b)
{
    return a < b ? a : b;
}

struct ru_limiter ru_limiter_new(double per_s, int64_t now_tick)
{
    return (struct ru_limiter){
        .per_s = per_s, .usual_charge = FIRST_GUESS_CHARGE, .filled_tick = now_tick};
}

int64_t ru_limiter_opens_tick(struct ru_limiter *limiter, struct ru_spent spent, int64_t now_tick)
{
    if (limiter->per_s == 0) {
        return 0;
    }
    double earned = limiter->per_s * (double)(now_tick - limiter->filled_tick) / SECOND_MS;
    double for_control = lesser(spent.control - limiter->paid.control, earned / 2);
    double for_work = spent.work - limiter->paid.work;
    limiter->balance =
        lesser(limiter->balance + earned - for_control - for_work, limiter->per_s * BURST);
    limiter->paid = (struct ru_spent){spent.work, limiter->paid.control + for_control};
    limiter->filled_tick = now_tick;
    if (limiter->balance >= 0) {
        return 0;
    }
    return now_tick + 1 + (int64_t)(-limiter->balance * SECOND_MS / limiter->per_s);
}

double ru_limiter_deposit(struct ru_limiter *limiter)
{
    limiter->balance -= limiter->usual_charge;
    return limiter->usual_charge;
}

void ru_limiter_settle(struct ru_limiter *limiter, double deposit, double charge)
{
    limiter->balance += deposit;
    if (charge > 0) {
        limiter->usual_charge += (charge - limiter->usual_charge) * RECENCY;
    }
}
