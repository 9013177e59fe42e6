#include "mux/load/throttle.h"

#include "base/util.h"

#define SHARE_OF_ADMITTED 0.9
#define GROWTH_PER_S 0.02

enum {
    THROTTLE_MEMORY_MS = 10000,
    /* Throttling that comes round sooner is not a spent budget, and keeps nobody waiting long. */
    SHORTEST_BUDGET_MS = 500,
    BRIEF_WAIT_MS = 100,
    /* Rested beyond what the service asks, so that reads and control notes get the budget first. */
    COURTESY_MS = 10,
    WRITES_AHEAD_OF_PACE = 4
};

bool throttle_lately_refused(const struct throttle *throttle, int64_t now_ms)
{
    return throttle->throttled_ms && now_ms < throttle->rests_until_ms + THROTTLE_MEMORY_MS;
}

/* Between two writes, or 0 at full speed. */
static double gap_ms(const struct throttle *throttle, int64_t now_ms)
{
    if (throttle->per_s == 0 || !throttle_lately_refused(throttle, now_ms)) {
        return 0;
    }
    double calm_s = (double)(now_ms - throttle->throttled_ms) / SECOND_MS;
    return SECOND_MS / (throttle->per_s * (SHARE_OF_ADMITTED + GROWTH_PER_S * calm_s));
}

int64_t throttle_wait_ms(const struct throttle *throttle, bool backlogged, int64_t now_ms)
{
    if (throttle->in_flight >= throttle->window) {
        return FOREVER_MS;
    }
    double ahead_ms = backlogged ? 0 : WRITES_AHEAD_OF_PACE * gap_ms(throttle, now_ms);
    int64_t due_ms =
        max_i64(throttle->rests_until_ms, (int64_t)(throttle->next_send_ms - ahead_ms));
    return max_i64(due_ms - now_ms, 0);
}

void throttle_sent(struct throttle *throttle, int64_t now_ms)
{
    throttle->in_flight++;
    if (throttle->next_send_ms < (double)now_ms) {
        throttle->next_send_ms = (double)now_ms;
    }
    throttle->next_send_ms += gap_ms(throttle, now_ms);
}

static void turn_second(struct throttle *throttle, int64_t now_ms)
{
    int64_t seconds = (now_ms - throttle->second_ms) / SECOND_MS;
    if (seconds > 0) {
        throttle->admitted[1] = seconds == 1 ? throttle->admitted[0] : 0;
        throttle->admitted[0] = 0;
        throttle->second_ms += seconds * SECOND_MS;
    }
}

void throttle_answered(struct throttle *throttle, int64_t now_ms)
{
    throttle->in_flight--;
    throttle->window += throttle->window < throttle->widest_window;
    throttle->admitted_since_rest = true;
    turn_second(throttle, now_ms);
    throttle->admitted[0]++;
}

/* A brief wait shows a spent budget only to a lane whose pace has grown to what was last admitted.
 * Otherwise slowing down would just space such waits further apart, and keep the lane slow. */
static bool is_budget_spent(const struct throttle *throttle, int64_t retry_after_ms, int64_t now_ms)
{
    double gap = gap_ms(throttle, now_ms);
    bool rate_has_grown = gap > 0 && gap * throttle->per_s <= SECOND_MS;
    return now_ms - throttle->throttled_ms >= SHORTEST_BUDGET_MS &&
           (retry_after_ms > BRIEF_WAIT_MS || rate_has_grown);
}

void throttle_refused(struct throttle *throttle, int64_t retry_after_ms, int64_t now_ms)
{
    throttle->in_flight--;
    if (now_ms >= throttle->rests_until_ms) {
        turn_second(throttle, now_ms);
        bool budget_spent = is_budget_spent(throttle, retry_after_ms, now_ms);
        throttle->per_s =
            budget_spent ? (double)max_i64(throttle->admitted[0], throttle->admitted[1]) : 0;
        throttle->window =
            throttle->admitted_since_rest ? throttle->window : (throttle->window + 1) / 2;
        throttle->admitted_since_rest = false;
        throttle->throttled_ms = now_ms;
        /* The next second is counted from where the service's budget begins. */
        throttle->second_ms = now_ms + retry_after_ms;
        throttle->admitted[0] = throttle->admitted[1] = 0;
    }
    throttle->rests_until_ms =
        max_i64(throttle->rests_until_ms, now_ms + retry_after_ms + COURTESY_MS);
}
