#include "mux/load/throttle.h"

#include "base/util.h"

#define SHARE_OF_ADMITTED 0.9
#define GROWTH_PER_S 0.02

/* Rates of background writes, in writes a second. */
#define BACKGROUND_FIRST 20.0
#define BACKGROUND_LEAST 10.0
#define BACKGROUND_SHARE 0.6
/* Each write adds this to the rate, which so doubles in a second, or grows by 0.4%. */
#define BACKGROUND_FAST_GROWTH 0.7
#define BACKGROUND_SLOW_GROWTH 0.004

enum {
    /* After so long without a 429, the budget may have been raised. */
    BACKGROUND_MEMORY_MS = 180000,
    /* After so long without a background write, their rate is found anew. */
    BACKGROUND_IDLE_MS = 60000,
    THROTTLE_MEMORY_MS = 10000,
    /* Throttling that comes round sooner is not a spent budget, and keeps nobody waiting long. */
    SHORTEST_BUDGET_MS = 500,
    BRIEF_WAIT_MS = 100,
    /* Slept beyond what the service asks, so that reads and control documents get the budget first.
     */
    COURTESY_MS = 10,
    WRITES_AHEAD_OF_RATE = 4
};

bool throttle_lately_refused(const struct throttle *throttle, int64_t tick)
{
    return throttle->refused_tick && tick < throttle->sleeps_until_tick + THROTTLE_MEMORY_MS;
}

/* Between two writes, or 0 at full speed. */
static double gap_ms(const struct throttle *throttle, int64_t tick)
{
    if (throttle->per_s == 0 || !throttle_lately_refused(throttle, tick)) {
        return 0;
    }
    double calm_s = (double)(tick - throttle->refused_tick) / SECOND_MS;
    return SECOND_MS / (throttle->per_s * (SHARE_OF_ADMITTED + GROWTH_PER_S * calm_s));
}

int64_t throttle_wait_ms(const struct throttle *throttle, bool backlogged, int64_t tick)
{
    if (throttle->in_flight >= throttle->window) {
        return FOREVER_MS;
    }
    double ahead_ms = backlogged ? 0 : WRITES_AHEAD_OF_RATE * gap_ms(throttle, tick);
    int64_t due_tick =
        max_i64(throttle->sleeps_until_tick, (int64_t)(throttle->next_send_tick - ahead_ms));
    return max_i64(due_tick - tick, 0);
}

void throttle_sent(struct throttle *throttle, int64_t tick)
{
    throttle->in_flight++;
    if (throttle->next_send_tick < (double)tick) {
        throttle->next_send_tick = (double)tick;
    }
    throttle->next_send_tick += gap_ms(throttle, tick);
}

int64_t throttle_background_wait_ms(const struct throttle *throttle, int64_t tick)
{
    return max_i64(throttle_wait_ms(throttle, true, tick),
                   (int64_t)throttle->next_background_tick - tick);
}

void throttle_background_sent(struct throttle *throttle, int64_t tick)
{
    if (throttle->background_per_s == 0 ||
        (double)tick > throttle->next_background_tick + BACKGROUND_IDLE_MS) {
        throttle->background_per_s = BACKGROUND_FIRST;
    }
    bool wary = throttle->refused_tick && tick < throttle->refused_tick + BACKGROUND_MEMORY_MS;
    throttle->background_per_s += wary ? BACKGROUND_SLOW_GROWTH : BACKGROUND_FAST_GROWTH;
    if (throttle->next_background_tick < (double)tick) {
        throttle->next_background_tick = (double)tick;
    }
    throttle->next_background_tick += SECOND_MS / throttle->background_per_s;
}

/* The rate may have outgrown what was really sent, so what was admitted bounds it too. */
static void slow_background(struct throttle *throttle)
{
    double admitted = (double)max_i64(throttle->admitted[0], throttle->admitted[1]);
    double per_s = BACKGROUND_SHARE *
                   (admitted < throttle->background_per_s ? admitted : throttle->background_per_s);
    if (throttle->background_per_s > 0) {
        throttle->background_per_s = per_s > BACKGROUND_LEAST ? per_s : BACKGROUND_LEAST;
    }
}

static void turn_second(struct throttle *throttle, int64_t tick)
{
    int64_t seconds = (tick - throttle->second_tick) / SECOND_MS;
    if (seconds > 0) {
        throttle->admitted[1] = seconds == 1 ? throttle->admitted[0] : 0;
        throttle->admitted[0] = 0;
        throttle->second_tick += seconds * SECOND_MS;
    }
}

void throttle_answered(struct throttle *throttle, int64_t tick)
{
    throttle->in_flight--;
    throttle->window += throttle->window < throttle->widest_window;
    throttle->admitted_since_sleep = true;
    turn_second(throttle, tick);
    throttle->admitted[0]++;
}

/* Whether a 429 means that the range's budget for this second is spent. A long retry-after does. A
 * brief one may only mean that a burst came too close together, and slowing down for each of those
 * would keep the lane slow for good. So a brief one counts only if the lane was already sending as
 * fast as the range admitted last time. */
static bool is_budget_spent(const struct throttle *throttle, int64_t retry_after_ms, int64_t tick)
{
    double gap = gap_ms(throttle, tick);
    bool rate_has_grown = gap > 0 && gap * throttle->per_s <= SECOND_MS;
    return tick - throttle->refused_tick >= SHORTEST_BUDGET_MS &&
           (retry_after_ms > BRIEF_WAIT_MS || rate_has_grown);
}

void throttle_refused(struct throttle *throttle, int64_t retry_after_ms, int64_t tick)
{
    throttle->in_flight--;
    if (tick >= throttle->sleeps_until_tick) {
        turn_second(throttle, tick);
        slow_background(throttle);
        bool budget_spent = is_budget_spent(throttle, retry_after_ms, tick);
        throttle->per_s =
            budget_spent ? (double)max_i64(throttle->admitted[0], throttle->admitted[1]) : 0;
        throttle->window =
            throttle->admitted_since_sleep ? throttle->window : (throttle->window + 1) / 2;
        throttle->admitted_since_sleep = false;
        throttle->refused_tick = tick;
        /* The next second is counted from where the service's budget begins. */
        throttle->second_tick = tick + retry_after_ms;
        throttle->admitted[0] = throttle->admitted[1] = 0;
    }
    throttle->sleeps_until_tick =
        max_i64(throttle->sleeps_until_tick, tick + retry_after_ms + COURTESY_MS);
}
