#include "persist/ru_limiter.h"

#define FIRST_GUESS_CHARGE 10.0
/* The bucket holds this share of a second's allowance. */
#define BURST 0.25
/* The weight of the latest item in what is usual. */
#define RECENCY 0.1

static double lesser(double a, double b)
{
    return a < b ? a : b;
}

void ru_limiter_init(struct ru_limiter *limiter, const struct job *work)
{
    *limiter = (struct ru_limiter){.work = work,
                                   .usual_charge = FIRST_GUESS_CHARGE,
                                   .filled_tick = runtime_tick(work->runtime)};
}

int64_t ru_limiter_opens_tick(struct ru_limiter *limiter)
{
    const struct runtime *runtime = limiter->work->runtime;
    double per_s = (double)runtime->settings->persist_max_ru;
    if (per_s == 0) {
        return 0;
    }
    int64_t now_tick = runtime_tick(runtime);
    double work = limiter->work->cost.charge;
    double control = limiter->work->parent->cost.charge - work;
    double earned = per_s * (double)(now_tick - limiter->filled_tick) / SECOND_MS;
    /* Notes are never held back, and are paid off with at most half of what is earned, so that
     * neither starves the other. */
    double for_control = lesser(control - limiter->control_seen, earned / 2);
    limiter->balance = lesser(limiter->balance + earned - for_control - (work - limiter->work_seen),
                              per_s * BURST);
    limiter->control_seen += for_control;
    limiter->work_seen = work;
    limiter->filled_tick = now_tick;
    return limiter->balance >= 0 ? 0
                                 : now_tick + 1 + (int64_t)(-limiter->balance * SECOND_MS / per_s);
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
