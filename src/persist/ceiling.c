#include "persist/ceiling.h"

#define FIRST_GUESS_CHARGE 10.0
/* The bucket holds this share of a second's allowance. */
#define BURST 0.25
/* The weight of the latest item in what is usual. */
#define RECENCY 0.1

static double lesser(double a, double b)
{
    return a < b ? a : b;
}

void ceiling_init(struct ceiling *ceiling, const struct job *work)
{
    *ceiling = (struct ceiling){
        .work = work, .usual_charge = FIRST_GUESS_CHARGE, .filled_ms = runtime_tick(work->runtime)};
}

int64_t ceiling_opens_ms(struct ceiling *ceiling)
{
    const struct runtime *runtime = ceiling->work->runtime;
    double per_s = (double)runtime->settings->persist_max_ru;
    if (per_s == 0) {
        return 0;
    }
    int64_t now_ms = runtime_tick(runtime);
    double work = ceiling->work->cost.charge;
    double notes = ceiling->work->parent->cost.charge - work;
    double earned = per_s * (double)(now_ms - ceiling->filled_ms) / SECOND_MS;
    /* Notes are never held back, and are paid off with at most half of what is earned, so that
     * neither starves the other. */
    double for_notes = lesser(notes - ceiling->notes_seen, earned / 2);
    ceiling->balance =
        lesser(ceiling->balance + earned - for_notes - (work - ceiling->work_seen), per_s * BURST);
    ceiling->notes_seen += for_notes;
    ceiling->work_seen = work;
    ceiling->filled_ms = now_ms;
    return ceiling->balance >= 0 ? 0
                                 : now_ms + 1 + (int64_t)(-ceiling->balance * SECOND_MS / per_s);
}

double ceiling_deposit(struct ceiling *ceiling)
{
    ceiling->balance -= ceiling->usual_charge;
    return ceiling->usual_charge;
}

void ceiling_settle(struct ceiling *ceiling, double deposit, double charge)
{
    ceiling->balance += deposit;
    if (charge > 0) {
        ceiling->usual_charge += (charge - ceiling->usual_charge) * RECENCY;
    }
}
